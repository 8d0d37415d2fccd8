"""Choosing what to do next.

Each item is rated by the steps until it would be put to use. A cook fetches the best one, and carries it by
the same rating, so that it does not pick up what it would only put down again.
"""

from harness.common.arrays import Floats, States
from harness.common.compiled import inlined
from harness.game.codes import DISH, IDLE, NOTHING, ONION, POTS, RECIPE, TOMATO
from harness.game.rules import recipe_size
from harness.game.tables import UNREACHABLE
from harness_partners.scripted.kitchen import ANY_SOUP, HATCH, Kitchen
from harness_partners.scripted.memory import PARTNER_STILL
from harness_partners.scripted.scene import EITHER, NONE, PRIVATE, SHARED, Scene, Survey, faced, ticks_left

_LATER = 10_000  # added to the rating of an item that is only fetched ahead of need
_NEVER = UNREACHABLE
_URGENT = 20  # steps that it is worth to start a pot, or to serve a soup that lies about
_NEARER_A_SOUP = 2  # steps that each ingredient already in a pot is worth
_TIME_TO_GRAB = 3  # steps that a partner at a dispenser is given to take from it


@inlined
def choose_errand(kitchen: Kitchen, state: States, scene: Scene, survey: Survey, claimed: int) -> int:
    """The station to go to, or NONE to wait out of the way. The partner sees to the pot `claimed`."""
    steps, nearest = survey.steps, survey.nearest
    errand, best, clutter = NONE, _NEVER, NONE
    for item in range(ANY_SOUP + 1):
        in_hand = item == scene.held
        if scene.held != NOTHING and not in_hand:
            continue

        now, soon = _partner_needs(kitchen, state, scene, survey, item)
        # What has been laid out for the partner is not taken back.
        source = NONE if in_hand else nearest[item, PRIVATE if now + soon else EITHER]
        if in_hand or source != NONE:
            target, rating = _own_use(kitchen, state, scene, survey, claimed, item, source)
            if rating < best:
                errand, best = (target if in_hand else source), rating
        if item == NOTHING:
            continue

        supplied, free = survey.supplied[item], survey.supplied[NOTHING]
        source = nearest[NOTHING, SHARED] if in_hand else nearest[item, PRIVATE]
        # The last free counter is kept for what is needed now.
        if source != NONE and free and (now > supplied or (now + soon > supplied and free > 1)):
            rating = steps[source] + (0 if now > supplied else _LATER)
            if rating < best:
                errand, best = source, rating
        if not free and supplied > now and steps[nearest[item, SHARED]] < steps[clutter]:
            clutter = nearest[item, SHARED]

    spare = nearest[NOTHING, PRIVATE]
    if scene.held == NOTHING:
        return clutter if best >= _LATER and clutter != NONE and spare != NONE else errand
    if best == _NEVER:
        return int(spare if spare != NONE else nearest[NOTHING, SHARED])
    return errand


@inlined
def time_to_wait(kitchen: Kitchen, state: States, scene: Scene, survey: Survey, errand: int, memory: Floats) -> int:
    """The steps until the station `errand` can be used."""
    if 0 <= errand < kitchen.pots:
        return ticks_left(state, errand)
    # With no free counter, two cooks who both took the last ingredient could be stuck with full hands.
    at_dispenser = faced(kitchen, scene.partner_pose) >= kitchen.pots + kitchen.counters
    race = at_dispenser and scene.held == scene.partner_held == NOTHING and memory[PARTNER_STILL] < _TIME_TO_GRAB
    return int(race and not scene.goes_first and survey.nearest[NOTHING, EITHER] == NONE)


@inlined
def _own_use(
    kitchen: Kitchen, state: States, scene: Scene, survey: Survey, claimed: int, item: int, source: int
) -> tuple[int, int]:
    """Where to take an item from `source` (NONE if it is in hand), or NONE to hold it; and its rating."""
    steps, side = survey.steps, scene.side
    if item == ANY_SOUP:
        hatch = survey.nearest[HATCH, EITHER]
        fetch = 0 if source == NONE else steps[source]
        return hatch, fetch - _URGENT if kitchen.serves[side] and hatch != NONE else _NEVER

    target, best = NONE, _NEVER
    for pot in range(kitchen.pots):
        if not kitchen.brings[side, pot, item] or steps[pot] == UNREACHABLE:
            continue
        trip = steps[pot] if source == NONE else steps[source] + kitchen.between[source, pot]
        need = survey.needs[pot, item]
        if pot == claimed and item == scene.partner_held:
            lead = kitchen.cost[scene.partner_pose, pot] - steps[pot] + scene.goes_first
            need -= source != NONE or lead <= 0
        if need > 0:
            head_start = _NEARER_A_SOUP * recipe_size(state[POTS + 2 * pot + RECIPE])
            rating = max(trip, ticks_left(state, pot)) - (_URGENT if item == NOTHING else head_start)
            if rating < best:
                target, best = pot, rating
        elif _LATER + trip < best and _is_next(kitchen, state, scene, survey, claimed, item, pot):
            best = _LATER + trip
    return target, best


@inlined
def _is_next(kitchen: Kitchen, state: States, scene: Scene, survey: Survey, claimed: int, item: int, pot: int) -> bool:
    """Whether the pot will need the item once the partner has done its part."""
    jobs, needs = kitchen.brings[scene.side, pot], survey.needs[pot]
    passes = kitchen.passes[scene.side, pot]
    unaided = not (passes[ONION] or passes[TOMATO] or passes[DISH])
    if item == DISH:
        last_touch = pot == claimed and needs[ONION] + needs[TOMATO] <= 1
        return not needs[DISH] and (last_touch or (unaided and not jobs[NOTHING]))
    # Full hands are a risk where there is no counter to free them.
    emptied = (unaided and not jobs[DISH]) or (pot == claimed and survey.nearest[NOTHING, EITHER] != NONE)
    return bool(needs[DISH] and emptied and kitchen.missing[kitchen.stock[pot], 0, item])


@inlined
def _partner_needs(kitchen: Kitchen, state: States, scene: Scene, survey: Survey, item: int) -> tuple[int, int]:
    """How many of an item the partner can only get from this cook: for now, and for after that."""
    if item == ANY_SOUP:
        return 0 if kitchen.serves[scene.side] else _NEVER, 0
    now = soon = 0
    for pot in range(kitchen.pots):
        if kitchen.passes[scene.side, pot, item]:
            now += survey.needs[pot, item]
            if ticks_left(state, pot) != IDLE:
                soon += kitchen.missing[kitchen.stock[pot], 0, item]
            elif item == DISH:
                soon += state[POTS + 2 * pot + RECIPE] > 0
    # A soup that has to cross the other way goes first.
    if survey.supplied[ANY_SOUP] and not kitchen.serves[1 - scene.side]:
        return 0, now + soon
    return now, soon

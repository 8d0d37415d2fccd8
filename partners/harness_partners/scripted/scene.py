"""How things stand at one step: what lies where, what the pots need, and what the partner will see to."""

from typing import NamedTuple

from harness.common.arrays import Array, Floats, States
from harness.common.compiled import inlined
from harness.game.codes import (
    DISH,
    FACING,
    HELD,
    IDLE,
    NOTHING,
    ONION,
    PLAYERS,
    POTS,
    RECIPE,
    TICKS_LEFT,
    TOMATO,
    X,
    Y,
)
from harness.game.tables import UNREACHABLE
from harness_partners.scripted.kitchen import ANY_SOUP, HATCH, Kitchen
from harness_partners.scripted.memory import (
    FORGOTTEN_FOR,
    MISLAID,
    PARTNER_CELL,
    PARTNER_DELAY,
    PARTNER_DUE,
    PARTNER_HELD,
    PARTNER_STILL,
    PUSHES,
)
from harness_partners.scripted.routes import NOWHERE, Routes, search

NONE = -1
PRIVATE, SHARED, EITHER = range(3)
_PUSHES_TO_GIVE_UP = 4  # after which the partner counts as a wall
_STILL_TO_GIVE_UP = 30  # after which no ingredient is expected from it
_DELAY_TO_GIVE_UP = 8  # after which the item in its hands is not counted on


class Survey(NamedTuple):
    """Rewritten for each state. A free counter counts as one that holds NOTHING."""

    steps: Array  # [station, and last NONE]: from the cook, or UNREACHABLE
    nearest: Array  # [item or HATCH, PRIVATE or SHARED with the partner or EITHER]: a station or NONE
    supplied: Array  # [item]: how many the partner has to hand; for NOTHING, the free shared counters
    needs: Array  # [pot, item]: how many it takes now, or for a dish, once it is ready


class Scene(NamedTuple):
    pose: int
    held: int
    partner_pose: int
    partner_held: int
    side: int
    goes_first: bool  # breaks ties, in a way on which two of these cooks agree
    walled: bool  # the partner will not budge


@inlined
def read_scene(kitchen: Kitchen, state: States, memory: Floats) -> Scene:
    pose, held = _player(kitchen, state, PLAYERS)
    partner_pose, partner_held = _player(kitchen, state, PLAYERS + 4)
    memory[PARTNER_STILL] += 1
    if partner_pose >> 2 != memory[PARTNER_CELL]:
        memory[PARTNER_CELL], memory[PARTNER_STILL], memory[PUSHES] = partner_pose >> 2, 0, 0
    side = int(kitchen.rank[pose >> 2] > kitchen.rank[partner_pose >> 2])
    goes_first = held > partner_held if held != partner_held else pose > partner_pose
    walled = memory[PUSHES] >= _PUSHES_TO_GIVE_UP
    return Scene(pose, held, partner_pose, partner_held, side, goes_first, walled)


@inlined
def _player(kitchen: Kitchen, state: States, player: int) -> tuple[int, int]:
    cell = state[player + X] * kitchen.height + state[player + Y]
    return 4 * cell + state[player + FACING], min(state[player + HELD], ANY_SOUP)


@inlined
def survey_stations(
    kitchen: Kitchen, state: States, scene: Scene, memory: Floats, routes: Routes, survey: Survey
) -> None:
    steps, nearest, supplied, _ = survey
    for item in range(HATCH + 1):
        nearest[item, PRIVATE] = nearest[item, SHARED] = nearest[item, EITHER] = NONE
        supplied[item] = item == scene.partner_held != NOTHING
    if scene.walled:
        search(kitchen, routes, scene.pose, scene.partner_pose >> 2, NOWHERE)
    forgotten = int(memory[MISLAID]) if memory[FORGOTTEN_FOR] else NONE
    steps[NONE] = UNREACHABLE
    for station in range(len(kitchen.offers)):
        away = kitchen.cost[scene.pose, station]
        if scene.walled:
            away = routes.steps[kitchen.station_cells[station]]
        if station == forgotten or not kitchen.reach[scene.side, station]:
            away = UNREACHABLE
        steps[station] = away
        if station < kitchen.pots:
            continue
        item, shared = kitchen.offers[station], int(kitchen.reach[1 - scene.side, station])
        if station < kitchen.pots + kitchen.counters:
            item = min(state[POTS + kitchen.pots + station], ANY_SOUP)
            supplied[item] += shared and (item != NOTHING or away < UNREACHABLE)
        if away < steps[nearest[item, shared]]:
            nearest[item, shared] = station
            if away < steps[nearest[item, EITHER]]:
                nearest[item, EITHER] = station


@inlined
def survey_pots(kitchen: Kitchen, state: States, scene: Scene, memory: Floats, survey: Survey) -> None:
    alone = scene.walled or memory[PARTNER_STILL] > _STILL_TO_GIVE_UP
    own_stock = ONION * (survey.nearest[ONION, EITHER] >= 0) | TOMATO * (survey.nearest[TOMATO, EITHER] >= 0)
    own_soup = kitchen.missing[own_stock, 0, ONION] + kitchen.missing[own_stock, 0, TOMATO] > 0
    for pot in range(kitchen.pots):
        stock = own_stock if alone and own_soup and kitchen.reach[scene.side, pot] else kitchen.stock[pot]
        contents, idle = state[POTS + 2 * pot + RECIPE], ticks_left(state, pot) == IDLE
        for item in range(DISH + 1):
            survey.needs[pot, item] = kitchen.missing[stock, contents, item] if idle else item == DISH


@inlined
def partners_pot(kitchen: Kitchen, state: States, scene: Scene, memory: Floats, survey: Survey) -> int:
    """The pot that the partner can be trusted to take its item to, or NONE."""
    item, claimed, due = scene.partner_held, NONE, UNREACHABLE
    for pot in range(kitchen.pots):
        if item <= DISH and survey.needs[pot, item] and kitchen.reach[1 - scene.side, pot]:
            steps = max(kitchen.cost[scene.partner_pose, pot], ticks_left(state, pot))
            if steps < due:
                claimed, due = pot, steps
    if item != memory[PARTNER_HELD]:
        memory[PARTNER_HELD], memory[PARTNER_DELAY] = item, 0
    elif claimed != NONE and due >= memory[PARTNER_DUE]:
        memory[PARTNER_DELAY] += 1
    memory[PARTNER_DUE] = due
    return claimed if memory[PARTNER_DELAY] < _DELAY_TO_GIVE_UP else NONE


@inlined
def ticks_left(state: States, pot: int) -> int:
    return int(state[POTS + 2 * pot + TICKS_LEFT])


@inlined
def faced(kitchen: Kitchen, pose: int) -> int:
    """The station in front, or NONE."""
    return int(kitchen.station_at[(pose >> 2) + kitchen.strides[pose & 3]])

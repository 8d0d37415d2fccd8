"""Getting to a goal with a partner about, whoever that partner is.

A cook walks round its partner if that costs little, and otherwise walks into it, which asks it to move. Of
two that meet head on, one backs away, and keeps backing for as long as the other follows. Chance has a part
in every such choice, so that no stand-off repeats for ever.
"""

from harness.common.arrays import Floats, Ints
from harness.common.compiled import inlined
from harness.game.codes import INTERACT, STAY
from harness.game.tables import UNREACHABLE
from harness_partners.scripted.kitchen import Kitchen
from harness_partners.scripted.memory import (
    CONTESTED,
    DETOUR,
    LAST_CELL,
    LAST_DISTANCE,
    PARTNER_STILL,
    PUSHES,
    STUCK,
)
from harness_partners.scripted.routes import NOWHERE, Routes, search
from harness_partners.scripted.scene import NONE, Scene

_TIME_TO_SPARE = 3  # a wait that is long enough to step aside and back
_LIKELY, _EVEN, _SOMETIMES, _UNLIKELY = 0.95, 0.5, 0.25, 0.05


@inlined
def steer(
    kitchen: Kitchen,
    scene: Scene,
    errand: int,
    wait: int,
    last_actions: Ints,
    memory: Floats,
    routes: Routes,
    probabilities: Floats,
) -> None:
    """Add to `probabilities` the way to the station `errand`, which can be used in `wait` steps."""
    cell, partner = scene.pose >> 2, scene.partner_pose >> 2
    towards = NONE
    for direction in range(4):
        if cell + kitchen.strides[direction] == partner:
            towards = direction
    failed = cell == memory[LAST_CELL] and _leads_to_floor(kitchen, cell, last_actions[0])
    partner_walks = memory[PARTNER_STILL] == 0 or _leads_to_floor(kitchen, partner, last_actions[1])
    memory[STUCK] = memory[STUCK] + failed if cell == memory[LAST_CELL] else 0
    pushed = last_actions[1] == towards ^ 1
    memory[PUSHES] += failed and last_actions[0] == towards and not pushed
    backing = memory[CONTESTED] > 0 and partner == memory[LAST_CELL]

    # The longer a partner stands, the longer a detour it is worth. One that is begun is kept to.
    may_move = partner_walks or (failed and memory[PUSHES] == 1)
    patience = int(max(memory[DETOUR], 1 if may_move else 2 * memory[PARTNER_STILL]))
    if backing or scene.walled:
        patience = UNREACHABLE
    action, distance, way_round = _route(kitchen, scene, errand, patience, routes)
    memory[DETOUR] = 0 if errand == NONE else distance - kitchen.cost[scene.pose, errand]
    if distance == 0:
        action = INTERACT if errand != NONE and wait <= 0 else STAY
    at_leisure = errand == NONE or wait >= distance + _TIME_TO_SPARE
    # Precedence settles a first meeting. If that fails, the partner has other ideas.
    defer = _EVEN if memory[STUCK] > 1 else _UNLIKELY if scene.goes_first else _LIKELY

    give_way = pause = 0.0
    if action == towards or (action == STAY and at_leisure):
        if backing and (pushed or kitchen.exits[partner] == 2):
            give_way = 1.0
        elif pushed and action == towards:
            give_way = defer
        elif pushed and memory[PARTNER_STILL]:
            give_way = _LIKELY
        elif action == towards and memory[STUCK] > 1:
            give_way = _SOMETIMES  # the partner may be waiting politely to get out
    elif failed and action == last_actions[0]:
        pause = defer  # both made for the same cell
    elif distance >= memory[LAST_DISTANCE] > 0 and partner_walks and not backing:
        pause = _SOMETIMES  # the two may be mirroring each other
    memory[LAST_CELL], memory[LAST_DISTANCE], memory[CONTESTED] = cell, distance, backing or give_way > 0

    escapes = kitchen.exits[cell] - 1
    if give_way and way_round != NONE:
        probabilities[way_round] += give_way
    elif give_way and escapes:
        for direction in range(4):
            if direction != towards and kitchen.open[cell + kitchen.strides[direction]]:
                probabilities[direction] += give_way / escapes
    else:
        give_way = 0.0
    probabilities[STAY] += pause
    probabilities[action] += 1 - give_way - pause


@inlined
def _route(kitchen: Kitchen, scene: Scene, errand: int, patience: int, routes: Routes) -> tuple[int, int, int]:
    """The next action, the steps left, and the first action of a way round the partner or NONE.

    The way round is taken if it is at most `patience` steps longer.
    """
    partner, way_round = scene.partner_pose >> 2, NONE
    if errand == NONE:
        goal, limit = kitchen.waiting_place[scene.side], UNREACHABLE
    else:
        goal, limit = kitchen.station_cells[errand], kitchen.cost[scene.pose, errand] + patience
    for obstacle in (partner, NOWHERE):
        search(kitchen, routes, scene.pose, obstacle, goal)
        distance, action = routes.steps[goal], routes.heading[goal]
        if distance < UNREACHABLE:
            if distance <= limit:
                return action, distance, way_round
            way_round = action
        elif scene.walled:
            break
    return STAY, 0, NONE


@inlined
def _leads_to_floor(kitchen: Kitchen, cell: int, action: int) -> bool:
    return bool(action < STAY and kitchen.open[cell + kitchen.strides[action]])

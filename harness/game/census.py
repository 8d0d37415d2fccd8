"""The `census` observation: every floor tile, pot and counter has columns of its own, and so has the clock.

`features` tells only of the nearest item of each kind. Here nothing is hidden, and nearly all values are 0 or 1.
"""

from harness.common.arrays import Floats, Ints, States
from harness.common.compiled import inlined, kernel
from harness.game.bounds import are_below, are_states
from harness.game.codes import (
    CLOCK,
    COUNTER,
    FACING,
    HELD,
    NOTHING,
    ONION,
    ONIONS,
    PLAYERS,
    POT,
    POTS,
    RECIPE,
    SERVING,
    TICKS_LEFT,
    X,
    Y,
)
from harness.game.columns import URGENT_STEPS
from harness.game.floor_plan import FloorPlan
from harness.game.rules import item_index, offset, recipe_size
from harness.game.tables import COOK_TIME, STATION, TERRAIN, TILE, Tables

_KINDS = 4
# A player: facing, the item held, what is ahead (an item to take, or one of three places), then its tile.
_HOLDING, _AHEAD, _POT_AHEAD, _FREE_COUNTER_AHEAD, _SERVING_AHEAD, _PLAYER = 4, 8, 12, 13, 14, 15
# A pot: 0 to 3 ingredients, how many are tomatoes, the share of the cooking that is left, and whether it is done.
_TOMATOES, _COOKING, _READY, _POT = 4, 5, 6, 7
# First of all: the side on which the partner touches, its offset, the loose items of each kind, and the clock.
_OFFSET, _LOOSE, _TIME_LEFT, _URGENCY, _SHARED = 4, 6, 10, 11, 12


def census_width(plan: FloorPlan) -> int:
    return _SHARED + 2 * (_PLAYER + len(plan.floor)) + _POT * len(plan.pots) + _KINDS * len(plan.counters)


@kernel
def census(tables: Tables, states: States, seats: Ints, out: Floats) -> bool:
    if not (are_below(seats, 2) and are_states(tables, states)):
        return False
    for row in range(len(states)):
        census_one(tables, states[row], seats[row], out[row])
    return True


@inlined
def census_one(tables: Tables, state: States, seat: int, out: Floats) -> None:
    for column in range(len(out)):
        out[column] = 0
    own, other = PLAYERS + 4 * seat, PLAYERS + 4 * (1 - seat)
    dx, dy = state[other + X] - state[own + X], state[other + Y] - state[own + Y]
    if abs(dx) + abs(dy) == 1:
        out[(dy == 1) + 2 * (dx == 1) + 3 * (dx == -1)] = 1
    out[_OFFSET], out[_OFFSET + 1] = dx, dy
    left = max(tables.horizon - state[CLOCK], 0)
    out[_TIME_LEFT], out[_URGENCY] = left / tables.horizon, max(0.0, 1 - left / URGENT_STEPS)

    start = _SHARED
    for player in (own, other):
        _player(tables, state, player, out[start:])
        start += _PLAYER + tables.tiles
    for pot in range(tables.pots):
        recipe, ticks_left = state[POTS + 2 * pot + RECIPE], state[POTS + 2 * pot + TICKS_LEFT]
        out[start + recipe_size(recipe)], out[start + _TOMATOES] = 1, recipe >> 2
        out[start + _COOKING] = max(ticks_left, 0) / max(tables.recipes[recipe, COOK_TIME], 1)
        out[start + _READY] = ticks_left == 0
        start += _POT
    for item in state[POTS + 2 * tables.pots :]:
        if item != NOTHING:
            out[start + item_index(item)] = 1
            out[_LOOSE + item_index(item)] += 1
        start += _KINDS


@inlined
def _player(tables: Tables, state: States, player: int, out: Floats) -> None:
    cell, facing = state[player + X] * tables.height + state[player + Y], state[player + FACING]
    out[facing] = out[_PLAYER + tables.cells[cell, TILE]] = 1
    if state[player + HELD] != NOTHING:
        out[_HOLDING + item_index(state[player + HELD])] = 1
    dx, dy = offset(facing)
    ahead = cell + dx * tables.height + dy
    terrain = tables.cells[ahead, TERRAIN]
    if terrain == COUNTER:
        item = state[POTS + tables.pots + tables.cells[ahead, STATION]]
        out[_FREE_COUNTER_AHEAD if item == NOTHING else _AHEAD + item_index(item)] = 1
    elif terrain == POT:
        out[_POT_AHEAD] = 1
    elif terrain == SERVING:
        out[_SERVING_AHEAD] = 1
    elif terrain >= ONIONS:
        out[_AHEAD + item_index(ONION + terrain - ONIONS)] = 1

"""What a player sees: `features`, `features_blind`, `grid` and `state`. Observations are flat rows here."""

import numpy as np

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import copy_row, inlined, kernel
from harness.game import columns
from harness.game.bounds import are_below, are_states
from harness.game.codes import (
    CLOCK,
    COUNTER,
    DISH,
    FACING,
    FLOOR,
    HELD,
    IDLE,
    NOTHING,
    ONION,
    PLAYERS,
    POT,
    POT_SIZE,
    POTS,
    RECIPE,
    SOUP,
    TICKS_LEFT,
    TOMATO,
    TOMATOES,
    X,
    Y,
)
from harness.game.columns import BLOCK, LAYERS
from harness.game.rules import item_index, recipe_size
from harness.game.tables import FIRST_POT, ONION_COST, STATION, STATION_X, STATION_Y, TERRAIN, UNREACHABLE, Tables

_HOLDING = (columns.HOLDING_ONION, columns.HOLDING_TOMATO, columns.HOLDING_DISH, columns.HOLDING_SOUP)
_LOOSE = (columns.ONION_LAYER, columns.TOMATO_LAYER, columns.DISH_LAYER)
# A counter's rank is its cost with its station in the low bits, so that the first listed wins a tie.
_STATION_BITS = 13
_UNRANKED = UNREACHABLE << _STATION_BITS


def changing_grid_columns(tables: Tables, start: Array) -> Ints:
    """The columns of a flat grid that can ever change, given the grid at the start. Urgency counts once."""
    start, changes = start.reshape(-1, LAYERS), np.zeros((len(tables.cells), LAYERS), bool)
    terrain, is_station = tables.cells[:, TERRAIN], tables.cells[:, STATION] >= 0
    items = [*_LOOSE, columns.SOUP_LAYERS, columns.SOUP_LAYERS + 1, columns.READY_LAYER]
    changes[terrain == FLOOR, : columns.TERRAIN_LAYERS] = True
    changes[np.ix_((terrain == FLOOR) | (terrain == COUNTER) & is_station, items)] = True
    changes[terrain == POT, columns.POT_LAYERS : columns.DISH_LAYER] = True
    changes[0, columns.URGENCY_LAYER] = True
    tomatoes = [columns.POT_LAYERS + 1, columns.SOUP_LAYERS + 1, columns.TOMATO_LAYER]
    if not ((terrain == TOMATOES).any() or start[:, tomatoes].any()):
        changes[:, tomatoes] = False
    return np.flatnonzero(changes)


@kernel
def features(tables: Tables, states: States, seats: Ints, sees_counters: bool, out: Floats) -> bool:
    if not (are_below(seats, 2) and are_states(tables, states)):
        return False
    for row in range(len(states)):
        features_one(tables, states[row], seats[row], sees_counters, out[row])
    return True


@kernel
def grid(tables: Tables, states: States, seats: Ints, out: Array) -> bool:
    if not (are_below(seats, 2) and are_states(tables, states)):
        return False
    for row in range(len(states)):
        _grid_kitchen(tables, states[row], out[row])
        _grid_players(tables, states[row], seats[row], out[row])
    return True


@kernel
def own_state(tables: Tables, states: States, seats: Ints, out: States) -> bool:
    if not (are_below(seats, 2) and are_states(tables, states)):
        return False
    for row in range(len(states)):
        own_state_one(states[row], seats[row], out[row])
    return True


@inlined
def own_state_one(state: States, seat: int, out: States) -> None:
    """The state with the observer as its first player."""
    copy_row(state, out)
    for index in range(8):
        out[PLAYERS + index] = state[PLAYERS + (index ^ 4 * seat)]


@inlined
def features_one(tables: Tables, state: States, seat: int, sees_counters: bool, out: Floats) -> None:
    for side in range(2):
        block = out[side * BLOCK : (side + 1) * BLOCK]
        _block(tables, state, PLAYERS + 4 * (seat ^ side), sees_counters, block)
    _positions(state, seat, out)


@inlined
def features_both(tables: Tables, state: States, sees_counters: bool, out: Floats) -> None:
    """Both seats at little more than the cost of one: they share their blocks."""
    features_one(tables, state, 0, sees_counters, out[0])
    copy_row(out[0, BLOCK : 2 * BLOCK], out[1])
    copy_row(out[0, :BLOCK], out[1, BLOCK:])
    _positions(state, 1, out[1])


@inlined
def grid_both(tables: Tables, state: States, out: Array) -> None:
    _grid_kitchen(tables, state, out[0])
    copy_row(out[0], out[1])
    for seat in range(2):
        _grid_players(tables, state, seat, out[seat])


@inlined
def pose_of(tables: Tables, state: States, player: int) -> int:
    return int(4 * (state[player + X] * tables.height + state[player + Y]) + state[player + FACING])


@inlined
def _positions(state: States, seat: int, out: Floats) -> None:
    own, other = PLAYERS + 4 * seat, PLAYERS + 4 * (1 - seat)
    for axis in range(2):
        out[columns.PARTNER_OFFSET + axis] = state[other + axis] - state[own + axis]
        out[columns.OWN_POSITION + axis] = state[own + axis]


@inlined
def _block(tables: Tables, state: States, player: int, sees_counters: bool, out: Floats) -> None:
    pose, held = pose_of(tables, state, player), state[player + HELD]
    copy_row(tables.blocks[pose], out)
    if sees_counters:
        _counters(tables, state, player, pose, out)
    if held != NOTHING:
        item = item_index(held)
        out[_HOLDING[item]] = 1
        out[columns.NEAREST_ITEM + 2 * item] = out[columns.NEAREST_ITEM + 2 * item + 1] = 0
        if held >= SOUP:
            _contents(held - SOUP, out, columns.SOUP_CONTENTS)
    for rank in range(2):
        pot, start = tables.nearest[pose, FIRST_POT + rank], columns.POTS + rank * columns.POT_WIDTH
        if pot >= 0:
            recipe, ticks_left = state[POTS + 2 * pot + RECIPE], state[POTS + 2 * pot + TICKS_LEFT]
            out[start + columns.POT_EMPTY] = recipe == 0
            out[start + columns.POT_FULL] = (ticks_left != IDLE) | (recipe_size(recipe) == POT_SIZE)
            out[start + columns.POT_COOKING] = ticks_left > 0
            out[start + columns.POT_READY] = ticks_left == 0
            out[start + columns.POT_TICKS] = max(ticks_left, 0)
            _contents(recipe, out, start + columns.POT_ONIONS)


@inlined
def _counters(tables: Tables, state: States, player: int, pose: int, out: Floats) -> None:
    """Point at the nearest empty counter, and at any item that lies nearer than its dispenser."""
    items, costs = state[POTS + 2 * tables.pots :], tables.cost[pose, tables.pots :]
    empty = onion = tomato = dish = soup = _UNRANKED
    for counter in range(tables.counters):
        item, rank = items[counter], (costs[counter] << _STATION_BITS) | counter
        empty = min(empty, rank if item == NOTHING else _UNRANKED)
        onion = min(onion, rank if item == ONION else _UNRANKED)
        tomato = min(tomato, rank if item == TOMATO else _UNRANKED)
        dish = min(dish, rank if item == DISH else _UNRANKED)
        soup = min(soup, rank if item >= SOUP else _UNRANKED)
    _point(tables, state, player, empty, UNREACHABLE, out, columns.NEAREST_EMPTY_COUNTER)
    for item, rank in enumerate((onion, tomato, dish)):
        _point(
            tables, state, player, rank, tables.nearest[pose, ONION_COST + item], out, columns.NEAREST_ITEM + 2 * item
        )
    if soup < _UNRANKED:
        counter = _point(tables, state, player, soup, UNREACHABLE, out, columns.NEAREST_ITEM + 2 * item_index(SOUP))
        _contents(items[counter] - SOUP, out, columns.SOUP_CONTENTS)


@inlined
def _point(tables: Tables, state: States, player: int, rank: int, to_beat: int, out: Floats, column: int) -> int:
    """Write the offset of a ranked counter if it costs less than `to_beat`, and return its number."""
    counter = rank & ((1 << _STATION_BITS) - 1)
    # Arithmetic is faster here than a branch that cannot be predicted.
    nearer = np.float32(rank >> _STATION_BITS < to_beat)
    for axis in range(2):
        offset = np.float32(tables.stations[tables.pots + counter, axis] - state[player + axis])
        out[column + axis] += nearer * (offset - out[column + axis])
    return counter


@inlined
def _contents(recipe: int, out: Array, index: int) -> None:
    out[index], out[index + 1] = recipe & 3, recipe >> 2


@inlined
def _grid_kitchen(tables: Tables, state: States, out: Array) -> None:
    """Every layer that the two seats see alike."""
    copy_row(tables.backdrop, out)
    if tables.horizon - state[CLOCK] < columns.URGENT_STEPS:
        for cell in range(len(tables.cells)):
            out[cell * LAYERS + columns.URGENCY_LAYER] = 1
    for pot in range(tables.pots):
        start = _station_layers(tables, pot)
        recipe, ticks_left = state[POTS + 2 * pot + RECIPE], state[POTS + 2 * pot + TICKS_LEFT]
        _contents(recipe, out, start + (columns.POT_LAYERS if ticks_left == IDLE else columns.SOUP_LAYERS))
        out[start + columns.TICKS_LAYER] = max(ticks_left, 0)
        out[start + columns.READY_LAYER] = ticks_left == 0
    for station in range(tables.pots, tables.pots + tables.counters):
        _grid_item(state[POTS + tables.pots + station], out, _station_layers(tables, station))
    for player in (PLAYERS, PLAYERS + 4):
        _grid_item(state[player + HELD], out, (pose_of(tables, state, player) >> 2) * LAYERS)


@inlined
def _grid_item(item: int, out: Array, start: int) -> None:
    if item >= SOUP:
        _contents(item - SOUP, out, start + columns.SOUP_LAYERS)
        out[start + columns.READY_LAYER] = 1
    else:
        # Writing a zero for no item is faster than a branch that cannot be predicted.
        out[start + _LOOSE[max(item - ONION, 0)]] = item != NOTHING


@inlined
def _grid_players(tables: Tables, state: States, seat: int, out: Array) -> None:
    for side in range(2):
        pose = pose_of(tables, state, PLAYERS + 4 * (seat ^ side))
        start = (pose >> 2) * LAYERS
        out[start + columns.POSITION_LAYERS + side] = 1
        out[start + columns.FACING_LAYERS + 4 * side + (pose & 3)] = 1


@inlined
def _station_layers(tables: Tables, station: int) -> int:
    return int(tables.stations[station, STATION_X] * tables.height + tables.stations[station, STATION_Y]) * LAYERS

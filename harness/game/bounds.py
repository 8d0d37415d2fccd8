"""What the kernels may be given. They check no index themselves, so whatever users hold passes here first."""

from harness.common.arrays import Array, States
from harness.common.compiled import inlined, kernel
from harness.game.codes import DISH, FACING, FLOOR, HELD, IDLE, N_ACTIONS, PLAYERS, POTS, RECIPES, SOUP, X, Y
from harness.game.tables import TERRAIN, Tables

# Sets of codes, with a bit for each.
_ITEMS = sum(1 << item for item in (*range(DISH + 1), *(SOUP + recipe for recipe in RECIPES)))
_POT_CONTENTS = sum(1 << recipe for recipe in (0, *RECIPES))


@kernel
def are_states(tables: Tables, states: States) -> bool:
    for row in range(len(states)):
        state = states[row]
        if not (_is_player(tables, state, PLAYERS) and _is_player(tables, state, PLAYERS + 4)):
            return False
        valid = True
        for pot in range(POTS, POTS + 2 * tables.pots, 2):
            valid &= _is_among(state[pot], _POT_CONTENTS) & (state[pot + 1] >= IDLE)
        for counter in range(POTS + 2 * tables.pots, len(state)):
            valid &= _is_among(state[counter], _ITEMS)
        if not valid:
            return False
    return True


@kernel
def are_actions(actions: Array) -> bool:
    return are_below(actions, N_ACTIONS)


@inlined
def are_below(values: Array, end: int) -> bool:
    valid = True
    for value in values.flat:
        valid &= (value >= 0) & (value < end)
    return valid


@inlined
def _is_player(tables: Tables, state: States, player: int) -> bool:
    x, y, facing = state[player + X], state[player + Y], state[player + FACING]
    cell = x * tables.height + y
    if (x < 0) | (y < 0) | (y >= tables.height) | (cell >= len(tables.cells)) | (facing < 0) | (facing > 3):
        return False
    return bool((tables.cells[cell, TERRAIN] == FLOOR) & _is_among(state[player + HELD], _ITEMS))


@inlined
def _is_among(code: int, codes: int) -> bool:
    return (code >= 0) & (code < 2 * SOUP) & (codes >> (code & 31) & 1 == 1)

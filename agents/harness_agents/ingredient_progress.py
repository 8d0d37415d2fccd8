"""How far the kitchen's ingredients have come on their way to a pot.

Paying for this teaches an agent that a counter can be a short cut, which it otherwise finds only by luck.
"""

import numpy as np

from harness import Game
from harness.common.arrays import Floats, States
from harness.game.codes import FACING, HELD, ONION, PLAYERS, POTS, TOMATO, X, Y
from harness.game.tables import ONION_COST, TOMATO_COST, UNREACHABLE, Tables


def progress(game: Game, states: States) -> Floats:
    """The sum over held and loose ingredients of 1 beside a pot, falling to 0 as far away as a dispenser."""
    of_pose, of_counter = _nearness(game.tables)
    total: Floats = _is_ingredient(states[:, POTS + 2 * game.tables.pots :]) @ of_counter
    for player in (PLAYERS, PLAYERS + 4):
        x, y, facing, held = (states[:, player + each] for each in (X, Y, FACING, HELD))
        total += _is_ingredient(held) * of_pose[4 * (x * game.tables.height + y) + facing]
    return total


def _is_ingredient(items: States) -> Floats:
    return np.asarray((items == ONION) | (items == TOMATO), np.float32)


def _nearness(tables: Tables) -> tuple[Floats, Floats]:
    to_pot = tables.cost[:, : tables.pots].min(axis=1)
    facing_counter = tables.cost[:, tables.pots : tables.pots + tables.counters] == 0
    from_counter = np.where(facing_counter, to_pot[:, None], UNREACHABLE).min(axis=0)
    from_dispenser = to_pot[tables.nearest[:, [ONION_COST, TOMATO_COST]].min(axis=1) == 0].min()
    far = np.clip(from_dispenser, 1, to_pot[to_pot < UNREACHABLE].max() + 1)
    of_pose, of_counter = (np.maximum(1 - cost / far, 0).astype(np.float32) for cost in (to_pot, from_counter))
    return of_pose, of_counter

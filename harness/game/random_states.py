"""Random states from the middle of a game, for exploring starts."""

from typing import TYPE_CHECKING

import numpy as np

from harness.common.arrays import Array, States
from harness.game.codes import (
    DISH,
    FACING,
    HELD,
    IDLE,
    ONION,
    PLAYERS,
    POT_SIZE,
    POTS,
    SOUP,
    TOMATO,
    ingredients,
)

if TYPE_CHECKING:
    from harness.game.engine import Game

_HANDS_FULL, _ITEMS_LYING = 0.6, 1.5


def random_states(game: Game, n: int, rng: np.random.Generator) -> States:
    """Each player is somewhere that it can walk to. Hands, pots and counters hold things of use."""
    plan, states = game.layout.plan, game.start(n)
    full = [recipe for recipe in game.layout.servable if len(ingredients(recipe)) == POT_SIZE]
    recipes = full if game.rules == "auto" else game.layout.servable
    stocked = [item for item, letter in ((ONION, "O"), (TOMATO, "T")) if plan.cells(letter)]
    items = [*stocked * 2, DISH] * len(recipes) + [SOUP + recipe for recipe in recipes]

    def scattered(share: float, shape: tuple[int, ...]) -> Array:
        return np.asarray(rng.choice(items, shape) * (rng.random(shape) < share))

    floors = [np.array([cell for cell in plan.floor if cell in reach]) for reach in plan.reach]
    cells = [rng.choice(floor, n) for floor in floors]
    while (clash := (cells[0] == cells[1]).all(axis=1)).any():
        cells[1][clash] = rng.choice(floors[1], clash.sum())
    for player, cell in zip((PLAYERS, PLAYERS + 4), cells, strict=True):
        states[:, player : player + 2] = cell
        states[:, player + FACING] = rng.integers(4, size=n)
        states[:, player + HELD] = scattered(_HANDS_FULL, (n,))

    stages = np.array([stage for recipe in recipes for stage in _pot_stages(game, recipe)])
    counters = POTS + 2 * len(plan.pots)
    states[:, POTS:counters] = rng.choice(stages, (n, len(plan.pots))).reshape(n, -1)
    states[:, counters:] = scattered(_ITEMS_LYING / max(len(plan.counters), 6), (n, len(plan.counters)))
    return states


def _pot_stages(game: Game, recipe: int) -> list[tuple[int, int]]:
    """A pot on its way to a soup: empty, part-filled, cooking and ready."""
    added = np.cumsum([0] + [1 if name == "onion" else 4 for name in ingredients(recipe)[:-1]])
    cook_time = game.layout.menu.cook_time[recipe]
    return [
        *((int(part), IDLE) for part in added),
        (recipe, cook_time - 1),
        (recipe, cook_time // 2),
        (recipe, 0),
    ]

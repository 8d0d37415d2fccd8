"""Which soup a pot is heading for, and so what it still needs.

A stock is the set of ingredients to be had, as the bits ONION and TOMATO.
"""

import numpy as np

from harness.common.arrays import Array
from harness.game.codes import DISH, NOTHING, ONION, POT_SIZE, RECIPES, SOUP, TOMATO, ingredients
from harness.game.engine import Game

FULL_STOCK = ONION | TOMATO
_STEPS_PER_TRIP = 10  # a rough guess, to weigh an ingredient's fetching against a soup's pay


def missing_items(game: Game) -> Array:
    """[stock, a pot's contents, item]: how many an idle pot needs. NOTHING is the hand to start it."""
    menu = game.layout.menu
    cookable = [r for r in RECIPES if game.rules == "manual" or len(ingredients(r)) == POT_SIZE]

    def merit(recipe: int) -> tuple[float, int]:
        steps = menu.cook_time[recipe] + _STEPS_PER_TRIP * (len(ingredients(recipe)) + 2)
        return menu.pay[recipe] / steps, -recipe

    missing = np.zeros((FULL_STOCK + 1, SOUP, DISH + 1), np.int32)
    for stock in range(FULL_STOCK + 1):
        for contents in (0, *RECIPES):
            # A spoiled pot is finished although it pays nothing: there is no other way to empty it.
            goals = [r for r in cookable if _leads_to(contents, r, stock) and (contents or menu.pay[r])]
            if goals:
                tomatoes, onions = divmod(max(goals, key=merit) - contents, 4)
                missing[stock, contents, [NOTHING, ONION, TOMATO]] = onions + tomatoes == 0, onions, tomatoes
    return missing


def _leads_to(contents: int, recipe: int, stock: int) -> bool:
    to_add = {ONION: recipe % 4 - contents % 4, TOMATO: recipe // 4 - contents // 4}
    return all(count == 0 or (count > 0 and stock & item) for item, count in to_add.items())

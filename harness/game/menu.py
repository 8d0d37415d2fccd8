"""What a layout orders: each recipe's pay and cook time, from the keys of an overcooked-ai layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.common.errors import HarnessError, whole_number
from harness.game.codes import POT_SIZE, RECIPES, SOUP

MAX_COOK_TIME = 255  # the `grid` encoding holds ticks in a byte
MAX_VALUE = 100_000
_DEFAULT = 20
_VALUE_KEYS = ("delivery_reward", "recipe_values", "onion_value", "tomato_value")
_TIME_KEYS = ("cook_time", "recipe_times", "onion_time", "tomato_time")
MENU_KEYS = ("start_all_orders", "start_bonus_orders", "order_bonus", *_VALUE_KEYS, *_TIME_KEYS)


@dataclass(frozen=True)
class Menu:
    """`pay` and `cook_time` are indexed by recipe."""

    orders: tuple[int, ...]
    bonus_orders: tuple[int, ...]
    pay: tuple[float, ...]
    cook_time: tuple[int, ...]


def read_menu(definition: Mapping[str, Any]) -> Menu:
    listed = recipes_in(definition, "start_all_orders")
    orders, bonus = listed or RECIPES, recipes_in(definition, "start_bonus_orders")
    if start := definition.get("start_state"):
        orders = recipes_in(start, "all_orders") or orders
        bonus = recipes_in(start, "bonus_orders") or bonus
    if not set(bonus) <= set(orders):
        raise HarnessError("a bonus order is not among start_all_orders. Add it there.")
    factor = amount("order_bonus", definition.get("order_bonus", 2))
    values, times = (_per_recipe(definition, listed, *keys) for keys in (_VALUE_KEYS, _TIME_KEYS))
    return Menu(
        orders=tuple(sorted(set(orders))),
        bonus_orders=tuple(sorted(set(bonus))),
        pay=tuple(float(values[r] * (factor if r in bonus else 1)) if r in orders else 0.0 for r in range(SOUP)),
        cook_time=tuple(
            whole_number("a soup's cook time", times[r], 1, MAX_COOK_TIME) if r in RECIPES else 0 for r in range(SOUP)
        ),
    )


def recipe_of(names: Any) -> int:
    """The recipe code of a list of ingredient names."""
    lowered = [str(name).lower() for name in names] if isinstance(names, list | tuple) else []
    if not 1 <= len(lowered) <= POT_SIZE or not set(lowered) <= {"onion", "tomato"}:
        raise HarnessError(f"a soup takes one to three of 'onion' and 'tomato', not {names!r:.80}.")
    return lowered.count("onion") + 4 * lowered.count("tomato")


def amount(key: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_VALUE:
        raise HarnessError(f"{key} must be a number from 0 to {MAX_VALUE:,}, not {value!r:.40}.")
    return value


def recipes_in(definition: Any, key: str) -> tuple[int, ...]:
    try:
        return tuple(recipe_of(order["ingredients"]) for order in definition.get(key) or ())
    except (AttributeError, KeyError, TypeError) as error:
        raise HarnessError(f"write {key} like [{{'ingredients': ['onion', 'tomato']}}].") from error


def _per_recipe(
    definition: Mapping[str, Any], orders: tuple[int, ...], flat: str, listed: str, onion: str, tomato: str
) -> list[float]:
    """A value or a time comes in one of three ways: one for all, one per order, or one per ingredient."""
    given = [key for key in (flat, listed, onion, tomato) if key in definition]
    if not given:
        return [_DEFAULT] * SOUP
    if given == [flat]:
        return [amount(flat, definition[flat])] * SOUP
    if given == [onion, tomato]:
        per_onion, per_tomato = amount(onion, definition[onion]), amount(tomato, definition[tomato])
        return [recipe % 4 * per_onion + recipe // 4 * per_tomato for recipe in range(SOUP)]
    if given != [listed]:
        raise HarnessError(f"give just one of: {flat}; {listed}; both {onion} and {tomato}.")
    if not isinstance(definition[listed], list | tuple) or len(definition[listed]) != len(orders):
        raise HarnessError(f"{listed} needs one number for each order in start_all_orders.")
    by_recipe = dict(zip(orders, definition[listed], strict=True))
    return [amount(listed, by_recipe.get(recipe, _DEFAULT)) for recipe in range(SOUP)]

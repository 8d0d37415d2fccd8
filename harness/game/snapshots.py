"""States as dictionaries, in the form of overcooked-ai's `OvercookedState.to_dict`."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.common.errors import HarnessError, one_line, whole_number
from harness.game import codes
from harness.game.codes import DIRECTIONS, IDLE, ITEMS, NOTHING, PLAYERS, POTS, RECIPES, SOUP
from harness.game.floor_plan import Cell, FloorPlan
from harness.game.menu import Menu, recipe_of, recipes_in

MAX_CLOCK = 1_000_000_000
_CARRIED = {*range(codes.DISH + 1), *(SOUP + recipe for recipe in RECIPES)}


def opening_state(plan: FloorPlan) -> list[int]:
    players = [value for seat in "12" for value in (*plan.cells(seat)[0], codes.NORTH, NOTHING)]
    return [0, *players, *[0, IDLE] * len(plan.pots), *[NOTHING] * len(plan.counters)]


def from_snapshot(plan: FloorPlan, menu: Menu, snapshot: Mapping[str, Any]) -> list[int]:
    """What a row of numbers cannot hold is refused, never dropped."""
    for key, orders in _orders(menu).items():
        # In overcooked-ai too, an empty list of all orders says nothing.
        stated = snapshot.get(key) or (key == "bonus_orders" and snapshot.get("all_orders") and key in snapshot)
        if stated and set(recipes_in(snapshot, key)) != set(orders):
            raise HarnessError(f"The state's {key} are not this layout's. Use the layout that the state is from.")
    state, taken = opening_state(plan), set()
    try:
        state[codes.CLOCK] = snapshot.get("timestep", 0)
        for start, player in zip((PLAYERS, PLAYERS + 4), snapshot["players"], strict=True):
            x, y = player["position"]
            facing = DIRECTIONS.index(tuple(player["orientation"]))
            state[start : start + 4] = x, y, facing, _loose_item(menu, player.get("held_object"))
        for thing in snapshot.get("objects", ()):
            if (cell := tuple(thing["position"])) in taken:
                raise HarnessError(f"two things lie at {cell}")
            taken.add(cell)
            if cell in plan.pots:
                start = POTS + 2 * plan.pots.index(cell)
                state[start : start + 2] = _soup(menu, thing)
            elif cell in plan.counters:
                state[POTS + 2 * len(plan.pots) + plan.counters.index(cell)] = _loose_item(menu, thing)
            else:
                raise HarnessError(f"{cell} is no pot, and no counter beside the floor")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HarnessError(f"The state is not as OvercookedState.to_dict gives it ({one_line(error)}).") from error
    return checked(plan, menu, state)


def to_snapshot(plan: FloorPlan, menu: Menu, state: Sequence[int]) -> dict[str, Any]:
    def thing(item: int, cell: Cell, ticks_left: int = 0) -> dict[str, Any]:
        if item < SOUP:
            return {"name": ITEMS[item], "position": cell}
        return {
            "name": "soup",
            "position": cell,
            "_ingredients": [{"name": name, "position": cell} for name in codes.ingredients(item - SOUP)],
            "cooking_tick": IDLE if ticks_left == IDLE else menu.cook_time[item - SOUP] - ticks_left,
        }

    players, pots, counters = parts(plan, state)
    return {
        "players": [
            {
                "position": (x, y),
                "orientation": DIRECTIONS[facing],
                "held_object": thing(held, (x, y)) if held else None,
            }
            for x, y, facing, held in players
        ],
        "objects": [thing(SOUP + recipe, cell, left) for cell, (recipe, left) in pots.items() if recipe]
        + [thing(item, cell) for cell, item in counters.items() if item],
        **{
            key: [{"ingredients": tuple(codes.ingredients(recipe))} for recipe in orders]
            for key, orders in _orders(menu).items()
        },
        "timestep": state[codes.CLOCK],
    }


def parts(
    plan: FloorPlan, state: Sequence[int]
) -> tuple[list[Sequence[int]], dict[Cell, Sequence[int]], dict[Cell, int]]:
    """The players (x, y, facing, held), each pot (recipe, ticks left) and each counter's item."""
    return (
        [state[PLAYERS : PLAYERS + 4], state[PLAYERS + 4 : POTS]],
        {cell: state[POTS + 2 * pot : POTS + 2 * pot + 2] for pot, cell in enumerate(plan.pots)},
        dict(zip(plan.counters, state[POTS + 2 * len(plan.pots) :], strict=True)),
    )


def checked(plan: FloorPlan, menu: Menu, values: Sequence[Any]) -> list[int]:
    """`values` as a state that the kernels can trust: they check no bounds themselves."""
    if len(values) != len(opening_state(plan)):
        raise HarnessError(f"A state of this layout has {len(opening_state(plan))} numbers, not {len(values)}.")
    state = [whole_number("Each number of a state", value, IDLE, MAX_CLOCK) for value in values]
    whole_number("A state's clock", state[codes.CLOCK], 0, MAX_CLOCK)
    players, pots, counters = parts(plan, state)
    cells = {(x, y) for x, y, _, _ in players}
    if len(cells) < 2 or not cells <= set(plan.floor) or not all(0 <= each[2] < 4 for each in players):
        raise HarnessError("In a state, the players must stand on two floor cells and face a direction.")
    if not {*counters.values(), *(player[codes.HELD] for player in players)} <= _CARRIED:
        raise HarnessError("The state has an unknown item in a hand or on a counter.")
    for cell, (recipe, left) in pots.items():
        if (recipe, left) != (0, IDLE) and (recipe not in RECIPES or left > menu.cook_time[recipe]):
            raise HarnessError(f"The state has an impossible soup in the pot at {cell}.")
    return state


def _orders(menu: Menu) -> dict[str, tuple[int, ...]]:
    return {"bonus_orders": menu.bonus_orders, "all_orders": menu.orders}


def _soup(menu: Menu, thing: Mapping[str, Any]) -> tuple[int, int]:
    """Its recipe, and the ticks left."""
    recipe, tick = recipe_of([each["name"] for each in thing["_ingredients"]]), thing.get("cooking_tick", IDLE)
    if tick < 0:
        return recipe, IDLE
    cook_time = menu.cook_time[recipe]
    if thing.get("cook_time") not in (None, cook_time):
        raise HarnessError(f"a soup cooks for {thing['cook_time']} steps, and on this layout for {cook_time}")
    return recipe, max(0, cook_time - tick)


def _loose_item(menu: Menu, thing: Mapping[str, Any] | None) -> int:
    """In a hand or on a counter."""
    if thing is None:
        return NOTHING
    if thing["name"] != "soup":
        return ITEMS.index(thing["name"], 1)
    recipe, ticks_left = _soup(menu, thing)
    if ticks_left and "cooking_tick" in thing:
        raise HarnessError("a soup outside a pot is not cooked")
    return SOUP + recipe

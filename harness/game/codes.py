"""The numbers that states, actions and events are made of.

A state is one row of int32:

    CLOCK                 steps played
    PLAYERS + 4 * seat    X, Y, FACING, HELD
    POTS + 2 * pot        RECIPE, TICKS_LEFT (IDLE before it starts, 0 once ready)
    then one item for each counter that touches the floor

Pots and counters are numbered in reading order.
"""

NORTH, SOUTH, EAST, WEST, STAY, INTERACT = range(6)
ACTIONS = ("north", "south", "east", "west", "stay", "interact")
N_ACTIONS = len(ACTIONS)
DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0))

FLOOR, POT, COUNTER, ONIONS, TOMATOES, DISHES, SERVING = range(7)
TERRAIN_LETTERS = " PXOTDS"

# A recipe is onions + 4 * tomatoes, and a soup is SOUP + its recipe.
NOTHING, ONION, TOMATO, DISH = range(4)
SOUP = 16
ITEMS = ("nothing", "onion", "tomato", "dish", "soup")
POT_SIZE = 3
RECIPES = tuple(o + 4 * t for t in range(4) for o in range(4) if 1 <= o + t <= POT_SIZE)

CLOCK, PLAYERS, POTS = 0, 1, 9
X, Y, FACING, HELD = range(4)
RECIPE, TICKS_LEFT = range(2)
IDLE = -1

# A player does at most one thing in a step. TAKE, DROP and PICK_UP are followed by one code for each item.
EVENTS = (
    "none",
    "stay",
    "move",
    "blocked",
    "take_onion",
    "take_tomato",
    "take_dish",
    "take_soup",
    "drop_onion",
    "drop_tomato",
    "drop_dish",
    "drop_soup",
    "pick_up_onion",
    "pick_up_tomato",
    "pick_up_dish",
    "pick_up_soup",
    "pot_onion",
    "pot_tomato",
    "start_pot",
    "deliver",
)
NO_EVENT, STAYED, MOVED, BLOCKED = range(4)
TAKE, DROP, PICK_UP, POT_IN, START_POT, DELIVER = (
    EVENTS.index(name) for name in ("take_onion", "drop_onion", "pick_up_onion", "pot_onion", "start_pot", "deliver")
)

OBSERVATIONS = ("features", "features_blind", "census", "grid")
HORIZON = 400


def ingredients(recipe: int) -> list[str]:
    return ["onion"] * (recipe % 4) + ["tomato"] * (recipe // 4)

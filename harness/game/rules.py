"""The rules. Every env, rollout and replay steps through `step_one`."""

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import copy_row, inlined, kernel
from harness.game.bounds import are_actions, are_states
from harness.game.codes import (
    BLOCKED,
    CLOCK,
    COUNTER,
    DELIVER,
    DISH,
    DISHES,
    DROP,
    EAST,
    FACING,
    FLOOR,
    HELD,
    IDLE,
    INTERACT,
    MOVED,
    NO_EVENT,
    NORTH,
    NOTHING,
    ONION,
    ONIONS,
    PICK_UP,
    PLAYERS,
    POT,
    POT_IN,
    POT_SIZE,
    POTS,
    RECIPE,
    SERVING,
    SOUP,
    SOUTH,
    START_POT,
    STAY,
    STAYED,
    TAKE,
    TICKS_LEFT,
    TOMATO,
    WEST,
    X,
    Y,
)
from harness.game.tables import COOK_TIME, PAY, STATION, TERRAIN, Tables


@kernel
def step(tables: Tables, states: States, actions: Ints, rewards: Floats, stage: Floats, events: Array) -> bool:
    """Step `states[n]` in place. Write the team's `rewards[n]`, and each seat's `stage` and `events`.

    Like each kernel that `Game` calls, it returns False for bad input, with nothing changed.
    """
    if not (are_actions(actions) and are_states(tables, states)):
        return False
    for row in range(len(states)):
        rewards[row] = step_one(tables, states[row], actions[row, 0], actions[row, 1], stage[row], events[row])
    return True


@kernel
def play_out(tables: Tables, states: States, actions: Ints, rewards: Floats, stage: Floats, events: Array) -> bool:
    """Play one episode: fill `states[1:]` from `states[0]`, a row of `actions` at a time."""
    if not (are_actions(actions) and are_states(tables, states[:1])):
        return False
    for t in range(len(actions)):
        copy_row(states[t], states[t + 1])
        rewards[t] = step_one(tables, states[t + 1], actions[t, 0], actions[t, 1], stage[t], events[t])
    return True


@inlined
def step_one(tables: Tables, state: States, action0: int, action1: int, stage: Floats, events: Array) -> float:
    """Interacts in seat order, then both moves at once, then the pots. Returns the sparse reward."""
    stage[0] = stage[1] = reward = 0.0
    if action0 == INTERACT or action1 == INTERACT:
        busy_pots = _busy_pots(tables, state)
        for seat in range(2):
            if (action1 if seat else action0) == INTERACT:
                events[seat], stage[seat], pay = _interact(tables, state, PLAYERS + 4 * seat, busy_pots)
                reward += pay
    _move(tables, state, action0, action1, events)
    for pot in range(POTS, POTS + 2 * tables.pots, 2):
        recipe = state[pot + RECIPE]
        if tables.auto and state[pot + TICKS_LEFT] == IDLE and recipe_size(recipe) == POT_SIZE:
            state[pot + TICKS_LEFT] = tables.recipes[recipe, COOK_TIME]
        state[pot + TICKS_LEFT] -= state[pot + TICKS_LEFT] > 0
    state[CLOCK] += 1
    return reward


@inlined
def _interact(tables: Tables, state: States, player: int, busy_pots: int) -> tuple[int, float, float]:
    """Returns the event, the stage reward and the sparse reward."""
    dx, dy = offset(state[player + FACING])
    cell = (state[player + X] + dx) * tables.height + state[player + Y] + dy
    terrain, station, held = tables.cells[cell, TERRAIN], tables.cells[cell, STATION], state[player + HELD]
    if terrain == COUNTER:
        counter = POTS + tables.pots + station
        lying = state[counter]
        if (held == NOTHING) != (lying == NOTHING):
            state[player + HELD], state[counter] = lying, held
            return (DROP if held else PICK_UP) + item_index(held + lying), 0.0, 0.0
    elif terrain == POT:
        pot = POTS + 2 * station
        recipe, ticks_left = state[pot + RECIPE], state[pot + TICKS_LEFT]
        if ONION <= held <= TOMATO and ticks_left == IDLE and recipe_size(recipe) < POT_SIZE:
            state[player + HELD], state[pot + RECIPE] = NOTHING, recipe + (1 if held == ONION else 4)
            return POT_IN + item_index(held), tables.stage_pot, 0.0
        if held == DISH and ticks_left == 0:
            state[player + HELD], state[pot + RECIPE], state[pot + TICKS_LEFT] = SOUP + recipe, 0, IDLE
            return TAKE + item_index(SOUP), tables.stage_soup, 0.0
        if held == NOTHING and ticks_left == IDLE and recipe and not tables.auto:
            state[pot + TICKS_LEFT] = tables.recipes[recipe, COOK_TIME]
            return START_POT, 0.0, 0.0
    elif terrain == SERVING:
        if held >= SOUP:
            state[player + HELD] = NOTHING
            return DELIVER, 0.0, tables.recipes[held - SOUP, PAY]
    elif terrain != FLOOR and held == NOTHING:
        useful = terrain == DISHES and _dish_is_useful(tables, state, busy_pots)
        state[player + HELD] = ONION + terrain - ONIONS
        return TAKE + terrain - ONIONS, tables.stage_dish if useful else 0.0, 0.0
    return NO_EVENT, 0.0, 0.0


@inlined
def _move(tables: Tables, state: States, action0: int, action1: int, events: Array) -> None:
    first, second = PLAYERS, PLAYERS + 4
    here0, there0 = _walk(tables, state, first, action0)
    here1, there1 = _walk(tables, state, second, action1)
    collide = (there0 == there1) | ((there0 == here1) & (there1 == here0))
    events[0] = _arrive(state, first, action0, there0 != here0, collide, events[0])
    events[1] = _arrive(state, second, action1, there1 != here1, collide, events[1])


@inlined
def _walk(tables: Tables, state: States, player: int, action: int) -> tuple[int, int]:
    """The player's cell, and the cell that it would end on if it were alone."""
    dx, dy = offset(action)
    here = state[player + X] * tables.height + state[player + Y]
    stride = dx * tables.height + dy
    return here, here + stride * (tables.cells[here + stride, TERRAIN] == FLOOR)


@inlined
def _arrive(state: States, player: int, action: int, walks: bool, collide: bool, interaction: int) -> int:
    """Turn, and move if the way is clear. Returns the player's event."""
    dx, dy = offset(action)
    moves = walks & (not collide)
    state[player + X] += dx * moves
    state[player + Y] += dy * moves
    facing = state[player + FACING]
    state[player + FACING] = action if action < STAY else facing
    motion = MOVED * moves + BLOCKED * (walks & collide) + STAYED * (action == STAY)
    return interaction if action == INTERACT else motion


@inlined
def _busy_pots(tables: Tables, state: States) -> int:
    """Pots that are part-filled, cooking or ready."""
    count = 0
    for pot in range(POTS, POTS + 2 * tables.pots, 2):
        count += (state[pot + TICKS_LEFT] != IDLE) | (0 < recipe_size(state[pot + RECIPE]) < POT_SIZE)
    return count


@inlined
def _dish_is_useful(tables: Tables, state: States, busy_pots: int) -> bool:
    for counter in range(POTS + 2 * tables.pots, len(state)):
        if state[counter] == DISH:
            return False
    return int(state[PLAYERS + HELD] == DISH) + int(state[PLAYERS + 4 + HELD] == DISH) < busy_pots


@inlined
def offset(action: int) -> tuple[int, int]:
    """The (dx, dy) of a direction, and (0, 0) for any other action."""
    return int(action == EAST) - int(action == WEST), int(action == SOUTH) - int(action == NORTH)


@inlined
def recipe_size(recipe: int) -> int:
    return (recipe & 3) + (recipe >> 2)


@inlined
def item_index(item: int) -> int:
    """0 to 3 for onion, tomato, dish and any soup."""
    return min(item, DISH + 1) - ONION

import numpy as np
import pytest

import harness
from harness.game.codes import (
    DISH,
    EAST,
    EVENTS,
    IDLE,
    INTERACT,
    NORTH,
    ONION,
    SOUP,
    SOUTH,
    STAY,
    TOMATO,
    WEST,
)

KITCHEN = "XXPPXX\nO 1  T\nX  2 S\nXXDXXX"


def play_first_seat(game, actions):
    return game.play_out(game.start(1)[0], np.array([[action, STAY] for action in actions]))


FILL_POT = [NORTH, *[WEST, INTERACT, EAST, NORTH, INTERACT] * 3]
FETCH_DISH = [WEST, SOUTH, INTERACT]
BACK_TO_POT = [NORTH, EAST, NORTH]
SERVE = [SOUTH, EAST, SOUTH, INTERACT]


def test_one_soup_fires_each_stage_reward_the_right_number_of_times():
    actions = [*FILL_POT, *FETCH_DISH, *BACK_TO_POT, *[STAY] * 13, INTERACT, *SERVE]
    _, outcome = play_first_seat(harness.Game(), actions)
    paid = [
        (EVENTS[event], stage) for event, stage in zip(outcome.events[:, 0], outcome.stage[:, 0], strict=True) if stage
    ]
    assert paid == [("pot_onion", 3)] * 3 + [("take_dish", 3), ("take_soup", 5)]
    assert outcome.reward.tolist() == [0] * (len(actions) - 1) + [20]
    assert set(outcome.events[:, 1]) == {EVENTS.index("stay")}


@pytest.mark.parametrize(("rules", "start", "wait"), [("auto", STAY, 20), ("manual", INTERACT, 21)])
def test_earliest_pick_up_after_the_third_onion(rules, start, wait):
    _, outcome = play_first_seat(
        harness.Game(rules=rules), [*FILL_POT, start, *FETCH_DISH, *BACK_TO_POT, *[INTERACT] * 20]
    )
    assert outcome.events[:, 0].tolist().index(EVENTS.index("take_soup")) == len(FILL_POT) - 1 + wait


@pytest.mark.parametrize("before", [[], [*FILL_POT, *FETCH_DISH, WEST, INTERACT]], ids=["no soup", "dish on a counter"])
def test_a_spare_dish_earns_nothing(before):
    _, outcome = play_first_seat(harness.Game(), [*before, SOUTH, INTERACT])
    assert (EVENTS[outcome.events[-1, 0]], outcome.stage[-1, 0]) == ("take_dish", 0)


@pytest.mark.parametrize(
    ("second", "actions", "after", "events"),
    [
        ((3, 1), [EAST, WEST], [(1, 1), (3, 1)], ["blocked", "blocked"]),
        ((2, 1), [EAST, WEST], [(1, 1), (2, 1)], ["blocked", "blocked"]),
        ((2, 1), [EAST, STAY], [(1, 1), (2, 1)], ["blocked", "stay"]),
        ((2, 1), [EAST, EAST], [(2, 1), (3, 1)], ["move", "move"]),
        ((2, 1), [WEST, INTERACT], [(1, 1), (2, 1)], ["none", "none"]),
    ],
)
def test_collisions(second, actions, after, events):
    game = harness.Game()
    state = game.start(1)
    state[0, 1:3], state[0, 5:7] = (1, 1), second
    outcome = game.step(state, np.array([actions]))
    assert [tuple(state[0, 1:3]), tuple(state[0, 5:7])] == after
    assert [EVENTS[each] for each in outcome.events[0]] == events


@pytest.fixture
def built(tmp_path):
    """Seat 0 holds a dish below a cooking pot, and seat 1 a soup. A soup and an onion lie on counters."""
    (tmp_path / "kitchen.txt").write_text(KITCHEN)
    game = harness.Game("kitchen.txt")
    counters = dict.fromkeys(game.layout.plan.counters, 0) | {(1, 0): SOUP + 1 + 4 * 2, (3, 3): ONION}
    state = [370, 2, 1, NORTH, DISH, 3, 2, EAST, SOUP + 3, 2 + 4, 7, 4, IDLE, *counters.values()]
    return game, game.to_state(state)[None]


def test_each_documented_feature(built):
    game, state = built
    own = [
        *(1, 0, 0, 0, 0, 0, 1, 0),  # faces north, holds a dish
        *(-2, 0, 3, 0, 0, 0, -1, -1),  # onion, tomato, dish, soup
        *(1, 2, 3, 1, -2, 1),  # that soup's onions and tomatoes, serving spot, empty counter
        *(1, 0, 1, 1, 0, 2, 1, 7, 0, -1),  # the nearest pot is cooking
        *(1, 0, 0, 0, 0, 0, 1, 0, 1, -1),  # the second has a tomato
        *(1, 0, 0, 0),  # a wall to the north
    ]
    partner = [
        *(0, 0, 1, 0, 0, 1, 0, 0),
        *(0, 1, 2, -1, -1, 1, 0, 0),
        *(3, 0, 2, 0, 1, -2),
        *(1, 0, 0, 0, 0, 0, 1, 0, 0, -2),
        *(1, 0, 1, 1, 0, 2, 1, 7, -1, -2),
        *(0, 1, 0, 0),
    ]
    assert game.observe("features", state, 0)[0].tolist() == [*own, *partner, 1, 1, 2, 1]
    assert game.observe("features", state, 1)[0].tolist() == [*partner, *own, -1, -1, 3, 2]
    own[14:18], own[20:22], partner[8:10], partner[20:22] = [0] * 4, [0, 0], [-3, -1], [0, 0]
    assert game.observe("features_blind", state, 0)[0].tolist() == [*own, *partner, 1, 1, 2, 1]


def test_each_documented_layer(built):
    game, state = built
    grid = game.observe("grid", state, 0)[0]
    layers = {
        layer: {(x, y): grid[x, y, layer] for x, y in np.argwhere(grid[:, :, layer]).tolist()} for layer in range(25)
    }
    assert layers.pop(11) == dict.fromkeys(game.layout.plan.cells("X"), 1)
    assert {layer: cells for layer, cells in layers.items() if cells} == {
        0: {(2, 1): 1},
        1: {(3, 2): 1},
        2: {(2, 1): 1},
        8: {(3, 2): 1},
        10: {(2, 0): 1, (3, 0): 1},
        12: {(0, 1): 1},
        13: {(5, 1): 1},
        14: {(2, 3): 1},
        15: {(5, 2): 1},
        17: {(3, 0): 1},
        18: {(2, 0): 2, (1, 0): 1, (3, 2): 3},
        19: {(2, 0): 1, (1, 0): 2},
        20: {(2, 0): 7},
        21: {(1, 0): 1, (3, 2): 1},
        22: {(2, 1): 1},
        23: {(3, 3): 1},
    }
    assert grid[:, :, 25].all()
    state[0, 0], state[0, 4] = 360, TOMATO
    assert np.argwhere(game.observe("grid", state, 0)[0, :, :, 24:]).tolist() == [[2, 1, 0]]


def test_layouts_coexist_in_one_process():
    plain, tomato = harness.Game("cramped_room"), harness.Game("counter_circuit_tomato")
    assert tomato.tables.recipes[1 + 4].tolist() == [68, 22]
    assert plain.tables.recipes[3].tolist() == [20, 20]

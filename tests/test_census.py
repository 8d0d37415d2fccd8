"""The `census` observation, and the progress of ingredients that `crowd` is paid for."""

import numpy as np
import pytest

import harness
from harness.game.codes import CLOCK, DISH, EAST, NORTH, ONION, POTS, SOUP, WEST
from harness.game.random_states import random_states
from harness_agents.ingredient_progress import progress


def test_each_documented_column_on_a_state_built_by_hand():
    game = harness.Game("cramped_room")  # 6 tiles, 1 pot, and counters at (1,0) (3,0) (0,2) (4,2) (2,3)
    state = np.int32([[380, 1, 1, NORTH, DISH, 2, 1, NORTH, SOUP + 3, 3, 5, ONION, 0, DISH, ONION, 0]])
    seen = game.observe("census", state, 0)[0]
    own, partner, pot, counters = 12, 12 + 21, 12 + 42, 12 + 42 + 7
    assert len(seen) == counters + 5 * 4
    assert {int(column): seen[column] for column in np.flatnonzero(seen)} == pytest.approx(
        {EAST: 1, 4: 1, 6: 2, 8: 1, 10: 0.05, 11: 0.5}
        | {own + NORTH: 1, own + 6: 1, own + 8: 1, own + 15: 1}
        | {partner + NORTH: 1, partner + 7: 1, partner + 12: 1, partner + 16: 1}
        | {pot + 3: 1, pot + 5: 0.25, counters: 1, counters + 10: 1, counters + 12: 1}
    )
    other = game.observe("census", state, 1)[0]
    assert (other[WEST], other[4]) == (1, -1)
    assert other[own:partner].tolist() == seen[partner:pot].tolist()


@pytest.mark.parametrize("layout", ["counter_circuit", "forced_coordination", "corridor"])
def test_it_hides_nothing(layout):
    game = harness.Game(layout)
    states = random_states(game, 3000, np.random.default_rng(0))
    states[:, CLOCK] = np.arange(3000) % 3
    assert len(np.unique(game.observe("census", states, 1), axis=0)) == len(np.unique(states, axis=0))


def test_an_onion_on_the_middle_counter_has_come_further_than_one_by_the_dispenser():
    game = harness.Game("counter_circuit")
    counters, states = game.layout.plan.counters, game.start(4)
    for row, (cell, item) in enumerate([((3, 2), ONION), ((2, 4), ONION), ((3, 2), DISH)]):
        states[row, POTS + 4 + counters.index(cell)] = item
    middle, far, dish, nothing = progress(game, states)
    assert 1 > middle > 0.7 > 0.3 > far >= dish == nothing == 0

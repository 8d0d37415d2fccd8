"""No public call can crash the process, corrupt a state, or lose a state's meaning."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle
from overcooked_ai_py.mdp.overcooked_mdp import OvercookedState

import harness
from harness.game import columns
from harness.game.codes import OBSERVATIONS

GAME = harness.Game()
WIDTH = GAME.start(1).shape[1]


@pytest.mark.parametrize("actions", [[6, 4], [4, -1], [0.5, 1]])
def test_a_step_refuses_what_is_no_action_and_changes_nothing(actions):
    states = GAME.start(2)
    with pytest.raises(harness.HarnessError, match=r"[aA]ction"):
        GAME.step(states, np.array([[0, 0], actions]))
    with pytest.raises(harness.HarnessError, match=r"[aA]ction"):
        GAME.play_out(states[0], np.array([actions]))
    assert np.array_equal(states, GAME.start(2))


@pytest.mark.parametrize(("column", "value"), [(1, 9), (2, 0), (3, 4), (4, 7), (9, 16), (WIDTH - 1, -1)])
def test_every_call_refuses_what_is_no_state(column, value):
    states = GAME.start(2)
    states[1, column] = value
    cook = harness.load_policy("scripted")
    calls = [lambda name=name: GAME.observe(name, states, 0) for name in (*OBSERVATIONS, "state")]
    calls += [lambda: GAME.step(states, np.full((2, 2), 4)), lambda: GAME.play_out(states[1], np.full((2, 2), 4))]
    calls += [lambda: GAME.snapshot(states[1]), lambda: cook.step(states, np.full((2, 2), 4), cook.initial_memory(2))]
    for call in calls:
        with pytest.raises(harness.HarnessError, match="state"):
            call()


@pytest.mark.parametrize("seats", [2, -1, np.array([0, 7]), np.zeros(3, int), 0.5])
def test_a_seat_is_0_or_1(seats):
    with pytest.raises(harness.HarnessError, match="seat"):
        GAME.observe("features", GAME.start(2), seats)


@given(st.integers(0, WIDTH - 1), st.integers(-3, 40) | st.integers(-(2**31), 2**31 - 1))
def test_whatever_a_state_holds_it_is_played_or_refused(column, value):
    states = GAME.start(1)
    states[0, column] = value
    with contextlib.suppress(harness.HarnessError):
        GAME.step(states, np.array([[5, 0]]))
        assert all(np.isfinite(GAME.observe(name, states, 0)).all() for name in OBSERVATIONS)


@pytest.mark.parametrize("name", ["bc_train@clone=0", "scripted"])
def test_a_policy_refuses_arguments_that_do_not_match(name):
    policy = harness.load_policy(name)
    seen, last, memory = (
        GAME.observe(policy.observation, GAME.start(9), 0),
        np.full((9, 2), 4),
        policy.initial_memory(9),
    )
    for arguments in ((seen, last[:1], memory), (seen, last, memory[:, :1]), (seen[:, :3], last, memory)):
        with pytest.raises(harness.HarnessError):
            policy.step(*arguments)


def test_a_bias_must_fit_its_layer():
    weights = {"dense.0.weight": np.zeros((6, 96)), "dense.0.bias": np.zeros(10**5)}
    with pytest.raises(harness.HarnessError, match="wrong shapes"):
        harness.Network(harness.Architecture(hidden=()), "features", weights)


@pytest.mark.parametrize("layout", ["cramped_room", "counter_circuit_tomato", "bonus_order_test"])
def test_a_snapshot_has_the_orders_that_overcooked_ai_pays_for(layout):
    game, mdp = harness.Game(layout), Oracle(layout, "manual").mdp
    theirs, expected = OvercookedState.from_dict(game.snapshot(game.start(1)[0])), mdp.get_standard_start_state()
    assert (theirs.all_orders, theirs.bonus_orders) == (expected.all_orders, expected.bonus_orders)
    assert np.array_equal(game.to_state(expected.to_dict()), game.start(1)[0])


def soup(**facts):
    return {"name": "soup", "position": (2, 0), "_ingredients": [{"name": "onion"}] * 3} | facts


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"all_orders": [{"ingredients": ["onion"]}]}, "all_orders"),
        ({"bonus_orders": [{"ingredients": ["onion"] * 3}]}, "bonus_orders"),
        ({"objects": [soup(cooking_tick=3, cook_time=5)]}, "cooks for 5"),
        ({"objects": [soup(position=(1, 0), cooking_tick=3)]}, "not cooked"),
        ({"objects": [soup(), soup()]}, "two things"),
    ],
)
def test_a_state_whose_meaning_would_be_lost_is_refused(change, said):
    with pytest.raises(harness.HarnessError, match=said):
        GAME.to_state(GAME.snapshot(GAME.start(1)[0]) | change)


@pytest.mark.parametrize("stored", [False, True])
def test_a_human_games_clock_runs_to_its_end(stored):
    path = Path(__file__).parent / "stored/format1/human_game.jsonl"
    episode = harness.Recording.load(path) if stored else harness.human_games("train")[0]
    states, steps = episode.played[0][:-1], len(episode.actions)
    assert episode.game.horizon == steps > 1000
    assert episode.game.observe("grid", states, 0)[:, 0, 0, columns.URGENCY_LAYER].sum() == 39
    assert episode.game.observe("census", states, 0)[600, 10] == pytest.approx(1 - 600 / steps)


def test_a_loaded_partner_follows_the_envs_horizon():
    assert harness.gym_env(harness.load_policy("crowd"), horizon=50).partner.game.horizon == 50


class Counting(harness.Policy):
    """Keeps its clock on self, and so changes its mind only late."""

    calls = 0

    def step(self, observation, last_actions, memory):
        self.calls += 1
        return np.eye(6)[[int(self.calls > 300)] * len(observation)], memory


@pytest.mark.parametrize("use", [harness.evaluate, harness.crossplay, harness.gym_env, harness.replay])
def test_a_policy_that_keeps_state_on_self_is_refused(use):
    with pytest.raises(harness.HarnessError, match="not on self"):
        use(Counting())

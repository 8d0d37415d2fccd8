"""Golden tests of the behaviour versions. A run or a cell is reused for as long as these stand."""

import pkgutil
from pathlib import Path

import pytest

import harness
from harness.common import files
from harness.episodes import behaviour
from harness.game.layouts import CLASSIC
from harness.training.run import learner_code
from harness_agents import CATALOGUE, versions
from harness_agents.clone_fitter import CloneFitter
from harness_agents.ppo import PPO

RAISE = "Behaviour has changed. If that is meant, raise behaviour.VERSION, and write the new values here."


def test_the_game():
    games = [harness.Game(layout) for layout in (*CLASSIC, "cramped_room_tomato")] + [harness.Game(rules="manual")]
    assert (behaviour.VERSION, files.digest([*map(behaviour.game_fingerprint, games)])[:16]) == (
        1,
        "f069bf3f93987e39",
    ), RAISE


def test_the_way_from_a_policy_to_its_score():
    score = harness.evaluate("scripted_messy+random", "scripted@delayed@sticky", episodes=50).overall
    assert (behaviour.VERSION, score.mean, score.high) == (1, 77.2, 91.7218), RAISE


@pytest.mark.parametrize("item", CATALOGUE, ids=lambda item: item.name)
def test_each_learner(item):
    pinned, found = files.read_json(versions.PINS)[item.name], versions.measure(pkgutil.resolve_name(item.target))
    advice = "If that is meant, run: python -m harness_agents.versions"
    assert versions.matches(pinned, found), advice
    assert pinned["defaults"] == found["defaults"], advice


def test_the_gru_and_a_users_model():
    """A learner's pin trains neither."""

    class Recurrent(PPO):
        network: str = "gru"

    own = learner_code(f"{Path(__file__).parents[1]}/examples/partner_prediction.py:Predicting").target
    found = [versions.measure(each)["totals"]["loss/critic"] for each in (Recurrent, own)]
    assert found == pytest.approx([0.531617, 0.00840806], rel=1e-3), "If that is meant, raise the versions."


def test_crowds_clones():
    """The tiny training leaves them out, since a whole fit is too long to repeat exactly on every machine."""
    game = harness.Game()
    clone = CloneFitter(harness.Context(game, harness.load_policy("bc_fold_a"), seed=100)).network().inner
    chances = clone.step(game.observe("features_blind", game.start(1), 0), None, None)[0][0]
    assert chances == pytest.approx([0.059, 0.002, 0.006, 0.03, 0.9, 0.003], abs=0.02), (
        "If that is meant, raise crowd's version in versions.json."
    )


def test_a_new_setting_or_metric_keeps_a_version_and_a_new_default_does_not():
    pinned = {"defaults": {"clip": 0.2}, "totals": {"score": 10}}
    assert versions.matches(pinned, {"defaults": {"clip": 0.2, "new": 1}, "totals": {"score": 10, "new": 1}})
    assert not versions.matches(pinned, pinned | {"defaults": {"clip": 0.3}})
    assert not versions.matches(pinned, pinned | {"totals": {"score": 10.1}})

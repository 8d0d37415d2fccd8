"""Windows of recent steps, and the side network that reads one."""

import json
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.policies.window import Window
from harness_agents.e3t import E3T
from harness_agents.ppo import PPO

ECHO = f"{Path(__file__).parents[1] / 'examples/memory_task.py'}:Echo"


@pytest.mark.parametrize(
    ("observations", "sights"), [(True, [3, 30, 2, 20, 1, 10]), (False, [3, 30])], ids=["all", "actions"]
)
def test_a_window_holds_the_latest_steps_newest_first(observations, sights):
    window = Window(steps=2, observations=observations)
    memory = np.zeros((1, window.width(2)), np.float32)
    for step, actions in enumerate([(4, 4), (0, 1), (2, 5)], 1):
        memory = window.slide(np.float32([[step, 10 * step]]), np.array([actions]), memory)
    assert memory[0].tolist() == [*sights, *np.eye(6)[[2, 5, 0, 1]].ravel()]


def test_a_window_learns_the_echo_task_and_a_plain_mlp_cannot():
    def share_right(window):
        run = harness.run(
            ECHO, "random", train_partner="random", steps=200_000, episodes=2, settings={"window": window}
        )
        last = (run.folder / "cramped_room/seed0/metrics.jsonl").read_text().splitlines()[-1]
        return json.loads(last)["return/echo"] / 400

    assert share_right(0) < 0.3  # chance is 1 in 6, and the way that the partner faces is a weak clue
    assert share_right(3) > 0.9


def test_an_episode_starts_with_an_empty_window():
    trainer = PPO(envs=2, window=2).start(harness.Context(harness.Game(horizon=25), harness.load_policy("random")))
    trainer.epoch()
    assert trainer.rollout.agent.memory.shape == (2, 3 * 96 + 24)
    assert not trainer.rollout.agent.memory.any()


class Predicting(E3T):
    def self_play_share(self, progress):
        return 0.0


def test_the_predictor_learns_the_partners_next_action():
    learner = Predicting(envs=64, minibatch=200, window=2, predictor=(16,))
    trainer = learner.start(harness.Context(harness.Game(), harness.load_policy("random@sticky=0.9")))
    losses = [trainer.epoch()["loss/predictor"] for _ in range(20)]
    # Action frequencies alone give log 6 = 1.79, and the best guess gives 0.42.
    assert losses[0] > 1.4
    assert 0.3 < losses[-1] < 0.7


def test_a_saved_policy_with_memory_conforms():
    harness.testing.check_policy(harness.run("e3t", "random", steps=6400, episodes=2))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"predictor": [8]}, "Unknown setting 'predictor'"),
        ({"window": 2, "network": "conv"}, "only an mlp"),
        ({"observation": "census", "network": "conv"}, "no image"),
    ],
)
def test_parts_that_do_not_fit_are_refused_before_training(settings, cause):
    with pytest.raises(harness.HarnessError, match=cause):
        harness.run("ppo", settings=settings)
    assert not Path("runs").exists()

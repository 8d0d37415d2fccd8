"""Windows of recent steps, and the side network that reads one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import harness
from harness.policies.window import Window
from harness_agents.e3t import E3T
from harness_agents.experience import collect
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


@pytest.mark.parametrize("learner", [PPO(window=2), PPO(window=3, window_observations=False), E3T()])
def test_the_update_sees_what_the_saved_policy_saw(learner):
    learner = learner.model_copy(update={"envs": 8, "mixed_precision": False})
    trainer = learner.start(harness.Context(harness.Game(), harness.load_policy("bc_train")))
    trainer.epoch()
    trainer.rollout.agent.policy = harness.load_policy(trainer.network())
    first, second = (collect(trainer.rollout, steps, restart=None) for steps in (6, 1))
    buffer, actor = trainer.update._buffer(first, first.sparse), trainer.update.actor
    with torch.no_grad():
        now, following = (actor(rows).softmax(1).numpy().reshape(8, 6, 6) for rows in (buffer.obs, buffer.obs_next))
    assert now.transpose(1, 0, 2).reshape(-1, 6) == pytest.approx(first.probabilities, abs=1e-5)
    assert following[:, -1] == pytest.approx(second.probabilities, abs=1e-5)


def test_an_episode_starts_with_an_empty_window():
    trainer = PPO(envs=2, window=2).start(harness.Context(harness.Game(horizon=25), harness.load_policy("random")))
    trainer.epoch()
    assert trainer.rollout.agent.memory.shape == (2, 3 * 96 + 24)
    assert not trainer.rollout.agent.memory.any()


def test_the_predictor_learns_the_partners_next_action():
    learner = PPO(envs=64, minibatch=200, window=2, predictor=(16,), warm_up=0)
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
        ({"predictor": [8]}, "needs a window"),
        ({"window": 2, "network": "conv"}, "only an mlp"),
        ({"observation": "census", "network": "conv"}, "no image"),
    ],
)
def test_parts_that_do_not_fit_are_refused_before_training(settings, cause):
    with pytest.raises(harness.HarnessError, match=cause):
        harness.run("ppo", settings=settings)
    assert not Path("runs").exists()

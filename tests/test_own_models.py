"""A user's own network, loss, algorithm or game."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from tianshou import algorithm
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.modelfree.sac import AutoAlpha
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteCritic
from torch import nn

import harness
from harness_agents.adapter import TianshouLearner
from harness_agents.e3t import E3T
from harness_agents.ppo import PPO

EXAMPLES = Path(__file__).parents[1] / "examples"
PREDICTING = f"{EXAMPLES}/partner_prediction.py:Predicting"
TINY = {"envs": 8, "minibatch": 100, "steps": 600}

pytestmark = pytest.mark.usefixtures("no_pictures")


def test_the_example_is_short_and_resumes_exactly():
    assert len((EXAMPLES / "partner_prediction.py").read_text().splitlines()) < 60
    assert "loss/prediction" in harness.testing.check_learner(PREDICTING, **TINY)[-1]


def test_its_policy_works_everywhere_without_its_source_or_torch(cli):
    shutil.copy(EXAMPLES / "partner_prediction.py", "mine.py")
    run = harness.run("mine.py:Predicting", "scripted", seeds=2, settings=TINY, episodes=8, workers=1)
    Path("mine.py").unlink()
    shutil.rmtree(run.folder / "source")
    code = "import sys, harness.cli; sys.modules['torch'] = None; sys.exit(harness.cli.main())"
    command = [sys.executable, "-c", code, "eval", run.folder, "--partner", "scripted", "--episodes", "8", "--json"]
    assert json.loads(subprocess.check_output(command))["overall"] == run.result.overall.model_dump()
    harness.testing.check_policy(run)
    for words in ("crossplay RUN idle --episodes 4", "report RUN", "run --train-partner RUN --steps 1 --episodes 2"):
        assert cli(*words.replace("RUN", str(run.folder)).split()).status == 0
    assert harness.load_policy(run).provenance.data == ("train",)


class Remembering(nn.Module):
    memory_size = 32

    def __init__(self):
        super().__init__()
        self.cell, self.heads = nn.GRUCell(6, 32), nn.Linear(32, 7)

    def forward(self, observation, last_actions, memory):
        state = self.cell(torch.eye(6)[last_actions[:, 1]] + 0 * observation.view(len(observation), -1)[:, :1], memory)
        return self.heads(state)[:, :6], self.heads(state)[:, 6], state


class Echo(PPO):
    """Paid for repeating what the partner did two steps ago, which no input shows."""

    def terms(self, experience, state):
        earlier = np.concatenate([state.get("earlier", np.zeros(2 * experience.envs, int)), experience.partner_actions])
        state["earlier"] = earlier[-2 * experience.envs :]
        return {"echo": experience.actions == earlier[: len(experience.actions)]}

    def weights(self, epochs, returns):
        return {"extrinsic": 0}


class OwnEcho(Echo):
    def model(self, observation_shape, action_count):
        return Remembering()


@pytest.mark.parametrize("learner", [OwnEcho, lambda **settings: Echo(network="gru", **settings)], ids=["own", "gru"])
def test_memory_is_learnt_through_time_and_emptied_between_episodes(learner):
    game = harness.Game(horizon=100)
    settings = learner(
        envs=64, rollout_steps=10, minibatch=160, discount=0, warm_up=0, learning_rate=0.01, reward_scale=1
    )
    trainer = settings.start(harness.Context(game, harness.load_policy("random", game)))
    assert [trainer.epoch() for _ in range(50)][-1]["return/echo"] > 80
    starting = trainer.rollout.states[:, 0] == 0
    assert np.array_equal(trainer.rollout.agent.memory.any(axis=1), ~starting)
    assert starting.any()


def with_forward(change, base=PPO):
    class Network(nn.Module):
        memory_size = 0

        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(96, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 7))

        def forward(self, observation, last_actions, memory):
            out = self.layers(observation)
            return change(out[:, :6], out[:, 6], memory)

    class Mine(base):
        def model(self, observation_shape, action_count):
            return Network()

    return Mine


@pytest.mark.parametrize("base", [PPO, E3T])
def test_a_model_with_dropout_and_running_statistics_repeats_and_resumes(base):
    assert harness.testing.check_learner(with_forward(lambda *outputs: outputs, base), **TINY)[-1]["steps"] == 600


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda logits, value, memory: (logits[:, :5], value, memory), r"logits must be .* \(5, 6\)"),
        (lambda logits, value, memory: (logits, value[:, None], memory), r"value must be .* \(5,\)"),
        (lambda logits, value, memory: (logits, value, logits), "next memory must be"),
        (lambda logits, value, memory: (logits, value), "must return logits, a value and the next memory"),
        (lambda logits, *rest: (torch.special.bessel_j0(logits), *rest), "cannot be exported.*bessel"),
        (lambda logits, *rest: (logits + torch.randn_like(logits), *rest), "no sampling"),
        (lambda logits, *rest: (logits if logits.shape[0] > 2 else -logits, *rest), "plays differently"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(change, cause):
    with pytest.raises(harness.HarnessError, match=cause):
        with_forward(change)().check_fits(harness.Game())


def test_it_is_refused_before_training(cli):
    Path("mine.py").write_text((EXAMPLES / "partner_prediction.py").read_text().replace("[:, 0]", ""))
    assert "value must be" in cli("run", "--agent", "mine.py:Predicting").err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("sp", "warm_up=0.3"),
        ("e3t", "focus=1"),
        ("fcp", "human_starts=0.5"),
        ("ppo", "window_observations=false"),
        ("ppo", "network=conv standardise=false"),
        ("crowd", "network=gru window=2"),
        ("bcd", "fixed_weights=true cutoff_epoch=9"),
        ("a2c", "buffer_steps=1000"),
        ("dqn", "clip=0.1"),
        (PREDICTING, "hidden=[8]"),
        (PREDICTING, "critic_learning_rate=0.1"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused_by_name(cli, agent, settings):
    done = cli("run", "--agent", agent, *(word for each in settings.split() for word in ("--set", each)))
    assert (done.status, settings.split()[-1].partition("=")[0] in done.err) == (2, True)


def test_a_users_own_setting_may_have_the_name_of_one_of_ours():
    class Mine(with_forward(lambda *outputs: outputs)):
        hidden: int = 8

    assert Mine.with_settings({"hidden": 4}, "mine").hidden == 4


def test_a_sweep_varies_a_setting_only_where_it_acts(cli):
    sweep = "episodes = 2\nsettings = {steps = 400, envs = 8}\ngrid = {warm_up = [0, 0.5]}\nagents = "
    Path("sweep.toml").write_text(sweep + '["sp", "ppo"]')
    assert sorted(run.config.agent for run in harness.sweep("sweep.toml", workers=1).runs) == ["ppo", "ppo", "sp"]
    Path("sweep.toml").write_text(sweep + '"sp"')
    assert "warm_up would do nothing" in cli("sweep", "sweep.toml").err


def net(shape, outputs=0, **options):
    return Net(state_shape=shape, action_shape=outputs, hidden_sizes=[16], **options)


class C51(TianshouLearner):
    def algorithm(self, shape, count):
        policy = C51Policy(
            net(shape, count, softmax=True, num_atoms=11), Discrete(count), num_atoms=11, eps_training=0.3
        )
        return algorithm.C51(policy=policy, optim=AdamOptimizerFactory(), target_update_freq=4)


class SAC(TianshouLearner):
    def algorithm(self, shape, count):
        from tianshou.algorithm.modelfree.discrete_sac import DiscreteSACPolicy

        return algorithm.DiscreteSAC(
            policy=DiscreteSACPolicy(actor=net(shape, count), action_space=Discrete(count)),
            policy_optim=AdamOptimizerFactory(),
            critic=DiscreteCritic(preprocess_net=net(shape), last_size=count),
            critic_optim=AdamOptimizerFactory(),
            alpha=AutoAlpha(1.0, 0.0, AdamOptimizerFactory()),
        )


class StockPPO(TianshouLearner):
    def algorithm(self, shape, count):
        falling = LRSchedulerFactoryLinear(max_epochs=1, epoch_num_steps=1000, collection_step_num_env_steps=200)
        return algorithm.PPO(
            policy=DiscreteActorPolicy(actor=net(shape, count), action_space=Discrete(count)),
            critic=DiscreteCritic(preprocess_net=net(shape)),
            optim=AdamOptimizerFactory().with_lr_scheduler_factory(falling),
            return_scaling=True,
        )


@pytest.mark.parametrize("agent", ["dqn", "a2c", C51, SAC, StockPPO])
def test_tianshous_algorithms_repeat_and_resume_exactly(agent):
    rows = harness.testing.check_learner(agent, **TINY | {"steps": 800})
    assert any(name.startswith("loss/") for name in rows[-1])


@pytest.mark.parametrize("agent", ["dqn", "a2c"])
def test_they_learn(agent):
    run = harness.run(agent, "bc_fold_b", steps=300_000, episodes=100, workers=1)
    assert run.result.overall.mean > 1.5 * harness.evaluate("random", "bc_fold_b", episodes=100).overall.mean


class Matching(harness.GameInterface):
    """Three actions, and a point for naming the number that is shown."""

    action_count, stay, horizon, digest = 3, 0, 20, "matching"

    def observation_type(self, observation):
        return (3,), np.float32

    def start(self, n):
        return np.zeros((n, 2), np.int32)

    def observe(self, observation, states, seats):
        return np.eye(3, dtype=np.float32)[states[:, 1]]

    def step(self, states, actions):
        reward = (actions == states[:, 1:]).mean(axis=1, dtype=np.float32)
        states[:] = np.column_stack([states[:, 0] + 1, (states[:, 0] * 7 // 3 + 1) % 3])
        return harness.Outcome(reward, np.zeros((len(states), 2), np.float32), np.zeros((len(states), 2), np.int8))


@pytest.mark.parametrize("learner", [PPO, E3T, lambda **settings: PPO(network="gru", **settings)])
def test_the_learner_asks_of_a_game_only_its_interface(learner):
    trainer = learner(envs=16, minibatch=100, discount=0, steps=12_000).start(harness.Context(Matching(), None))
    scores = [trainer.epoch()["score"] for _ in range(30)]
    assert scores[0] < 8 < 15 < scores[-1]

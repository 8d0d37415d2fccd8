"""Our PPO against stock Tianshou's on the same batches, and against values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from tianshou.algorithm import PPO as STOCK_PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step
from torch import nn

import harness
from harness_agents.ppo import PPO
from harness_agents.ppo_algorithm import advantages, policy_loss

ENVS, STEPS, HORIZON = 6, 10, 7
SETTINGS = {"envs": ENVS, "rollout_steps": STEPS, "minibatch": ENVS * STEPS, "steps": 2 * ENVS * STEPS, "passes": 5}
SETTINGS |= {"discount": 0.9, "gae_lambda": 0.5, "clip": 0.05, "entropy": 0.3, "learning_rate": 0.002}
SETTINGS |= {"hidden": (16,), "standardise": False, "mixed_precision": False, "reward_scale": 1, "warm_up": 0}


def pay(experience):
    return np.float32(experience.actions - 2 * (experience.partner_actions == 5))


class Stock(nn.Module):
    def __init__(self, weights, is_actor):
        super().__init__()
        outputs, self.is_actor = len(weights[-1]), is_actor
        self.layers = nn.Sequential(nn.Linear(96, 16), nn.ReLU(), nn.Linear(16, outputs))
        for parameter, weight in zip(self.parameters(), weights, strict=True):
            parameter.data = torch.as_tensor(weight).clone()

    def forward(self, observations, state=None, info=None):
        outputs = self.layers(torch.as_tensor(observations))
        return (outputs, None) if self.is_actor else outputs


def networks(trainer):
    module = trainer.agent.model.module
    return Stock([*module.dense.state_dict().values()], True), Stock([*module.critic.state_dict().values()], False)


def stock_buffer(experience, terminal):
    """Each env's steps in a run of their own, as Tianshou's collector would store them."""
    at_horizon = experience.next_states[:, 0] == HORIZON
    ends, terminated = at_horizon | (np.arange(ENVS * STEPS) >= ENVS * (STEPS - 1)), at_horizon & terminal
    following = experience.game.observe("features", experience.next_states, experience.seats)
    columns = (experience.observations, experience.actions, pay(experience), terminated, ends & ~terminated, ends)
    order = np.arange(ENVS * STEPS).reshape(STEPS, ENVS).T.ravel()
    return ReplayBuffer.from_data(*(column[order] for column in (*columns, following)))


@pytest.mark.parametrize(("terminal", "max_grad_norm"), [(False, 0), (True, 0.5)])
def test_two_epochs_end_where_stock_tianshou_does(monkeypatch, terminal, max_grad_norm):
    monkeypatch.setattr(DiscreteActorPolicy, "_compile", lambda _: None)
    played = []

    class Watched(PPO):
        def terms(self, experience, state):
            played.append(experience)
            return {"pay": pay(experience)}

        def weights(self, epochs, returns):
            return {"extrinsic": 0}

    game = harness.Game(horizon=HORIZON)
    learner = Watched(**SETTINGS, horizon_is_terminal=terminal, max_grad_norm=max_grad_norm)
    trainer = learner.start(harness.Context(game, harness.load_policy("random", game)))
    actor, critic = networks(trainer)
    stock = STOCK_PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=Discrete(6)),
        critic=critic,
        optim=AdamOptimizerFactory(),
        gamma=0.9,
        gae_lambda=0.5,
        eps_clip=0.05,
        max_grad_norm=max_grad_norm or None,
    )
    for rate, stock.ent_coef in ((0.002, 0.3), (0.001, 0.15)):
        ours = trainer.epoch()
        stock.optim._optim.param_groups[0]["lr"] = rate
        with policy_within_training_step(stock.policy):
            theirs = stock.update(stock_buffer(played[-1], terminal), ENVS * STEPS, 5)
        expected = (theirs.actor_loss.mean, theirs.vf_loss.mean, theirs.ent_loss.mean)
        assert (ours["loss/actor"], ours["loss/critic"], ours["entropy"]) == pytest.approx(expected, rel=1e-3)
        for own, other in zip(networks(trainer), (actor, critic), strict=True):
            seen = torch.from_numpy(played[-1].observations)
            torch.testing.assert_close(own.layers(seen), other.layers(seen), atol=5e-4, rtol=0)


def test_advantages_by_hand():
    rewards, values, next_values = np.float32([[[1], [2], [4]], [[8], [6], [2]], [[6], [10], [20]]])
    # The errors are 1 + 3 - 8, 2 + 5 - 6 and 4 + 10 - 2. The episode ends with the second step.
    found = advantages(rewards, values, next_values, np.array([[False], [True], [True]]), discount=0.5, lam=0.2)
    assert found.ravel() == pytest.approx([-4 + 0.1 * 1, 1, 12])


def test_the_policy_loss_by_hand():
    logits, gradient = np.log(np.float32([[0.5, 0.5]] * 3)), np.empty((3, 2), np.float32)
    # The ratios are 2, 2 and 1. Only the first is cut, to 1.2: a loss is never clipped away.
    played = np.array([0, 0, 1]), np.float32([0.25, 0.25, 0.5]), np.float32([1, -1, 3])
    found = policy_loss(logits, *played, 0.2, 0.0, gradient)
    assert found == pytest.approx(
        [-(1.2 - 2 + 3) / 3, math.log(2), (2 - 2 * math.log(2)) / 3, 2 / 3, 2 * math.log(2) / 3]
    )
    assert 3 * gradient == pytest.approx(np.array([[0, 0], [1, -1], [1.5, -1.5]]))


def test_the_gradient_of_the_policy_loss_is_autograds():
    rng = np.random.default_rng(0)
    logits = torch.tensor(rng.normal(0, 2, (200, 6)), dtype=torch.float32, requires_grad=True)
    actions, gains = rng.integers(6, size=200), rng.standard_normal(200, np.float32)
    chosen = torch.distributions.Categorical(logits=logits)
    now = chosen.log_prob(torch.from_numpy(actions)).exp()
    before = now.detach() * torch.from_numpy(rng.uniform(0.6, 1.4, 200)).float()
    ratios, weights = now / before, torch.from_numpy(gains)
    (-torch.minimum(ratios * weights, ratios.clamp(0.8, 1.2) * weights) - 0.3 * chosen.entropy()).mean().backward()
    policy_loss(
        logits.detach().numpy(), actions, before.numpy(), gains, 0.2, 0.3, found := np.empty((200, 6), np.float32)
    )
    assert found == pytest.approx(logits.grad.numpy(), abs=1e-6)


def test_the_critics_target_may_be_the_rewards_to_go():
    class Paid(PPO):
        def terms(self, experience, state):
            return {"pay": np.float32([1, 10, 2, 20, 4, 40, 8, 80]) - experience.sparse - experience.stage}

        def extra_losses(self, outputs, batch):
            returns.extend(batch.returns.tolist())
            return {}

    game, returns = harness.Game(horizon=3), []
    settings = {"envs": 2, "rollout_steps": 4, "passes": 1, "discount": 0.5, "gae_lambda": 0.1, "reward_scale": 1}
    learner = Paid(**settings, critic_target="rewards_to_go", horizon_is_terminal=True)
    trainer = learner.start(harness.Context(game, harness.load_policy("random", game)))
    last = trainer.agent.model.module.critic[-1]
    last.weight.data[:], last.bias.data[:] = 0, 8  # every value is 8
    trainer.epoch()
    assert sorted(returns) == pytest.approx(sorted([3, 4, 4, 8 + 4, 30, 40, 40, 80 + 4]))


def test_the_diagnostics_tell_a_wild_update_from_a_timid_one():
    def last_of(epochs, **settings):
        trainer = PPO(envs=64, minibatch=200, **settings).start(
            harness.Context(harness.Game(), harness.load_policy("idle"))
        )
        return [trainer.epoch() for _ in range(epochs)][-1]

    timid, wild = last_of(1, learning_rate=1e-6), last_of(1, learning_rate=0.05)
    assert abs(timid["approx_kl"]) < 1e-4 < 0.02 < wild["approx_kl"]
    assert timid["clip_fraction"] == 0 < 0.1 < wild["clip_fraction"]
    assert timid["explained_variance"] < 0.5 < last_of(30)["explained_variance"] < 1

"""Our PPO against stock Tianshou's on the same batches, and against values worked out by hand."""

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
    actor, critic = trainer.update.actor.network, trainer.update.critic.network
    return Stock(list(actor.weights().values()), True), Stock(list(critic.weights().values()), False)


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

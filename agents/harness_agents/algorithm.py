"""Tianshou's PPO, with the few extensions that the learners need. Its losses and its GAE are untouched."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from tianshou.algorithm import PPO as TIANSHOU_PPO
from tianshou.algorithm import algorithm_base
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import OptimizerFactory
from tianshou.data import ReplayBuffer
from torch import Tensor, nn

from harness.common.arrays import Array
from harness.policies.torch_operations import TrainableNetwork
from harness_agents.ppo import PPO

# Otherwise every process compiles Tianshou's GAE afresh.
algorithm_base._gae.enable_caching()


class ByRow(nn.Module):
    """A network whose inputs are row numbers in a table of observations."""

    def __init__(self, network: TrainableNetwork) -> None:
        super().__init__()
        self.network = network
        self.table = torch.empty(0)
        self.before_update: Tensor | None = None

    def forward(self, rows: Array) -> Tensor:
        if self.before_update is not None:
            return _pick(self.before_update, self._indices(rows))
        if len(self.table) > 2 * len(rows):
            return self.network.forward(self.table.index_select(0, self._indices(rows)))
        wanted = np.bincount(rows) > 0
        outputs = self.network.forward(self.table.index_select(0, self._indices(np.flatnonzero(wanted))))
        return _pick(outputs, self._indices(wanted.cumsum()[rows] - 1))

    def _indices(self, rows: Array) -> Tensor:
        return torch.from_numpy(rows).to(self.table.device)


def _pick(outputs: Tensor, rows: Tensor) -> Tensor:
    """`outputs[rows]`, by the route that is fastest for so few columns."""
    return outputs.T.gather(1, rows.expand(outputs.shape[1], -1)).T


class ActorPolicy(DiscreteActorPolicy):  # type: ignore[misc]
    def forward(self, batch: Any) -> Any:
        """Only the distribution: the update has no use for sampled actions."""
        return getattr(batch, "computed", None) or SimpleNamespace(dist=_Categorical(self.actor(batch.obs)))

    @staticmethod
    def _compile() -> None:
        """Tianshou would spend seconds here compiling returns that PPO never uses."""


class _Categorical:
    """torch's `Categorical`, with actions along the first axis, where its softmax is vectorised."""

    def __init__(self, logits: Tensor) -> None:
        self.log_probabilities = logits.T.log_softmax(0)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probabilities.gather(0, actions.long()[None])[0]

    def entropy(self) -> Tensor:
        return -(self.log_probabilities.exp() * self.log_probabilities).sum(0)


class GivenOptimiser(OptimizerFactory):  # type: ignore[misc]
    def __init__(self, optimiser: torch.optim.Optimizer) -> None:
        super().__init__()
        self.optimiser = optimiser

    def _create_optimizer_for_params(self, params: object) -> torch.optim.Optimizer:
        return self.optimiser


class Algorithm(TIANSHOU_PPO):  # type: ignore[misc]
    """Adds the KL stop, rewards-to-go as the critic's target, and shuffling from our own generator."""

    rng: np.random.Generator

    def __init__(self, settings: PPO, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.settings = settings

    def _preprocess_batch(self, batch: Any, buffer: ReplayBuffer, indices: Array) -> Any:
        # Tianshou asks for values at both ends of each step, which are nearly all the same rows.
        networks = (self.policy.actor, self.critic)
        with torch.no_grad():
            for each in networks:
                each.before_update = torch.cat([each.network(part) for part in each.table.split(2400)])
        batch = super()._preprocess_batch(batch, buffer, indices)
        if self.settings.critic_target == "rewards_to_go":
            values = self.critic(batch.obs_next)
            to_go, _ = self.compute_episodic_return(batch, buffer, indices, values, batch.v_s, self.gamma, 1.0)
            batch.returns = torch.as_tensor(to_go).to(batch.v_s)
        for each in networks:
            each.before_update = None
        return batch

    def _update_with_batch(self, batch: Any, batch_size: int, repeat: int) -> Any:
        # Tianshou's loop asks of its batch only `split`, once a pass.
        passes = SimpleNamespace(split=lambda size, merge_last: self._minibatches(batch, size))
        return super()._update_with_batch(passes, batch_size, repeat)

    def _minibatches(self, batch: Any, size: int) -> Iterator[SimpleNamespace]:
        n = len(batch.obs)
        for index, part in enumerate(np.array_split(self.rng.permutation(n), max(1, n // size))):
            rows = torch.from_numpy(part).to(batch.adv.device)
            tensors = {name: batch[name].gather(0, rows) for name in ("act", "adv", "logp_old", "returns")}
            minibatch = SimpleNamespace(obs=batch.obs[part], **tensors)
            if index and self.settings.kl_stop and self._approximate_kl(minibatch) > self.settings.kl_stop:
                return
            yield minibatch

    def _approximate_kl(self, minibatch: SimpleNamespace) -> float:
        minibatch.computed = self.policy(minibatch)  # kept, so that the step need not compute it again
        return float((minibatch.logp_old - minibatch.computed.dist.log_prob(minibatch.act).detach()).mean())

"""Tianshou's PPO update, fed from our rollouts. This is the only module that imports Tianshou."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from tianshou.algorithm import PPO as TIANSHOU_PPO
from tianshou.algorithm import algorithm_base
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import OptimizerFactory
from tianshou.data import ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step
from torch import Tensor, nn

from harness import Architecture, Context, Network
from harness.common.arrays import Array, Floats
from harness.game.codes import CLOCK, N_ACTIONS
from harness.game.random_states import random_states
from harness.policies.torch_operations import TrainableNetwork
from harness_agents.experience import Experience
from harness_agents.ppo import PPO

# Otherwise every process compiles Tianshou's GAE afresh.
algorithm_base._gae.enable_caching()
# From this many passes on, it pays to find the observations that repeat, and to compute each once.
_PASSES_WORTH_MERGING = 8


class Update:
    """The actor, the critic and their optimiser."""

    def __init__(self, settings: PPO, context: Context, rng: np.random.Generator) -> None:
        self.settings, self.device = settings, context.device
        halved = settings.mixed_precision and self.device == "cpu" and _cpu_has_bfloat16()
        self.dtype = torch.bfloat16 if halved else torch.float32
        self.architecture = Architecture(
            kind=settings.network, hidden=settings.hidden, activation=settings.activation
        )
        shape = context.game.observation_type(settings.observation)[0]
        self.actor = _ByRow(TrainableNetwork(self.architecture, shape, rng, output_gain=0.01).to(self.device))
        self.critic = _ByRow(TrainableNetwork(self.architecture, shape, rng, outputs=1).to(self.device))
        self.mean, self.scale = _standardiser(settings, context, rng)
        self.rates = (settings.learning_rate, settings.critic_learning_rate or settings.learning_rate)
        self.optimiser = torch.optim.Adam(
            [{"params": net.parameters()} for net in (self.actor, self.critic)], fused=True
        )
        self.algorithm = _Algorithm(
            settings,
            policy=_Policy(actor=self.actor, action_space=Discrete(N_ACTIONS)),
            critic=self.critic,
            optim=_Given(self.optimiser),
            eps_clip=settings.clip,
            max_grad_norm=settings.max_grad_norm or None,
            gamma=settings.discount,
            gae_lambda=settings.gae_lambda,
            max_batchsize=settings.epoch_steps,
        )

    def network(self) -> Network:
        weights = self.actor.network.weights()
        if self.settings.standardise:
            # Folded into the first layer, so that the policy takes plain observations.
            first = weights["dense.0.weight"] * self.scale.ravel()
            weights |= {
                "dense.0.weight": first,
                "dense.0.bias": weights["dense.0.bias"] - first @ self.mean.ravel(),
            }
        return Network(self.architecture, self.settings.observation, weights)

    def learn(
        self, experience: Experience, rewards: Floats, schedule: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One PPO update. `schedule` scales the learning rates and the entropy bonus."""
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * schedule
        self.algorithm.ent_coef, self.algorithm.rng = self.settings.entropy * schedule, rng
        with policy_within_training_step(self.algorithm.policy):
            buffer = self._buffer(experience, rewards)
            stats = self.algorithm.update(buffer, self.settings.minibatch, self.settings.passes)
        return {
            "loss/actor": stats.actor_loss.mean,
            "loss/critic": stats.vf_loss.mean,
            "entropy": stats.ent_loss.mean,
        }

    def checkpoint(self) -> dict[str, Array]:
        saved = {}
        for index, weight in enumerate(self.algorithm.parameters()):
            for name, value in {"value": weight, **self.optimiser.state[weight]}.items():
                saved[f"weight.{index}.{name}"] = value.detach().cpu().numpy()
        return saved

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        for index, weight in enumerate(self.algorithm.parameters()):
            prefix = f"weight.{index}."
            saved = {
                name.removeprefix(prefix): torch.tensor(value, device=self.device)
                for name, value in checkpoint.items()
                if name.startswith(prefix)
            }
            weight.data.copy_(saved.pop("value"))
            self.optimiser.state[weight] = saved

    def _buffer(self, experience: Experience, rewards: Floats) -> ReplayBuffer:
        """The buffer's observations are row numbers in a table, which spares Tianshou from copying them."""
        game, n = experience.game, len(rewards)
        at_horizon = experience.next_states[:, CLOCK] >= game.horizon
        ends = at_horizon | (np.arange(n) >= n - experience.envs)
        last = game.observe(self.settings.observation, experience.next_states[ends], experience.seats[ends])
        table = np.concatenate([experience.observations, last])
        rows, next_rows = np.arange(n), np.where(ends, n + ends.cumsum() - 1, np.arange(n) + experience.envs)
        if self.settings.passes >= _PASSES_WORTH_MERGING:
            as_bytes = table.reshape(len(table), -1).view(f"V{table[0].nbytes}").ravel()
            _, first, merged = np.unique(as_bytes, return_index=True, return_inverse=True)
            table, rows, next_rows = table[first], merged[rows], merged[next_rows]
        if self.settings.standardise:
            table = (table - self.mean) * self.scale
        self.actor.table = self.critic.table = torch.from_numpy(table).to(self.device, self.dtype)
        terminated = at_horizon & self.settings.horizon_is_terminal
        # GAE runs down the rows, so each env's steps must follow one another.
        order = np.arange(n).reshape(-1, experience.envs).T.ravel()
        columns = (rows, experience.actions, rewards, terminated, ends & ~terminated, ends, next_rows)
        return ReplayBuffer.from_data(*(column[order] for column in columns))


def _standardiser(settings: PPO, context: Context, rng: np.random.Generator) -> tuple[Floats, Floats]:
    sample = context.game.observe(settings.observation, random_states(context.game, 1000, rng), 0).astype(
        np.float32
    )
    mean, std = sample.mean(axis=0), sample.std(axis=0)
    return mean, (settings.standardise / np.maximum(std, 0.5)).astype(np.float32)


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _ByRow(nn.Module):
    """A network whose inputs are row numbers in a table of observations."""

    def __init__(self, network: TrainableNetwork) -> None:
        super().__init__()
        self.network = network
        self.table = torch.empty(0)
        self.before_update: Tensor | None = None

    def forward(self, rows: Array) -> Tensor:
        if self.before_update is not None:
            return self.before_update.index_select(0, self._indices(rows))
        if len(self.table) > 2 * len(rows):
            return self.network.forward(self.table.index_select(0, self._indices(rows)))
        distinct, inverse = np.unique(rows, return_inverse=True)
        outputs = self.network.forward(self.table.index_select(0, self._indices(distinct)))
        return outputs.index_select(0, self._indices(inverse))

    def _indices(self, rows: Array) -> Tensor:
        return torch.from_numpy(rows).to(self.table.device)


class _Policy(DiscreteActorPolicy):  # type: ignore[misc]
    def forward(self, batch: Any) -> Any:
        """Only the distribution: the update has no use for sampled actions."""
        return SimpleNamespace(dist=_Categorical(self.actor(batch.obs)))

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


class _Given(OptimizerFactory):  # type: ignore[misc]
    def __init__(self, optimiser: torch.optim.Optimizer) -> None:
        super().__init__()
        self.optimiser = optimiser

    def _create_optimizer_for_params(self, params: object) -> torch.optim.Optimizer:
        return self.optimiser


class _Algorithm(TIANSHOU_PPO):  # type: ignore[misc]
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
            to_go, _ = self.compute_episodic_return(
                batch, buffer, indices, values, batch.v_s, self.gamma, 1.0
            )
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
        parts = np.array_split(self.rng.permutation(n), max(1, n // size))
        for part in parts:
            rows = torch.from_numpy(part).to(batch.adv.device)
            tensors = {
                name: batch[name].index_select(0, rows) for name in ("act", "adv", "logp_old", "returns")
            }
            minibatch = SimpleNamespace(obs=batch.obs[part], **tensors)
            yield minibatch
            if (
                self.settings.kl_stop
                and part is not parts[-1]
                and self._kl(minibatch) > self.settings.kl_stop
            ):
                return

    def _kl(self, minibatch: SimpleNamespace) -> float:
        with torch.no_grad():
            return float((minibatch.logp_old - self.policy(minibatch).dist.log_prob(minibatch.act)).mean())

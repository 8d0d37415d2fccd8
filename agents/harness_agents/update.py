"""Tianshou's PPO update, fed from our rollouts."""

from collections.abc import Mapping

import numpy as np
import torch
from gymnasium.spaces import Discrete
from tianshou.data import ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step

from harness import Architecture, Context, HarnessError, Network
from harness.common.arrays import Array, Floats
from harness.game.codes import CLOCK, N_ACTIONS
from harness.policies.torch_operations import TrainableNetwork
from harness_agents.algorithm import ActorPolicy, Algorithm, ByRow, GivenOptimiser
from harness_agents.experience import Experience
from harness_agents.ppo import PPO
from harness_agents.standardiser import Standardiser

# From this many passes on, it pays to find the observations that repeat, and to compute each once.
_PASSES_WORTH_MERGING = 8
# Once a block this large has been freed, glibc keeps smaller ones for reuse instead of faulting them in anew.
np.empty(30 * 2**20, np.uint8)


class Update:
    """The actor, the critic and their optimiser."""

    def __init__(self, settings: PPO, context: Context, rng: np.random.Generator) -> None:
        self.settings, self.device = settings, context.device
        halved = settings.mixed_precision and self.device == "cpu" and _cpu_has_bfloat16()
        self.dtype = torch.bfloat16 if halved else torch.float32
        self.architecture = Architecture(kind=settings.network, hidden=settings.hidden, activation=settings.activation)
        shape = context.game.observation_type(settings.observation)[0]
        self.actor = ByRow(TrainableNetwork(self.architecture, shape, rng, output_gain=0.01).to(self.device))
        self.critic = ByRow(TrainableNetwork(self.architecture, shape, rng, outputs=1).to(self.device))
        standardise = settings.standardise and settings.network == "mlp"
        self.standardiser = Standardiser(context.game, settings.observation, rng) if standardise else None
        self.rates = (settings.learning_rate, settings.critic_learning_rate or settings.learning_rate)
        self.optimiser = torch.optim.Adam(
            [{"params": net.parameters()} for net in (self.actor, self.critic)], fused=True
        )
        self.algorithm = Algorithm(
            settings,
            policy=ActorPolicy(actor=self.actor, action_space=Discrete(N_ACTIONS)),
            critic=self.critic,
            optim=GivenOptimiser(self.optimiser),
            eps_clip=settings.clip,
            max_grad_norm=settings.max_grad_norm or None,
            gamma=settings.discount,
            gae_lambda=settings.gae_lambda,
            max_batchsize=settings.epoch_steps,
        )

    def network(self) -> Network:
        weights = self.actor.network.weights()
        if self.standardiser:
            weights = self.standardiser.fold_into(weights)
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
        if not self.actor.network.flat.isfinite().all():
            raise HarnessError("Training diverged. Lower learning_rate or the rewards' scale.")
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
        if self.standardiser:
            table = self.standardiser.apply(table)
        self.actor.table = self.critic.table = torch.from_numpy(table).to(self.device, self.dtype)
        terminated = at_horizon & self.settings.horizon_is_terminal
        # GAE runs down the rows, so each env's steps must follow one another.
        order = np.arange(n).reshape(-1, experience.envs).T.ravel()
        columns = (rows, experience.actions, rewards, terminated, ends & ~terminated, ends, next_rows)
        return ReplayBuffer.from_data(*(column[order] for column in columns))


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

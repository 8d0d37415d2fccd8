"""Tianshou's PPO update, fed from our rollouts."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from gymnasium.spaces import Discrete
from tianshou.data import ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step

from harness import Context, HarnessError, Network
from harness.common.arrays import Array, Floats
from harness.game.codes import CLOCK, N_ACTIONS
from harness.policies.torch_operations import TrainableNetwork
from harness_agents.algorithm import ActorPolicy, Algorithm, ByRow, GivenOptimiser
from harness_agents.checkpoints import part, prefixed
from harness_agents.experience import Experience
from harness_agents.ppo import PPO
from harness_agents.predictor import Predictor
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
        self.architecture = architecture = settings.architecture
        seen = context.game.observation_type(settings.observation)[0]
        shape = architecture.input_shape(seen)
        self.actor = ByRow(TrainableNetwork(architecture, shape, rng, output_gain=0.01).to(self.device))
        self.critic = ByRow(TrainableNetwork(architecture, shape, rng, outputs=1).to(self.device))
        standardiser = Standardiser()
        if settings.standardise and settings.network == "mlp":
            standardiser = Standardiser.fitted(context.game, settings.observation, rng)
        self.standardiser, self.predictor = standardiser, None
        if window := architecture.window:
            self.standardiser = standardiser.widened(window.sights, window.width(math.prod(seen)))
            if architecture.predictor is not None:
                self.predictor = Predictor(settings, seen, self.standardiser, rng, self.device)
                self.standardiser = standardiser.widened(1, shape[0])
        rates = {self.actor.network: settings.learning_rate}
        rates[self.critic.network] = settings.critic_learning_rate or settings.learning_rate
        if self.predictor:
            rates[self.predictor.network] = settings.learning_rate
        self.rates = {network.flat: rate for network, rate in rates.items()}
        self.optimiser = torch.optim.Adam([{"params": [weights]} for weights in self.rates], fused=True)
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
        weights = self.standardiser.fold_into(self.actor.network.weights())
        if self.predictor:
            weights |= self.predictor.weights()
        return Network(self.architecture, self.settings.observation, weights)

    def learn(
        self, experience: Experience, rewards: Floats, schedule: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One PPO update. `schedule` scales the learning rates and the entropy bonus."""
        for group, rate in zip(self.optimiser.param_groups, self.rates.values(), strict=True):
            group["lr"] = rate * schedule
        self.algorithm.ent_coef, self.algorithm.rng = self.settings.entropy * schedule, rng
        with policy_within_training_step(self.algorithm.policy):
            buffer = self._buffer(experience, rewards)
            stats = self.algorithm.update(buffer, self.settings.minibatch, self.settings.passes)
        if not self.actor.network.flat.isfinite().all():
            raise HarnessError("Training diverged. Lower learning_rate or the rewards' scale.")
        metrics = {"loss/actor": stats.actor_loss.mean, "loss/critic": stats.vf_loss.mean}
        if self.predictor:
            metrics["loss/predictor"] = self.predictor.learn(experience, self.optimiser, self.dtype)
        return metrics | {"entropy": stats.ent_loss.mean}

    def checkpoint(self) -> dict[str, Array]:
        states = [{"value": weight, **self.optimiser.state[weight]} for weight in self.rates]
        return {
            name: torch.as_tensor(each).detach().cpu().numpy()
            for name, each in prefixed(dict(enumerate(states))).items()
        }

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        for index, weight in enumerate(self.rates):
            saved = {name: torch.tensor(value, device=self.device) for name, value in part(checkpoint, index).items()}
            weight.data.copy_(saved.pop("value"))
            self.optimiser.state[weight] = saved

    def _buffer(self, experience: Experience, rewards: Floats) -> ReplayBuffer:
        """The buffer's observations are row numbers in a table, which spares Tianshou from copying them."""
        game, n = experience.game, len(rewards)
        at_horizon = experience.next_states[:, CLOCK] >= game.horizon
        ends = at_horizon | (np.arange(n) >= n - experience.envs)
        last = game.observe(self.settings.observation, experience.next_states[ends], experience.seats[ends])
        inputs = experience.observations
        if self.architecture.window:
            network = self.network()
            inputs = network.read(experience.memories)
            last, _ = network.inputs(last, experience.both_actions[ends], experience.memories[ends])
        table = np.concatenate([inputs, last])
        rows, next_rows = np.arange(n), np.where(ends, n + ends.cumsum() - 1, np.arange(n) + experience.envs)
        if self.settings.passes >= _PASSES_WORTH_MERGING:
            as_bytes = table.reshape(len(table), -1).view(f"V{table[0].nbytes}").ravel()
            _, first, merged = np.unique(as_bytes, return_index=True, return_inverse=True)
            table, rows, next_rows = table[first], merged[rows], merged[next_rows]
        self.actor.table = self.critic.table = torch.from_numpy(self.standardiser.apply(table)).to(
            self.device, self.dtype
        )
        terminated = at_horizon & self.settings.horizon_is_terminal
        # GAE runs down the rows, so each env's steps must follow one another.
        order = np.arange(n).reshape(-1, experience.envs).T.ravel()
        columns = (rows, experience.actions, rewards, terminated, ends & ~terminated, ends, next_rows)
        return ReplayBuffer.from_data(*(column[order] for column in columns))


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

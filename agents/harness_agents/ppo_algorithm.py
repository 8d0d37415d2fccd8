"""PPO (Schulman et al. 2017), from an epoch's play to new weights, as a Tianshou algorithm.

Arrays have a row for each step: all envs' first step, then all envs' second, and so on.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from tianshou.algorithm import algorithm_base
from tianshou.data import Batch, ReplayBuffer
from torch import Tensor

from harness import Context, HarnessError, Network, Policy
from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness_agents.adam import Adam
from harness_agents.checkpoints import part, prefixed
from harness_agents.experience import Experience
from harness_agents.learner import Agent
from harness_agents.models import Model, Part, build_model
from harness_agents.ppo import PPO
from harness_agents.second_core import both


def advantages(
    rewards: Floats, values: Floats, next_values: Floats, ends: Array, discount: float, lam: float
) -> Floats:
    """Generalised advantage estimates. All are shaped [steps, envs].

    A[t] = r[t] + discount * V'[t] - V[t] + discount * lam * A[t + 1], where the last term is dropped at an end.
    """
    estimates = rewards + discount * next_values - values
    carried = np.float32(discount * lam) * ~ends
    for step in reversed(range(len(rewards) - 1)):
        estimates[step] += carried[step] * estimates[step + 1]
    return estimates


@kernel
def policy_loss(
    logits: Floats, actions: Ints, old_chances: Floats, gains: Floats, clip: float, bonus: float, gradient: Floats
) -> tuple[float, float, float, float, float]:
    """The means of the clipped loss, the entropy, the approximate KL, the share that was clipped, and log(ratio).

        loss = -min(ratio * gain, clamp(ratio, 1 - clip, 1 + clip) * gain)

    It writes the `gradient[n, actions]` of mean(loss - bonus * entropy), which would take autograd 50 operations.
    """
    n, count = logits.shape
    loss = entropies = ratios = log_ratios = clipped = 0.0
    for row in range(n):
        top, total, weighted = logits[row, 0], np.float32(0), np.float32(0)
        for action in range(1, count):
            top = max(top, logits[row, action])
        for action in range(count):
            gradient[row, action] = power = np.exp(logits[row, action] - top)
            total, weighted = total + power, weighted + power * (logits[row, action] - top)
        log_total = np.log(total)
        entropy = log_total - weighted / total
        ratio, gain = max(gradient[row, actions[row]] / total, 1e-30) / old_chances[row], gains[row]
        bounded = min(max(ratio, 1 - clip), 1 + clip)
        loss -= min(ratio * gain, bounded * gain)
        # d loss / d log p(action) is this slope, and d entropy / d logit is -p * (log p + entropy).
        slope = -ratio * gain if ratio * gain <= bounded * gain else 0.0
        for action in range(count):
            chance, log_chance = gradient[row, action] / total, logits[row, action] - top - log_total
            gradient[row, action] = (
                slope * ((action == actions[row]) - chance) + bonus * chance * (log_chance + entropy)
            ) / n
        entropies, clipped = entropies + entropy, clipped + (ratio != bounded)
        ratios, log_ratios = ratios + ratio, log_ratios + np.log(ratio)
    return loss / n, entropies / n, (ratios - n - log_ratios) / n, clipped / n, log_ratios / n


@dataclass(frozen=True)
class Minibatch:
    """Some rows of an epoch, as tensors: `advantages`, `returns`, and any array of an `Experience` by its name."""

    _batch: Any
    _experience: Experience
    _rows: Ints
    _device: str

    def __getattr__(self, name: str) -> Tensor:
        whole = self._batch[name] if name in ("advantages", "returns") else getattr(self._experience, name)
        return torch.from_numpy(whole[self._rows]).to(self._device)


class PPOAlgorithm(algorithm_base.OnPolicyAlgorithm, Agent):  # type: ignore[misc]
    def __init__(self, settings: PPO, context: Context, rng: np.random.Generator) -> None:
        self.settings, self.device, self.cores = settings, context.device, context.cores
        model = build_model(settings, context, rng)
        super().__init__(policy=_ModelPolicy(model, context.game.action_count))
        self.model = model
        self.optimiser = Adam(model.learning_rates(settings), settings.max_grad_norm)

    def learn(
        self, experience: Experience, rewards: Floats, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        self._experience, self._rng, self._schedule = experience, rng, 1 - progress * self.settings.anneal
        # Where a run of steps is cut off, the value of what follows stands in for its rewards.
        ends = experience.ends
        batch = Batch(
            obs=experience.observations,
            last_actions=experience.last_actions,
            memory=experience.memories_before,
            act=experience.actions,
            chances=experience.probabilities[np.arange(len(rewards)), experience.actions],
            rew=rewards.astype(np.float32),
            terminated=experience.at_horizon & self.settings.horizon_is_terminal,
            done=ends,
            after_ends=Batch(
                obs=experience.next_observations(ends),
                last_actions=experience.both_actions[ends],
                memory=experience.memories_at(ends),
            ),
        )
        self.update(_WholeEpoch(batch), self.settings.minibatch, self.settings.passes)
        if not np.isfinite(list(self._metrics.values())).all():
            raise HarnessError("Training diverged. Lower learning_rate or the rewards' scale.")
        return self._metrics

    def _preprocess_batch(self, batch: Any, buffer: ReplayBuffer, indices: Array) -> Any:
        settings, envs, after = self.settings, self._experience.envs, batch.after_ends
        self._inputs = self.model.prepare(batch.obs, batch.last_actions, batch.memory)
        values = self.model.values(self._inputs)
        next_values = np.roll(values, -envs)
        next_values[batch.done] = self.model.values(self.model.prepare(after.obs, after.last_actions, after.memory))
        next_values[batch.terminated] = 0
        rewards, now, following, ends = (
            each.reshape(-1, envs) for each in (batch.rew, values, next_values, batch.done)
        )
        estimate = partial(advantages, rewards, now, following, ends, settings.discount)
        estimates = estimate(settings.gae_lambda).ravel()
        to_go = estimates if settings.critic_target == "gae" else estimate(1.0).ravel()
        returns = values + to_go
        self._metrics = {"explained_variance": 1 - float(to_go.var() / returns.var()) if returns.var() else 0.0}
        batch.advantages, batch.returns = estimates, returns
        return batch

    def _update_with_batch(self, batch: Any, batch_size: int, repeat: int) -> Any:
        settings, passes = self.settings, [self._minibatches() for _ in range(repeat)]
        # A critic that shares nothing with the actor, not even a stop or a gradient's norm, learns beside it.
        if self.model.has_own_critic and not (settings.kl_stop or settings.max_grad_norm):
            actor, critic = (partial(self._train, batch, passes, part) for part in (Part.ACTOR, Part.CRITIC))
            self._metrics |= operator.or_(*both(actor, critic, self.cores))
        else:
            self._metrics |= self._train(batch, passes, Part.ACTOR | Part.CRITIC)
        return algorithm_base.TrainingStats()

    def _minibatches(self) -> list[Ints]:
        """The rows of each in one pass. A recurrent model takes whole envs, with rows shaped [steps, envs]."""
        n, envs, count = len(self._experience.actions), self._experience.envs, self.settings.minibatches
        if not self.model.is_recurrent:
            return np.array_split(self._rng.permutation(n), count)
        groups = np.array_split(self._rng.permutation(envs), min(count, envs))
        return [np.arange(0, n, envs)[:, None] + group for group in groups]

    def _train(self, batch: Any, passes: list[list[Ints]], parts: Part) -> dict[str, float]:
        """A gradient step for each minibatch. Returns the mean of each metric."""
        settings, logged = self.settings, defaultdict(list)
        for minibatches in passes:
            for index, shaped in enumerate(minibatches):
                logits, values, extras = self.model.outputs(self._inputs, shaped, self._experience.at_horizon, parts)
                rows, metrics, gradients = shaped.ravel(), dict[str, float](), dict[Tensor, Array]()
                if logits is not None:
                    gains = batch.advantages[rows]
                    gains -= gains.sum() / len(rows)
                    gains /= math.sqrt(gains @ gains / max(1, len(rows) - 1)) + 1e-8
                    gradients[logits] = np.empty(logits.shape, np.float32)
                    played = _array(logits), batch.act[rows], batch.chances[rows], gains
                    *found, log_ratio = policy_loss(
                        *played, settings.clip, settings.entropy * self._schedule, gradients[logits]
                    )
                    metrics |= zip(("loss/actor", "entropy", "approx_kl", "clip_fraction"), found, strict=True)
                    if index and settings.kl_stop and -log_ratio > settings.kl_stop:
                        break
                    minibatch = Minibatch(batch, self._experience, rows, self.device)
                    for name, loss in settings.extra_losses(extras, minibatch).items():
                        gradients[loss], metrics[f"loss/{name}"] = np.ones((), np.float32), _checked(name, loss)
                if values is not None:
                    # The critic's loss is half the mean squared error.
                    errors = _array(values) - batch.returns[rows]
                    gradients[values], metrics["loss/critic"] = errors / len(rows), float(errors @ errors) / len(rows)
                self.optimiser.step(gradients, self.model.parameters_of(parts), self._schedule)
                for name, value in metrics.items():
                    logged[name].append(value)
        return {name: sum(each) / len(each) for name, each in logged.items()}

    def current_policy(self) -> Policy:
        return self.model.policy()

    def saved(self) -> Network | bytes:
        return self.model.saved()

    def checkpoint(self) -> dict[str, Array]:
        return prefixed({"model": self.model.checkpoint(), "optimiser": self.optimiser.checkpoint()})

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.model.restore(part(checkpoint, "model"))
        self.optimiser.restore(part(checkpoint, "optimiser"))


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()


def _checked(name: str, loss: Any) -> float:
    if not isinstance(loss, Tensor) or loss.ndim or not loss.requires_grad or name in ("actor", "critic"):
        raise HarnessError(f"The extra loss {name!r} needs a name of its own, and must be one number with a gradient.")
    return loss.item()


class _ModelPolicy(algorithm_base.Policy):  # type: ignore[misc]
    def __init__(self, model: Model, action_count: int) -> None:
        super().__init__(Discrete(action_count))
        self.model, self.is_within_training_step = model, True

    @staticmethod
    def _compile() -> None:
        """Tianshou would spend seconds here compiling returns that are not used."""


class _WholeEpoch(ReplayBuffer):  # type: ignore[misc]
    """Hands over its batch as it is. Tianshou's own would copy it, at a tenth of the cost of the update."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(len(batch.act))
        self._meta = batch

    def sample(self, batch_size: int) -> tuple[Batch, Array]:
        return self._meta, self._indices

"""A stock Tianshou algorithm at work: played by our rollout, fed Tianshou's own buffers, and checkpointed."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from tianshou.algorithm import algorithm_base
from tianshou.data import Batch, ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step
from torch import Tensor, nn

from harness import Context, HarnessError, Policy
from harness.common.arrays import Array, Floats
from harness.common.compiled import cached
from harness_agents.adapter import TianshouLearner
from harness_agents.checkpoints import part, prefixed
from harness_agents.experience import Experience
from harness_agents.export import to_onnx
from harness_agents.learner import Agent
from harness_agents.models import ModulePolicy
from harness_agents.standardiser import Standardiser

# Otherwise every process compiles Tianshou's returns afresh.
cached(algorithm_base._gae)
cached(algorithm_base._nstep_return)


class AdaptedAlgorithm(Agent):
    def __init__(self, settings: TianshouLearner, context: Context, rng: np.random.Generator) -> None:
        self.settings, self.game, self.device = settings, context.game, context.device
        shape = self.game.observation_type(settings.observation)[0]
        self.algorithm = settings.algorithm(shape, self.game.action_count)
        if not isinstance(self.algorithm, algorithm_base.OnPolicyAlgorithm | algorithm_base.OffPolicyAlgorithm):
            raise HarnessError("algorithm must return an on-policy or an off-policy algorithm of Tianshou's.")
        self.algorithm.to(self.device)
        self.mean, self.scale = np.zeros(shape, np.float32), np.ones(shape, np.float32)
        if settings.standardise:
            fitted = Standardiser.fitted(self.game, settings.observation, rng, drop=False)
            self.mean, self.scale = fitted.mean.reshape(shape), fitted.scale.reshape(shape)
        self.replay = isinstance(self.algorithm, algorithm_base.OffPolicyAlgorithm)
        self.stored: dict[str, Array] = {}
        settings.before_epoch(self.algorithm, 0.0)

    def current_policy(self) -> Policy:
        return ModulePolicy(self._acting("eps_training"), self.settings.observation)

    def saved(self) -> bytes:
        return to_onnx(self._acting("eps_inference"), self.settings.observation, self.game)

    def learn(
        self, experience: Experience, rewards: Floats, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings, buffer = self.settings, self._buffer(experience, rewards, rng)
        with policy_within_training_step(self.algorithm.policy):
            if self.replay:
                updates = max(1, settings.passes * settings.epoch_steps // settings.minibatch)
                results = [self.algorithm.update(buffer, settings.minibatch) for _ in range(updates)]
            else:
                results = [self.algorithm.update(buffer, settings.minibatch, settings.passes)]
        settings.before_epoch(self.algorithm, min(1.0, progress + settings.epoch_steps / settings.steps))
        losses = defaultdict(list)
        for result in results:
            for name, value in result.get_loss_stats_dict().items():
                losses[f"loss/{name}"].append(value)
        return {name: float(np.mean(values)) for name, values in losses.items()}

    def checkpoint(self) -> dict[str, Array]:
        held = ((path, owner[key]) for path, owner, key in _slots(self.algorithm, "", set()))
        arrays = {
            path: each.detach().cpu().numpy() if isinstance(each, Tensor) else np.array(each) for path, each in held
        }
        return prefixed({"algorithm": arrays, "buffer": self.stored})

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.stored, arrays = part(checkpoint, "buffer"), part(checkpoint, "algorithm")
        for path, owner, key in _slots(self.algorithm, "", set(), arrays):
            if path not in arrays:
                continue
            if isinstance(owner[key], Tensor):
                owner[key].data = torch.from_numpy(arrays[path]).to(owner[key].device)
            else:
                owner[key] = arrays[path] if arrays[path].ndim else arrays[path].item()

    def _acting(self, exploration: str) -> nn.Module:
        policy = self.algorithm.policy if self.device == "cpu" else copy.deepcopy(self.algorithm.policy).cpu()
        return _Acting(policy, self.mean, self.scale, getattr(policy, exploration, 0.0)).eval()

    def _buffer(self, experience: Experience, rewards: Floats, rng: np.random.Generator) -> ReplayBuffer:
        """Each env's steps follow one another, and the last is marked, as Tianshou's returns need."""
        terminated = experience.at_horizon & self.settings.horizon_is_terminal
        columns: dict[str, Array] = {
            "obs": experience.states,
            "obs_next": experience.next_states,
            "seats": experience.seats,
        }
        columns |= {"act": experience.actions, "rew": rewards, "terminated": terminated, "done": experience.ends}
        order = np.arange(len(rewards)).reshape(-1, experience.envs).T.ravel()
        steps = {name: column[order] for name, column in columns.items()}
        if self.replay:
            kept = math.ceil(self.settings.buffer_steps / len(rewards)) * len(rewards)
            steps = {name: np.concatenate([self.stored.get(name, new[:0]), new])[-kept:] for name, new in steps.items()}
            self.stored = steps
        return _StatesBuffer(self, steps, int(rng.integers(2**32)))


class _Acting(nn.Module):
    """A Tianshou policy in the form of `PPO.model`, with log probabilities for logits."""

    memory_size = 0

    def __init__(self, policy: Any, mean: Floats, scale: Floats, exploration: float) -> None:
        super().__init__()
        self.policy, self.exploration = policy, exploration
        self.mean, self.scale = torch.from_numpy(mean), torch.from_numpy(scale)

    def forward(self, observation: Tensor, last_actions: Tensor, memory: Tensor) -> tuple[Tensor, None, Tensor]:
        result = self.policy(Batch(obs=(observation - self.mean) * self.scale, info=Batch()))
        if "dist" in result:
            return result.dist.logits, None, memory
        values = self.policy.compute_q_value(result.logits, None)
        best = torch.eye(count := int(self.policy.action_space.n))[values.argmax(1)]
        return ((1 - self.exploration) * best + self.exploration / count).clamp_min(1e-30).log(), None, memory


class _StatesBuffer(ReplayBuffer):  # type: ignore[misc]
    """Holds states, which are small enough for a checkpoint, and observes those that are drawn."""

    def __init__(self, agent: AdaptedAlgorithm, steps: Mapping[str, Array], seed: int) -> None:
        super().__init__(len(steps["act"]), random_seed=seed)
        self._agent, self._seats, self._size = agent, steps["seats"], self.maxsize
        self.last_index = np.array([self.maxsize - 1])
        columns = {name: each for name, each in steps.items() if name != "seats"}
        self.set_batch(Batch(columns, truncated=steps["done"] & ~steps["terminated"]))

    def get(self, index: Any, key: str, default_value: Any = None, stack_num: int | None = None) -> Any:
        stored, agent = super().get(index, key, default_value, stack_num), self._agent
        if key not in ("obs", "obs_next"):
            return stored
        return (agent.game.observe(agent.settings.observation, stored, self._seats[index]) - agent.mean) * agent.scale


def _slots(
    thing: Any, path: str, seen: set[int], saved: Mapping[str, Array] | None = None
) -> Iterator[tuple[str, Any, Any]]:
    """The path, owner and key of each number, array and tensor in an algorithm.

    Its `state_dict` would miss its counters, its schedulers and its running statistics.
    """
    if isinstance(thing, torch.optim.Optimizer):
        parameters = [each for group in thing.param_groups for each in group["params"]]
        for index, parameter in enumerate(parameters if saved else ()):
            # An optimiser makes its state at its first step, so a new one has none to fill in.
            for name, each in part(saved or {}, f"{path}.state.{index}").items():
                thing.state[parameter][name] = torch.from_numpy(each).to("cpu" if name == "step" else parameter.device)
        thing = {"state": [thing.state[each] for each in parameters], "groups": thing.param_groups}
    elif isinstance(thing, nn.Module | torch.optim.lr_scheduler.LRScheduler) or _is_tianshous(thing):
        thing = vars(thing)
    if not isinstance(thing, dict | list):
        return
    for key, value in list(thing.items() if isinstance(thing, dict) else enumerate(thing)):
        if isinstance(value, int | float | np.number):
            yield f"{path}.{key}", thing, key
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Tensor | np.ndarray):
                yield f"{path}.{key}", thing, key
            else:
                yield from _slots(value, f"{path}.{key}", seen, saved)


def _is_tianshous(thing: object) -> bool:
    return type(thing).__module__.startswith("tianshou.") and hasattr(thing, "__dict__")

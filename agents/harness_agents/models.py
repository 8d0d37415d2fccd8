"""Any module from `PPO.model`, as PPO uses it: checked, unrolled, played, checkpointed and exported."""

import copy
from collections.abc import Mapping
from enum import Flag
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness import Context, GameInterface, HarnessError, Network, Policy
from harness.common.arrays import Array, Floats, Ints
from harness.policies.torch_layers import weights_of
from harness_agents.export import examples, to_onnx

if TYPE_CHECKING:
    from harness_agents.ppo import PPO

Inputs = tuple[Any, ...]
ROWS_AT_ONCE = 1600
_SIGNATURE = "forward(observation, last_actions, memory) must return logits, a value and the next memory"


class Part(Flag):
    ACTOR, CRITIC = 1, 2


class Outputs(NamedTuple):
    """Those of a part that was not asked for may be None."""

    logits: Tensor | None
    values: Tensor | None
    extras: Mapping[str, Tensor]


def build_model(settings: PPO, context: Context, rng: np.random.Generator) -> Model:
    from harness_agents.actor_critic import ActorCritic, ListedModel

    game = context.game
    module = settings.model(game.observation_type(settings.observation)[0], game.action_count)
    if type(module) is ActorCritic and not settings.overrides("model"):
        return ListedModel(module, settings, context, rng)
    _check_shapes(module, settings.observation, game)
    return Model(module, settings.observation, game, context.device)


def check_model(settings: PPO, game: GameInterface) -> Model:
    """Raise `HarnessError` now for a module that could not be trained, or not be saved afterwards."""
    with torch.random.fork_rng([]):
        model = build_model(settings, Context(game, None), np.random.default_rng(0))  # type: ignore[arg-type]
        model.saved()
    return model


class Model(nn.Module):
    has_own_critic = False
    """Its actor and its critic can learn at the same time, each alone."""

    def __init__(self, module: Any, observation: str, game: GameInterface, device: str) -> None:
        super().__init__()
        self.module, self.observation, self.game, self.device = module.to(device), observation, game, device
        self.memory_size: int = module.memory_size
        self.is_recurrent = self.memory_size > 0
        """Its memory depends on its weights, so it learns from whole sequences."""
        self._trained: dict[Part, list[Tensor]] = {
            Part.ACTOR | Part.CRITIC: [each for each in module.parameters() if each.requires_grad]
        }

    def parameters_of(self, parts: Part) -> list[Tensor]:
        return self._trained[parts]

    def learning_rates(self, settings: PPO) -> dict[Tensor, float]:
        rates = dict.fromkeys(self._trained[Part.ACTOR | Part.CRITIC], settings.learning_rate)
        return rates | dict.fromkeys(
            self._trained.get(Part.CRITIC, ()), settings.critic_learning_rate or settings.learning_rate
        )

    def prepare(self, observations: Array, last_actions: Ints, memories: Floats) -> Inputs:
        """Do once for an epoch whatever depends on no weight."""
        seen, *rest = (torch.from_numpy(each).to(self.device) for each in (observations, last_actions, memories))
        return seen.float(), *rest

    def values(self, inputs: Inputs) -> Floats:
        """Each row's value, from the memory that it was played with."""
        self.eval()
        with torch.no_grad():
            parts = zip(*(torch.split(each, ROWS_AT_ONCE) for each in inputs), strict=True)
            return torch.cat([self.module(*each)[1] for each in parts]).cpu().numpy()

    def outputs(self, inputs: Inputs, rows: Ints, at_horizon: Array, parts: Part) -> Outputs:
        """For `rows[n]`; or for `rows[steps, envs]` step by step, from the memory that each env was played with."""
        observations, last_actions, memories = (each[self.indices(rows)] for each in inputs)
        if rows.ndim == 1:
            logits, values, _, *extras = self.module(observations, last_actions, memories)
            return Outputs(logits, values, dict(*extras))
        memory, steps = memories[0], []
        for seen, actions, ends in zip(observations, last_actions, at_horizon[rows], strict=True):
            logits, values, memory, *extras = self.module(seen, actions, memory)
            steps.append((logits, values, dict(*extras)))
            if ends.any():
                memory = memory * self.indices(~ends)[:, None]
        all_logits, all_values, all_extras = zip(*steps, strict=True)
        joined = {name: torch.cat([each[name] for each in all_extras]) for name in all_extras[0]}
        return Outputs(torch.cat(all_logits), torch.cat(all_values), joined)

    def indices(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def policy(self) -> Policy:
        return ModulePolicy(self._on_cpu().eval(), self.observation)

    def saved(self) -> Network | bytes:
        return to_onnx(self._on_cpu().eval(), self.observation, self.game)

    def checkpoint(self) -> dict[str, Array]:
        return weights_of(self.module)

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.module.load_state_dict({name: torch.from_numpy(each) for name, each in checkpoint.items()})

    def _on_cpu(self) -> Any:
        return self.module if self.device == "cpu" else copy.deepcopy(self.module).cpu()


class ModulePolicy(Policy):
    """Plays a module as it is at each moment."""

    def __init__(self, module: Any, observation: str) -> None:
        self.module, self.observation = module, observation

    @property
    def weights(self) -> dict[str, Array]:
        return {name: each.detach().numpy() for name, each in self.module.named_parameters()}

    def with_weights(self, weights: Mapping[str, Array]) -> ModulePolicy:
        other = copy.deepcopy(self.module)
        other.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()}, strict=False)
        return ModulePolicy(other, self.observation)

    def initial_memory(self, n: int) -> Floats:
        return np.zeros((n, self.module.memory_size), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        with torch.no_grad():
            given = torch.tensor(observation, dtype=torch.float32), torch.tensor(last_actions), torch.tensor(memory)
            logits, _, after, *_ = self.module(*given)
            return logits.softmax(1).numpy(), after.numpy()


def _check_shapes(module: Any, observation: str, game: GameInterface) -> None:
    if not isinstance(module, nn.Module):
        raise HarnessError(f"model must return a torch.nn.Module, not {type(module).__name__}.")
    size = getattr(module, "memory_size", None)
    if not isinstance(size, int) or size < 0:
        raise HarnessError("The model needs a memory_size: the width of its memory, or 0 if it has none.")
    with torch.no_grad():
        results = module.eval()(*examples(game, observation, size, n := 5))
    if not isinstance(results, tuple | list) or len(results) not in (3, 4):
        raise HarnessError(f"The model's {_SIGNATURE}.")
    expected = {"logits": (n, game.action_count), "value": (n,), "next memory": (n, size)}
    for (name, shape), found in zip(expected.items(), results, strict=False):
        if not isinstance(found, Tensor) or (found.shape, found.dtype) != (shape, torch.float32):
            given = f"{found.dtype} shaped {tuple(found.shape)}" if isinstance(found, Tensor) else type(found).__name__
            raise HarnessError(f"For {n} rows, the model's {name} must be float32 with the shape {shape}, not {given}.")
    extras = results[3] if len(results) == 4 else {}
    if not isinstance(extras, Mapping) or any(getattr(each, "shape", ())[:1] != (n,) for each in extras.values()):
        raise HarnessError("The model's fourth result must be a dictionary of tensors, with a row for each input row.")
    if not any(each.requires_grad for each in module.parameters()):
        raise HarnessError("The model has no parameters to train. Keep its layers as attributes, or in a ModuleList.")

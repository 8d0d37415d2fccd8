"""The listed architectures as a torch module, with a critic that shares no weights with the actor."""

import math
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness import Architecture, Context, Network
from harness.common.arrays import Array, Floats, Ints
from harness.policies.network import FILTERS, KERNEL_SIZES, Shape, as_image
from harness.policies.torch_layers import Dense, layers_of, weights_of
from harness_agents.gru import unroll_gru
from harness_agents.models import ROWS_AT_ONCE, Inputs, Model, Outputs, Part
from harness_agents.second_core import both
from harness_agents.standardiser import Standardiser

if TYPE_CHECKING:
    from harness_agents.ppo import PPO

Extras = dict[str, Tensor]
# From this many passes on, it pays to find the observations that repeat, and to compute each once.
_PASSES_WORTH_MERGING = 8
# Once a block this large has been freed, glibc keeps smaller ones for reuse instead of faulting them in anew.
np.empty(30 * 2**20, np.uint8)


class ActorCritic(nn.Module):
    """Its layers have the names that a policy file gives them, and the critic's start with `critic`."""

    def __init__(self, architecture: Architecture, observation_shape: Shape, action_count: int) -> None:
        super().__init__()
        self.architecture, self.action_count, activation = architecture, action_count, architecture.activation
        self.memory_size = architecture.memory_size(observation_shape, action_count)
        self.seen = math.prod(observation_shape)
        """How many of a row's first columns are the present observation."""
        sizes = architecture.dense_sizes(observation_shape, action_count)
        self.dense, critic_inputs = Dense(sizes["dense"], activation, output_gain=0.01), sizes["dense"][0]
        if architecture.predictor is not None:
            self.predictor = nn.ModuleDict({"dense": Dense(sizes["predictor.dense"], activation, output_gain=0.01)})
        if architecture.kind == "conv":
            self.conv, self.critic_conv = (_Convolutions(observation_shape, activation) for _ in range(2))
        elif architecture.kind == "gru":
            self.encoder, width = Dense(sizes["encoder"], activation), self.memory_size
            self.gru = nn.ModuleList([nn.Linear(sizes["encoder"][-1], 3 * width), nn.Linear(width, 3 * width)])
            critic_inputs = sizes["encoder"][0] + width
        self.critic = Dense((critic_inputs, *architecture.hidden, 1), activation)

    def forward(self, observation: Tensor, last_actions: Tensor, memory: Tensor) -> tuple[Any, ...]:
        rows = self.rows(observation, last_actions, memory)
        inputs, extras = self.read_window(rows)
        logits, after, guess = self.act(inputs, memory)
        value = self.value(self.for_critic(inputs, memory))
        return logits, value, rows if self.architecture.window else after, extras | guess

    def rows(self, observation: Tensor, last_actions: Tensor, memory: Tensor) -> Tensor:
        """What the first layers read: the observation, then any window or last actions."""
        seen, window = observation.flatten(1), self.architecture.window
        if not window and self.architecture.kind != "gru":
            return seen
        actions = torch.eye(self.action_count, device=seen.device)[last_actions].flatten(1)
        if not window:
            return torch.cat([seen, actions.to(seen.dtype)], 1)
        sights, older_actions = torch.split(memory, [window.sights * seen.shape[1], window.steps * actions.shape[1]], 1)
        return torch.cat([seen, sights[:, : -seen.shape[1]], actions, older_actions[:, : -actions.shape[1]]], 1)

    def read_window(self, rows: Tensor) -> tuple[Tensor, Extras]:
        """With a predictor, the actor and the critic read the observation and its guess, and not the window."""
        return self._guess(rows, rows[:, : self.seen]) if self.architecture.window else (rows, {})

    def act(self, inputs: Tensor, memory: Tensor, episode_ends: Tensor | None = None) -> tuple[Tensor, Tensor, Extras]:
        """The logits, and any GRU's states. With `episode_ends[steps, envs]`, the inputs are those of sequences."""
        if self.architecture.kind != "gru":
            return self.dense(self.conv(inputs) if self.architecture.kind == "conv" else inputs), memory, {}
        reader, recurrent = layers_of(self.gru)
        states = unroll_gru(self.encoder(inputs, then=reader).contiguous(), memory, episode_ends, recurrent)
        inputs, extras = self._guess(states, states)
        return self.dense(inputs), states, extras

    def for_critic(self, inputs: Tensor, memory: Tensor) -> Tensor:
        """It reads the state that a GRU had before the step, and does not train it."""
        return torch.cat([inputs, memory.detach().to(inputs.dtype)], 1) if self.architecture.kind == "gru" else inputs

    def value(self, inputs: Tensor) -> Tensor:
        value: Tensor = self.critic(self.critic_conv(inputs) if self.architecture.kind == "conv" else inputs)
        return value.squeeze(1)

    def _guess(self, memory: Tensor, beside: Tensor) -> tuple[Tensor, Extras]:
        if self.architecture.predictor is None:
            return memory, {}
        logits = self.predictor["dense"](memory)
        return torch.cat([beside, logits.detach().T.softmax(0).T.to(beside.dtype)], 1), {"partner_logits": logits}


class _Convolutions(nn.ModuleList):
    def __init__(self, observation_shape: Shape, activation: str) -> None:
        self.image, self.activation = as_image(observation_shape), activation
        channels = (self.image[2], FILTERS, FILTERS)
        super().__init__(nn.Conv2d(each, FILTERS, side) for each, side in zip(channels, KERNEL_SIZES, strict=True))
        for layer in layers_of(self):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, rows: Tensor) -> Tensor:
        x = rows.reshape(-1, *self.image).permute(0, 3, 1, 2)
        for layer in layers_of(self):
            x = functional.conv2d(
                x, layer.weight.to(x.dtype), layer.bias.to(x.dtype), padding=layer.kernel_size[0] // 2
            )
            x = x.relu_() if self.activation == "relu" else x.tanh_()
        return x.permute(0, 2, 3, 1).flatten(1)


class ListedModel(Model):
    """An `ActorCritic`, with what makes it fast: its inputs are made once, and NumPy plays it."""

    has_own_critic = True

    def __init__(self, module: ActorCritic, settings: PPO, context: Context, rng: np.random.Generator) -> None:
        game, architecture = context.game, module.architecture
        self.standardiser: Standardiser | None = None
        self.cores, self._readers = context.cores, dict[str, int]()
        if settings.standardise and architecture.kind != "conv":
            self._standardise(module, Standardiser.fitted(game, settings.observation, rng))
        super().__init__(module, settings.observation, game, context.device)
        self.is_recurrent = architecture.kind == "gru"
        halved = (
            settings.mixed_precision and context.device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        )
        small = module.critic.is_small and architecture.kind != "conv"
        self.dtype = torch.bfloat16 if halved and not small else torch.float32
        plain = bool(architecture.hidden) and not architecture.window and context.device == "cpu"
        self._reads_sparse = small and plain and settings.observation == "grid"
        self.merges = settings.passes >= _PASSES_WORTH_MERGING and not self.is_recurrent
        for name, parameter in module.named_parameters():
            self._trained.setdefault(Part.CRITIC if name.startswith("critic") else Part.ACTOR, []).append(parameter)

    def prepare(self, observations: Array, last_actions: Ints, memories: Floats) -> Inputs:
        """The rows as the actor reads them; the first that is like each; any GRU's memories; and the critic's rows."""
        given = [torch.from_numpy(each) for each in (observations, last_actions, memories)]
        raw, first_alike = self.module.rows(*given).numpy(), np.arange(len(observations))
        memory = given[2][:, : self.memory_size * self.is_recurrent].to(self.device)
        if self.merges:
            _, first, alike = np.unique(raw.view(f"V{raw[0].nbytes}").ravel(), True, True)
            first_alike = first[alike]
        sparse = self.standardiser.sparse(raw) if self.standardiser and self._reads_sparse else None
        if sparse and not self.is_recurrent:
            return sparse, first_alike, memory, sparse
        rows = torch.from_numpy(self.standardiser.apply(raw) if self.standardiser else raw).to(self.device, self.dtype)
        with torch.no_grad():
            return sparse or rows, first_alike, memory, self.module.for_critic(self.module.read_window(rows)[0], memory)

    def values(self, inputs: Inputs) -> Floats:
        @torch.no_grad()
        def of(starts: range) -> list[Tensor]:
            return [self.module.value(inputs[3][start : start + ROWS_AT_ONCE]) for start in starts]

        starts = range(0, len(inputs[3]), ROWS_AT_ONCE)
        first, second = (partial(of, half) for half in (starts[: len(starts) // 2], starts[len(starts) // 2 :]))
        return torch.cat([*chain(*both(first, second, min(self.cores, len(starts))))]).cpu().numpy()

    def outputs(self, inputs: Inputs, rows: Ints, at_horizon: Array, parts: Part) -> Outputs:
        (for_actor, first_alike, memories, for_critic), module = inputs, self.module
        flat, back = np.unique(first_alike[rows], return_inverse=True) if self.merges else (rows.ravel(), None)

        def chosen(whole: Any) -> Any:
            return whole.index_select(0, self.indices(flat)) if isinstance(whole, Tensor) else whole[flat]

        def spread(output: Tensor) -> Tensor:
            return output if back is None else output[self.indices(back)]

        logits, values, extras = None, None, {}
        if Part.ACTOR in parts:
            seen, extras = module.read_window(chosen(for_actor))
            sequences = (
                (memories[self.indices(rows[0])], self.indices(at_horizon[rows])) if self.is_recurrent else (None,)
            )
            found, _, guess = module.act(seen, *sequences)
            logits, extras = spread(found), {name: spread(each) for name, each in (extras | guess).items()}
        if Part.CRITIC in parts:
            values = spread(module.value(chosen(for_critic)))
        return Outputs(logits, values, extras)

    def policy(self) -> Network:
        weights = {name: each for name, each in weights_of(self.module).items() if not name.startswith("critic")}
        for name, width in self._readers.items():
            if self.standardiser and name != "critic.0":
                layer = self.standardiser.folded(weights[f"{name}.weight"], weights[f"{name}.bias"], width)
                weights[f"{name}.weight"], weights[f"{name}.bias"] = layer
        return Network(self.module.architecture, self.observation, weights)  # type: ignore[arg-type]

    def saved(self) -> Network:
        return self.policy()

    def _standardise(self, module: ActorCritic, of_observation: Standardiser) -> None:
        """Note which layers read how much of a row, and drop their weights for the columns that say nothing."""
        architecture = module.architecture
        if architecture.kind == "gru":
            width = module.seen + 2 * module.action_count
            self._readers = {"encoder.0": width, "critic.0": width}
        else:
            width = module.memory_size or module.seen
            self._readers = dict.fromkeys(("dense.0", "critic.0"), width)
            if architecture.predictor is not None:
                self._readers = {"dense.0": module.seen, "critic.0": module.seen, "predictor.dense.0": width}
        self.standardiser = of_observation.widened(architecture.window.sights if architecture.window else 1, width)
        for name, read in self._readers.items():
            layer: Any = module.get_submodule(name)
            layer.weight = nn.Parameter(
                layer.weight.data[:, self.standardiser.kept(read, layer.in_features)].contiguous()
            )
        module.seen = len(of_observation.columns)

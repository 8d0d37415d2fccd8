"""The listed architectures, which a policy file holds as plain weights, and which NumPy plays."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import count, pairwise, takewhile
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator

from harness.common import files
from harness.common.arrays import Array, Floats, Ints
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.game.codes import N_ACTIONS
from harness.policies.base import Policy
from harness.policies.window import Window, one_hot_pairs

Observation = Literal["features", "features_blind", "census", "grid"]
Hidden = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(max_length=8)]
Shape = tuple[int, ...]
Layer = tuple[Floats, Floats]

FILTERS, KERNEL_SIZES = 25, (5, 3, 3)
_FEATURES_AS_IMAGE = (12, 8, 1)


class Architecture(Model):
    """Dense layers. `conv` puts before them the three same-padded convolutions of Carroll et al. (2019).

    In a `gru`, the last of `hidden` is a GRU, and the layers before it read the observation and both last actions.
    """

    kind: Literal["mlp", "conv", "gru"] = "mlp"
    hidden: Hidden = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"
    window: Window | None = None
    """What an mlp remembers. The dense layers read the whole window, unless there is a `predictor`."""
    predictor: Hidden | None = None
    """The layers of a side network that guesses the partner's next action, from the window or the GRU's state.

    The dense layers then read that guess too, beside the observation or that state.
    """

    def check_reads(self, observation: str) -> None:
        if self.kind == "conv" and observation == "census":
            raise HarnessError("The census is no image to convolve. Use an mlp, or the grid observation.")

    def memory_size(self, observation: Shape, actions: int = N_ACTIONS) -> int:
        if self.window:
            return self.window.width(math.prod(observation), actions)
        return self.hidden[-1] if self.kind == "gru" else 0

    def dense_sizes(self, observation: Shape, actions: int = N_ACTIONS) -> dict[str, Shape]:
        """For each run of dense layers, the width of its input and of each layer."""
        size, memory = math.prod(observation), self.memory_size(observation, actions)
        guess = 0 if self.predictor is None else actions
        sizes = {"predictor.dense": (memory, *(self.predictor or ()), actions)} if guess else {}
        if self.kind == "gru":
            sizes["encoder"] = (size + 2 * actions, *(self.hidden[:-1] or self.hidden))
            return sizes | {"dense": (memory + guess, actions)}
        if self.kind == "conv":
            size = math.prod(as_image(observation)[:2]) * FILTERS
        return sizes | {"dense": (size + guess if guess else memory or size, *self.hidden, actions)}

    def weight_shapes(self, observation: Shape, actions: int = N_ACTIONS) -> dict[str, Shape]:
        """Every tensor of a policy file, in torch's convention: outputs first."""
        sizes = self.dense_sizes(observation, actions)
        layers: dict[str, Shape] = {
            f"{name}.{index}": (after, before)
            for name, widths in sizes.items()
            for index, (before, after) in enumerate(pairwise(widths))
        }
        if self.kind == "conv":
            for index, side in enumerate(KERNEL_SIZES):
                layers[f"conv.{index}"] = (FILTERS, FILTERS if index else as_image(observation)[2], side, side)
        elif self.kind == "gru":
            width = self.hidden[-1]
            layers |= {"gru.0": (3 * width, sizes["encoder"][-1]), "gru.1": (3 * width, width)}
        return {
            f"{layer}.{part}": shape if part == "weight" else shape[:1]
            for layer, shape in layers.items()
            for part in ("weight", "bias")
        }

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.window and self.kind != "mlp":
            raise ValueError("only an mlp can have a window")
        if self.kind == "gru" and not self.hidden:
            raise ValueError("a gru needs a hidden size")
        if self.predictor is not None and not (self.window or self.kind == "gru"):
            raise ValueError("a predictor needs a window or a gru to read")
        return self


class Network(Policy):
    """The softmax of a network's outputs. Its memory is its window or its GRU's state, if it has either."""

    def __init__(self, architecture: Architecture, observation: Observation, weights: Mapping[str, Any]) -> None:
        # Imported here so that settings can name an `Architecture` without starting Numba.
        from harness.policies import gru, numpy_layers

        self.architecture, self.observation, self._numpy = architecture, observation, numpy_layers
        self._gru = gru.next_state
        # Column order is what BLAS multiplies fastest.
        self.weights = {name: np.array(value, np.float32, order="F") for name, value in weights.items()}
        for name, bias in self.weights.items():
            weight = self.weights.get(name.replace(".bias", ".weight"), bias)
            if name.endswith(".bias") and bias.shape != weight.shape[:1]:
                raise HarnessError(f"The network has wrong shapes: {bias.shape} for {name}, beside {weight.shape}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.architecture, self.observation, self.weights)

    def with_weights(self, weights: Mapping[str, Array]) -> Network:
        return Network(self.architecture, cast(Observation, self.observation), weights)

    @property
    def digest(self) -> str:
        """A hash of the weights alone: a copy is recognised whatever its header says."""
        return files.digest(*(self.weights[name].tobytes() for name in sorted(self.weights)))[:32]

    def layers(self, name: str) -> list[Layer]:
        present = takewhile(lambda layer: f"{layer}.weight" in self.weights, (f"{name}.{index}" for index in count()))
        return [(self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]) for layer in present]

    def initial_memory(self, n: int) -> Floats:
        readers = self._layers["gru"][1:] or self._layers["predictor.dense"] or self._layers["dense"]
        remembers = self.architecture.window or self.architecture.kind == "gru"
        return np.zeros((n, readers[0][0].shape[1] if remembers else 0), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        numpy, layers, architecture = self._numpy, self._layers, self.architecture
        activation, actions = architecture.activation, len(layers["dense"][-1][1])
        if architecture.kind == "conv":
            x = numpy.convolved(observation.reshape(-1, *as_image(observation.shape[1:])), layers["conv"], activation)
        else:
            x = numpy.columns_of(observation, *self._read_columns)
        if architecture.window:
            memory = architecture.window.slide(x, last_actions, memory, actions)
        elif architecture.kind == "gru":
            x = np.hstack([x, one_hot_pairs(last_actions, actions)])
            x = memory = self._gru(numpy.dense(x, layers["encoder"], activation, activation), memory, layers["gru"])
        if layers["predictor.dense"]:
            x = np.hstack([x, numpy.softmax(numpy.dense(memory, layers["predictor.dense"], activation))])
        elif architecture.window:
            x = memory
        return numpy.softmax(numpy.dense(x, layers["dense"], activation)), memory

    @cached_property
    def _layers(self) -> dict[str, list[Layer]]:
        layers = {name: self.layers(name) for name in ("conv", "encoder", "gru", "predictor.dense", "dense")}
        if (read := self._read_columns[0]) is not None:
            first = layers["encoder"] or layers["dense"]
            kept = np.append(read, np.arange(self._read_columns[1], first[0][0].shape[1]))
            first[0] = np.asfortranarray(first[0][0][:, kept]), first[0][1]
        return layers

    @cached_property
    def _read_columns(self) -> tuple[Ints | None, int]:
        """Of a grid, the columns that have any weight, and the number of all. Most of them never change."""
        if self.observation != "grid" or self.architecture.kind == "conv" or self.architecture.window:
            return None, 0
        weight = (self.layers("encoder") or self.layers("dense"))[0][0]
        size = weight.shape[1] - 2 * len(self.layers("dense")[-1][1]) * (self.architecture.kind == "gru")
        return np.flatnonzero(weight[:, :size].any(axis=0)), size


def as_image(observation: Shape) -> Shape:
    """Its width, height and channels."""
    return tuple(observation) if len(observation) == 3 else _FEATURES_AS_IMAGE

"""The networks that policy files hold. `forward` is their one definition: NumPy plays it, torch trains it."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from harness.common import files
from harness.common.arrays import Array, Floats, Ints
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.game.codes import N_ACTIONS
from harness.policies.base import Policy
from harness.policies.window import Window

Observation = Literal["features", "features_blind", "census", "grid"]
Hidden = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(max_length=8)]
Shape = tuple[int, ...]

PREDICTOR = "predictor."
_FILTERS, _KERNEL_SIZES = 25, (5, 3, 3)
_FEATURES_AS_IMAGE = (12, 8, 1)


class Architecture(Model):
    """Dense layers. `conv` puts before them the three same-padded convolutions of Carroll et al. (2019)."""

    kind: Literal["mlp", "conv"] = "mlp"
    hidden: Hidden = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"
    window: Window | None = None
    """What it remembers. The dense layers read the whole window, unless there is a `predictor`."""
    predictor: Hidden | None = None
    """The layers of a side network, which alone reads the window and guesses the partner's next action.

    The dense layers then read the observation and that guess.
    """

    @property
    def side_network(self) -> Architecture:
        return Architecture(hidden=self.predictor or (), activation=self.activation)

    def check_reads(self, observation: str) -> None:
        if self.kind == "conv" and observation == "census":
            raise HarnessError("The census is no image to convolve. Use an mlp, or the grid observation.")

    def input_shape(self, observation: Shape) -> Shape:
        if self.window is None:
            return observation
        size = math.prod(observation)
        return (self.window.width(size) if self.predictor is None else size + N_ACTIONS,)

    def layer_shapes(self, inputs: Shape, outputs: int = N_ACTIONS) -> dict[str, Shape]:
        """Names and shapes of what `forward` takes, in the order of use and in torch's convention: outputs first."""
        layers: dict[str, Shape] = {}
        size = math.prod(inputs)
        if self.kind == "conv":
            width, height, channels = _image(inputs)
            for index, side in enumerate(_KERNEL_SIZES):
                layers[f"conv.{index}"] = (_FILTERS, _FILTERS if index else channels, side, side)
            size = width * height * _FILTERS
        for index, (before, after) in enumerate(pairwise((size, *self.hidden, outputs))):
            layers[f"dense.{index}"] = (after, before)
        return {
            f"{layer}.{part}": shape if part == "weight" else shape[:1]
            for layer, shape in layers.items()
            for part in ("weight", "bias")
        }

    def weight_shapes(self, observation: Shape) -> dict[str, Shape]:
        """Every tensor of a policy file."""
        shapes = self.layer_shapes(self.input_shape(observation))
        if self.window and self.predictor is not None:
            side = self.side_network.layer_shapes((self.window.width(math.prod(observation)),))
            shapes |= {PREDICTOR + name: shape for name, shape in side.items()}
        return shapes

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.window and self.kind == "conv":
            raise ValueError("only an mlp can have a window")
        if self.predictor is not None and not self.window:
            raise ValueError("a predictor needs a window to read")
        return self


class Operations(NamedTuple):
    """What `forward` needs from an array library. Images have their channels last."""

    dense: Callable[[Any, Any, Any], Any]
    convolve: Callable[[Any, Any, Any], Any]
    relu: Callable[[Any], Any]
    tanh: Callable[[Any], Any]


def forward(architecture: Architecture, weights: Mapping[str, Any], x: Any, operations: Operations) -> Any:
    activate = operations.relu if architecture.activation == "relu" else operations.tanh
    if architecture.kind == "conv":
        x = x.reshape(len(x), *_image(x.shape[1:]))
        for index in range(len(_KERNEL_SIZES)):
            x = activate(operations.convolve(x, weights[f"conv.{index}.weight"], weights[f"conv.{index}.bias"]))
    if x.ndim > 2:
        x = x.reshape(len(x), -1)
    for index in range(len(architecture.hidden) + 1):
        x = operations.dense(activate(x) if index else x, *_dense_layer(weights, index))
    return x


class Network(Policy):
    """The softmax of a network's six outputs. Its memory is its window, if it has one."""

    def __init__(self, architecture: Architecture, observation: Observation, weights: Mapping[str, Any]) -> None:
        # Imported here so that settings can name an `Architecture` without starting Numba.
        from harness.policies.numpy_operations import NUMPY, softmax

        self.architecture, self.observation = architecture, observation
        # Column order is what BLAS multiplies fastest.
        self.weights = {name: np.array(value, np.float32, order="F") for name, value in weights.items()}
        for name, bias in self.weights.items():
            weight = self.weights.get(name.replace(".bias", ".weight"), bias)
            if name.endswith(".bias") and bias.shape != weight.shape[:1]:
                raise HarnessError(f"The network has wrong shapes: {bias.shape} for {name}, beside {weight.shape}.")
        self._operations, self._softmax = NUMPY, softmax
        self._side_network = architecture.side_network
        self._side_weights = {
            name.removeprefix(PREDICTOR): value for name, value in self.weights.items() if name.startswith(PREDICTOR)
        }

    @property
    def digest(self) -> str:
        """A hash of the weights alone: a copy is recognised whatever its header says."""
        return files.digest(*(self.weights[name].tobytes() for name in sorted(self.weights)))[:32]

    def initial_memory(self, n: int) -> Floats:
        width = (self._side_weights or self.weights)["dense.0.weight"].shape[1] if self.architecture.window else 0
        return np.zeros((n, width), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        inputs, memory = self.inputs(observation, last_actions, memory)
        return self.act(inputs), memory

    def act(self, inputs: Array) -> Floats:
        return self._softmax(forward(self.architecture, self.weights, np.asarray(inputs, np.float32), self._operations))

    def inputs(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        """What the dense layers read at this step, and the next memory."""
        seen = np.asarray(observation, np.float32)
        if self.architecture.window is None:
            return seen, memory
        memory = self.architecture.window.slide(seen.reshape(len(seen), -1), last_actions, memory)
        return self.read(memory), memory

    def read(self, window: Floats) -> Floats:
        """What the dense layers make of a window."""
        if not self._side_weights:
            return window
        guess = self._softmax(forward(self._side_network, self._side_weights, window, self._operations))
        return np.hstack([window[:, : self.weights["dense.0.weight"].shape[1] - N_ACTIONS], guess])


def _dense_layer(weights: Mapping[str, Any], index: int) -> tuple[Any, Any]:
    return weights[f"dense.{index}.weight"], weights[f"dense.{index}.bias"]


def _image(observation: Shape) -> Shape:
    return tuple(observation) if len(observation) == 3 else _FEATURES_AS_IMAGE

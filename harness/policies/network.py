"""The networks that policy files hold. `forward` is their one definition: NumPy plays it, torch trains it."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from harness.common import files
from harness.common.arrays import Array, Floats, Ints
from harness.common.schema import Model
from harness.game.codes import N_ACTIONS
from harness.policies.base import Policy

Observation = Literal["features", "features_blind", "grid"]
Hidden = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(max_length=8)]
Shape = tuple[int, ...]

_FILTERS, _KERNEL_SIZES = 25, (5, 3, 3)
_FEATURES_AS_IMAGE = (12, 8, 1)


class Architecture(Model):
    """Dense layers. `conv` puts before them the three same-padded convolutions of Carroll et al. (2019)."""

    kind: Literal["mlp", "conv"] = "mlp"
    hidden: Hidden = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"

    def weight_shapes(self, observation: Shape, outputs: int = N_ACTIONS) -> dict[str, Shape]:
        """Names and shapes, in the order of use and in torch's convention: outputs come first."""
        layers: dict[str, Shape] = {}
        inputs = math.prod(observation)
        if self.kind == "conv":
            width, height, channels = _image(observation)
            for index, size in enumerate(_KERNEL_SIZES):
                layers[f"conv.{index}"] = (_FILTERS, _FILTERS if index else channels, size, size)
            inputs = width * height * _FILTERS
        for index, (before, after) in enumerate(pairwise((inputs, *self.hidden, outputs))):
            layers[f"dense.{index}"] = (after, before)
        return {
            f"{layer}.{part}": shape if part == "weight" else shape[:1]
            for layer, shape in layers.items()
            for part in ("weight", "bias")
        }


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
    """A policy with no memory: the softmax of a network's six outputs."""

    def __init__(self, architecture: Architecture, observation: Observation, weights: Mapping[str, Any]) -> None:
        # Imported here so that settings can name an `Architecture` without starting Numba.
        from harness.policies.numpy_operations import NUMPY, softmax

        self.architecture, self.observation = architecture, observation
        # Column order is what BLAS multiplies fastest.
        self.weights = {name: np.array(value, np.float32, order="F") for name, value in weights.items()}
        self._operations, self._softmax = NUMPY, softmax

    @property
    def digest(self) -> str:
        """A hash of the weights alone: a copy is recognised whatever its header says."""
        return files.digest(*(self.weights[name].tobytes() for name in sorted(self.weights)))[:32]

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        inputs = np.asarray(observation, np.float32)
        return self._softmax(forward(self.architecture, self.weights, inputs, self._operations)), memory


def _dense_layer(weights: Mapping[str, Any], index: int) -> tuple[Any, Any]:
    return weights[f"dense.{index}.weight"], weights[f"dense.{index}.bias"]


def _image(observation: Shape) -> Shape:
    return tuple(observation) if len(observation) == 3 else _FEATURES_AS_IMAGE

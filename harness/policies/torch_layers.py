"""Dense layers as a torch module, for whatever trains a listed architecture."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.common.arrays import Array, Floats
from harness.common.compiled import copy_row, kernel
from harness.common.products import add_product

# Up to this width, our own kernels are faster than torch's, even in bfloat16.
_SMALL = 256
_ROWS = 64  # at a time, so that they stay in the cache


class Dense(nn.ModuleList):
    """Linear layers with an activation between them. They start Glorot-uniform, the last times `output_gain`.

    Hidden layers compute in the type of the input. Outputs need float32's precision, and get it.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str = "relu",
        output_gain: float = 1.0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(nn.Linear(before, after) for before, after in pairwise(sizes))
        self.activation, self.is_small = activation, activation == "relu" and max(sizes[1:]) <= _SMALL
        for layer in layers_of(self):
            nn.init.xavier_uniform_(layer.weight, output_gain if layer is self[-1] else 1.0, generator)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, then: Any = None) -> Tensor:
        """`then` is a further layer, with an activation before it."""
        *hidden, last = layers = [*layers_of(self), *filter(None, [then])]
        if self.is_small and x.is_cpu and x.dtype == torch.float32 and not torch._C._is_tracing():
            return cast(
                Tensor, _SmallLayers.apply(x, *(each for layer in layers for each in (layer.weight, layer.bias)))
            )
        for layer in hidden:
            x = functional.linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
            x = x.relu_() if self.activation == "relu" else x.tanh_()
        # A narrow product is faster transposed.
        return torch.addmm(last.bias[:, None], last.weight, x.float().T).T


def layers_of(module: nn.ModuleList) -> list[Any]:
    return list(module)


def weights_of(module: nn.Module, prefix: str = "") -> dict[str, Array]:
    return {name: each.cpu().numpy() for name, each in module.state_dict(prefix=prefix).items()}


class _SmallLayers(torch.autograd.Function):
    """Linear layers with ReLUs between them, at one kernel for each layer and direction."""

    @staticmethod
    def forward(context: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        seen, arrays = [x.detach().contiguous().numpy()], [each.detach().numpy() for each in parameters]
        if x.shape[1:] != parameters[0].shape[1:]:
            raise ValueError(f"These layers read rows of {parameters[0].shape[1]} numbers, not of {x.shape[1:]}.")
        for index in range(0, len(arrays), 2):
            weight, bias = arrays[index : index + 2]
            seen.append(np.empty((len(x), len(bias)), np.float32))
            _forward(seen[-2], np.ascontiguousarray(weight.T), bias, index + 2 < len(arrays), seen[-1])
        context.seen, context.weights = seen[:-1], arrays[::2]
        return torch.from_numpy(seen[-1])

    @staticmethod
    def backward(context: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        gradient, found = given.contiguous().numpy(), list[Array]()
        for index, weight in reversed(list(enumerate(context.weights))):
            x, of_weight, of_bias = (
                context.seen[index],
                np.zeros(weight.shape[::-1], np.float32),
                np.zeros_like(weight[:, 0]),
            )
            of_x = np.empty_like(x if index or context.needs_input_grad[0] else x[:0])
            _backward(x, weight, gradient, index > 0, of_x, of_weight, of_bias)
            gradient, found = of_x, [np.ascontiguousarray(of_weight.T), of_bias, *found]
        return torch.from_numpy(gradient) if context.needs_input_grad[0] else None, *map(torch.from_numpy, found)


@kernel
def _forward(x: Floats, weight: Floats, bias: Floats, relu: bool, out: Floats) -> None:
    for start in range(0, len(x), _ROWS):
        block = out[start : start + _ROWS]
        for row in range(len(block)):
            copy_row(bias, block[row])
        add_product(x[start : start + _ROWS], weight, block)
        flat = block.reshape(block.size)
        for index in range(len(flat) * relu):
            flat[index] = np.float32(0) if flat[index] < 0 else flat[index]


@kernel
def _backward(
    x: Floats, weight: Floats, gradient: Floats, after_relu: bool, of_x: Floats, of_weight: Floats, of_bias: Floats
) -> None:
    """`of_weight` is transposed. `of_x` may be empty, and with `after_relu` is for what went into that."""
    for start in range(0, len(x), _ROWS):
        inputs, given, block = x[start : start + _ROWS], gradient[start : start + _ROWS], of_x[start : start + _ROWS]
        add_product(inputs.T, given, of_weight)
        for row in range(len(given)):
            for unit in range(len(of_bias)):
                of_bias[unit] += given[row, unit]
        flat, seen = block.reshape(block.size), inputs.reshape(inputs.size)
        for index in range(len(flat)):
            flat[index] = 0
        add_product(given[: len(block)], weight, block)
        for index in range(len(flat) * after_relu):
            flat[index] = flat[index] if seen[index] > 0 else np.float32(0)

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
from harness.common.products import add_line, add_product, empty, filled
from harness.common.sparse import SparseRows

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

    def forward(self, x: Any, then: Any = None) -> Tensor:
        """`then` is a further layer, with an activation before it. Small layers also read `SparseRows`."""
        *hidden, last = layers = [*layers_of(self), *filter(None, [then])]
        if isinstance(x, SparseRows) or (
            self.is_small and x.is_cpu and x.dtype == torch.float32 and not torch._C._is_tracing()
        ):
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
    def forward(context: Any, x: Tensor | SparseRows, *parameters: Tensor) -> Tensor:
        weights, biases = ([each.detach().numpy() for each in parameters[first::2]] for first in (0, 1))
        seen: list[Any] = (
            [x, x.activated(weights[0], biases[0])] if isinstance(x, SparseRows) else [x.detach().contiguous().numpy()]
        )
        for index in range(len(seen) - 1, len(weights)):
            if seen[-1].shape[1:] != weights[index].shape[1:]:
                raise ValueError(
                    f"A layer of {weights[index].shape[1]} inputs cannot read rows of {seen[-1].shape[1:]}."
                )
            seen.append(empty(len(x), len(biases[index])))
            _forward(seen[-2], filled(weights[index].T), biases[index], index + 1 < len(weights), seen[-1])
        context.seen, context.weights = seen[:-1], weights
        return torch.from_numpy(seen[-1])

    @staticmethod
    def backward(context: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        gradient, found, to_input = given.contiguous().numpy(), list[Array](), context.needs_input_grad[0]
        for index in reversed(range(len(context.weights))):
            x, weight = context.seen[index], context.weights[index]
            if isinstance(x, SparseRows):
                found[:0] = x.gradients(gradient)
                break
            of_x = empty(len(x) if index or to_input else 0, x.shape[1])
            of_weight, of_bias = filled(0, *weight.shape[::-1]), filled(0, len(weight))
            _backward(x, weight, gradient, index > 0, of_x, of_weight, of_bias)
            gradient, found[:0] = of_x, (np.ascontiguousarray(of_weight.T), of_bias)
        return torch.from_numpy(gradient) if to_input else None, *map(torch.from_numpy, found)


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
            add_line(given[row], of_bias)
        flat, seen = block.reshape(block.size), inputs.reshape(inputs.size)
        for index in range(len(flat)):
            flat[index] = 0
        add_product(given[: len(block)], weight, block)
        for index in range(len(flat) * after_relu):
            flat[index] = flat[index] if seen[index] > 0 else np.float32(0)

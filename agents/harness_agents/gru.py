"""A GRU over whole sequences, with its gradient worked out by hand.

Step by step, autograd spends far longer on bookkeeping than on arithmetic. harness/policies/gru.py has the equations.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.common.arrays import Floats
from harness.common.compiled import copy_row, kernel
from harness.common.products import add_line, add_product, empty, filled
from harness.policies.gru import step


def unroll_gru(gates: Tensor, memory: Tensor, episode_ends: Tensor | None, recurrent: Any) -> Tensor:
    """The state after each row of `gates`. It is forgotten after each of `episode_ends[steps, envs]`.

    `gates[steps * envs, 3 * width]` are the input's products. Without `episode_ends`, they are one step's. With it,
    they are overwritten.
    """
    if episode_ends is None:
        return _step(gates, memory, recurrent)
    by_step = gates.view(*episode_ends.shape, -1)
    if gates.is_cpu:
        whole: Tensor = _Sequence.apply(by_step, memory, episode_ends, recurrent.weight, recurrent.bias)
        return whole.flatten(0, 1)
    states = []
    for one_step, ends in zip(by_step, episode_ends, strict=True):
        states.append(_step(one_step, memory, recurrent))
        memory = states[-1] * ~ends[:, None]
    return torch.cat(states)


def _step(gates: Tensor, memory: Tensor, recurrent: Any) -> Tensor:
    (x_r, x_z, x_n), (h_r, h_z, h_n) = gates.chunk(3, 1), recurrent(memory).chunk(3, 1)
    candidate = torch.tanh(x_n + torch.sigmoid(x_r + h_r) * h_n)
    return candidate + torch.sigmoid(x_z + h_z) * (memory - candidate)


class _Sequence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, memory: Tensor, ends: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        gates = x.detach().numpy()
        state, matrix = (filled(each.detach().numpy()) for each in (memory, weight.T))
        products, kept = empty(*gates.shape), (~ends).float().numpy()
        before, after = empty(2, *ends.shape, len(matrix))
        _forward(gates, products, matrix, bias.detach().numpy(), kept, state, before, after)
        context.arrays = gates, products, weight.detach().numpy(), kept, before
        return torch.from_numpy(after)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gates, products, weight, kept, before = context.arrays
        carried, of_weight, of_bias = (filled(0, *each.shape) for each in (before[0], weight, weight[:, 0]))
        _backward(gradient.contiguous().numpy(), gates, products, weight, kept, before, carried, of_weight, of_bias)
        return torch.from_numpy(gates), None, None, torch.from_numpy(of_weight), torch.from_numpy(of_bias)


@kernel
def _forward(
    gates: Floats,
    products: Floats,
    matrix: Floats,
    bias: Floats,
    kept: Floats,
    state: Floats,
    before: Floats,
    after: Floats,
) -> None:
    for time in range(len(gates)):
        copy_row(state, before[time])
        step(gates[time], products[time], matrix, bias, state)
        copy_row(state, after[time])
        for row in range(len(state)):
            if not kept[time, row]:
                state[row] = 0


@kernel
def _backward(
    given: Floats,
    gates: Floats,
    products: Floats,
    weight: Floats,
    kept: Floats,
    before: Floats,
    carried: Floats,
    of_weight: Floats,
    of_bias: Floats,
) -> None:
    """Each gradient takes the place of its gate, or of its product."""
    width, one = before.shape[2], np.float32(1)
    for time in range(len(given) - 1, -1, -1):
        for row in range(len(carried)):
            x, h = gates[time, row], products[time, row]
            r, z, n, h_r, h_z, h_n = x, x[width:], x[2 * width :], h, h[width:], h[2 * width :]
            total, keep, own, new = carried[row], kept[time, row], before[time, row], given[time, row]
            # Short loops over few arrays are the ones that are vectorised.
            for unit in range(width):
                total[unit] = new[unit] + keep * total[unit]
            for unit in range(width):
                h_z[unit] = total[unit] * (own[unit] - n[unit]) * z[unit] * (one - z[unit])
            for unit in range(width):
                n[unit] = total[unit] * (one - z[unit]) * (one - n[unit] * n[unit])
            for unit in range(width):
                h_r[unit] = n[unit] * h_n[unit] * r[unit] * (one - r[unit])
            for unit in range(width):
                h_n[unit] = n[unit] * r[unit]
            for unit in range(width):
                total[unit] *= z[unit]
            copy_row(h[: 2 * width], x)
            add_line(h, of_bias)
        add_product(products[time], weight, carried)
        add_product(products[time].T, before[time], of_weight)

"""A network's operations for playing. They spare an MLP the import of torch and its cost per call."""

import numpy as np

from harness.common.arrays import Floats
from harness.common.compiled import kernel
from harness.policies.network import Operations


def softmax(logits: Floats) -> Floats:
    """In place. NumPy has the fastest `exp`, but is slow along a short axis."""
    _subtract_row_maximum(logits)
    np.exp(logits, out=logits)
    _normalise_rows(logits)
    return logits


def _dense(x: Floats, weight: Floats, bias: Floats) -> Floats:
    out: Floats = np.dot(x, weight.T)
    _add_to_rows(out, bias)
    return out


def _relu(x: Floats) -> Floats:
    _clip_at_zero(x.ravel("K"))
    return x


def _tanh(x: Floats) -> Floats:
    return np.tanh(x, out=x)


def _convolve(x: Floats, weight: Floats, bias: Floats) -> Floats:
    import torch

    from harness.policies.torch_operations import TORCH

    return np.ascontiguousarray(TORCH.convolve(*map(torch.tensor, (x, weight, bias))))


@kernel
def _add_to_rows(rows: Floats, bias: Floats) -> None:
    for row in range(len(rows)):
        for column in range(len(bias)):
            rows[row, column] += bias[column]


@kernel
def _clip_at_zero(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = np.float32(0) if values[index] < 0 else values[index]


@kernel
def _subtract_row_maximum(rows: Floats) -> None:
    for row in range(len(rows)):
        top = rows[row, 0]
        for column in range(1, rows.shape[1]):
            top = max(top, rows[row, column])
        for column in range(rows.shape[1]):
            rows[row, column] -= top


@kernel
def _normalise_rows(rows: Floats) -> None:
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += rows[row, column]
        for column in range(rows.shape[1]):
            rows[row, column] /= total


NUMPY = Operations(_dense, _convolve, _relu, _tanh)

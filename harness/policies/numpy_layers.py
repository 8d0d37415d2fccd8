"""A network's layers for playing. They spare it the import of torch, and torch's cost for each call."""

from collections.abc import Sequence

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.common.errors import HarnessError
from harness.policies.network import Layer


def softmax(logits: Floats) -> Floats:
    """In place. NumPy has the fastest `exp`, but is slow along a short axis."""
    _subtract_row_maximum(logits)
    np.exp(logits, out=logits)
    _normalise_rows(logits)
    return logits


def dense(x: Floats, layers: Sequence[Layer], activation: str, last_activation: str | None = None) -> Floats:
    for index, (weight, bias) in enumerate(layers, 1):
        x = np.dot(x, weight.T)
        activate(x, bias, activation if index < len(layers) else last_activation)
    return x


def activate(rows: Floats, bias: Floats, activation: str | None) -> None:
    """Add the bias and apply the activation, in place."""
    _add_to_rows(rows, bias, activation == "relu")
    if activation == "tanh":
        np.tanh(rows, out=rows)


def columns_of(observations: Array, columns: Ints | None, width: int) -> Floats:
    """Flat float32 rows: whole, or just these `columns` of `width`."""
    rows = observations.reshape(len(observations), -1) if observations.ndim > 2 else observations
    if columns is None:
        return np.asarray(rows, np.float32)
    if rows.shape[1:] != (width,):
        raise HarnessError(f"This network reads rows of {width} numbers, not of {rows.shape[-1]}.")
    out = np.empty((len(rows), len(columns)), np.float32)
    _take_columns(rows, columns.view(np.uint64), out)
    return out


def convolved(images: Array, layers: Sequence[Layer], activation: str) -> Floats:
    """Images have their channels last. They come back flat."""
    import torch

    x = torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2)
    for weight, bias in layers:
        x = torch.nn.functional.conv2d(x, torch.tensor(weight), torch.tensor(bias), padding="same")
        x = x.relu_() if activation == "relu" else x.tanh_()
    return x.permute(0, 2, 3, 1).flatten(1).numpy()


@kernel
def _add_to_rows(rows: Floats, bias: Floats, relu: bool) -> None:
    floor = np.float32(0 if relu else -np.inf)
    for row in range(len(rows)):
        for column in range(len(bias)):
            total = rows[row, column] + bias[column]
            rows[row, column] = floor if total < floor else total


@kernel
def _take_columns(rows: Array, columns: Array, out: Floats) -> None:
    for row in range(len(rows)):
        for index in range(len(columns)):
            out[row, index] = rows[row, columns[index]]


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

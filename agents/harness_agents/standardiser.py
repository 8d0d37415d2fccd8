"""Centring and scaling inputs for training, in a way that leaves no trace in the policy file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import GameInterface
from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.common.sparse import SparseRows

_SAMPLE = 1000
# Many columns are constant or rare, and must not be blown up.
_SMALLEST_SPREAD = 0.5


@dataclass(frozen=True)
class Standardiser:
    width: int
    columns: Ints
    """Those of a row that are kept."""
    mean: Floats
    scale: Floats

    @classmethod
    def fitted(cls, game: GameInterface, observation: str, rng: np.random.Generator, drop: bool = True) -> Standardiser:
        """To random states. With `drop`, it leaves out the columns that say nothing."""
        sample = game.observe(observation, game.random_starts(_SAMPLE, rng), 0).reshape(_SAMPLE, -1)
        columns = game.informative_columns(observation) if drop else np.arange(sample.shape[1])
        kept = sample[:, columns].astype(np.float32)
        scale: Any = 1 / np.maximum(kept.std(axis=0), _SMALLEST_SPREAD)
        return cls(sample.shape[1], columns, kept.mean(axis=0), scale)

    def widened(self, observations: int, width: int) -> Standardiser:
        """For rows that begin with so many observations. Their other columns stay as they are."""
        others = np.arange(observations * self.width, width)
        columns = np.append(self.columns + self.width * np.arange(observations)[:, None], others)
        mean = np.append(np.tile(self.mean, observations), np.zeros(len(others), np.float32))
        scale = np.append(np.tile(self.scale, observations), np.ones(len(others), np.float32))
        return Standardiser(width, columns, mean, scale)

    def apply(self, rows: Array) -> Floats:
        out = np.empty((len(rows), len(self.columns)), np.float32)
        _standardise(rows.reshape(len(rows), self.width), self.columns.view(np.uint64), self.mean, self.scale, out)
        return out

    def sparse(self, rows: Array) -> SparseRows | None:
        """The same, if the rows are mostly zeros."""
        return SparseRows.of(rows.reshape(len(rows), self.width), self.columns, self.scale, -self.mean * self.scale)

    def kept(self, read: int, inputs: int) -> Ints:
        """What is left of a layer's `inputs`, of which the first `read` are a row's."""
        return np.append(self.columns[self.columns < read], np.arange(read, inputs))

    def folded(self, weight: Floats, bias: Floats, read: int) -> tuple[Floats, Floats]:
        """Such a layer, made to give the same outputs for plain inputs."""
        count = np.searchsorted(self.columns, read)
        scaled = weight[:, :count] * self.scale[:count]
        whole = np.zeros((len(weight), read + weight.shape[1] - count), np.float32, order="F")
        whole[:, self.columns[:count]], whole[:, read:] = scaled, weight[:, count:]
        return whole, bias - scaled @ self.mean[:count]


@kernel
def _standardise(rows: Array, columns: Array, mean: Floats, scale: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        given, own = rows[row], out[row]
        for index in range(len(columns)):
            own[index] = given[columns[index]]
        for index in range(len(columns)):
            own[index] = (own[index] - mean[index]) * scale[index]

"""Centring and scaling inputs for training, in a way that leaves no trace in the policy file."""

from dataclasses import dataclass

import numpy as np

from harness import Game
from harness.common.arrays import Array, Floats
from harness.game.random_states import random_states

_SAMPLE = 1000
# Many columns are constant or rare, and must not be blown up.
_SMALLEST_SPREAD = 0.5


@dataclass(frozen=True)
class Standardiser:
    mean_and_scale: Floats | None = None
    """Without it, inputs stay as they are."""

    @classmethod
    def fitted(cls, game: Game, observation: str, rng: np.random.Generator) -> Standardiser:
        sample = game.observe(observation, random_states(game, _SAMPLE, rng), 0).astype(np.float32)
        return cls(np.stack([sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), _SMALLEST_SPREAD)]))

    def widened(self, observations: int, width: int) -> Standardiser:
        """For rows that begin with so many observations. Their other columns stay as they are."""
        if self.mean_and_scale is None:
            return self
        seen = np.tile(self.mean_and_scale.reshape(2, -1), observations)
        return Standardiser(np.hstack([seen, np.tile([[0], [1]], width - seen.shape[1])], dtype=np.float32))

    def apply(self, inputs: Array) -> Array:
        if self.mean_and_scale is None:
            return inputs
        centred: Floats = inputs - self.mean_and_scale[0]
        centred *= self.mean_and_scale[1]
        return centred

    def fold_into(self, weights: dict[str, Array]) -> dict[str, Array]:
        """Weights that give the same outputs for plain inputs."""
        if self.mean_and_scale is None:
            return weights
        mean, scale = self.mean_and_scale.reshape(2, -1)
        first = weights["dense.0.weight"] * scale
        return weights | {"dense.0.weight": first, "dense.0.bias": weights["dense.0.bias"] - first @ mean}

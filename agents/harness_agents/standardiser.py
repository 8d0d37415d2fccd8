"""Centring and scaling inputs for training, in a way that leaves no trace in the policy file."""

import numpy as np

from harness import Game
from harness.common.arrays import Array, Floats
from harness.game.random_states import random_states

_SAMPLE = 1000
# Many columns are constant or rare, and must not be blown up.
_SMALLEST_SPREAD = 0.5


class Standardiser:
    def __init__(self, game: Game, observation: str, rng: np.random.Generator) -> None:
        sample = game.observe(observation, random_states(game, _SAMPLE, rng), 0).astype(np.float32)
        self.mean, self.scale = sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), _SMALLEST_SPREAD)

    def apply(self, observations: Array) -> Floats:
        centred: Floats = observations - self.mean
        centred *= self.scale
        return centred

    def fold_into(self, weights: dict[str, Array]) -> dict[str, Array]:
        """Weights that give the same outputs for plain observations."""
        first = weights["dense.0.weight"] * self.scale.ravel()
        return weights | {
            "dense.0.weight": first,
            "dense.0.bias": weights["dense.0.bias"] - first @ self.mean.ravel(),
        }

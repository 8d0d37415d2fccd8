"""Partners that pay no attention to the game."""

import numpy as np

from harness import Policy
from harness.common.arrays import Array, Floats, Ints
from harness.game.codes import N_ACTIONS, STAY


class Random(Policy):
    observation = "state"  # the cheapest to make
    probabilities = np.full(N_ACTIONS, 1 / N_ACTIONS, np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        return self.probabilities[None].repeat(len(observation), axis=0), memory


class Idle(Random):
    probabilities = np.eye(N_ACTIONS, dtype=np.float32)[STAY]

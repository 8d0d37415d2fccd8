"""A policy's memory of its last few steps."""

from functools import cache

import numpy as np
from pydantic import Field

from harness.common.arrays import Floats, Ints
from harness.common.schema import Model
from harness.game.codes import N_ACTIONS

MAX_STEPS = 32


class Window(Model):
    """One row, newest first: the observations, and then each step's own and partner's action, one-hot.

    Whatever lies before the start of the episode is zeros, but for the "stay" that its first step is told of.
    """

    steps: int = Field(ge=1, le=MAX_STEPS)
    observations: bool = True
    """Whether past observations are kept. The present one always is, and so are the actions."""

    @property
    def sights(self) -> int:
        return 1 + self.steps * self.observations

    def width(self, observation_size: int, actions: int = N_ACTIONS) -> int:
        return self.sights * observation_size + self.steps * 2 * actions

    def slide(self, observation: Floats, last_actions: Ints, window: Floats, actions: int = N_ACTIONS) -> Floats:
        size, pair = observation.shape[1], 2 * actions
        older_sights, older_actions = window[:, : (self.sights - 1) * size], window[:, self.sights * size : -pair]
        return np.concatenate([observation, older_sights, one_hot_pairs(last_actions, actions), older_actions], axis=1)


def one_hot_pairs(last_actions: Ints, actions: int) -> Floats:
    return _identity(actions).take(last_actions, axis=0).reshape(-1, 2 * actions)


@cache
def _identity(size: int) -> Floats:
    return np.eye(size, dtype=np.float32)

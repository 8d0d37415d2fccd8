"""A policy's memory of its last few steps."""

import numpy as np
from pydantic import Field

from harness.common.arrays import Floats, Ints
from harness.common.schema import Model
from harness.game.codes import N_ACTIONS

MAX_STEPS = 32
_ONE_HOT, _PAIR = np.eye(N_ACTIONS, dtype=np.float32), 2 * N_ACTIONS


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

    def width(self, observation_size: int) -> int:
        return self.sights * observation_size + self.steps * _PAIR

    def slide(self, observation: Floats, last_actions: Ints, window: Floats) -> Floats:
        size = observation.shape[1]
        older_sights, older_actions = window[:, : (self.sights - 1) * size], window[:, self.sights * size : -_PAIR]
        actions = _ONE_HOT.take(last_actions, axis=0).reshape(-1, _PAIR)
        return np.concatenate([observation, older_sights, actions, older_actions], axis=1)

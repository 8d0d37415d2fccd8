"""All that a rollout and a learner ask of a game."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from harness.common.arrays import Array, Floats, Ints, States


class Outcome(NamedTuple):
    reward: Floats  # [n]: the team's sparse reward
    stage: Floats  # [n, seat]: stage rewards
    events: Array  # [n, seat]: what each player did; in Overcooked, indices into `codes.EVENTS`

    @classmethod
    def empty(cls, n: int) -> Outcome:
        return cls(np.empty(n, np.float32), np.empty((n, 2), np.float32), np.empty((n, 2), np.int8))


class GameInterface(ABC):
    """A game for two that holds no state of play. A state is a row of int32, whose first number counts the steps."""

    action_count: int
    stay: int
    """The action that does nothing."""
    horizon: int

    @property
    @abstractmethod
    def digest(self) -> str:
        """Tells this game from others, so that each has random streams of its own."""

    @abstractmethod
    def observation_type(self, observation: str) -> tuple[tuple[int, ...], type[np.number[Any]]]:
        """The shape and the type of one observation."""

    @abstractmethod
    def start(self, n: int) -> States: ...

    @abstractmethod
    def step(self, states: States, actions: Ints) -> Outcome:
        """Advance `states[n]` in place by `actions[n, seat]`."""

    @abstractmethod
    def observe(self, observation: str, states: States, seats: Ints | int) -> Array:
        """What the player in `seats[i]` sees of `states[i]`."""

    def random_starts(self, n: int, rng: np.random.Generator) -> States:
        """States from the middle of a game, if there is a way to draw them."""
        return self.start(n)

    def informative_columns(self, observation: str) -> Ints:
        """The numbers of a flattened observation that a network needs: the rest are constant, or repeat these."""
        return np.arange(math.prod(self.observation_type(observation)[0]))

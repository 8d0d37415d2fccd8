"""Wrappers that change how any policy plays: `NAME@noisy=0.2` and the like."""

import math
from abc import abstractmethod

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.game.codes import N_ACTIONS, STAY
from harness.game.engine import Game
from harness.policies.base import Policy
from harness.policies.unstuck import Unstuck

CERTAIN = np.eye(N_ACTIONS, dtype=np.float32)


class Modifier(Policy):
    def __init__(self, inner: Policy, amount: float, game: Game) -> None:
        self.inner, self.amount, self.game, self.observation = inner, amount, game, inner.observation

    def initial_memory(self, n: int) -> Floats:
        return self.inner.initial_memory(n)


class Blend(Modifier):
    """With probability `amount`, do something else."""

    @abstractmethod
    def instead(self, probabilities: Floats, last_actions: Ints) -> Floats: ...

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        probabilities, memory = self.inner.step(observation, last_actions, memory)
        share = np.float32(self.amount)
        return (1 - share) * probabilities + share * self.instead(probabilities, last_actions), memory


class Greedy(Blend):
    def instead(self, probabilities: Floats, last_actions: Ints) -> Floats:
        return np.asarray(CERTAIN.take(np.argmax(probabilities, axis=1), axis=0))


class Noisy(Blend):
    def instead(self, probabilities: Floats, last_actions: Ints) -> Floats:
        return np.full(self.game.action_count, 1 / self.game.action_count, np.float32)


class Slow(Blend):
    def instead(self, probabilities: Floats, last_actions: Ints) -> Floats:
        return CERTAIN[[STAY]]


class Sticky(Blend):
    def instead(self, probabilities: Floats, last_actions: Ints) -> Floats:
        return CERTAIN.take(last_actions[:, 0], axis=0)


class Delayed(Modifier):
    """Sees the kitchen as it was `amount` steps ago, and its first sight until then."""

    def __init__(self, inner: Policy, amount: float, game: Game) -> None:
        super().__init__(inner, amount, game)
        # States are queued, not observations: they are far smaller. Before the queue comes a started flag.
        self.observation = "state"
        self._width = len(game.layout.start)
        self._queue_end = 1 + math.floor(amount) * self._width

    def initial_memory(self, n: int) -> Floats:
        return np.hstack([np.zeros((n, self._queue_end), np.float32), self.inner.initial_memory(n)])

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        now = observation.astype(np.float32)
        queue = np.where(memory[:, :1], memory[:, 1 : self._queue_end], np.tile(now, int(self.amount)))
        seen = self.game.observe(self.inner.observation, queue[:, : self._width].astype(np.int32, "C"), 0)
        probabilities, inner = self.inner.step(seen, last_actions, memory[:, self._queue_end :].copy())
        return probabilities, np.hstack([np.ones_like(now[:, :1]), queue[:, self._width :], now, inner])


WRAPPERS: dict[str, type[Modifier]] = {
    "greedy": Greedy,
    "noisy": Noisy,
    "slow": Slow,
    "sticky": Sticky,
    "delayed": Delayed,
}


def unwrapped(policy: Policy) -> Policy:
    """The policy without its modifiers and without the unstuck rule."""
    return unwrapped(policy.inner) if isinstance(policy, Modifier | Unstuck) else policy

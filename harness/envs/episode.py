"""One game in progress, as the PettingZoo and Gymnasium envs all hold it."""

from operator import index
from typing import Any

import numpy as np

from harness.common.arrays import Array
from harness.common.errors import HarnessError
from harness.envs.setup import Options, Setup
from harness.envs.stepping import advance
from harness.game.codes import EVENTS, N_ACTIONS, NO_EVENT, STAY
from harness.game.engine import ACTION_HELP
from harness.game.interface import Outcome

Info = dict[str, Any]


class Episode:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.over = setup, True
        self.states, self.actions = setup.game.start(1), np.full((1, 2), STAY)
        self._shape = (1, 2, *setup.shape)
        self._rewards, self._stage, self._events = Outcome.empty(1)

    def reset(self, rng: np.random.Generator, options: Options) -> Array:
        """Returns both seats' observations."""
        self.states, self.over = self.setup.starts(1, rng, options), False
        self.actions[:], self._stage[:], self._events[:] = STAY, 0, NO_EVENT
        if self.setup.render_mode == "human":
            self.render()
        return np.asarray(self.setup.observe(self.states)[0])

    def step(self, action0: Any, action1: Any) -> tuple[Array, float]:
        """Returns both seats' observations, in a new array, and the team's reward."""
        self.require_play()
        self.actions[0, 0], self.actions[0, 1] = checked(action0), checked(action1)
        setup = self.setup
        observations = np.empty(self._shape, setup.dtype)
        finished = advance(
            setup.game.tables,
            setup.encoding,
            self.states,
            self.actions,
            observations,
            self._rewards,
            self._stage,
            self._events,
        )
        self.over = finished > 0
        if setup.render_mode == "human":
            self.render()
        return observations[0], self._rewards.item()

    def info(self, seat: int) -> Info:
        return {"event": EVENTS[self._events.item(seat)], "stage_reward": self._stage.item(seat)}

    def require_play(self) -> None:
        if self.over:
            raise HarnessError("No episode is in progress. Call reset() first.")

    def render(self) -> Array | str | None:
        return self.setup.render(self.states[0])


def checked(action: Any) -> int:
    try:
        if 0 <= (number := index(action)) < N_ACTIONS:
            return number
    except TypeError:
        pass
    raise HarnessError(f"{ACTION_HELP}, not {action!r:.40}.")

"""What every env has in common: its game, spaces, starting states and rendering."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from harness.common.arrays import Array, States
from harness.common.errors import HarnessError, unknown, whole_number
from harness.game.codes import IDLE, OBSERVATIONS, POT_SIZE, SOUP
from harness.game.engine import Game
from harness.game.random_states import random_states

RENDER_MODES = ("rgb_array", "human", "ansi")
METADATA: dict[str, Any] = {"name": "overcooked_v0", "render_modes": list(RENDER_MODES), "render_fps": 7}
Options = Mapping[str, Any] | None


def checked_seed(seed: int | None) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


class Setup:
    def __init__(self, game: Game, observation: str, render_mode: str | None = None) -> None:
        if observation not in OBSERVATIONS:
            raise unknown("observation", observation, OBSERVATIONS)
        if render_mode not in (None, *RENDER_MODES):
            raise unknown("render_mode", render_mode, RENDER_MODES)
        self.game, self.observation, self.render_mode = game, observation, render_mode
        self.shape, self.dtype = game.observation_type(observation)
        self.encoding = OBSERVATIONS.index(observation)
        self._screen: Any = None

    def observation_space(self) -> Box:
        side, cook_time = max(self.game.layout.plan.size), max(POT_SIZE, *self.game.layout.menu.cook_time)
        low, high = (0, cook_time) if self.observation == "grid" else (-side, max(side, cook_time))
        if self.observation == "census":
            high = max(side, len(self.game.layout.plan.counters))
        return Box(low, high, self.shape, self.dtype)  # type: ignore[arg-type]

    def state_space(self) -> Box:
        layout = self.game.layout
        high = max(self.game.horizon, 2 * SOUP, *layout.plan.size, *layout.menu.cook_time)
        return Box(IDLE, high, (len(layout.start),), np.int32)

    def starts(self, n: int, rng: np.random.Generator, options: Options) -> States:
        """`options["state"]` is "random", one state, or a state for each env."""
        given = options.get("state") if options else None
        if given is None:
            return self.game.start(n)
        if isinstance(given, str):
            if given != "random":
                raise unknown("state", given, ["random"])
            return random_states(self.game, n, rng)
        if getattr(given, "ndim", 1) != 2:
            return np.tile(self.game.to_state(given), (n, 1))
        if len(given) != n:
            raise HarnessError(f"Give one state, or one for each of the {n} envs, not {len(given)}.")
        return np.stack([self.game.to_state(each) for each in given])

    def observe(self, states: States) -> Array:
        """[n, seat, ...]"""
        return np.stack([self.game.observe(self.observation, states, seat) for seat in (0, 1)], axis=1)

    def render(self, state: States) -> Array | str | None:
        if self.render_mode is None:
            raise HarnessError(f"To render, make the env with a render_mode: {', '.join(RENDER_MODES)}.")
        if self.render_mode == "ansi":
            from harness.rendering.text import draw_text

            return draw_text(self.game.layout.plan, state.tolist())
        frame: Array = self._painter.draw(state.tolist())
        if self.render_mode == "rgb_array":
            return frame
        from harness.rendering.screen import Screen

        self._screen = self._screen or Screen(self.game.layout.name, frame, METADATA["render_fps"])
        self._screen.show(frame)
        return None

    def close(self) -> None:
        if self._screen:
            self._screen.close()
            self._screen = None

    @cached_property
    def _painter(self) -> Any:
        from harness.rendering.pictures import Painter

        return Painter(self.game.layout.plan)

"""Many games at once, as arrays: the fastest way to play."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from harness.common.arrays import Array, Floats, States
from harness.common.cores import core_count
from harness.common.errors import HarnessError, whole_number
from harness.envs.setup import Options, Setup, checked_seed
from harness.envs.stepping import BAD_ACTION, advance
from harness.envs.threads import Threaded
from harness.game.codes import CLOCK, EVENTS, HORIZON, N_ACTIONS
from harness.game.engine import ACTION_HELP, Game
from harness.game.layouts import LayoutLike

MAX_OBSERVATION_BYTES = 2**32
_ENVS_PER_THREAD = 256


class OvercookedVectorEnv:
    """An env that reaches the horizon restarts within that step, as its last `reset` did if that was random.

    The step then returns the new episode's first observation, and the last is in `info["final_obs"]`.
    """

    event_names = EVENTS

    def __init__(
        self,
        num_envs: int,
        layout: LayoutLike = "cramped_room",
        observation: str = "features",
        rules: str | None = None,
        horizon: int = HORIZON,
        render_mode: str | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        """A large batch uses up to `threads` cores, by default all, for as long as that is faster than one."""
        self.game = Game(layout, rules, horizon)
        self._setup = setup = Setup(self.game, observation, render_mode)
        most = MAX_OBSERVATION_BYTES // np.empty((2, *setup.shape), setup.dtype).nbytes
        self.num_envs, self.render_mode = whole_number("num_envs", num_envs, 1, most), render_mode
        self.single_observation_space = setup.observation_space()
        self.single_action_space: Discrete[Any] = Discrete(N_ACTIONS)
        self._shape, self._pairs = (self.num_envs, 2, *setup.shape), (self.num_envs, 2)
        threads = core_count() if threads is None else whole_number("threads", threads, 1, 1024)
        threads = min(threads, self.num_envs // _ENVS_PER_THREAD)
        self._advance = Threaded(threads) if threads > 1 else advance
        self._rng = np.random.default_rng()
        self.reset()

    def reset(self, seed: int | None = None, options: Options = None) -> tuple[Array, dict[str, Array]]:
        if seed is not None:
            self._rng = np.random.default_rng(checked_seed(seed))
        self._states = self._setup.starts(self.num_envs, self._rng, options)
        self._restart_options = options if options and isinstance(options.get("state"), str) else None
        return self._setup.observe(self._states), {}

    def step(
        self, actions: ArrayLike, out: Array | None = None
    ) -> tuple[Array, Floats, Array, Array, dict[str, Array]]:
        """Step with `actions[n, seat]`. Every array returned is new, but for `out` if you pass it."""
        setup, n, chosen = self._setup, self.num_envs, np.ascontiguousarray(actions)
        if chosen.shape != self._pairs or chosen.dtype.kind not in "iu":
            raise HarnessError(
                f"Actions must be integers shaped {self._pairs}, not {chosen.dtype} shaped {chosen.shape}."
            )
        if out is None:
            out = np.empty(self._shape, setup.dtype)
        elif out.shape != self._shape or out.dtype != setup.dtype or not out.flags.carray:
            raise HarnessError(f"out must be a contiguous {setup.dtype.__name__} array shaped {self._shape}.")
        rewards, stage, events = (
            np.empty(n, np.float32),
            np.empty(self._pairs, np.float32),
            np.empty(self._pairs, np.int8),
        )
        finished = self._advance(
            self.game.tables,
            setup.encoding,
            self._states,
            chosen.astype(np.int64, copy=False),
            out,
            rewards,
            stage,
            events,
        )
        info: dict[str, Array] = {"stage_reward": stage, "event": events}
        if finished == BAD_ACTION:
            raise HarnessError(f"{ACTION_HELP}.")
        truncated = self._restart(out, info) if finished else np.zeros(n, bool)
        return out, rewards, np.zeros(n, bool), truncated, info

    def state(self) -> States:
        return self._states.copy()

    def render(self, index: int = 0) -> Array | str | None:
        return self._setup.render(self._states[whole_number("index", index, -self.num_envs, self.num_envs - 1)])

    def close(self) -> None:
        self._setup.close()

    def _restart(self, observations: Array, info: dict[str, Array]) -> Array:
        truncated: Array = self._states[:, CLOCK] >= self.game.horizon
        info["final_obs"] = observations.copy()
        self._states[truncated] = self._setup.starts(int(truncated.sum()), self._rng, self._restart_options)
        observations[truncated] = self._setup.observe(self._states[truncated])
        return truncated


vector_env = OvercookedVectorEnv

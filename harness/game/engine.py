"""`Game`: a layout under a set of rules, with the kernels as methods on batches of states."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.errors import HarnessError, unknown, whole_number
from harness.game import codes, columns, encodings, snapshots
from harness.game import rules as kernels
from harness.game.census import census, census_width
from harness.game.layouts import Layout, LayoutLike, load_layout
from harness.game.tables import Tables, build_tables

StateLike = ArrayLike | Mapping[str, Any]
_cached_tables = lru_cache(maxsize=64)(build_tables)


class Outcome(NamedTuple):
    reward: Floats  # [n]: the team's sparse reward
    stage: Floats  # [n, seat]: stage rewards
    events: Array  # [n, seat]: indices into `codes.EVENTS`

    @classmethod
    def empty(cls, n: int) -> Outcome:
        return cls(np.empty(n, np.float32), np.empty((n, 2), np.float32), np.empty((n, 2), np.int8))


class Game:
    """Holds no state of play: callers own their states, so stepping a copy is a counterfactual."""

    def __init__(
        self, layout: LayoutLike = "cramped_room", rules: str | None = None, horizon: int = codes.HORIZON
    ) -> None:
        self.layout: Layout = load_layout(layout)
        self.rules = self.layout.choose_rules(rules)
        self.horizon = whole_number("horizon", horizon, 1, snapshots.MAX_CLOCK)

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self.layout, self.rules, self.horizon)

    @cached_property
    def tables(self) -> Tables:
        return _cached_tables(self.layout, self.rules, self.horizon)

    def start(self, n: int) -> States:
        return np.tile(np.array(self.layout.start, np.int32), (n, 1))

    def step(self, states: States, actions: Ints) -> Outcome:
        """Advance `states[n]` in place by `actions[n, seat]`."""
        self._check_batch(states)
        if actions.shape != (len(states), 2):
            raise HarnessError(f"Actions must be shaped {(len(states), 2)}, not {actions.shape}.")
        outcome = Outcome.empty(len(states))
        kernels.step(self.tables, states, actions, *outcome)
        return outcome

    def play_out(self, start: ArrayLike, actions: Ints) -> tuple[States, Outcome]:
        """The `len(actions) + 1` states of one episode, and what each step gave."""
        states, outcome = self.start(len(actions) + 1), Outcome.empty(len(actions))
        states[0] = start
        kernels.play_out(self.tables, states, actions.reshape(len(actions), 2), *outcome)
        return states, outcome

    def observe(self, observation: str, states: States, seats: Ints | int) -> Array:
        """What the player in `seats[i]` sees of `states[i]`."""
        self._check_batch(states)
        n, states = len(states), np.ascontiguousarray(states)
        if not isinstance(seats, np.ndarray) or seats.shape != (n,):
            seats = np.full(n, seats)
        shape, dtype = self.observation_type(observation)
        out = np.empty((n, *shape), dtype)
        if observation == "state":
            encodings.own_state(states, seats, out)
        elif observation == "census":
            census(self.tables, states, seats, out)
        elif observation == "grid":
            encodings.grid(self.tables, states, seats, out.reshape(n, len(self.tables.backdrop)))
        else:
            encodings.features(self.tables, states, seats, observation == "features", out)
        return out

    def observation_type(self, observation: str) -> tuple[tuple[int, ...], type[np.number[Any]]]:
        match observation:
            case "features" | "features_blind":
                return (columns.N_FEATURES,), np.float32
            case "census":
                return (census_width(self.layout.plan),), np.float32
            case "grid":
                return (*self.layout.plan.size, columns.LAYERS), np.uint8
            case "state":
                return (len(self.layout.start),), np.int32
        raise unknown("observation", observation, (*codes.OBSERVATIONS, "state"))

    def to_state(self, given: StateLike) -> States:
        """A checked state, from a row of numbers or from overcooked-ai's `OvercookedState.to_dict()`."""
        plan, menu = self.layout.plan, self.layout.menu
        if isinstance(given, Mapping):
            state = snapshots.from_snapshot(plan, menu, given)
        else:
            state = snapshots.checked(plan, menu, np.ravel(np.asarray(given, object)).tolist())
        if state[codes.CLOCK] >= self.horizon:
            raise HarnessError(
                f"The state is at step {state[codes.CLOCK]}, and the game ends at {self.horizon}. "
                "Set its clock back, or raise the horizon."
            )
        return np.array(state, np.int32)

    def snapshot(self, state: States) -> dict[str, Any]:
        """A state in the form that overcooked-ai's `OvercookedState.from_dict` reads."""
        return snapshots.to_snapshot(self.layout.plan, self.layout.menu, state.tolist())

    def _check_batch(self, states: States) -> None:
        """The kernels check no bounds, so another layout's states must not reach them."""
        if states.shape[1:] != (len(self.layout.start),) or states.dtype != np.int32:
            raise HarnessError(f"States of {self.layout.name} are int32, shaped (n, {len(self.layout.start)}).")

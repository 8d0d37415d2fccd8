"""`Game`: a layout under a set of rules, with the kernels as methods on batches of states."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.common.arrays import Array, Ints, States
from harness.common.errors import HarnessError, unknown, whole_number
from harness.game import codes, columns, encodings, snapshots
from harness.game import rules as kernels
from harness.game.bounds import are_states
from harness.game.census import census, census_width
from harness.game.interface import GameInterface, Outcome
from harness.game.layouts import Layout, LayoutLike, load_layout
from harness.game.random_states import random_states
from harness.game.tables import Tables, build_tables

StateLike = ArrayLike | Mapping[str, Any]
ACTION_HELP = f"An action is a whole number from 0 to 5 ({', '.join(codes.ACTIONS)})"
_SEAT_HELP = "A seat is 0 or 1"
_cached_tables = lru_cache(maxsize=64)(build_tables)


class Game(GameInterface):
    """Holds no state of play: callers own their states, so stepping a copy is a counterfactual."""

    action_count, stay = codes.N_ACTIONS, codes.STAY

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
        return _cached_tables(self.layout, self.rules)._replace(horizon=self.horizon)

    @property
    def digest(self) -> str:
        return self.layout.digest

    def random_starts(self, n: int, rng: np.random.Generator) -> States:
        return random_states(self, n, rng)

    def informative_columns(self, observation: str) -> Ints:
        if observation != "grid":
            return super().informative_columns(observation)
        return encodings.changing_grid_columns(self.tables, self.observe("grid", self.start(1), 0))

    def start(self, n: int) -> States:
        return np.tile(np.array(self.layout.start, np.int32), (n, 1))

    def step(self, states: States, actions: Ints) -> Outcome:
        """Advance `states[n]` in place by `actions[n, seat]`."""
        self._check_batch(states)
        if not states.flags.writeable:
            raise HarnessError("These states are read-only, and a step changes them in place. Pass a copy.")
        outcome = Outcome.empty(len(states))
        if not kernels.step(self.tables, states, _action_pairs(actions, len(states)), *outcome):
            raise self._fault(states, ACTION_HELP)
        return outcome

    def play_out(self, start: ArrayLike, actions: Ints) -> tuple[States, Outcome]:
        """The `len(actions) + 1` states of one episode, and what each step gave."""
        states, outcome = self.start(len(actions) + 1), Outcome.empty(len(actions))
        states[0] = start
        if len(actions) and not kernels.play_out(self.tables, states, _action_pairs(actions, len(actions)), *outcome):
            raise self._fault(states[:1], ACTION_HELP)
        return states, outcome

    def observe(self, observation: str, states: States, seats: Ints | int) -> Array:
        """What the player in `seats[i]` sees of `states[i]`."""
        self._check_batch(states)
        n, states, seats = len(states), np.ascontiguousarray(states), np.asarray(seats)
        if seats.dtype.kind not in "iub" or seats.shape not in ((n,), (1,), ()):
            raise HarnessError(f"Give one seat, or one for each of the {n} states. {_SEAT_HELP}.")
        seats = seats.astype(np.int64, copy=False) if seats.shape == (n,) else np.full(n, seats, np.int64)
        shape, dtype = self.observation_type(observation)
        out = np.empty((n, *shape), dtype)
        if observation == "state":
            valid = encodings.own_state(self.tables, states, seats, out)
        elif observation == "census":
            valid = census(self.tables, states, seats, out)
        elif observation == "grid":
            valid = encodings.grid(self.tables, states, seats, out.reshape(n, len(self.tables.backdrop)))
        else:
            valid = encodings.features(self.tables, states, seats, observation == "features", out)
        if not valid:
            raise self._fault(states, _SEAT_HELP)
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
        plan, menu = self.layout.plan, self.layout.menu
        return snapshots.to_snapshot(plan, menu, snapshots.checked(plan, menu, np.ravel(state).tolist()))

    def check_states(self, states: States) -> None:
        """For a kernel of your own: raise `HarnessError` unless every number of `states[n]` is safe as an index."""
        self._check_batch(states)
        if not are_states(self.tables, states):
            raise self._fault(states, "These are not states")

    def _check_batch(self, states: States) -> None:
        if getattr(states, "dtype", None) != np.int32 or states.shape[1:] != (len(self.layout.start),):
            raise HarnessError(f"States of {self.layout.name} are int32, shaped (n, {len(self.layout.start)}).")

    def _fault(self, states: States, otherwise: str) -> HarnessError:
        """Why a kernel refused its input: the first bad state, if there is one."""
        try:
            for row in range(len(states)):
                if not are_states(self.tables, states[row : row + 1]):
                    snapshots.checked(self.layout.plan, self.layout.menu, states[row].tolist())
        except HarnessError as error:
            return HarnessError(f"Row {row} is no state of {self.layout.name}. {error}")
        return HarnessError(f"{otherwise}.")


def _action_pairs(given: ArrayLike, n: int) -> Ints:
    actions = np.asarray(given)
    if actions.shape != (n, 2) or actions.dtype.kind not in "iu":
        raise HarnessError(f"Actions must be integers shaped {(n, 2)}, not {actions.dtype} shaped {actions.shape}.")
    return actions.astype(np.int64, copy=False)

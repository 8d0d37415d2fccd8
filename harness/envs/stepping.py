"""The envs' kernel: check the actions, step, and observe from both seats, all in one call."""

import os
import threading

import numba

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import kernel
from harness.game.census import census_one
from harness.game.codes import CLOCK, N_ACTIONS, OBSERVATIONS
from harness.game.encodings import features_both, grid_both
from harness.game.rules import step_one
from harness.game.tables import Tables

BAD_ACTION = -1
_FEATURES, _CENSUS = OBSERVATIONS.index("features"), OBSERVATIONS.index("census")

# Numba's thread pool may serve only one caller at a time, and must not be used after a fork.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


@kernel
def advance(
    tables: Tables,
    encoding: int,
    states: States,
    actions: Ints,
    observations: Array,
    rewards: Floats,
    stage: Floats,
    events: Array,
) -> int:
    """Returns how many envs have reached the horizon, or BAD_ACTION with nothing changed."""
    if not _valid(actions):
        return BAD_ACTION
    finished = 0
    for row in range(len(states)):
        state = states[row]
        rewards[row] = step_one(tables, state, actions[row, 0], actions[row, 1], stage[row], events[row])
        finished += state[CLOCK] >= tables.horizon
    # Numba compiles only the branch that fits the array.
    if observations.ndim == 3:
        if encoding == _CENSUS:
            for row in range(2 * len(states)):
                census_one(tables, states[row // 2], row % 2, observations[row // 2, row % 2])
        else:
            for row in range(len(states)):
                features_both(tables, states[row], encoding == _FEATURES, observations[row])
    else:
        flat = observations.reshape((len(states), 2, len(tables.backdrop)))
        for row in range(len(states)):
            grid_both(tables, states[row], flat[row])
    return finished


def advance_in_parallel(threads: int, *arguments: object) -> int:
    """`advance`, with the batch cut into a part for each thread."""
    if not _pool.acquire(blocking=False):
        return advance(*arguments)  # type: ignore[arg-type]
    try:
        return int(_advance_parts(threads, *arguments))
    finally:
        _pool.release()


@numba.njit(cache=True, nogil=True, parallel=True)  # type: ignore[untyped-decorator]
def _advance_parts(
    parts: int,
    tables: Tables,
    encoding: int,
    states: States,
    actions: Ints,
    observations: Array,
    rewards: Floats,
    stage: Floats,
    events: Array,
) -> int:
    if not _valid(actions):
        return BAD_ACTION
    finished = 0
    for part in numba.prange(parts):
        start, stop = part * len(states) // parts, (part + 1) * len(states) // parts
        finished += advance(
            tables,
            encoding,
            states[start:stop],
            actions[start:stop],
            observations[start:stop],
            rewards[start:stop],
            stage[start:stop],
            events[start:stop],
        )
    return finished


@kernel
def _valid(actions: Array) -> bool:
    valid = True
    for action in actions.flat:
        valid &= (action >= 0) & (action < N_ACTIONS)
    return valid

"""The envs' kernel: check the actions, step, and observe from both seats, all in one call."""

import numba

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import cached, kernel
from harness.game.bounds import are_actions
from harness.game.census import census_one
from harness.game.codes import CLOCK, OBSERVATIONS
from harness.game.encodings import features_both, grid_both
from harness.game.rules import step_one
from harness.game.tables import Tables

BAD_ACTION = -1
_FEATURES, _CENSUS = OBSERVATIONS.index("features"), OBSERVATIONS.index("census")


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
    if not are_actions(actions):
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


@cached
@numba.njit(nogil=True, parallel=True)  # type: ignore[untyped-decorator]
def advance_in_parts(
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
    """`advance`, with the batch cut into a part for each thread."""
    if not are_actions(actions):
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

"""Random numbers as a pure function of (purpose, seed, layout, episode, seat, step).

So an episode does not depend on its batch or on what ran before it, and a checkpoint holds no generator.
"""

import numpy as np

from harness.common import files
from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import inlined, kernel
from harness.game.codes import CLOCK

MAX_SEED = 2**32 - 1
_BEFORE_FIRST_STEP = -1
_SUM_TOLERANCE = 1e-3


def root_key(*parts: object) -> int:
    return int(files.digest(*parts)[:15], 16)


def episode_keys(root: int, episodes: Ints, seats: Ints) -> tuple[Array, Array]:
    """A stream for each player of an episode, and its first draw, which chooses a mixture's member."""
    keys, draws = np.empty(len(episodes), np.uint64), np.empty(len(episodes))
    _episode_keys(root, episodes, seats, keys, draws)
    return keys, draws


@kernel
def sample(probabilities: Floats, keys: Array, states: States, actions: Ints) -> bool:
    """Draw each row's action. Returns whether every row was a probability distribution."""
    valid, count = True, probabilities.shape[1]
    for row in range(len(probabilities)):
        total = 0.0
        for action in range(count):
            total += probabilities[row, action]
            valid &= probabilities[row, action] >= 0
        valid &= abs(total - 1) < _SUM_TOLERANCE
        threshold, below, chosen = _uniform(keys[row], states[row, CLOCK]) * total, 0.0, 0
        for action in range(count - 1):
            below += probabilities[row, action]
            chosen += below <= threshold
        actions[row] = chosen
    return valid


@kernel
def _episode_keys(root: int, episodes: Ints, seats: Ints, keys: Array, draws: Array) -> None:
    for row in range(len(episodes)):
        keys[row] = _split_mix(np.uint64(root), 2 * episodes[row] + seats[row])
        draws[row] = _uniform(keys[row], _BEFORE_FIRST_STEP)


@inlined
def _uniform(key: np.uint64, step: int) -> float:
    return float(_split_mix(key, step + 1) >> np.uint64(11)) / 2.0**53


@inlined
def _split_mix(key: np.uint64, index: int) -> np.uint64:
    """Output number `index` of SplitMix64 (Steele et al. 2014), seeded with `key`."""
    z = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))

"""How the game and policies behave, found by playing them. Source cannot tell a refactor from a change; this can."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.common import files
from harness.common.arrays import Array, Floats, Ints, States
from harness.common.cores import single_threaded
from harness.common.errors import HarnessError
from harness.episodes.rollout import Player, joint_actions
from harness.game.codes import N_ACTIONS, OBSERVATIONS, STAY
from harness.game.engine import Game
from harness.game.random_states import random_states
from harness.policies.mixture import Member, Mixture

VERSION = 1
"""Of all that lies between a policy and its score. Raise it when tests/test_behaviour.py says so."""

# Two policies are one seed if they would choose differently on less than this share of their steps.
_ALIKE = 0.01
_EPISODES, _SHORT, _STEPS_BETWEEN_REPEATS = 16, 50, 7


class _Step(NamedTuple):
    states: States
    last_actions: Ints
    memory: Floats
    probabilities: Floats


def game_fingerprint(game: Game) -> str:
    """It changes with the rules, any observation, and the states that training starts from."""
    rng = np.random.default_rng(0)
    states = np.concatenate([game.start(_EPISODES), random_states(game, 8 * _EPISODES, rng)])
    states[_EPISODES:, 0] = rng.integers(game.horizon, size=8 * _EPISODES)
    seen: list[Array] = [states.copy()]
    for _ in range(_SHORT):
        seen += game.step(states, rng.integers(N_ACTIONS, size=(len(states), 2)))
    seen += [game.observe(name, states, np.arange(len(states)) % 2) for name in (*OBSERVATIONS, "state")]
    return files.digest(VERSION, *(each.tobytes() for each in seen))


def fingerprint(policy: Mixture) -> str:
    """It changes with what a policy does, whatever the cause: our code, the user's, or a file that it reads."""
    steps = policy.game.horizon if any(map(_is_foreign, policy.members)) else _SHORT
    with single_threaded():
        return files.digest(VERSION, *(step.last_actions.tobytes() for step in _play(policy, steps)))


def checked(policy: Mixture) -> Mixture:
    """`policy`, if it is a pure function. Batches and threads would make any other's score meaningless."""
    for member in filter(_is_foreign, policy.members):
        alone = Mixture(policy.game, policy.name, [member])
        player = _player(alone)
        for step in reversed(list(_play(alone, policy.game.horizon))[::_STEPS_BETWEEN_REPEATS]):
            player.memory = step.memory
            if not np.allclose(player.move(step.states, step.last_actions).probabilities, step.probabilities, 0, 1e-4):
                raise HarnessError(
                    f"The policy {policy.name} answers differently each time, for the same input. Keep all state in "
                    "the memory that step returns, not on self, and return probabilities instead of sampling."
                )
    return policy


def distinct(policy: Mixture) -> Mixture:
    """Without the members that act like an earlier one, in the episodes that all of them play."""
    steps = list(_play(policy, policy.game.horizon))
    kept: list[tuple[Member, Array]] = []
    for member in policy.members:
        player = _player(Mixture(policy.game, policy.name, [replace(member, weight=1.0)]))
        chances = np.array([player.move(step.states, step.last_actions).probabilities for step in steps])
        if all(np.abs(chances - other).sum(axis=2).mean() / 2 >= _ALIKE for _, other in kept):
            kept.append((member, chances))
    return Mixture(policy.game, policy.name, [member for member, _ in kept], policy.replicates)


def _is_foreign(member: Member) -> bool:
    return bool(member.sources) or not member.digest


def _player(policy: Mixture) -> Player:
    episodes = np.arange(_EPISODES)
    return Player(policy, episodes % 2, 0, episodes)


def _play(policy: Mixture, steps: int) -> Iterator[_Step]:
    """Beside a partner that acts at random."""
    player, rng = _player(policy), np.random.default_rng(0)
    states, actions = policy.game.start(_EPISODES), np.full((_EPISODES, 2), STAY)
    for _ in range(steps):
        memory = player.memory.copy()
        move = player.move(states, actions)
        yield _Step(states.copy(), actions, memory, move.probabilities.copy())
        actions = joint_actions(move.actions, rng.integers(N_ACTIONS, size=_EPISODES), player.seats)
        policy.game.step(states, actions)

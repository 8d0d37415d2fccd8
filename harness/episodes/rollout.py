"""The one loop in which two policies play, for training, evaluation and replays."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import kernel
from harness.common.errors import HarnessError
from harness.episodes import streams
from harness.game.engine import Game
from harness.game.interface import Outcome
from harness.policies.mixture import Mixture


class Move(NamedTuple):
    observations: Array
    probabilities: Floats
    actions: Ints


class Player:
    """A policy in its seats, with its memory and random stream for each of a batch of episodes."""

    def __init__(self, policy: Mixture, seats: Ints, root_key: int, episodes: Ints) -> None:
        self.policy, self.seats, self.root_key = policy, seats, root_key
        self.keys, self.memory = self._begin(episodes, seats)

    def restart(self, rows: Ints, episodes: Ints, members: Ints | None = None) -> None:
        """Begin `episodes` in `rows`. They are played by `members`, or else by those that are drawn."""
        self.memory = self.memory.copy()
        self.keys[rows], self.memory[rows] = self._begin(episodes, self.seats[rows], members)

    def move(self, states: States, last_actions: Ints) -> Move:
        """Choose the next actions. `last_actions[n, 2]` is in seat order."""
        observations = self.policy.game.observe(self.policy.observation, states, self.seats)
        probabilities, self.memory = self.policy.step(observations, by_seat(last_actions, self.seats), self.memory)
        actions = np.empty(len(states), np.int64)
        if not streams.sample(probabilities, self.keys, states, actions):
            raise HarnessError(
                f"The policy {self.policy.name} gave probabilities that are negative, not finite, or do not sum to 1."
            )
        return Move(observations, probabilities, actions)

    def _begin(self, episodes: Ints, seats: Ints, members: Ints | None = None) -> tuple[Array, Floats]:
        keys, draws = streams.episode_keys(self.root_key, episodes, seats)
        if members is None:
            return keys, self.policy.initial_memory(len(episodes), draws)
        return keys, self.policy.memory_for(members, draws)


class Step(NamedTuple):
    agent: Move
    partner: Move
    outcome: Outcome


class Rollout:
    """A batch of episodes, with the agent in `seats`. The caller decides when each is over."""

    def __init__(
        self, game: Game, agent: Mixture, partner: Mixture, seats: Ints, root_key: int, first_episode: int = 0
    ) -> None:
        self.game, seats = game, np.array(seats, np.int64)
        if seats.ndim != 1 or not np.isin(seats, (0, 1)).all():
            raise HarnessError("Give the agent's seat in each episode, as a row of 0s and 1s.")
        self.episodes = np.arange(first_episode, first_episode + len(seats))
        self.states, self.last_actions = game.start(len(seats)), np.full((len(seats), 2), game.stay)
        self.agent = Player(agent, seats, root_key, self.episodes)
        self.partner = Player(partner, 1 - seats, root_key, self.episodes)

    def step(self) -> Step:
        agent = self.agent.move(self.states, self.last_actions)
        partner = self.partner.move(self.states, self.last_actions)
        self.last_actions = joint_actions(agent.actions, partner.actions, self.seats)
        return Step(agent, partner, self.game.step(self.states, self.last_actions))

    def restart(self, rows: Ints, states: States, partners: Ints | None = None, seats: Ints | None = None) -> None:
        """Begin new episodes in `rows`, from `states`; if given, with these members of the partner and these seats."""
        self.episodes[rows] += len(self.episodes)
        self.last_actions = self.last_actions.copy()
        self.states[rows], self.last_actions[rows] = states, self.game.stay
        if seats is not None:
            self.agent.seats[rows], self.partner.seats[rows] = seats, 1 - seats
        self.agent.restart(rows, self.episodes[rows])
        self.partner.restart(rows, self.episodes[rows], partners)

    @property
    def seats(self) -> Ints:
        return self.agent.seats

    def checkpoint(self) -> dict[str, Array]:
        return {name: getattr(owner, attribute) for name, (owner, attribute) in self._stateful().items()}

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        for name, (owner, attribute) in self._stateful().items():
            setattr(owner, attribute, checkpoint[name].copy())

    def _stateful(self) -> dict[str, tuple[object, str]]:
        players = {"agent": self.agent, "partner": self.partner}
        return {f"rollout.{name}": (self, name) for name in ("episodes", "states", "last_actions")} | {
            f"rollout.{side}.{name}": (player, name)
            for side, player in players.items()
            for name in ("seats", "keys", "memory")
        }


def joint_actions(own: Ints, other: Ints, seats: Ints) -> Ints:
    """Actions in seat order, given those of the player in `seats` and of the other."""
    if not len(own) == len(other) == len(seats):
        raise HarnessError("Give an action of each player for each seat.")
    out = np.empty((len(seats), 2), np.int64)
    _place(own, other, seats, out)
    return out


def by_seat(pairs: Array, seats: Ints) -> Array:
    """Reorder `pairs[n, seat]` so that the player in `seats` comes first."""
    if pairs.shape != (len(seats), 2):
        raise HarnessError(f"Give a pair for each seat, shaped {(len(seats), 2)}, not {pairs.shape}.")
    out = np.empty_like(pairs)
    _place(pairs[:, 0], pairs[:, 1], seats, out)
    return out


@kernel
def _place(first: Array, second: Array, seats: Ints, out: Array) -> None:
    for row in range(len(seats)):
        out[row, seats[row] & 1], out[row, ~seats[row] & 1] = first[row], second[row]

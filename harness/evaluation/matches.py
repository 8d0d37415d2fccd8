"""Playing many episodes between two policies, in batches of a fixed size."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.common.cores import core_count, single_threaded
from harness.common.errors import whole_number
from harness.episodes import streams
from harness.episodes.rollout import Rollout
from harness.evaluation import statistics
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Covers
from harness.game.codes import EVENTS
from harness.policies.mixture import Mixture

MAX_EPISODES = 10_000_000
_BATCH, _BATCH_CELLS = 1000, 200_000


@dataclass(frozen=True)
class Match:
    scores: Array
    """[agent's replicate, partner's replicate, agent's seat, repeat]"""
    events: Array
    """[agent or partner, event]: how often each happened in an episode, on average."""
    seats: tuple[int, ...]
    mirror: bool
    """The agent and the partner are the same policy."""

    def swapped(self) -> Match:
        """The same episodes, from the partner's side."""
        seats = tuple(1 - seat for seat in reversed(self.seats))
        return Match(self.scores.transpose(1, 0, 2, 3)[:, :, ::-1], self.events[::-1], seats, self.mirror)

    @property
    def table(self) -> Array:
        """What intervals are taken over: replicates by replicates, or for just one pair, its episodes."""
        if self.scores.shape[:2] != (1, 1):
            return np.asarray(self.scores.mean(axis=(2, 3), dtype=np.float64))
        episodes = self.scores[0, 0].astype(np.float64)
        return np.asarray(episodes.mean(axis=0) if episodes.shape[1] > 1 else episodes).reshape(1, -1)

    @property
    def estimate(self) -> statistics.Estimate:
        table = self.table
        return statistics.with_itself(table) if self.mirror and len(table) > 1 else statistics.estimate(table)

    @property
    def covers(self) -> Covers:
        """What varies among the samples that the interval is taken over."""
        seeds, clones = (count > 1 for count in self.scores.shape[:2])
        if seeds:
            return "seeds and clones" if clones and not self.mirror else "seeds"
        return "clones" if clones else "episodes"

    def in_seat(self, seat: int) -> Match:
        """The episodes with the agent in `seat`. Events stay those of all."""
        return replace(self, scores=self.scores[:, :, [self.seats.index(seat)]], seats=(seat,))


def play(
    agent: Mixture,
    partner: Mixture,
    episodes: int | None = None,
    seed: int = PROTOCOL.seed,
    seats: tuple[int, ...] = (0, 1),
    threads: int | None = None,
) -> Match:
    """Share `episodes` evenly among all pairs of replicates and the seats, rounding up.

    By default each pair plays the protocol's number in each seat.
    """
    if agent.digest and partner.digest and _precedence(agent) > _precedence(partner):
        # Always play a pair the same way round, so that A with B and B with A are the same episodes.
        return play(partner, agent, episodes, seed, tuple(1 - seat for seat in reversed(seats)), threads).swapped()
    groups = (len(agent.split()), len(partner.split()), len(seats))
    repeats = PROTOCOL.episodes_per_clone_and_seat
    if episodes is not None:
        repeats = -(-max(2, whole_number("episodes", episodes, 1, MAX_EPISODES)) // int(np.prod(groups)))
    shape, layout = (*groups, repeats), agent.game.layout
    key = streams.root_key("evaluation", whole_number("seed", seed, 0, streams.MAX_SEED), layout.digest)
    total, batch = int(np.prod(shape)), min(_BATCH, _BATCH_CELLS // int(np.prod(layout.plan.size)))
    batches = (range(first, min(first + batch, total)) for first in range(0, total, batch))
    with single_threaded(), ThreadPoolExecutor(threads or core_count()) as pool:
        try:
            scores, events = zip(
                *pool.map(partial(_play_batch, agent, partner, key, shape, seats), batches), strict=True
            )
        finally:
            pool.shutdown(cancel_futures=True)
    mirror = bool(agent.digest) and agent.digest == partner.digest
    return Match(np.concatenate(scores).reshape(shape), np.sum(events, axis=0) / total, seats, mirror)


def _precedence(policy: Mixture) -> tuple[str, str]:
    """No edit to a user's file may change which episodes are played."""
    return ("", policy.name) if any(member.editable for member in policy.members) else (policy.digest, "")


def _play_batch(
    agent: Mixture,
    partner: Mixture,
    key: int,
    shape: tuple[int, ...],
    seats: tuple[int, ...],
    episodes: range,
) -> tuple[Floats, Ints]:
    *replicates, seat_index, _ = np.unravel_index(episodes, shape)
    rollout = Rollout(agent.game, agent, partner, np.array(seats)[seat_index], key, episodes.start)
    for player, chosen in zip((rollout.agent, rollout.partner), replicates, strict=True):
        if player.policy.replicates:
            player.restart(np.arange(len(episodes)), rollout.episodes, chosen)
    scores, events = np.zeros(len(episodes), np.float32), np.zeros((2, len(EVENTS)), np.int64)
    for _ in range(agent.game.horizon):
        outcome = rollout.step().outcome
        _tally(outcome.reward, outcome.events, rollout.seats, scores, events)
    return scores, events


@kernel
def _tally(rewards: Floats, happened: Array, seats: Ints, scores: Floats, events: Ints) -> None:
    for row in range(len(seats)):
        scores[row] += rewards[row]
        for seat in range(2):
            events[seat ^ seats[row], happened[row, seat]] += 1

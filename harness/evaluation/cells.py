"""Many matches at once, each cached under how its two policies and the game behave."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import safetensors.numpy

from harness.common import files
from harness.common.executors import open_executor
from harness.episodes import behaviour
from harness.evaluation.matches import Match, play
from harness.evaluation.protocol import PROTOCOL
from harness.policies.mixture import Mixture

Pair = tuple[Mixture, Mixture]
_SEATS = (0, 1)
# A worker takes about as long to start as this many episodes take to play.
_EPISODES_PER_WORKER = 2000


def play_all(
    pairs: Sequence[Pair],
    episodes: int | None,
    seed: int,
    workers: int | None = None,
    ray: str | None = None,
    cache: bool = True,
) -> list[Match]:
    """The match of each pair. A pair and its reverse are the same episodes, so they are played once."""
    paths = _paths(pairs, episodes, seed) if cache else {}
    matches = {pair: match for pair, path in paths.items() if (match := _read(path, pair))}
    matches |= {pair: matches[pair[::-1]].swapped() for pair in pairs if pair not in matches and pair[::-1] in matches}
    missing: dict[Pair, None] = {}
    for agent, partner in pairs:
        if (agent, partner) not in matches and (partner, agent) not in missing:
            missing[agent, partner] = None
    jobs = min(len(missing), len(missing) * (episodes or _EPISODES_PER_WORKER) // _EPISODES_PER_WORKER)
    with open_executor(jobs, workers, ray) as executor:
        threads = workers if executor.workers == 1 else 1
        plays = {pair: partial(play, *pair, episodes, seed, _SEATS, threads) for pair in missing}
        for (agent, partner), match in executor.as_finished(plays):
            matches[partner, agent], matches[agent, partner] = match.swapped(), match
            for pair in paths.keys() & {(agent, partner), (partner, agent)}:
                _write(paths[pair], matches[pair])
    return [matches[pair] for pair in pairs]


def _paths(pairs: Sequence[Pair], episodes: int | None, seed: int) -> dict[Pair, Path]:
    policies = {policy for pair in pairs for policy in pair if policy.cacheable}
    games = {
        game: (game.layout.digest, game.rules, game.horizon, behaviour.game_fingerprint(game))
        for game in {policy.game for policy in policies}
    }
    keys = {policy: (policy.digest, behaviour.fingerprint(policy), games[policy.game]) for policy in policies}
    folder, conditions = files.cache_folder() / "cells", (PROTOCOL.id, episodes, seed)
    return {(a, b): folder / files.digest(keys[a], keys[b], conditions) for a, b in pairs if a in keys and b in keys}


def _read(path: Path, pair: Pair) -> Match | None:
    try:
        return Match(**safetensors.numpy.load(path.read_bytes()), seats=_SEATS, mirror=pair[0].digest == pair[1].digest)
    except OSError, safetensors.SafetensorError:
        return None


def _write(path: Path, match: Match) -> None:
    with suppress(OSError):  # a cache that cannot be written only costs time
        files.write(path, safetensors.numpy.save({"scores": match.scores.copy(), "events": match.events.copy()}))

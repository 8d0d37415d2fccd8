"""Many matches at once, each cached under the hashes of its two policies."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
import safetensors.numpy

import harness
from harness.common import files
from harness.common.executors import open_executor
from harness.evaluation.matches import Match, play
from harness.evaluation.protocol import PROTOCOL
from harness.policies.mixture import Mixture

Pair = tuple[Mixture, Mixture]
_SEATS = (0, 1)
# A worker takes about as long to start as this many episodes take to play.
_EPISODES_PER_WORKER = 2000


def cache_folder() -> Path:
    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("overcooked-harness")) / "cells"


def play_all(
    pairs: Sequence[Pair],
    episodes: int | None,
    seed: int,
    workers: int | None = None,
    ray: str | None = None,
    cache: bool = True,
) -> list[Match]:
    """The match of each pair. A pair and its reverse are the same episodes, so they are played once."""
    paths = {pair: _path(pair, episodes, seed) if cache else None for pair in pairs}
    matches = {pair: match for pair, path in paths.items() if path and (match := _read(path, pair))}
    missing: dict[Pair, None] = {}
    for agent, partner in pairs:
        if (agent, partner) not in matches and (partner, agent) not in missing:
            missing[agent, partner] = None
    jobs = min(len(missing), len(missing) * (episodes or _EPISODES_PER_WORKER) // _EPISODES_PER_WORKER)
    with open_executor(jobs, workers, ray) as executor:
        threads = workers if executor.workers == 1 else 1
        futures = {pair: executor.submit(_play, *pair, episodes, seed, threads) for pair in missing}
        for (agent, partner), future in futures.items():
            match = future.result()
            for pair, seen in (((partner, agent), match.swapped()), ((agent, partner), match)):
                matches[pair] = seen
                if path := paths.get(pair):
                    with suppress(OSError):  # a cache that cannot be written only costs time
                        files.write(
                            path,
                            safetensors.numpy.save({"scores": seen.scores.copy(), "events": seen.events.copy()}),
                        )
    return [matches[pair] for pair in pairs]


def _play(agent: Mixture, partner: Mixture, episodes: int | None, seed: int, threads: int | None) -> Match:
    return play(agent, partner, episodes, seed, _SEATS, threads)


def _path(pair: Pair, episodes: int | None, seed: int) -> Path | None:
    game = pair[0].game
    if not all(policy.cacheable for policy in pair):
        return None
    conditions = (
        PROTOCOL.id,
        harness.__version__,
        game.layout.digest,
        game.rules,
        game.horizon,
        episodes,
        seed,
    )
    return cache_folder() / files.digest([policy.digest for policy in pair], conditions)


def _read(path: Path, pair: Pair) -> Match | None:
    try:
        return Match(**safetensors.numpy.load(path.read_bytes()), seats=_SEATS, mirror=pair[0].digest == pair[1].digest)
    except OSError, safetensors.SafetensorError:
        return None

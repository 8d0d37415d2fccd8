"""What the board itself plays: the reference rows, cross-play among the entries, and their replays."""

import functools
from dataclasses import replace

import numpy as np

from harness.board.entries import Entry
from harness.board.standings import HeatMap, Measurements, Reference, best_first
from harness.episodes import replay
from harness.episodes.humans import human_games
from harness.evaluation import cells, statistics
from harness.evaluation.crossplay import EPISODES
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval
from harness.policies.loading import load_policy

_MOST_IN_HEAT_MAP = 20
_PARTNERS = ("scripted", "bc_train", PROTOCOL.partner)
_REPLAY_LAYOUT, _REPLAY_STEPS = "coordination_ring", 200


def measure(
    entries: list[Entry], fingerprint: str, shipped: Measurements | None = None, cache: bool = True
) -> Measurements:
    """What is in the `shipped` board's measurements is not played again."""
    references = shipped.references if shipped else [_humans(), _clones(cache)]
    return Measurements(entries=fingerprint, references=references, crossplay=_crossplay(entries, shipped, cache))


def replay_layout(entry: Entry) -> str:
    layouts = [score.layout for score in entry.scores.layouts]
    return _REPLAY_LAYOUT if _REPLAY_LAYOUT in layouts else layouts[0]


def replay_gif(entry: Entry) -> bytes:
    episode = replay.replay(entry.folder.resolve(), PROTOCOL.partner, layout=replay_layout(entry))
    return replay.to_gif(replace(episode, actions=episode.actions[:_REPLAY_STEPS]))


def _humans() -> Reference:
    def estimate(layout: str) -> statistics.Estimate:
        games = [game for split in ("train", "test") for game in human_games(split, layout)]
        return statistics.estimate(np.array([[game.score / len(game.actions) * PROTOCOL.horizon for game in games]]))

    description = "People with each other in the 76 games of Carroll et al. (2019), per 400 steps."
    return _reference("two humans", description, [estimate(layout) for layout in PROTOCOL.layouts])


def _clones(cache: bool) -> Reference:
    pairs = [(load_policy("bc_train", layout), load_policy(PROTOCOL.partner, layout)) for layout in PROTOCOL.layouts]
    matches = cells.play_all(pairs, None, PROTOCOL.seed, cache=cache)
    return _reference("bc_train", "The clones of the training games.", [match.estimate for match in matches])


def _reference(name: str, description: str, estimates: list[statistics.Estimate]) -> Reference:
    layouts = dict(zip(PROTOCOL.layouts, map(Interval.of, estimates), strict=True))
    return Reference(
        name=name,
        description=description,
        layouts=layouts,
        overall=Interval.of(statistics.average(estimates)),
    )


def _crossplay(entries: list[Entry], shipped: Measurements | None, cache: bool) -> dict[str, HeatMap]:
    shown = [entry for entry in best_first(entries) if entry.manifest.kind != "code"][:_MOST_IN_HEAT_MAP]
    sources: dict[str, dict[str, str]] = {}
    for layout in PROTOCOL.layouts:
        present = [entry for entry in shown if any(score.layout == layout for score in entry.scores.layouts)]
        if present:
            sources[layout] = {entry.name: str(entry.folder.resolve()) for entry in present} | {n: n for n in _PARTNERS}
    means = {
        (layout, first, second): mean
        for layout, heat in (shipped.crossplay if shipped else {}).items()
        for first, row in zip(heat.names, heat.means, strict=True)
        for second, mean in zip(heat.names, row, strict=True)
    }
    load = functools.cache(lambda layout, name: load_policy(sources[layout][name], layout))
    wanted = [(layout, first, second) for layout, each in sources.items() for first in each for second in each]
    pairs = {cell: (load(cell[0], cell[1]), load(cell[0], cell[2])) for cell in wanted if cell not in means}
    matches = cells.play_all(list(pairs.values()), EPISODES, PROTOCOL.seed, cache=cache)
    means |= {cell: round(match.estimate.mean, 1) for cell, match in zip(pairs, matches, strict=True)}
    return {
        layout: HeatMap(names=list(each), means=[[means[layout, first, second] for second in each] for first in each])
        for layout, each in sources.items()
    }

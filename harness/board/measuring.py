"""What the board itself plays: the reference rows, cross-play among the entries, and their replays."""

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
_COMPANY = ("scripted", "bc_train", PROTOCOL.partner)
_REPLAY_LAYOUT, _REPLAY_STEPS = "coordination_ring", 200


def measure(entries: list[Entry], fingerprint: str, cache: bool = True) -> Measurements:
    return Measurements(
        entries=fingerprint, references=[_humans(), _clones(cache)], crossplay=_crossplay(entries, cache)
    )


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


def _crossplay(entries: list[Entry], cache: bool) -> dict[str, HeatMap]:
    shown = [entry for entry in best_first(entries) if entry.manifest.kind != "code"][:_MOST_IN_HEAT_MAP]
    policies = {}
    for layout in PROTOCOL.layouts:
        if folders := [
            entry.folder.resolve() for entry in shown if any(s.layout == layout for s in entry.scores.layouts)
        ]:
            policies[layout] = [load_policy(each, layout) for each in (*map(str, folders), *_COMPANY)]
    pairs = [(a, b) for each in policies.values() for a in each for b in each]
    matches = dict(zip(pairs, cells.play_all(pairs, EPISODES, PROTOCOL.seed, cache=cache), strict=True))
    return {
        layout: HeatMap(
            names=[a.name for a in each],
            means=[[round(matches[a, b].estimate.mean, 1) for b in each] for a in each],
        )
        for layout, each in policies.items()
    }

"""What a run saves once it has trained: its matches, its learning curve and a replay."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from harness.common import files
from harness.common.errors import HarnessError
from harness.display import figures
from harness.evaluation import statistics
from harness.evaluation.matches import Match
from harness.game import codes
from harness.policies import policy_file
from harness.training.metrics import read_metrics
from harness.training.run_folder import EPISODES, EVENTS, RESULT, Run
from harness.training.slices import Row

_CURVE_POINTS = 100


def write_matches(folder: Path, seeds: Sequence[int], matches: Mapping[str, Match]) -> None:
    episodes = (
        (layout, seeds[seed], clone, match.seats[seat], repeat, f"{score:.7g}")
        for layout, match in matches.items()
        for (seed, clone, seat, repeat), score in np.ndenumerate(match.scores)
    )
    files.write(folder / EPISODES, files.to_csv(("layout", "seed", "clone", "seat", "episode", "score"), episodes))
    events = (
        (layout, player, *counts.round(4).tolist())
        for layout, match in matches.items()
        for player, counts in zip(("agent", "partner"), match.events, strict=True)
    )
    files.write(folder / EVENTS, files.to_csv(("layout", "player", *codes.EVENTS), events))


def read_matches(run: Run) -> dict[str, Match]:
    def numbers(name: str, first_column: int) -> np.ndarray:
        _, *rows = filter(None, csv.reader(files.read_text(run.folder / name, 2**32).splitlines()))
        return np.asarray_chkfinite([row[first_column:] for row in rows], float)

    config, layouts = run.config, [score.layout for score in run.result.scores]
    try:
        episodes = np.split(numbers(EPISODES, 2), np.cumsum([score.episodes for score in run.result.scores])[:-1])
        events = numbers(EVENTS, 2).reshape(len(layouts), 2, len(codes.EVENTS))
        return {
            layout: Match(
                rows[:, -1].reshape(len(config.seeds), int(rows[-1, 0]) + 1, len(config.seats), -1),
                counts,
                config.seats,
                False,
            )
            for layout, rows, counts in zip(layouts, episodes, events, strict=True)
        }
    except (IndexError, ValueError) as error:
        raise HarnessError(
            f"{EPISODES} or {EVENTS} in {run.folder} is damaged. To make them anew, delete {RESULT} and repeat the run."
        ) from error


def read_histories(folder: Path, layout: str, seeds: Sequence[int]) -> list[list[Row]]:
    """Each seed's metrics."""
    return [read_metrics(policy_file.place(folder, layout, seed, suffix="")) for seed in seeds]


def curve(histories: Sequence[Sequence[Row]], metric: str) -> figures.Curve:
    """A metric's mean over seeds, in up to 100 bins of epochs, with a 95% band."""
    epochs = min(map(len, histories))
    bins = np.array_split(np.arange(epochs), min(epochs, _CURVE_POINTS))
    values = np.array([[row.get(metric, np.nan) for row in history[:epochs]] for history in histories])
    estimates = [statistics.estimate(values[:, each].mean(axis=1, keepdims=True)) for each in bins]
    low, high = np.array([each.interval for each in estimates]).T
    steps = np.array([histories[0][each[-1]]["steps"] for each in bins])
    warm_up = sum(any(history[each[0]].get("warm_up") for history in histories) for each in bins)
    return figures.Curve(steps, np.array([each.mean for each in estimates]), low, high, warm_up)

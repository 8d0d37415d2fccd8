"""A run's folder: what it holds, and writing and reading that. docs/formats.md lists the files."""

import csv
import json
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.evaluation import statistics
from harness.evaluation.matches import Match
from harness.evaluation.scores import Result
from harness.game import codes
from harness.policies import policy_file

if TYPE_CHECKING:
    from harness.display.figures import Curve

CONFIG, RESULT = policy_file.RUN_CONFIG, policy_file.RUN_RESULT
EPISODES, EVENTS, POPULATION, SOURCE = "episodes.csv", "events.csv", "population", "source"
METRICS, TENSORBOARD, INPUTS = "metrics.jsonl", "events.out.tfevents.harness", "inputs.json"
Row = dict[str, float]
_CURVE_POINTS = 100


class Digests(Model):
    layout: str
    training: str
    """Of all but the seed that went into a policy: two runs that share it are samples of one method."""
    partner: str


class RunConfig(Model):
    format: int = 1
    version: str
    command: str
    agent: str
    partner: str
    train_partner: str | None
    preset: str | None
    seats: tuple[int, ...]
    seeds: tuple[int, ...]
    code: str
    """A digest of how the agent behaves: of our behaviour versions, and of the user's source."""
    layouts: dict[str, Digests]
    settings: dict[str, dict[str, Any]]
    """Every setting of the learner, for each layout."""
    changed: tuple[str, ...] = ()
    """The settings that are not the learner's defaults."""


@dataclass(frozen=True)
class Run:
    """A finished run. Its `folder` is also a POLICY."""

    folder: Path

    @classmethod
    def open(cls, folder: files.PathLike) -> Run:
        path = Path(folder)
        if not (path / CONFIG).is_file():
            raise HarnessError(f"{path} is not a run: it has no {CONFIG}. Give a folder that harness run made.")
        if not (path / RESULT).is_file():
            raise HarnessError(f"The run {path} is not finished. Repeat its command to resume it.")
        return cls(path)

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def config(self) -> RunConfig:
        return RunConfig.parse(files.read_json(self.folder / CONFIG), self.folder / CONFIG)

    @cached_property
    def result(self) -> Result:
        try:
            return Result.parse(files.read_json(self.folder / RESULT), self.folder / RESULT)
        except HarnessError as error:
            raise HarnessError(f"{error} To score the run anew, delete that file and repeat its command.") from error

    def method_on(self, layout: str) -> tuple[str, set[str]]:
        """Runs that share this differ only in their seeds there."""
        return self.config.layouts[layout].training, self.inputs_on(layout)

    def inputs_on(self, layout: str) -> set[str]:
        """The digests of the files that the user's code read while it trained."""
        seeds = (policy_file.place(self.folder, layout, seed, suffix="") for seed in self.config.seeds)
        return {digest for folder in seeds for digest in read_inputs(folder).values()}

    def to_dict(self) -> dict[str, Any]:
        return {"run": str(self.folder), **self.result.model_dump()}


def read_inputs(folder: Path) -> dict[str, str]:
    """The digest of each file that the user's code read in one job."""
    read = files.read_json(folder / INPUTS, 1024 * files.MEGABYTE) if (folder / INPUTS).exists() else {}
    if not isinstance(read, dict):
        raise HarnessError(f"{folder / INPUTS} is damaged. Restore it, or train into a new --out.")
    return read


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


def append_metrics(folder: Path, rows: list[Row]) -> None:
    with (folder / METRICS).open("a") as metrics, (folder / TENSORBOARD).open("ab") as events:
        metrics.writelines(json.dumps(row) + "\n" for row in rows)
        _write_events(events, rows)


def read_metrics(folder: Path) -> list[Row]:
    lines = files.read_text(folder / METRICS, 1024 * files.MEGABYTE).splitlines()
    with suppress(OverflowError, ValueError):
        rows = [json.loads(line) for line in lines if line]
        if rows and all(map(_is_row, rows)):
            return rows
    raise HarnessError(f"{folder / METRICS} is damaged. Restore it, or train into a new --out.")


def read_histories(folder: Path, layout: str, seeds: Sequence[int]) -> list[list[Row]]:
    """Each seed's metrics."""
    return [read_metrics(policy_file.place(folder, layout, seed, suffix="")) for seed in seeds]


def curve(histories: Sequence[Sequence[Row]], metric: str) -> Curve:
    """A metric's mean over seeds, in up to 100 bins of epochs, with a 95% band."""
    from harness.display.figures import Curve

    epochs = min(map(len, histories))
    bins = np.array_split(np.arange(epochs), min(epochs, _CURVE_POINTS))
    values = np.array([[row.get(metric, np.nan) for row in history[:epochs]] for history in histories])
    estimates = [statistics.estimate(values[:, each].mean(axis=1, keepdims=True)) for each in bins]
    low, high = np.array([each.interval for each in estimates]).T
    steps = np.array([histories[0][each[-1]]["steps"] for each in bins])
    warm_up = sum(any(history[each[0]].get("warm_up") for history in histories) for each in bins)
    return Curve(steps, np.array([each.mean for each in estimates]), low, high, warm_up)


def _is_row(row: object) -> bool:
    if not isinstance(row, dict) or not {"steps", "score"} <= row.keys():
        return False
    return all(isinstance(each, int | float) and math.isfinite(each) for each in row.values())


def _write_events(stream: Any, rows: list[Row]) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(stream)
    for row in rows:
        values = [{"tag": name, "simple_value": value} for name, value in row.items() if name != "steps"]
        writer.write(
            Event(wall_time=time.time(), step=int(row["steps"]), summary={"value": values}).SerializeToString()
        )

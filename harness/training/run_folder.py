"""A run's folder: what it holds, and reading that back. docs/formats.md lists the files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.evaluation.scores import Result
from harness.training.request import setting_text

CONFIG, RESULT, EPISODES, EVENTS = "config.json", "result.json", "episodes.csv", "events.csv"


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
    """A digest of the agent's source."""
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

    def to_dict(self) -> dict[str, Any]:
        return {"run": str(self.folder), **self.result.model_dump()}


def labels(runs: Sequence[Run]) -> list[str]:
    """A name for each run: its agent, and each changed setting in which it differs from another on some layout."""

    def facts(config: RunConfig, layout: str) -> dict[str, Any]:
        return {"train_partner": config.train_partner, **config.settings[layout]}

    configs, seen = [run.config for run in runs], defaultdict(set)
    for config in configs:
        for layout in config.settings:
            for key, value in facts(config, layout).items():
                if key != "train_partner" or value:
                    seen[layout, key].add(setting_text(value))
    varied = dict.fromkeys(key for (_, key), values in seen.items() if len(values) > 1)

    def label(config: RunConfig) -> str:
        own = [facts(config, layout) for layout in config.settings]
        # A default is named too where the agent's other runs mostly depart from it, as along a grid.
        siblings = [each.changed for each in configs if each.agent == config.agent]
        swept = [key for key in own[0] if 2 * sum(key in each for each in siblings) >= len(siblings)]
        named = {*config.changed, *swept, *["train_partner"] * bool(config.train_partner)}
        keys = [key for key in varied if key in named]
        shown = {key: dict.fromkeys(setting_text(each[key]) for each in own) for key in keys}
        return " ".join([config.agent, *(f"{key}={'/'.join(values)}" for key, values in shown.items())])

    return [label(config) for config in configs]

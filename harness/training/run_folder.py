"""A run's folder: what it holds, and reading that back. docs/formats.md lists the files."""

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
    settings: dict[str, dict[str, Any]]
    """Every setting of the learner, for each layout."""


@dataclass(frozen=True)
class Run:
    """A finished run. Its `folder` is also a POLICY."""

    folder: Path

    @classmethod
    def open(cls, folder: files.PathLike) -> "Run":
        path = Path(folder)
        if not (path / CONFIG).is_file():
            raise HarnessError(
                f"{path} is not a run: it has no {CONFIG}. Give a folder that harness run made."
            )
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
        return Result.parse(files.read_json(self.folder / RESULT), self.folder / RESULT)

    def to_dict(self) -> dict[str, Any]:
        return {"run": str(self.folder), **self.result.model_dump()}


def labels(runs: Sequence[Run]) -> list[str]:
    """A name for each run: its agent, and whatever sets it apart from the others of that agent."""

    def facts(run: Run) -> dict[str, str]:
        config, by_layout = run.config, run.config.settings.values()
        settings = {
            key: "/".join(dict.fromkeys(setting_text(each[key]) for each in by_layout))
            for key in next(iter(by_layout))
        }
        return {"train_partner": str(config.train_partner), "partner": config.partner, **settings}

    named = []
    for run in runs:
        own, others = facts(run), [facts(other) for other in runs if other.config.agent == run.config.agent]
        differing = [
            f"{key}={value}" for key, value in own.items() if any(other.get(key) != value for other in others)
        ]
        named.append(" ".join([run.config.agent, *differing]))
    return named

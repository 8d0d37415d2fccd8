"""Saving a game as it goes: the recording, and beside it a `.ticks` file of how the clock kept time."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.episodes.recording import Recording, step_line

SUFFIX = ".ticks"
_MAX_BYTES = 4 * files.MEGABYTE


class TicksHeader(Model):
    format: int = 1
    step_ms: int
    members: tuple[int | None, int | None]
    """Which of its seeds or clones played for the agent in each seat, counted from 0."""


class Tick(Model):
    late_ms: float
    missed: tuple[int, ...] = ()
    """The seats whose agents had no action ready, and so stayed."""
    resumed: bool = False
    """It is the first after a reload or a restart."""


def read_ticks(recording: Path) -> list[Tick]:
    path = recording.with_suffix(SUFFIX)
    # What follows the last line break is nothing, or a line that a crash cut short.
    lines = files.read_text(path, _MAX_BYTES).split("\n")[:-1]
    try:
        TicksHeader.model_validate_json(lines[0])
        return [Tick.model_validate_json(line) for line in lines[1:]]
    except (IndexError, ValidationError) as error:
        raise HarnessError(f"{path} is damaged or from a newer version. Restore it, or upgrade.") from error


class GameFiles:
    """Goes on from what `path` holds already. Nothing is written before the first step."""

    def __init__(self, path: Path, opening: Recording, header: TicksHeader) -> None:
        self.path, self._header = path, header
        self.earlier = replace(opening, actions=Recording.load(path).actions) if path.exists() else opening
        self.ticks = read_ticks(path)[: len(self.earlier.actions)] if path.exists() else []
        self._open: list[BinaryIO] = []
        self._closing = ExitStack()

    def add(self, actions: Sequence[int], tick: Tick) -> None:
        self._open = self._open or self._begin()
        # The tick goes first, so that a crash between the two never leaves a step without one.
        for file, line in zip(self._open, (_line(tick), step_line(*actions)), strict=True):
            file.write(line.encode())
        self.ticks.append(tick)

    def close(self) -> None:
        self._closing.close()

    def _begin(self) -> list[BinaryIO]:
        so_far = self._header.model_dump_json() + "\n" + "".join(map(_line, self.ticks))
        paths = files.write(self.path.with_suffix(SUFFIX), so_far), self.earlier.save(self.path)
        return [self._closing.enter_context(path.open("ab", buffering=0)) for path in paths]


def _line(tick: Tick) -> str:
    return tick.model_dump_json(exclude_defaults=True) + "\n"

"""Recorded episodes. The rules are deterministic, so a start and the actions are the whole of one.

The file is JSON Lines: a header, then `[action of seat 0, action of seat 1]` for each step. So it can be
written as a game goes, and is whole after any line.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness.common import files
from harness.common.arrays import Ints, States
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.game.codes import CLOCK, N_ACTIONS
from harness.game.engine import Game
from harness.game.interface import Outcome
from harness.game.layouts import from_definition
from harness.policies.provenance import Provenance
from harness.policies.usage import Use, record_use

SUFFIX = ".jsonl"
MAX_STEPS = 100_000
_MAX_BYTES = 4 * files.MEGABYTE


class Seat(Model):
    name: str
    human: bool = False


class _Header(Model):
    format: int = 1
    layout: str
    definition: dict[str, Any]
    rules: Literal["auto", "manual"]
    horizon: int
    start: tuple[int, ...]
    seats: tuple[Seat, Seat]
    provenance: Provenance = Provenance()


@dataclass(frozen=True)
class Recording:
    game: Game
    start: States
    actions: Ints
    seats: tuple[Seat, Seat]
    provenance: Provenance
    """All that the players had seen, which a clone of them inherits."""

    def __post_init__(self) -> None:
        # Observations count down to the horizon, so it cannot come before the last step.
        if (end := int(self.start[CLOCK]) + len(self.actions)) > self.game.horizon:
            object.__setattr__(self, "game", Game(self.game.layout, self.game.rules, end))

    @cached_property
    def played(self) -> tuple[States, Outcome]:
        """Every state from the first to the last, and what each step gave."""
        return self.game.play_out(self.start, self.actions)

    @property
    def score(self) -> float:
        return float(self.played[1].reward.sum())

    @property
    def has_human(self) -> bool:
        return any(seat.human for seat in self.seats)

    def header_line(self) -> str:
        header = _Header(
            layout=self.game.layout.name,
            definition=dict(self.game.layout.definition),
            rules=self.game.rules,
            horizon=self.game.horizon,
            start=self.start.tolist(),
            seats=self.seats,
            provenance=self.provenance,
        )
        return header.model_dump_json() + "\n"

    def save(self, path: files.PathLike) -> Path:
        return files.write(Path(path), self.header_line() + "".join(step_line(*row) for row in self.actions))

    @classmethod
    def load(cls, path: files.PathLike) -> Recording:
        text = files.read_text(Path(path), _MAX_BYTES)
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        if len(lines) > 1 and not text.rstrip(" ").endswith(("]", "\n")):
            lines.pop()  # a crash cut the last step short
        if not 0 < len(lines) <= MAX_STEPS + 1:
            raise HarnessError(f"{path} must hold a header and at most {MAX_STEPS:,} steps.")
        stored, *steps = (_parse(path, number, line) for number, line in lines)
        header = _Header.parse(stored, path)
        for (number, _), step in zip(lines[1:], steps, strict=True):
            if not (isinstance(step, list) and len(step) == 2 and all(each in range(N_ACTIONS) for each in step)):
                raise HarnessError(f"{path}, line {number}: a step is two actions from 0 to 5, like [4, 5].")
        try:
            game = Game(from_definition(header.layout, header.definition), header.rules, header.horizon)
            start = game.to_state(header.start)
        except HarnessError as error:
            raise HarnessError(f"{path}: {error}") from error
        record_use(Use(Path(path).name, header.provenance))
        return cls(game, start, np.array(steps, np.int64).reshape(-1, 2), header.seats, header.provenance)


def step_line(action0: int, action1: int) -> str:
    return f"[{action0},{action1}]\n"


def _parse(path: files.PathLike, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path}, line {number}: this is not JSON, so not a recorded game.") from error

"""Training progress: a live bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from harness.cli.output import say

if TYPE_CHECKING:
    from harness.training.scheduler import Progress, Watcher

_SECONDS_BETWEEN_LINES = 5


class _Describer:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque(maxlen=20)

    def __call__(self, progress: Progress) -> str:
        if progress.evaluating:
            number, runs = progress.evaluating
            return f"evaluating run {number} of {runs}" if runs > 1 else "evaluating"
        parts = [f"{_short(progress.steps)} of {_short(progress.total_steps)} steps"]
        if progress.score is not None:
            self._recent.append((time.monotonic(), progress.steps))
            (then, before), (now, _) = self._recent[0], self._recent[-1]
            # A clone in a population counts one step, which says nothing of the rate to come.
            if now > then and progress.steps - before > len(self._recent):
                rate = (progress.steps - before) / (now - then)
                left = timedelta(seconds=round((progress.total_steps - progress.steps) / rate))
                parts += [f"{_short(rate)}/s", f"{left} left"]
            parts.append(f"score {progress.score:.0f}")
        if progress.total > 1:
            parts.append(f"{progress.finished} of {progress.total} policies")
        return ", ".join(parts)


def _short(count: float) -> str:
    return f"{count / 1e6:,.1f}M" if count >= 1e6 else f"{count / 1e3:.0f}k" if count >= 1e4 else f"{count:.0f}"


@contextmanager
def show_progress() -> Iterator[Watcher]:
    describe = _Describer()
    if not sys.stderr.isatty():
        due = 0.0

        def print_line(progress: Progress) -> None:
            nonlocal due
            line = describe(progress)
            if time.monotonic() >= due or progress.finished == progress.total or progress.evaluating:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                say(line)

        yield print_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn
    from rich.progress import Progress as Bar

    columns = (SpinnerColumn(), BarColumn(None), TextColumn("{task.description}"))
    with Bar(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("starting", total=None)

        def move_bar(progress: Progress) -> None:
            bar.update(task, description=describe(progress), completed=progress.steps, total=progress.total_steps + 1)

        yield move_bar

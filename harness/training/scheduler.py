"""Keeping every worker busy with slices until each job is finished or has failed."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from harness.common.errors import HarnessError
from harness.common.executors import Executor
from harness.training.journal import Journal
from harness.training.slices import Checkpoint, Slice, advance

_SLICE_SECONDS = 1.0


@dataclass(frozen=True)
class Progress:
    steps: int
    total_steps: int
    finished: int
    total: int
    score: float | None
    """The latest training score, or None before the first."""


Watcher = Callable[[Progress], None]


def train(journals: Sequence[Journal], executor: Executor, watcher: Watcher | None) -> dict[Journal, HarnessError]:
    """Returns the jobs that failed. The others have finished."""
    waiting = deque(journal for journal in journals if not journal.finished)
    running: dict[Future[Slice], Journal] = {}
    failures: dict[Journal, HarnessError] = {}
    # This process saves every slice, so with many workers the slices must be longer.
    seconds = _SLICE_SECONDS * max(1, executor.workers - 1)

    def report(score: float | None) -> None:
        if watcher:
            steps = [(journal.steps, journal.job.learner.steps) for journal in journals]
            done, total = map(sum, zip(*steps, strict=True))
            watcher(Progress(done, total, sum(now >= goal for now, goal in steps), len(journals), score))

    def submit(journal: Journal, checkpoint: Checkpoint | None) -> None:
        running[executor.submit(advance, journal.job, checkpoint, seconds)] = journal

    checkpoints = {journal: journal.resume() for journal in waiting}
    report(None)
    while waiting or running:
        while waiting and len(running) < executor.workers:
            journal = waiting.popleft()
            submit(journal, checkpoints.pop(journal))
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            journal = running.pop(future)
            try:
                done = future.result()
            except HarnessError as error:
                failures[journal] = error
                continue
            journal.add(done)
            report(sum(row["score"] for row in done.rows) / len(done.rows))
            if isinstance(done.outcome, Checkpoint):
                checkpoints[journal] = done.outcome
                waiting.appendleft(journal)
    return failures

"""Keeping every worker busy with slices until each job is finished or has failed."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from harness.common.errors import HarnessError
from harness.common.executors import Executor
from harness.training.journal import Journal
from harness.training.slices import Checkpoint, Job, Slice, advance

_SLICE_SECONDS = 1.0


@dataclass(frozen=True)
class Progress:
    steps: int
    total_steps: int
    finished: int
    total: int
    score: float | None
    """The latest training score, or None before the first."""
    evaluating: tuple[int, int] | None = None
    """Once training is over: which run is being scored, from 1, and of how many."""

    @classmethod
    def of(
        cls, journals: Sequence[Journal], score: float | None = None, evaluating: tuple[int, int] | None = None
    ) -> Progress:
        steps = [(journal.steps, journal.job.learner.steps) for journal in journals]
        done, total = map(sum, zip(*steps, strict=True))
        return cls(done, total, sum(now >= goal for now, goal in steps), len(journals), score, evaluating)


Watcher = Callable[[Progress], None]


def train(journals: Sequence[Journal], executor: Executor, watcher: Watcher | None) -> dict[Journal, HarnessError]:
    """Returns the jobs that failed. The others have finished."""
    waiting = [journal for journal in journals if not journal.finished]
    running: dict[Future[Slice], tuple[Journal, Job]] = {}
    failures: dict[Journal, HarnessError] = {}
    # This process saves every slice, so with many workers the slices must be longer.
    seconds = _SLICE_SECONDS * max(1, executor.workers - 1)

    def report(score: float | None) -> None:
        if watcher:
            watcher(Progress.of(journals, score))

    def submit(journal: Journal, job: Job, checkpoint: Checkpoint | None) -> None:
        running[executor.submit(advance, job, checkpoint, seconds)] = journal, job

    def start(journal: Journal) -> None:
        if failed := [failures[each] for each in journal.population if each in failures]:
            failures[journal] = failed[0]
        elif journal.adopt_twin():
            report(None)
        else:
            try:
                submit(journal, journal.job_with_population(), checkpoints.pop(journal))
            except HarnessError as error:
                failures[journal] = error

    def next_ready() -> Journal | None:
        unsettled = {*waiting, *(journal for journal, _ in running.values())}
        return next((journal for journal in waiting if unsettled.isdisjoint(journal.population)), None)

    checkpoints = {journal: journal.resume() for journal in waiting}
    report(None)
    while waiting or running:
        while len(running) < executor.workers and (ready := next_ready()):
            waiting.remove(ready)
            start(ready)
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            journal, job = running.pop(future)
            try:
                done = future.result()
            except HarnessError as error:
                failures[journal] = error
                continue
            journal.add(done)
            report(sum(row["score"] for row in done.rows) / len(done.rows))
            if isinstance(done.outcome, Checkpoint):
                submit(journal, job, done.outcome)
    return failures

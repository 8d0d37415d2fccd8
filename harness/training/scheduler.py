"""Carrying out plans: keep every worker busy with slices of what is unfinished, and then evaluate each run."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from filelock import BaseFileLock, FileLock, Timeout

from harness.common.cores import core_count
from harness.common.errors import HarnessError
from harness.common.executors import MAX_WORKERS, Executor, open_executor
from harness.training.jobs import Checkpoint, Job, JobFolder, Slice, train_slice
from harness.training.options import SharedOptions
from harness.training.plan import Plan
from harness.training.run_folder import RESULT, Run

_SLICE_SECONDS, _SECONDS_BETWEEN_TRIES = 1.0, 0.2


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


Watcher = Callable[[Progress], None]


def carry_out(plans: Sequence[Plan], options: SharedOptions, ray: str | None = None) -> list[Run | HarnessError]:
    """Train and evaluate whatever is unfinished. One plan's failure leaves the others be."""
    scheduler = _Scheduler(plans, options.progress)
    unfinished = sum(not job.finished for job in scheduler.jobs)
    # The executor comes first, so that a bad `workers` or `ray` leaves no folder.
    with open_executor(unfinished, options.workers, ray if unfinished else None) as executor:
        scheduler.train(executor, 1 if ray else min(core_count(), options.workers or MAX_WORKERS))
    scheduler.evaluate()
    return [scheduler.errors.get(plan) or Run(plan.folder) for plan in plans]


class _Scheduler:
    """A run is locked only while it is worked on, and no lock is waited for while another is held."""

    def __init__(self, plans: Sequence[Plan], watcher: Watcher | None) -> None:
        self.errors: dict[Plan, HarnessError] = {}
        self._watcher, self._jobs_of = watcher, {plan: plan.job_folders() for plan in plans}
        self.jobs = {job: plan for plan in plans for job in self._jobs_of[plan]}
        self._unopened = [plan for plan in plans if not all(job.finished for job in self._jobs_of[plan])]
        self._locks: dict[Plan, BaseFileLock] = {}
        self._waited_for: set[Plan] = set()
        self._waiting: dict[JobFolder, Checkpoint | None] = {}
        self._running: dict[Future[Slice], tuple[JobFolder, Job]] = {}

    def train(self, executor: Executor, cores: int) -> None:
        # This process saves every slice, so with many workers the slices must be longer.
        seconds = _SLICE_SECONDS * max(1, executor.workers - 1)

        def submit(folder: JobFolder, job: Job, checkpoint: Checkpoint | None) -> None:
            # Cores that no other job needs are this one's. A cluster's job has the one that it asks for.
            sharing = min(executor.workers, len(self._running) + len(self._waiting) + len(self._unopened) + 1)
            given = replace(job, context=replace(job.context, cores=max(1, cores // sharing)))
            self._running[executor.submit(train_slice, given, checkpoint, seconds)] = folder, job

        try:
            while self._unopened or self._waiting or self._running:
                self._unlock_idle_runs()
                free = len(self._running) < executor.workers
                if free and (folder := self._next_ready()):
                    with self._failing_alone(folder):
                        self._start(folder, submit)
                elif free and self._open_next_run():
                    self._report()
                elif not self._running:
                    time.sleep(_SECONDS_BETWEEN_TRIES)
                else:
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        folder, job = self._running.pop(future)
                        with self._failing_alone(folder):
                            folder.add(done := future.result())
                            self._report(sum(row["score"] for row in done.rows) / len(done.rows))
                            if isinstance(done.outcome, Checkpoint):
                                submit(folder, job, done.outcome)
        finally:
            for lock in self._locks.values():
                lock.release()

    def evaluate(self) -> None:
        unscored = [plan for plan in self._jobs_of if plan not in self.errors and not (plan.folder / RESULT).exists()]
        for number, plan in enumerate(unscored, 1):
            self._report(evaluating=(number, len(unscored)))
            with FileLock(plan.folder / ".lock"), self._failing_alone(self._jobs_of[plan][0]):
                if not (plan.folder / RESULT).exists():
                    plan.begin()
                    plan.conclude()

    def _open_next_run(self) -> bool:
        for plan in self._unopened:
            plan.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(plan.folder / ".lock")
            with suppress(Timeout):
                lock.acquire(blocking=False)
                self._locks[plan] = lock
                self._unopened.remove(plan)
                plan.begin()
                for job in self._jobs_of[plan]:
                    if job.finished:  # perhaps by another process, since this one began
                        job.steps = job.job.learner.steps
                    else:
                        self._waiting[job] = job.resume()
                return True
            if plan not in self._waited_for:
                self._waited_for.add(plan)
                logging.getLogger("harness").warning("Another process is working on %s. Waiting for it.", plan.folder)
        return False

    def _unsettled(self) -> set[JobFolder]:
        return {*self._waiting, *(folder for folder, _ in self._running.values())}

    def _next_ready(self) -> JobFolder | None:
        unsettled = self._unsettled()
        return next((folder for folder in self._waiting if unsettled.isdisjoint(folder.population)), None)

    def _unlock_idle_runs(self) -> None:
        for plan in self._locks.keys() - {self.jobs[folder] for folder in self._unsettled()}:
            self._locks.pop(plan).release()

    def _start(self, folder: JobFolder, submit: Callable[[JobFolder, Job, Checkpoint | None], None]) -> None:
        checkpoint = self._waiting.pop(folder)
        if folder.copy_from_other_run():
            self._report()
        elif all(member.finished for member in folder.population):  # or else one has failed
            submit(folder, folder.job_with_population(), checkpoint)

    @contextmanager
    def _failing_alone(self, folder: JobFolder) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.errors.setdefault(self.jobs[folder], error)

    def _report(self, score: float | None = None, evaluating: tuple[int, int] | None = None) -> None:
        if self._watcher:
            steps = [(folder.steps, folder.job.learner.steps) for folder in self.jobs]
            done, total = map(sum, zip(*steps, strict=True))
            self._watcher(Progress(done, total, sum(now >= goal for now, goal in steps), len(steps), score, evaluating))

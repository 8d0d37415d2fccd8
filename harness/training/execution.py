"""Carrying out plans: lock their folders, train what is unfinished, and evaluate."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.executors import open_executor
from harness.training import scheduler
from harness.training.journal import Journal
from harness.training.plan import Plan
from harness.training.run_folder import CONFIG, RESULT, Run


def carry_out(
    plans: Sequence[Plan], workers: int | None, ray: str | None, watcher: scheduler.Watcher | None
) -> list[Run | HarnessError]:
    """Train and evaluate whatever is unfinished. One plan's failure leaves the others be."""
    jobs = sum(not journal.finished for plan in plans for journal in _journals(plan))
    with ExitStack() as locks:
        # The executor comes first, so that a bad `workers` or `ray` leaves no folder.
        with open_executor(jobs, workers, ray if jobs else None) as executor:
            # Locks are taken in one order, so that two sweeps cannot wait for each other.
            for folder in sorted(plan.folder for plan in plans):
                locks.enter_context(_locked(folder))
            journals = {plan: _open_journals(plan) for plan in plans}
            everything = list(chain(*journals.values()))
            trained = all(journal.finished for journal in everything)
            failures = {} if trained else scheduler.train(everything, executor, watcher)
        errors = {plan: failures[each] for plan in plans for each in reversed(journals[plan]) if each in failures}
        unscored = [plan for plan in plans if plan not in errors and not (plan.folder / RESULT).exists()]
        for number, plan in enumerate(unscored, 1):
            if watcher:
                watcher(scheduler.Progress.of(everything, evaluating=(number, len(unscored))))
            try:
                plan.conclude()
            except HarnessError as error:
                errors[plan] = error
    return [errors.get(plan) or Run(plan.folder) for plan in plans]


def _journals(plan: Plan) -> list[Journal]:
    populations = {name: [Journal(plan.folder, job) for job in jobs] for name, jobs in plan.populations.items()}
    agents = [Journal(plan.folder, job, populations[job.context.game.layout.name]) for job in plan.jobs]
    return [*chain(*populations.values()), *agents]


def _open_journals(plan: Plan) -> list[Journal]:
    if not (plan.folder / CONFIG).exists():
        files.write(plan.folder / CONFIG, files.to_json(plan.config().model_dump()))
    journals = _journals(plan)
    for journal in journals:
        journal.adopt_twin()
    return journals


def _locked(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        with lock.acquire(blocking=False):
            return lock
    except Timeout:
        logging.getLogger("harness").warning("Another process is working on %s. Waiting for it.", folder)
        return lock

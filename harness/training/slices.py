"""Training in slices: a pure function from one checkpoint to the next.

So a slice can run anywhere, a lost worker costs one slice, and every run exercises its own resuming.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.common.arrays import Array
from harness.common.cores import single_threaded
from harness.common.errors import HarnessError, blaming
from harness.policies import policy_file
from harness.policies.loading import announce
from harness.policies.provenance import Provenance, watching
from harness.training.learner import Context, Learner, Trainer

Row = dict[str, float]


@dataclass(frozen=True)
class Job:
    """The training of one policy."""

    method: str
    learner: Learner
    context: Context
    allow_held_out: bool
    digest: str
    """Jobs with equal digests make equal policies."""
    inherited: Provenance = field(default_factory=Provenance)
    """What the learner's code loaded when it was imported."""
    in_population: bool = False


@dataclass(frozen=True)
class Checkpoint:
    arrays: Mapping[str, Array]
    provenance: Provenance


@dataclass(frozen=True)
class Slice:
    rows: list[Row]
    """The metrics of each epoch."""
    outcome: Checkpoint | dict[str, bytes]
    """Where to go on from or, once training is over, the policy files by name. The last policy has none."""


def advance(job: Job, checkpoint: Checkpoint | None, seconds: float) -> Slice:
    context, rows = job.context, []
    provenance = (
        checkpoint.provenance
        if checkpoint
        else Provenance(method=job.method, seed=context.seed).including([job.inherited])
    )
    with blaming(f"The agent {job.method}"), watching(job.allow_held_out) as touched:
        for partners in context.company:
            announce(partners)
        trainer = job.learner.start(context)
        # Numbers that overflow are reported as divergence, so NumPy need not warn of them.
        with single_threaded(), np.errstate(all="ignore"):
            if checkpoint:
                trainer.restore(checkpoint.arrays)
            else:
                policy_file.encode(trainer.network(), context.game, provenance)  # fail now if it could not be saved
            deadline, arrays = time.monotonic() + seconds, None
            while arrays is None and provenance.steps < job.learner.steps:
                rows.append(_epoch(trainer, provenance.steps))
                provenance = provenance.model_copy(update={"steps": int(rows[-1]["steps"])})
                if time.monotonic() >= deadline and provenance.steps < job.learner.steps:
                    arrays = trainer.checkpoint()
        provenance = provenance.including(use.provenance for use in touched)
        if arrays is None:
            return Slice(rows, _policy_files(job, trainer, provenance))
        return Slice(rows, Checkpoint({name: np.array(value, order="C") for name, value in arrays.items()}, provenance))


def _policy_files(job: Job, trainer: Trainer, provenance: Provenance) -> dict[str, bytes]:
    snapshots = trainer.snapshots() if job.in_population else {}
    policies = {**snapshots, "": trainer.network()}
    borrowed = {each.digest: each.provenance.steps for partners in job.context.company for each in partners.members}
    # A job's distinct policies share its steps, so that those of a population add up.
    share, rest = divmod(
        provenance.steps + sum(borrowed.values()), 1 + len({each.digest for each in snapshots.values()})
    )
    return {
        name: policy_file.encode(
            policy, job.context.game, provenance.model_copy(update={"steps": share if name else share + rest})
        )
        for name, policy in policies.items()
    }


def _epoch(trainer: Trainer, steps_before: int) -> Row:
    row = {name: float(value) for name, value in trainer.epoch().items()}
    if not row.get("steps", 0) > steps_before or "score" not in row:
        raise HarnessError("A trainer's epoch must return a 'score', and the 'steps' so far, which must grow.")
    if not all(map(math.isfinite, row.values())):
        raise HarnessError(f"Training diverged at step {steps_before:,}. Lower learning_rate or the rewards' scale.")
    return row | {"steps": int(row["steps"])}

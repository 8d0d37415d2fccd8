"""A job: the training of one policy, and its files.

It trains in slices, each a pure function from one checkpoint to the next. So a slice can run anywhere, a lost worker
costs one slice, and only the parent touches the disk.
"""

import glob
import json
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from harness.common import files
from harness.common.arrays import Array
from harness.common.cores import single_threaded
from harness.common.errors import HarnessError, blaming
from harness.common.imports import Namespace
from harness.game.engine import Game
from harness.policies import policy_file
from harness.policies.loading import load_policy, record_policy
from harness.policies.mixture import Mixture
from harness.policies.provenance import Provenance
from harness.policies.usage import Use, record_use, watching
from harness.training import run_folder
from harness.training.learner import Context, Learner, Trainer
from harness.training.run_folder import INPUTS, METRICS, POPULATION, TENSORBOARD, Row

_DIGEST_LENGTH = 64
_BESIDE_CODE = "{code}/"


@dataclass(frozen=True)
class Job:
    method: str
    learner: Learner
    context: Context
    allow_held_out: bool = False
    digest: str = ""
    """Jobs with equal digests make equal policies, if the files that they read are equal too."""
    imported: tuple[Use, ...] = ()
    """What the learner's code loaded when it was imported."""
    code_folder: str = os.curdir
    reusable: bool = True
    in_population: bool = False


@dataclass(frozen=True)
class Checkpoint:
    arrays: Mapping[str, Array]
    provenance: Provenance
    borrowed: dict[str, int]
    """The steps of each policy that it has trained with or started from."""


@dataclass(frozen=True)
class Slice:
    rows: list[Row]
    """The metrics of each epoch."""
    outcome: Checkpoint | dict[str, bytes]
    """Where to go on from or, once training is over, the policy files by name. The last policy has none."""
    inputs: dict[str, str] = field(default_factory=dict, compare=False)
    """The digest of each file that the user's code read."""


def train_slice(job: Job, checkpoint: Checkpoint | None, seconds: float) -> Slice:
    context, rows = job.context, []
    before = checkpoint or Checkpoint({}, Provenance(method=job.method, seed=context.seed), {})
    steps = before.provenance.steps
    with blaming(f"The agent {job.method}"), watching(job.allow_held_out) as usage:
        for use in job.imported:
            record_use(use)
        for partners in context.all_partners:
            record_policy(partners)
        trainer = _own_learner(job).start(context)
        # Numbers that overflow are reported as divergence, so NumPy need not warn of them.
        with single_threaded(), np.errstate(all="ignore"):
            if checkpoint:
                trainer.restore(checkpoint.arrays)
            else:
                policy_file.encode(trainer.network(), context.game, before.provenance)  # fail now if it cannot be saved
            deadline, arrays = time.monotonic() + seconds, None
            while arrays is None and steps < job.learner.steps:
                rows.append(_epoch(trainer, steps))
                steps = int(rows[-1]["steps"])
                if time.monotonic() >= deadline and steps < job.learner.steps:
                    arrays = trainer.checkpoint()
        provenance = before.provenance.including([usage.provenance]).model_copy(update={"steps": steps})
        borrowed = before.borrowed | dict(each for use in usage.uses for each in use.steps)
        if arrays is None:
            outcome: Checkpoint | dict[str, bytes] = _policy_files(job, trainer, provenance, sum(borrowed.values()))
        else:
            copies = {name: np.array(value, order="C") for name, value in arrays.items()}
            outcome = Checkpoint(copies, provenance, borrowed)
    return Slice(rows, outcome, {_portable(path, job): files.path_digest(Path(path)) for path in usage.inputs})


def train_alone(learner: Learner, game: Game, train: Callable[[Job], Slice]) -> list[Slice]:
    """Outside any run, and with `bc_train`: each member of the learner's population, and last the learner."""

    def job(each: Learner, seed: int, in_population: bool) -> Job:
        partner = load_policy("bc_train", game) if each.needs_partner else None
        return Job(type(learner).__name__, each, Context(game, partner, seed), in_population=in_population)

    with tempfile.TemporaryDirectory() as scratch:
        members = [JobFolder(Path(scratch), job(each, seed, True)) for seed, each in learner.population().items()]
        slices = []
        for member in members:
            member.resume()
            slices.append(train(member.job))
            member.add(slices[-1])
        return [*slices, train(JobFolder(Path(scratch), job(learner, 0, False), members).job_with_population())]


def _own_learner(job: Job) -> Learner:
    """Each job runs the user's modules anew. So no cache of theirs hides what it loads, and no job affects another."""
    kind = type(job.learner)
    if not (shared := Namespace.holding(kind)):
        return job.learner
    own: type[Learner] = _namespace_for(shared, job.digest).twin_of(kind)
    return own.model_construct(job.learner.model_fields_set, **dict(job.learner))


@lru_cache(maxsize=8)
def _namespace_for(shared: Namespace, job_digest: str) -> Namespace:
    return shared.again()


def _epoch(trainer: Trainer, steps_before: int) -> Row:
    row = {name: float(value) for name, value in trainer.epoch().items()}
    if not row.get("steps", 0) > steps_before or "score" not in row:
        raise HarnessError("A trainer's epoch must return a 'score', and the 'steps' so far, which must grow.")
    if not all(map(math.isfinite, row.values())):
        raise HarnessError(f"Training diverged at step {steps_before:,}. Lower learning_rate or the rewards' scale.")
    return row | {"steps": int(row["steps"])}


def _policy_files(job: Job, trainer: Trainer, provenance: Provenance, borrowed_steps: int) -> dict[str, bytes]:
    snapshots = trainer.snapshots() if job.in_population else {}
    policies = {**snapshots, "": trainer.network()}
    # A job's distinct policies share its steps, so that those of a population add up.
    share, rest = divmod(provenance.steps + borrowed_steps, 1 + len({each.digest for each in snapshots.values()}))
    return {
        name: policy_file.encode(
            policy, job.context.game, provenance.model_copy(update={"steps": share if name else share + rest})
        )
        for name, policy in policies.items()
    }


def _portable(path: str, job: Job) -> str:
    """An absolute path is kept as seen from the user's code, so that a project can move."""
    with suppress(ValueError):  # on another drive
        if Path(path).is_absolute():
            return _BESIDE_CODE + os.path.relpath(path, job.code_folder)
    return path


class JobFolder:
    """A job's metrics, TensorBoard events and checkpoint, and at last its policy."""

    def __init__(self, run: Path, job: Job, population: Sequence[JobFolder] = ()) -> None:
        """`job` cannot start before the jobs of its `population` have finished."""
        self.run, self.job, self.population = run, job, population
        where = run / POPULATION if job.in_population else run
        self.folder = policy_file.place(where, job.context.game.layout.name, job.context.seed, suffix="")
        self.steps = job.learner.steps if self.finished else 0
        self._logs = (self.folder / METRICS, self.folder / TENSORBOARD)
        self._checkpoint, self._stamp = self.folder / "checkpoint", self.folder / "job.sha256"

    @property
    def finished(self) -> bool:
        return _is_finished(self.folder)

    def is_current(self, folder: Path | None = None) -> bool:
        """Whether every file that was read, here or in another run's `folder`, is still as it was."""
        for name, digest in run_folder.read_inputs(folder or self.folder).items():
            beside = name.startswith(_BESIDE_CODE)
            path = Path(self.job.code_folder, name.removeprefix(_BESIDE_CODE)) if beside else Path(name)
            if files.path_digest(path) != digest:
                return False
        return True

    def copy_from_other_run(self) -> bool:
        """If another run has finished the same job, take its files, so that more seeds cost only more."""
        stamps = self.run.parent.glob(f"*/{glob.escape(str(self._stamp.relative_to(self.run)))}")
        for stamp in stamps if self.job.reusable else ():
            same = _is_finished(stamp.parent) and stamp.read_bytes() == self.job.digest.encode()
            if same and _is_whole(stamp.parent) and self.is_current(stamp.parent):
                shutil.copytree(stamp.parent, self.folder, dirs_exist_ok=True)
                self._finish({name: path.read_bytes() for name, path in _policies(stamp.parent).items()})
                return True
        return False

    def job_with_population(self) -> Job:
        if not self.population:
            return self.job
        game = self.job.context.game
        paths = [path for member in self.population for path in _policies(member.folder).values()]
        members = [policy_file.PolicyFile.read(path).member(game) for path in paths]
        return replace(self.job, context=replace(self.job.context, population=Mixture(game, POPULATION, members)))

    def resume(self) -> Checkpoint | None:
        """The last checkpoint, if any. Metrics that were written after it are dropped."""
        files.write(self._stamp, self.job.digest)
        for draft in self.folder.glob(".*.draft"):
            draft.unlink()
        checkpoint, lengths = self._read_checkpoint() or (None, (0, 0))
        for path, length in zip(self._logs, lengths, strict=True):
            path.touch()
            os.truncate(path, length)
        self.steps = checkpoint.provenance.steps if checkpoint else 0
        return checkpoint

    def add(self, done: Slice) -> None:
        run_folder.append_metrics(self.folder, done.rows)
        known = run_folder.read_inputs(self.folder)
        # A file that changed midway matches nothing from then on.
        read = {
            name: digest if known.get(name, digest) == digest else "changed" for name, digest in done.inputs.items()
        }
        if known | read != known:
            files.write(self.folder / INPUTS, files.to_json(known | read))
        if isinstance(done.outcome, dict):
            self._finish(done.outcome)
            return
        self.steps = done.outcome.provenance.steps
        lengths = [path.stat().st_size for path in self._logs]
        notes = json.dumps([done.outcome.provenance.model_dump(), done.outcome.borrowed, lengths]).encode()
        body = notes + b"\n" + safetensors.numpy.save(dict(done.outcome.arrays))
        files.write(self._checkpoint, files.digest(body, self.job.digest).encode() + body)

    def _finish(self, policies: dict[str, bytes]) -> None:
        # The one with no name comes last, since it marks the job finished.
        for name, content in sorted(policies.items(), reverse=True):
            stem = "-".join(filter(None, (self.folder.name, name)))
            files.write(self.folder.with_name(stem + policy_file.suffix_of(content)), content)
        self._checkpoint.unlink(missing_ok=True)
        self.steps = self.job.learner.steps

    def _read_checkpoint(self) -> tuple[Checkpoint, list[int]] | None:
        if not self._checkpoint.exists():
            return None
        content = self._checkpoint.read_bytes()
        digest, body = content[:_DIGEST_LENGTH], content[_DIGEST_LENGTH:]
        if digest == files.digest(body, self.job.digest).encode():
            notes, _, arrays = body.partition(b"\n")
            provenance, borrowed, lengths = json.loads(notes)
            if all(
                path.exists() and path.stat().st_size >= size for path, size in zip(self._logs, lengths, strict=True)
            ):
                return Checkpoint(safetensors.numpy.load(arrays), Provenance(**provenance), borrowed), lengths
        logging.getLogger("harness").warning("The checkpoint in %s is damaged, so that seed starts again.", self.folder)
        return None


def _policies(folder: Path) -> dict[str, Path]:
    """A job's policy files, beside its `folder`, under the names that its last slice gave them."""
    paths = (path for pattern in ("-*", ".*") for path in sorted(folder.parent.glob(folder.name + pattern)))
    return {path.stem.partition("-")[2]: path for path in paths if path.suffix in policy_file.SUFFIXES}


def _is_finished(folder: Path) -> bool:
    return any(folder.with_suffix(suffix).exists() for suffix in policy_file.SUFFIXES)


def _is_whole(folder: Path) -> bool:
    """Whether a finished job's files can still be read. Damage must not spread to a new run."""
    with suppress(HarnessError):
        for path in _policies(folder).values():
            policy_file.PolicyFile.read(path)
        return bool(run_folder.read_metrics(folder))
    return False

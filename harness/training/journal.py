"""One policy's files in a run: its metrics, TensorBoard events and checkpoint, and at last the policy."""

import glob
import json
import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import safetensors.numpy

from harness.common import files
from harness.common.errors import HarnessError
from harness.policies import policy_file
from harness.policies.mixture import Mixture
from harness.policies.provenance import Provenance
from harness.training.metrics import EVENTS, METRICS, append_metrics, read_metrics
from harness.training.slices import Checkpoint, Job, Slice

POPULATION = "population"
_DIGEST_LENGTH = 64


class Journal:
    def __init__(self, run: Path, job: Job, population: Sequence[Journal] = ()) -> None:
        """`job` cannot start before the jobs of its `population` have finished."""
        self.run, self.job, self.population = run, job, population
        self.policy = policy_file.place(
            run / POPULATION if job.in_population else run, job.context.game.layout.name, job.context.seed
        )
        self.folder = self.policy.with_suffix("")
        self.steps = job.learner.steps if self.finished else 0
        self._metrics, self._checkpoint = self.folder / METRICS, self.folder / "checkpoint"
        self._events, self._stamp = self.folder / EVENTS, self.folder / "job.sha256"

    @property
    def finished(self) -> bool:
        return self.policy.exists()

    def adopt_twin(self) -> bool:
        """Copy the same job's files from a run that has finished it, so that more seeds cost only more."""
        if self.finished:
            return True
        for stamp in self.run.parent.glob(f"*/{glob.escape(str(self._stamp.relative_to(self.run)))}"):
            twin = stamp.parent.with_suffix(self.policy.suffix)
            if twin.exists() and stamp.read_bytes() == self.job.digest.encode() and _is_whole(twin):
                shutil.copytree(stamp.parent, self.folder, dirs_exist_ok=True)
                self._finish({name: path.read_bytes() for name, path in _policies(twin).items()})
                return True
        return False

    def job_with_population(self) -> Job:
        if not self.population:
            return self.job
        game = self.job.context.game
        paths = [path for journal in self.population for path in _policies(journal.policy).values()]
        members = [policy_file.PolicyFile.read(path).member(game) for path in paths]
        return replace(self.job, context=replace(self.job.context, population=Mixture(game, POPULATION, members)))

    def resume(self) -> Checkpoint | None:
        """The last checkpoint, if any. Metrics that were written after it are dropped."""
        files.write(self._stamp, self.job.digest)
        for draft in self.folder.glob(".*.draft"):
            draft.unlink()
        checkpoint, lengths = self._read_checkpoint() or (None, (0, 0))
        for path, length in zip((self._metrics, self._events), lengths, strict=True):
            path.touch()
            os.truncate(path, length)
        self.steps = checkpoint.provenance.steps if checkpoint else 0
        return checkpoint

    def add(self, done: Slice) -> None:
        append_metrics(self.folder, done.rows)
        if isinstance(done.outcome, dict):
            self._finish(done.outcome)
            return
        self.steps = done.outcome.provenance.steps
        lengths = [path.stat().st_size for path in (self._metrics, self._events)]
        notes = json.dumps([done.outcome.provenance.model_dump(), lengths]).encode()
        body = notes + b"\n" + safetensors.numpy.save(dict(done.outcome.arrays))
        files.write(self._checkpoint, files.digest(body, self.job.digest).encode() + body)

    def _finish(self, policies: dict[str, bytes]) -> None:
        for name, content in policies.items():
            if name:
                files.write(self.policy.with_stem(f"{self.policy.stem}-{name}"), content)
        files.write(self.policy, policies[""])  # last, since it marks the job finished
        self._checkpoint.unlink(missing_ok=True)
        self.steps = self.job.learner.steps

    def _read_checkpoint(self) -> tuple[Checkpoint, list[int]] | None:
        if not self._checkpoint.exists():
            return None
        content = self._checkpoint.read_bytes()
        digest, body = content[:_DIGEST_LENGTH], content[_DIGEST_LENGTH:]
        if digest == files.digest(body, self.job.digest).encode():
            notes, _, arrays = body.partition(b"\n")
            provenance, lengths = json.loads(notes)
            logs = zip((self._metrics, self._events), lengths, strict=True)
            if all(path.exists() and path.stat().st_size >= length for path, length in logs):
                return Checkpoint(safetensors.numpy.load(arrays), Provenance(**provenance)), lengths
        logging.getLogger("harness").warning("The checkpoint in %s is damaged, so that seed starts again.", self.folder)
        return None


def _policies(last: Path) -> dict[str, Path]:
    """A finished job's policy files, under the names that its last slice gave them."""
    snapshots = sorted(last.parent.glob(f"{last.stem}-*{last.suffix}"))
    return {path.stem.partition("-")[2]: path for path in (*snapshots, last)}


def _is_whole(policy: Path) -> bool:
    """Whether a finished job's files can still be read. Damage must not spread to a new run."""
    with suppress(HarnessError):
        for path in _policies(policy).values():
            policy_file.PolicyFile.read(path)
        return bool(read_metrics(policy.with_suffix("")))
    return False

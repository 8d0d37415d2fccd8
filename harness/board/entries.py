"""An entry's folder, and every check on it that needs no play. docs/formats.md lists the files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model, Typed, normal_keys
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval, Score
from harness.policies.names import CODE_FILE, MANIFEST
from harness.policies.provenance import Provenance

SCORES = "scores.json"
NAME = r"[a-z0-9][a-z0-9_-]{0,39}"
MAX_SEEDS = 20
MAX_FILE_BYTES, MAX_ENTRY_BYTES = 8 * files.MEGABYTE, 50 * files.MEGABYTE
_POLICY_PATH = rf"({'|'.join(PROTOCOL.layouts)})/seed\d{{1,10}}\.(safetensors|onnx)"
_NEVER_READ = {"README.md", "LICENSE", ".DS_Store"}

Line = Annotated[str, Field(max_length=200)]
Link = Annotated[str, Field(max_length=500, pattern=r"^https?://\S+$")]


class Manifest(Typed):
    """What the authors say. They may edit it."""

    format: int = 1
    name: str
    protocol: str
    kind: Literal["weights", "code"] = "weights"
    description: Annotated[str, Field(max_length=1000)] = ""
    authors: Annotated[tuple[Line, ...], Field(max_length=100)] = ()
    licence: Line = ""
    links: Annotated[tuple[Link, ...], Field(max_length=20)] = ()
    command: Annotated[str, Field(max_length=10_000)] = ""
    training: Provenance
    files: dict[str, str]
    """The SHA-256 of each policy file."""


class Scores(Model):
    """What the harness found."""

    format: int = 1
    protocol: str
    layouts: Annotated[tuple[Score, ...], Field(min_length=1)]
    overall: Interval
    robustness: Annotated[dict[str, float], Field(min_length=1)]
    """The mean over layouts with each partner of the suite."""
    seeds: int
    """The fewest policies that act differently, on any of its layouts."""
    recorded: Provenance
    """What the policy files say that they have seen."""
    seal: str = ""

    def sealed(self, manifest: Manifest) -> Scores:
        """With a checksum that ties these scores to those files. It shows an edit; only a replay shows a forgery."""
        whole = Scores.parse(self.model_dump(), SCORES)
        return whole.model_copy(update={"seal": whole.expected_seal(manifest)})

    def expected_seal(self, manifest: Manifest) -> str:
        return files.digest(self.stored(exclude={"seal"}), manifest.files, manifest.kind)


@dataclass(frozen=True)
class Entry:
    folder: Path
    manifest: Manifest
    scores: Scores
    label: str = ""
    """Its name on a board where a shipped entry has its own."""

    @classmethod
    def read(cls, folder: Path, label: str = "") -> Entry:
        """Check the schema, the paths and the limits. `check_untouched` does the hashes."""
        present = _plain_files(folder)
        manifest = Manifest.parse(_json(folder / MANIFEST), folder / MANIFEST)
        scores = Scores.parse(_json(folder / SCORES), folder / SCORES)
        if other := {manifest.protocol, scores.protocol} - {PROTOCOL.id}:
            raise HarnessError(
                f"{folder} has the unknown protocol {min(other)!r:.40}. This version plays {PROTOCOL.id}."
            )
        if manifest.name != folder.name or not re.fullmatch(NAME, folder.name):
            raise HarnessError(
                f"{folder}: the manifest's name must be the folder's, in lower-case letters, digits, - and _."
            )
        for path in manifest.files:
            if not re.fullmatch(re.escape(CODE_FILE) if manifest.kind == "code" else _POLICY_PATH, path):
                raise HarnessError(
                    f"{folder}: the path {path!r:.100} leaves the entry or is not LAYOUT/seedN.safetensors or .onnx. "
                    "Pickles and other files are never loaded."
                )
            if path not in present:
                raise HarnessError(f"{folder}: {path} is missing. Submit the entry again.")
        for path in sorted(present - {MANIFEST, SCORES, *manifest.files}):
            if Path(path).name not in _NEVER_READ:
                raise HarnessError(f"{folder}: {path} is not in the manifest. Remove it: pickles are never loaded.")
        return cls(folder, manifest, scores, label)

    def check_untouched(self) -> None:
        for path, expected in self.manifest.files.items():
            if files.digest((self.folder / path).read_bytes()) != expected:
                raise HarnessError(
                    f"{self.folder}: {path} has changed, for its hash is not the manifest's. Submit the entry again."
                )
        if self.scores.expected_seal(self.manifest) != self.scores.seal:
            raise HarnessError(
                f"{self.folder}: the scores or the file hashes were edited after the harness computed them. "
                "Submit the entry again."
            )

    @property
    def name(self) -> str:
        return self.label or self.manifest.name

    @property
    def training(self) -> Provenance:
        """What is recorded and what is declared: a manifest can add to the record, but not take from it."""
        declared, recorded = self.manifest.training, self.scores.recorded
        undeclared = recorded.undeclared or (recorded.is_blank and self.manifest.kind == "weights")
        seen = recorded.model_copy(update={"undeclared": undeclared}).declared_as(declared)
        return seen.model_copy(update={"steps": max(declared.steps, recorded.steps)})

    @property
    def reasons_unranked(self) -> list[str]:
        layouts, seeds = len(self.scores.layouts), self.scores.seeds
        reasons = {
            "Python code": self.manifest.kind == "code",
            "undeclared": self.training.undeclared,
            "saw the test games": self.training.saw_test,
            f"{layouts} of {len(PROTOCOL.layouts)} layouts": layouts < len(PROTOCOL.layouts),
            f"{seeds} of {PROTOCOL.training_seeds} seeds": seeds < PROTOCOL.training_seeds,
        }
        return [reason for reason, applies in reasons.items() if applies]


def _json(path: Path) -> Any:
    content = files.read_json(path)
    return normal_keys(content, path) if isinstance(content, dict) else content


def _plain_files(folder: Path) -> set[str]:
    """The entry's files, none of which may be a link or too large."""
    found, total = set(), 0
    for path in (folder, *folder.rglob("*")):
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise HarnessError(f"{path} is a link, and could leave the entry. Put a plain file in its place.")
        if path.is_file():
            found.add(path.relative_to(folder).as_posix())
            total += (size := path.stat().st_size)
            if size > MAX_FILE_BYTES or total > MAX_ENTRY_BYTES:
                limits = f"{MAX_FILE_BYTES >> 20} MiB a file and {MAX_ENTRY_BYTES >> 20} MiB an entry"
                raise HarnessError(f"{path} is oversized: the size limit is {limits}. Submit smaller policies.")
    return found

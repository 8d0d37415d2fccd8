"""Reading users' files within a size limit, writing ours atomically, and hashing either."""

import csv
import hashlib
import io
import json
import operator
import os
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.common.errors import HarnessError

PathLike = str | os.PathLike[str]
MEGABYTE = 2**20
PACKAGE = Path(__file__).parents[1]
_CANONICAL = json.JSONEncoder(sort_keys=True, default=operator.index)  # a NumPy integer hashes like a plain one


def flattened(arguments: Iterable[Any]) -> list[Any]:
    """For calls that take several paths or policies: one by one, or as a list or a glob."""
    groups = (each if isinstance(each, list | tuple | Iterator) else [each] for each in arguments)
    return [one for group in groups for one in group]


def read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise HarnessError(f"There is no file at {path}. Check the path.")
    if path.stat().st_size > limit:
        raise HarnessError(f"{path} is over the size limit of {limit // 1024:,} KiB for this kind of file.")
    return path.read_bytes()


def read_text(path: Path, limit: int = MEGABYTE) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise HarnessError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path} is not valid TOML: {error}.") from error


def read_json(path: Path, limit: int = MEGABYTE) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path} is not valid JSON: {error}.") from error


def write(path: Path, content: bytes | str) -> Path:
    """Replace `path` in one move, so that a reader or a crash never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with _naming(path):
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def check_writable(folder: Path) -> None:
    """Fail before the work that `folder` is for, not after it. It leaves nothing behind."""
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    with _naming(folder), tempfile.TemporaryFile(dir=nearest) as probe:
        probe.write(b"probe")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """The system's own error names a scratch file or, for a full disk, nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def to_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    return text.getvalue()


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def digest(*parts: object) -> str:
    """SHA-256 of bytes and of anything that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else _CANONICAL.encode(part).encode())
    return hashed.hexdigest()


def path_digest(path: Path) -> str:
    """Of a file's content or of the names in a folder. It is empty for anything else."""
    with suppress(OSError):
        if path.is_dir():
            return digest(sorted(each.name for each in path.iterdir()))
        if path.is_file():
            with path.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
    return ""


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("overcooked-harness"))

"""`verify`: check an entry's files, play it again, and compare."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.board.entries import Entry
from harness.board.location import find_board
from harness.common import files
from harness.common.errors import CheckError, HarnessError, unknown
from harness.policies import names

# On one machine a replay is exact. Another's rounding may flip a few episodes in a thousand.
TOLERANCE = 0.5


def verify(
    name: str, *, board: files.PathLike | None = None, trust_code: bool = False, skip_code: bool = False
) -> Entry:
    """Return the entry, or raise `CheckError` with the reason that it cannot be trusted.

    An entry in Python code is played only with `trust_code`. With `skip_code`, just its files are checked.
    """
    folders = names.entry_folders(find_board(board))
    if name.lower() not in folders:
        raise unknown("entry", name, folders)
    try:
        return check(folders[name.lower()], trust_code, skip_code)
    except HarnessError as error:
        raise CheckError(str(error)) from error


def check(folder: Path, trust_code: bool, skip_code: bool = False) -> Entry:
    entry = Entry.read(folder)
    if entry.manifest.kind == "code":
        entry.check_untouched()
        if skip_code:
            return entry
    from harness.board import scoring

    # Weights are loaded before they are hashed, since "non-finite" says more than "changed".
    policies = scoring.load_policies(folder, entry.manifest, trust_code)
    entry.check_untouched()
    replayed = scoring.score(policies).model_dump(exclude={"seal"})
    for where, stored, found in differences(entry.scores.model_dump(exclude={"seal"}), replayed, TOLERANCE):
        raise HarnessError(
            f"{folder}: a stored score disagrees with the replay: {where} is {stored!r:.60}, and playing "
            f"gives {found!r:.60}. Submit the entry again."
        )
    return entry


def differences(stored: Any, found: Any, tolerance: float, where: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each place at which two JSON values differ, with floats allowed `tolerance`."""
    if isinstance(stored, list | tuple) and isinstance(found, list | tuple):
        stored, found = dict(enumerate(stored)), dict(enumerate(found))
    if isinstance(stored, dict) and isinstance(found, dict) and stored.keys() == found.keys():
        for key in stored:
            yield from differences(stored[key], found[key], tolerance, f"{where}.{key}".lstrip("."))
    elif isinstance(stored, float) and isinstance(found, float):
        if abs(stored - found) > tolerance:
            yield where, stored, found
    elif stored != found:
        yield where, stored, found

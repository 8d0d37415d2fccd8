"""`verify`: check an entry's files, play it again, and compare."""

from collections.abc import Iterator
from dataclasses import replace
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
    folders = names.entries_on(find_board(board))
    if name.lower() not in folders:
        raise unknown("entry", name, folders)
    folder = names.find_entry(name.lower(), folders, board)
    try:
        return check(folder, trust_code, skip_code)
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
    replayed = replace(entry, scores=scoring.score(policies))
    if hidden := set(replayed.reasons_unranked) - set(entry.reasons_unranked):
        raise HarnessError(f"{folder} is unranked ({min(hidden)}), and its scores do not say so. Submit it again.")
    stored = entry.scores.stored(exclude={"seal"})
    if entry.scores.robustness.keys() != replayed.scores.robustness.keys():
        raise HarnessError(f"{folder}: a score of the robustness suite is missing. Submit the entry again.")
    if wrong := next(differences(stored, replayed.scores.model_dump(), TOLERANCE), None):
        raise HarnessError(
            "{}: a stored score disagrees with the replay: {} is {!r:.60}, and playing gives {!r:.60}. Submit the "
            "entry again.".format(folder, *wrong)
        )
    return entry


def differences(stored: Any, found: Any, tolerance: float, where: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each place at which two JSON values differ, with floats allowed `tolerance`. `found` may have newer fields."""
    if isinstance(stored, list | tuple) and isinstance(found, list | tuple) and len(stored) == len(found):
        stored, found = dict(enumerate(stored)), dict(enumerate(found))
    if isinstance(stored, dict) and isinstance(found, dict) and stored.keys() <= found.keys():
        for key in stored:
            yield from differences(stored[key], found[key], tolerance, f"{where}.{key}".lstrip("."))
    elif isinstance(stored, float) and isinstance(found, float):
        if abs(stored - found) > tolerance:
            yield where, stored, found
    elif stored != found:
        yield where, stored, found

"""The errors that users see: one line that names the cause and the remedy."""

import difflib
import importlib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


class HarnessError(ValueError):
    """Bad input. The command line prints the message and exits with status 2."""


class CheckError(HarnessError):
    """A check that ran and failed. The command line exits with status 1."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> HarnessError:
    """The error for a name that is not among `valid`, offering the nearest that are."""
    names, typed = sorted(valid), str(name)[:200]
    nearest = difflib.get_close_matches(typed.lower(), names, n=3, cutoff=0.5)
    if nearest and len(names) > 6:
        return HarnessError(f"Unknown {kind} {typed!r}. Did you mean {', '.join(nearest)}?")
    nearest = difflib.get_close_matches(typed.lower(), names, n=12, cutoff=0)
    return HarnessError(f"Unknown {kind} {typed!r}. Try {', '.join(nearest) or 'leaving it out'}.")


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value.__index__() <= high:
        raise HarnessError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r:.40}.")
    return int(value.__index__())


def one_line(error: BaseException) -> str:
    """Somebody else's exception, short enough to quote in a message."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Report a failure in a plug-in's code by the plug-in's name, with the line at which it happened."""
    try:
        yield
    except HarnessError, MemoryError:
        raise
    except Exception as error:
        raise blame(culprit, error) from error


def blame(culprit: str, error: Exception) -> HarnessError:
    frames = traceback.extract_tb(error.__traceback__)
    # The last line outside the installed libraries is the one that the author can act on.
    last = next((frame for frame in reversed(frames) if "site-packages" not in frame.filename), frames[-1])
    return HarnessError(f"{culprit} failed at {Path(last.filename).name}, line {last.lineno} ({one_line(error)}).")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise HarnessError(
            f"This needs {error.name}, from the {extra} extra. Run: "
            f"echo pygame | uv pip install 'overcooked-harness[{extra}]' --excludes -"
        ) from error

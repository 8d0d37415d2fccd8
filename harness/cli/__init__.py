"""The `harness` command: parsing and printing only. Each command is one call of the Python interface."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

import harness
from harness.cli import board, play, scoring, training
from harness.common.errors import CheckError, HarnessError
from harness.display.tables import printable

CHECK_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = App(
    name="harness",
    help="Does your agent cook well with a person it has never met?\n\n"
    "Example: harness run --agent bcd --partner bc_test",
    help_format="plaintext",
    version=harness.__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
COMMANDS: tuple[Any, ...] = (*training.COMMANDS, *scoring.COMMANDS, *board.COMMANDS, *play.COMMANDS)
for order, command in enumerate(COMMANDS):
    app.command(command, name=command.__name__.rstrip("_"), sort_key=order)


def program() -> int:
    """`main`, for a process that ends with it."""
    status = main()
    if "torch" in sys.modules and sys.platform == "linux":
        import ctypes

        # Once Python has shut down, skip the destructors of torch's CUDA libraries. They would page in 110 MB.
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(status), None)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except KeyboardInterrupt:
        return _fail("Interrupted. If you repeat the command, any training resumes where it stopped.", INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HarnessError, CycloptsError, OSError, MemoryError) as error:
        if os.environ.get("HARNESS_DEBUG"):
            raise
        return _fail(_message(error), CHECK_FAILED if isinstance(error, CheckError) else BAD_INPUT)
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{where}. Check the path, its permissions and the free space, then repeat."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer envs, workers or episodes."
    return str(error)


def _fail(message: str, status: int) -> int:
    print(printable(message), file=sys.stderr)
    return status

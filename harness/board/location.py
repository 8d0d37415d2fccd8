"""Which leaderboard a command reads."""

from pathlib import Path

from harness.common import files
from harness.common.errors import HarnessError
from harness.policies import names

MEASUREMENTS = "measurements.json"


def find_board(board: files.PathLike | None) -> Path:
    """The given folder; or else ./leaderboard; or else the board that comes with the package."""
    if board is None:
        local = Path(names.DEFAULT_BOARD)
        return local if (local / names.ENTRIES).is_dir() else names.shipped_board()
    if not Path(board).is_dir():
        raise HarnessError(f"There is no leaderboard at {board}. Check the path, or start one with harness submit.")
    return claim(Path(board))


def claim(board: Path) -> Path:
    """`board`, if it is a leaderboard or could become one. Its README and page will be overwritten."""
    if (
        board.is_dir()
        and any(board.glob("[!.]*"))
        and not any((board / each).exists() for each in (names.ENTRIES, MEASUREMENTS))
    ):
        raise HarnessError(
            f"{board} holds other files and is not a leaderboard. Choose a new or empty folder for --board."
        )
    return board

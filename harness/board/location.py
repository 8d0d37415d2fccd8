"""Which leaderboard a command reads."""

from pathlib import Path

from harness.common import files
from harness.common.errors import HarnessError
from harness.policies import names


def find_board(board: files.PathLike | None) -> Path:
    """The given folder; or else ./leaderboard; or else the board that comes with the package."""
    if board is None:
        local = Path(names.DEFAULT_BOARD)
        return local if (local / names.ENTRIES).is_dir() else names.shipped_board()
    if not Path(board).is_dir():
        raise HarnessError(f"There is no leaderboard at {board}. Check the path, or start one with harness submit.")
    return Path(board)

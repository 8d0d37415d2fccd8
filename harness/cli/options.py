"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Json = Annotated[bool, Parameter(help="Print one JSON document instead of tables.")]
Layouts = Annotated[
    list[str] | None,
    Parameter(help="A layout's name or file, or all for the classic five. May be repeated. [default: cramped_room]"),
]
Workers = Annotated[int | None, Parameter(help="How many processes to use. [default: one for each core]")]
Ray = Annotated[str | None, Parameter(help="Work on the Ray cluster at this address instead.")]
Device = Annotated[str, Parameter(help="Where to update the networks: cpu or cuda.")]
TrustCode = Annotated[bool, Parameter(help="Run Python code that an entry or a file brings with it.")]
AllowHeldOut = Annotated[
    bool, Parameter(help="Allow training on the test games or their clones. It marks the policy for good.")
]
Board = Annotated[Path | None, Parameter(help="The leaderboard's folder. [default: leaderboard]")]
USUAL_LAYOUT = "cramped_room"


def check_names(layouts: list[str] | None, policies: Iterable[str] = (), board: Path | None = None) -> None:
    """Report a typo now, before the command's own module brings in Numba."""
    from harness.game.layouts import load_layouts
    from harness.policies import names

    load_layouts(layouts or USUAL_LAYOUT)
    names.check(policies, board)

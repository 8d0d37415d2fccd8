"""Options that several commands share."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token

from harness.common.errors import HarnessError
from harness.training.options import SweepOptions


def _whole(_: object, tokens: Sequence[Token]) -> int:
    """Cyclopts would round 2.5 without a word. 2.5e6 is fine."""
    text = tokens[0].value
    with suppress(ValueError):
        if (number := float(text)).is_integer():
            return int(text) if text.isdecimal() else int(number)
    raise HarnessError(f"give a whole number, not {text!r:.40}.")


Whole = Annotated[int, Parameter(converter=_whole)]
Json = Annotated[bool, Parameter(help="Print one JSON document instead of tables.")]
Layouts = Annotated[
    list[str] | None,
    Parameter(help="A layout's name or file, or all for the classic five. May be repeated. [default: cramped_room]"),
]
_HELP = {option.name: Parameter(help=option.doc) for option in fields(SweepOptions)}
Workers = Annotated[Whole | None, _HELP["workers"]]
Ray = Annotated[str | None, _HELP["ray"]]
TrustCode = Annotated[bool, _HELP["trust_code"]]
Board = Annotated[Path | None, Parameter(help="The leaderboard's folder. [default: leaderboard]")]
USUAL_LAYOUT = "cramped_room"


def check_names(layouts: list[str] | None, policies: Iterable[str] = (), board: Path | None = None) -> None:
    """Report a typo now, before the command's own module brings in Numba."""
    from harness.game.layouts import load_layouts
    from harness.policies import names

    load_layouts(layouts or USUAL_LAYOUT)
    names.check(policies, board)

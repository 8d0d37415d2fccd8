"""Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from harness.common import files
from harness.display.tables import Table, printable

if TYPE_CHECKING:
    from rich.console import Console

_UNLIMITED = 10_000


def emit(as_json: bool, document: Callable[[], object], tables: Callable[[], Iterable[Table]]) -> None:
    if as_json:
        print_json(document())
    else:
        for table in tables():
            print_table(table)


def print_json(document: object) -> None:
    sys.stdout.write(files.to_json(document))


def print_table(table: Table, shades: Sequence[Sequence[float]] | None = None) -> None:
    """`shades`, one for each cell after the names, colour the cells by their size."""
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=(0, 1, 0, 0))
    for index, heading in enumerate(table.header):
        shown.add_column(
            Text(printable(heading)),
            justify="left" if index < table.text_columns else "right",
            overflow="fold",
        )
    top = max(map(max, shades)) or 1 if shades else 1
    for number, row in enumerate(table.rows):
        styles = (
            [""] * table.text_columns + [_shade(value / top) for value in shades[number]] if shades else [""] * len(row)
        )
        shown.add_row(*(Text(printable(cell), style) for cell, style in zip(row, styles, strict=True)))
    console = _console()
    for part in (Text(printable(table.title), "bold"), shown, Text(printable(table.note), "dim")):
        if part:
            console.print(part)
    console.print()


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _console() -> "Console":
    from rich.console import Console

    # Into a pipe, nothing is wrapped: its reader may be a program.
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED)


def _shade(share: float) -> str:
    low, high = (35, 30, 80), (20, 135, 90)
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(low, high, strict=True))
    return f"bright_white on rgb({red},{green},{blue})"

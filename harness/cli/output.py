"""Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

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

    console, top = _console(), max(map(max, shades)) or 1 if shades else 1

    def cell(row: int, column: int) -> Text:
        score = column - table.text_columns
        style = _shade(shades[row][score] / top) if shades and score >= 0 else ""
        return Text(printable(table.rows[row][column]), style)

    if table.title:
        console.print(Text(printable(table.title), "bold"))
    for columns in _column_groups(table, console.width):
        shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for column in columns:
            side: Literal["left", "right"] = "left" if column < table.text_columns else "right"
            shown.add_column(
                Text(printable(table.header[column])), justify=side, overflow="fold", no_wrap=side == "right"
            )
        for row in range(len(table.rows)):
            shown.add_row(*(cell(row, column) for column in columns))
        console.print(shown)
    if table.note:
        console.print(Text(printable(table.note), "dim"))
    console.print()


def _column_groups(table: Table, width: int) -> list[list[int]]:
    """A table too wide for the terminal is shown in parts, each with the names again."""
    widths = [max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)]
    names = list(range(table.text_columns))
    room, groups = max(width - sum(widths[: len(names)]), width // 2), [names.copy()]
    for column in range(len(names), len(widths)):
        if (
            len(groups[-1]) > len(names)
            and sum(widths[each] for each in groups[-1][len(names) :]) + widths[column] > room
        ):
            groups.append(names.copy())
        groups[-1].append(column)
    return groups


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _console() -> Console:
    from rich.console import Console

    # Into a pipe, nothing is wrapped: its reader may be a program.
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED)


def _shade(share: float) -> str:
    low, high = (35, 30, 80), (20, 135, 90)
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(low, high, strict=True))
    return f"bright_white on rgb({red},{green},{blue})"

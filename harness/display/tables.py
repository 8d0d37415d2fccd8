"""A table of text, as Markdown or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX |= {special: "\\" + special for special in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns at the start hold names, and are aligned left."""
    title: str = ""
    note: str = ""

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        rule = "|" + "".join("---|" if side == "l" else "--:|" for side in self._sides)
        body = "\n".join([line(self.header), rule, *map(line, self.rows)])
        parts = (self.title and f"## {markdown_text(self.title)}", body, markdown_text(self.note))
        return "\n\n".join(filter(None, parts)) + "\n"

    def latex(self) -> str:
        """For the booktabs package."""

        def line(cells: Sequence[str]) -> str:
            return " & ".join(printable(cell).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

        comments = [f"% {printable(each)}" for each in (self.title, self.note) if each]
        head = [
            *comments,
            rf"\begin{{tabular}}{{{self._sides}}}",
            r"\toprule",
            line(self.header),
            r"\midrule",
        ]
        return "\n".join([*head, *map(line, self.rows), r"\bottomrule", r"\end{tabular}"]) + "\n"

    @property
    def _sides(self) -> str:
        return ("l" * self.text_columns).ljust(len(self.header), "r")


def printable(text: str) -> str:
    """One line, with no control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text)


def markdown_text(text: str) -> str:
    # An underscore between letters has no meaning, and names are full of them.
    special = r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, lambda match: "\\" + match[0], printable(text))


def with_interval(mean: float, low: float, high: float, digits: int = 1) -> str:
    return f"{mean:.{digits}f} ± {(high - low) / 2:.{digits}f}"

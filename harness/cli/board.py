"""Commands for the leaderboard."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness
from harness.cli import output
from harness.cli.options import Board, Json, TrustCode, Whole
from harness.common.errors import HarnessError, unknown

if TYPE_CHECKING:
    from harness.board.entries import Entry
    from harness.display.tables import Table


def submit(
    *runs: Path,
    name: str,
    board: Board = None,
    description: str = "",
    author: list[str] | None = None,
    licence: str = "MIT",
    link: list[str] | None = None,
    command: str | None = None,
    steps: Whole = 0,
    trained_with: list[str] | None = None,
    data: list[str] | None = None,
    held_out: bool = False,
    layout: str | None = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Write a leaderboard entry, score it, verify it and update the tables.

    Example: harness submit runs/mine-all-1a2b3c4d --name mine

    Args:
        runs: Runs, policy files or ONNX models; or one file.py:name.
        name: The entry's name: letters, digits, - and _.
        description: What the method is.
        author: An author. May be repeated.
        licence: The licence of the policy files.
        link: A link to the paper or the code. May be repeated.
        command: How it was trained. By default, the runs' own commands.
        steps: For an agent trained elsewhere, its environment steps, with those of any population.
        trained_with: For such an agent, a partner that it trained with, or self. May be repeated.
        data: For such an agent, human games that it learnt from, such as train, or none. May be repeated.
        held_out: Declare that it has seen the test games or their clones.
        layout: The layout of ONNX models that do not record theirs.
    """
    from harness.policies.names import is_checkout

    output.say("Scoring the entry, then playing it again to verify it.")
    entry = harness.submit(
        *runs,
        name=name,
        board=board,
        description=description,
        authors=author or (),
        licence=licence,
        links=link or (),
        command=command,
        steps=steps,
        trained_with=trained_with or (),
        data=data or (),
        held_out=held_out,
        layout=layout,
        trust_code=trust_code,
    )
    output.emit(json, lambda: _document(entry), lambda: [_table(entry)])
    if entry.training.undeclared:
        output.say(
            f"To be ranked, it must say what it trained with: delete {entry.folder}, and submit again with "
            "--trained-with and --data. Either may be none."
        )
    root = entry.folder.parent.parent
    if not (is_checkout(root) and (root.parent / ".git").exists()):
        output.say(f"The entry is in {entry.folder}. To enter the public board, submit it in a clone of the project.")
        return
    for line in (
        f"The entry is in {entry.folder}. To open a pull request from your fork of the project:",
        f"  git switch -c entry-{entry.name}",
        f"  git add {root}",
        f"  git commit -m 'Add {entry.name} to the leaderboard'",
        f"  git push -u origin entry-{entry.name}",
        "  gh pr create --fill",
    ):
        output.say(line)


def verify(
    *names: str,
    board: Board = None,
    trust_code: TrustCode = False,
    skip_code: bool = False,
    json: Json = False,
) -> None:
    """Check entries' files, play the protocol again, and fail if a stored score disagrees.

    Example: harness verify bcd

    Args:
        names: The entries.
        skip_code: Check only the files of an entry that is Python code.
    """
    if not names:
        raise HarnessError("Name an entry to verify. harness leaderboard lists them.")
    entries = [harness.verify(name, board=board, trust_code=trust_code, skip_code=skip_code) for name in names]
    documents = [_document(entry, not (skip_code and entry.manifest.kind == "code")) for entry in entries]
    output.emit(json, lambda: {"entries": documents}, lambda: map(_table, entries))
    for document in documents:
        output.say(
            f"{document['name']} is verified."
            if document["verified"]
            else f"{document['name']} is code, and was not played."
        )


def leaderboard(*, board: Board = None, format: str = "table", check: bool = False, json: Json = False) -> None:
    """Print the leaderboard, and bring its README, CSV, JSON, LaTeX and HTML up to date.

    Example: harness leaderboard --format markdown

    Args:
        format: table, markdown, csv, latex or html.
        check: Change nothing, and fail if a generated file is stale.
    """
    from harness.board.publishing import FORMATS, render

    if format not in ("table", *FORMATS):
        raise unknown("format", format, ("table", *FORMATS))
    standings = harness.leaderboard(board, check=check)
    if format == "table" and not json:
        output.print_table(standings.table())
    else:
        sys.stdout.write(render(standings, "json" if json else format))


def _document(entry: Entry, verified: bool = True) -> dict[str, Any]:
    facts = {
        "name": entry.name,
        "entry": str(entry.folder),
        "verified": verified,
        "ranked": not entry.reasons_unranked,
    }
    return facts | {
        "notes": entry.reasons_unranked,
        "scores": [score.model_dump() for score in entry.scores.layouts],
    }


def _table(entry: Entry) -> Table:
    from harness.evaluation.scores import Result

    table = Result(protocol=entry.scores.protocol, scores=entry.scores.layouts, overall=entry.scores.overall).table()
    unranked = f" Unranked: {', '.join(entry.reasons_unranked)}." if entry.reasons_unranked else ""
    return replace(table, note=table.note + unranked)


COMMANDS = (submit, verify, leaderboard)

"""`leaderboard`: read the entries, and keep the board's generated files up to date."""

import re
from pathlib import Path

from harness.board.entries import Entry
from harness.board.location import MEASUREMENTS, find_board
from harness.board.standings import Measurements, Standings, read_entries
from harness.common import files
from harness.common.errors import CheckError, HarnessError, unknown
from harness.policies import names

PAGE = "index.html"
FORMATS = ("markdown", "csv", "json", "latex", "html")
_FILES = {
    "markdown": "README.md",
    "csv": "leaderboard.csv",
    "json": "leaderboard.json",
    "latex": "leaderboard.tex",
}
_TEMPLATE = Path(__file__).with_name("page.html")
# A cross-play cell has few episodes, so one that another machine's rounding flips shows more.
_TOLERANCE = 3.0


def leaderboard(board: files.PathLike | None = None, *, check: bool = False) -> Standings:
    """The standings. Generated files that are out of date are rewritten or, with `check`, reported.

    Outside a project, this reads the board that comes with the package, and writes nothing.
    """
    folder = find_board(board)
    entries = read_entries(folder)
    if check:
        return _checked(folder, entries, _stored_measurements(folder, entries))
    standings = standings_of(folder, entries)
    if board is not None or not folder.is_absolute():
        for path, text in outdated_files(standings).items():
            files.write(path, text)
    return standings


def standings_of(folder: Path, entries: list[Entry]) -> Standings:
    if not (measurements := _stored_measurements(folder, entries)):
        from harness.board.measuring import measure

        shipped = names.shipped_board()
        known = None if names.is_checkout(folder) else _stored_measurements(shipped, read_entries(shipped))
        measurements = measure(entries, _fingerprint(entries), known)
    return Standings.of(folder, entries, measurements)


def outdated_files(standings: Standings) -> dict[Path, str]:
    """What each should hold. All are made before any is written, so that an interruption leaves them agreeing."""
    folder = standings.folder
    texts = {folder / name: text for name, text in _text_files(standings).items() if _read(folder / name) != text}
    return texts if _page_stamp(standings) in _read(folder / PAGE) else texts | {folder / PAGE: _page(standings)}


def render(standings: Standings, format: str) -> str:
    match format:
        case "markdown":
            return standings.markdown()
        case "csv":
            return standings.csv()
        case "json":
            return files.to_json(standings.to_dict())
        case "latex":
            return standings.table().latex()
        case "html":
            stored = _read(standings.folder / PAGE)
            return stored if _page_stamp(standings) in stored else _page(standings)
    raise unknown("format", format, ("table", *FORMATS))


def _checked(folder: Path, entries: list[Entry], stored: Measurements | None) -> Standings:
    from harness.board.measuring import measure
    from harness.board.verifying import differences

    def stale(name: str) -> CheckError:
        return CheckError(f"{folder / name} is stale. Delete it, run harness leaderboard, and commit the result.")

    def without_pictures(page: str) -> str:
        return re.sub(r"data:image/gif;base64,[\w+/=]*", "", page)

    if stored is None:
        raise stale(MEASUREMENTS)
    standings = Standings.of(folder, entries, stored)
    for name, text in _text_files(standings).items():
        if _read(folder / name) != text:
            raise stale(name)
    if without_pictures(_read(folder / PAGE)) != without_pictures(_page(standings)):
        raise stale(PAGE)
    found = measure(entries, stored.entries, cache=False)
    if stored.crossplay.keys() != found.crossplay.keys() or any(
        differences(stored.stored(), found.model_dump(), _TOLERANCE)
    ):
        raise stale(MEASUREMENTS)
    return standings


def _text_files(standings: Standings) -> dict[str, str]:
    texts = {name: render(standings, format) for format, name in _FILES.items()}
    return texts | {MEASUREMENTS: standings.measurements.model_dump_json() + "\n"}


def _fingerprint(entries: list[Entry]) -> str:
    return files.digest(sorted((entry.name, entry.scores.seal, entry.reasons_unranked) for entry in entries))


def _stored_measurements(folder: Path, entries: list[Entry]) -> Measurements | None:
    try:
        stored = Measurements.parse(files.read_json(folder / MEASUREMENTS), MEASUREMENTS)
    except HarnessError:
        return None
    return stored if stored.entries == _fingerprint(entries) else None


def _page_stamp(standings: Standings) -> str:
    """A digest of all that the page is made from. The replays make it too slow to draw every time."""
    manifests = [row.entry.manifest.stored() for row in standings.rows if row.entry]
    return files.digest(standings.to_dict(), standings.measurements.model_dump(), manifests, _read(_TEMPLATE))


def _page(standings: Standings) -> str:
    import base64

    import jinja2

    from harness.board import measuring

    replays = {
        row.name: (
            measuring.replay_layout(row.entry),
            base64.b64encode(measuring.replay_gif(row.entry)).decode(),
        )
        for row in standings.rows
        if row.entry and row.entry.manifest.kind != "code"
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    template = environment.from_string(_read(_TEMPLATE))
    return template.render(standings=standings, table=standings.table(), replays=replays, stamp=_page_stamp(standings))


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""

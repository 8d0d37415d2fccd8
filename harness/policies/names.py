"""The syntax of a POLICY: `SOURCE@modifier=amount+SOURCE...`. Parsing loads nothing, so errors come at once."""

import logging
import os.path
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.common import files
from harness.common.errors import HarnessError, unknown
from harness.policies import catalogue

ENTRIES, MANIFEST = "entries", "manifest.json"
CODE_FILE, CODE_FUNCTION = "policy.py", "policy"
DEFAULT_BOARD, LOCAL = "leaderboard", ".local"
MAX_LENGTH, MAX_MODIFIERS = 4096, 20


class Amount(NamedTuple):
    default: float | None
    low: float
    high: float
    whole: bool = False


MODIFIERS = {
    "greedy": Amount(1, 0, 1),
    "noisy": Amount(0.2, 0, 1),
    "slow": Amount(0.5, 0, 1),
    "sticky": Amount(0.25, 0, 1),
    "delayed": Amount(1, 1, 50, whole=True),
    "raw": Amount(1, 1, 1),
    "clone": Amount(None, 0, 2**32, whole=True),
    "seed": Amount(None, 0, 2**32, whole=True),
    "weight": Amount(None, 1e-6, 1e6),
}


@dataclass(frozen=True)
class Term:
    label: str
    """The source without its folders, so that nothing stored holds an absolute path."""
    source: Path | str
    """A policy file or folder; or else a partner's name or `file.py:name`."""
    modifiers: tuple[tuple[str, float], ...]

    @property
    def is_code(self) -> bool:
        """Whether loading it would run Python that is not an installed plug-in's."""
        if isinstance(self.source, str):
            return catalogue.is_code(self.source)
        return (self.source / CODE_FILE).is_file() and (self.source / MANIFEST).is_file()

    def __str__(self) -> str:
        shown = (
            name if amount == 1 and name in ("greedy", "raw") else f"{name}={amount:.10g}"
            for name, amount in self.modifiers
        )
        return "@".join([self.label, *shown])


def as_text(policy: files.PathLike) -> str:
    """A `Path` is always a path, even where a partner has the same name."""
    return policy if isinstance(policy, str) else os.path.join(os.curdir, policy)  # noqa: PTH118 (Path drops the dot)


def parse(policy: files.PathLike, board: files.PathLike | None = None) -> list[Term]:
    text = as_text(policy)
    if len(text) > MAX_LENGTH:
        raise HarnessError(f"A policy's name is limited to {MAX_LENGTH:,} characters.")
    terms = []
    while True:
        # A path may hold @ or + itself, so take the longest start that exists.
        ends = [*(match.start() for match in re.finditer(r"[@+]", text)), len(text)]
        on_disk = [end for end in ends if os.path.exists(re.sub(r"\.py:\w+$", ".py", text[:end]))]  # noqa: PTH110
        end = on_disk[-1] if on_disk else ends[0]
        modifiers, more, rest = text[end:].partition("+")
        if modifiers.count("@") > MAX_MODIFIERS:
            raise HarnessError(f"A policy is limited to {MAX_MODIFIERS} modifiers. Leave some out.")
        label, source = _find(text[:end].strip(), board)
        terms.append(Term(label, source, tuple(map(_modifier, modifiers.split("@")[1:]))))
        if not more:
            return terms
        text = rest.strip()


def check(policies: Iterable[object], board: files.PathLike | None = None) -> None:
    """Parse those of `policies` that are names, for the sake of the errors."""
    if board is not None and not Path(board).is_dir():
        raise HarnessError(f"There is no leaderboard at {board}. Check the path.")
    for policy in policies:
        if isinstance(policy, str | os.PathLike):
            parse(policy, board)


def label(policy: str, board: files.PathLike | None = None) -> str:
    """The policy's name as results show it."""
    return "+".join(map(str, parse(policy, board)))


def runs_code(policy: str, board: files.PathLike | None = None) -> bool:
    return any(term.is_code for term in parse(policy, board))


def untrusted(name: str) -> HarnessError:
    return HarnessError(f"{name} is Python code. Read it, then pass --trust-code to run it.")


def shipped_board() -> Path:
    """The leaderboard that comes with the package: inside it once installed, beside it in a checkout."""
    inside = files.PACKAGE / DEFAULT_BOARD
    return inside if inside.is_dir() else files.PACKAGE.parent / DEFAULT_BOARD


def entry_folders(board: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(board.glob(f"{ENTRIES}/[!.]*")) if path.is_dir()}


def is_checkout(board: Path) -> bool:
    """Whether this is the project's own board, in a clone. That one is whole, and adds to no other."""
    board = board.resolve()
    return board.name == DEFAULT_BOARD and (board.parent / "harness/protocol_v1.json").is_file()


def entries_on(board: Path) -> dict[str, Path]:
    """The shipped entries, and the board's own. One of those that has a shipped name goes by NAME.local."""
    entries = {} if is_checkout(board) else entry_folders(shipped_board())
    for name, folder in entry_folders(board).items():
        clashes = name in entries and _hashes(entries[name]) != _hashes(folder)
        entries[name + LOCAL * clashes] = folder
    return entries


def find_entry(name: str, entries: dict[str, Path], board: files.PathLike | None) -> Path:
    """A name that two entries have is refused, unless the user has said which board is meant."""
    if name + LOCAL not in entries:
        return entries[name]
    own = entries[name + LOCAL]
    if board is None:
        raise HarnessError(
            f"{name} names both a shipped entry and {own}. Write {name}{LOCAL} for yours, or submit that again under "
            "another --name and delete its folder."
        )
    logging.getLogger("harness").warning("%s here is %s, and not the shipped entry of that name.", name, own)
    return own


def _hashes(entry: Path) -> object:
    with suppress(AttributeError, HarnessError):
        return files.read_json(entry / MANIFEST).get("files")
    return None


def _find(name: str, board: files.PathLike | None) -> tuple[str, Path | str]:
    if catalogue.is_code(name):
        return Path(name).name, name
    entries, partners = entries_on(Path(board or DEFAULT_BOARD)), catalogue.items("partner")
    if name.lower() in entries.keys() & partners.keys():
        raise HarnessError(f"{name} is both a partner and the entry in {entries[name.lower()]}. Move that entry away.")
    if name.lower() in entries or name.lower() in partners:
        source = find_entry(name.lower(), entries, board) if name.lower() in entries else name.lower()
        if any(Path(name).glob("*/seed*.safetensors")) and (
            isinstance(source, str) or source.resolve() != Path(name).resolve()
        ):
            raise HarnessError(
                f"{name} is both a known policy and a folder here. Write ./{name} for the folder, or rename it."
            )
        return name.lower(), source
    if name and os.path.exists(name):  # noqa: PTH110 (Path.exists raises on an overlong name)
        path = Path(name).resolve()
        in_folder = re.fullmatch(r"seed\d+", path.stem) and path.is_file()
        return "/".join(path.parts[-3:]) if in_folder else path.name, Path(name)
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise HarnessError(f"There is no policy file or run at {name:.200}. Check the path.")
    raise unknown("partner or policy", name, {*entries, *partners})


def _modifier(text: str) -> tuple[str, float]:
    name, given, written = (part.strip().lower() for part in text.partition("="))
    if name not in MODIFIERS:
        raise unknown("modifier", name, MODIFIERS)
    default, low, high, whole = MODIFIERS[name]
    try:
        amount = float(written) if given else default
    except ValueError:
        amount = None
    if amount is None or not low <= amount <= high or (whole and amount % 1):
        raise HarnessError(
            f"@{name} takes a {'whole ' * whole}number from {low:g} to {high:g}, as in @{name}={default or 1:g}."
        )
    return name, float(amount)

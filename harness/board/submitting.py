"""`submit`: turn runs or policy files into an entry. The board changes only if the whole entry is good."""

import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from harness.board import scoring, verifying
from harness.board.entries import MAX_FILE_BYTES, NAME, SCORES, Entry, Manifest
from harness.board.location import claim
from harness.board.publishing import outdated_files, standings_of
from harness.board.standings import read_entries
from harness.common import files
from harness.common.errors import HarnessError
from harness.evaluation.protocol import PROTOCOL
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies import catalogue, code, names, onnx_policy, policy_file
from harness.policies.declarations import check_spelling
from harness.policies.loading import declared, load_policy
from harness.policies.policy_file import PolicyFile
from harness.policies.provenance import Provenance
from harness.training.run_folder import CONFIG, Run

_LAYOUT_OF_DIGEST = {layout["digest"]: name for name, layout in PROTOCOL.layouts.items()}


def submit(
    *sources: files.PathLike,
    name: str,
    board: files.PathLike | None = None,
    description: str = "",
    authors: Sequence[str] = (),
    licence: str = "MIT",
    links: Sequence[str] = (),
    command: str | None = None,
    steps: int = 0,
    trained_with: Sequence[str] = (),
    data: Sequence[str] = (),
    held_out: bool = False,
    layout: LayoutLike | None = None,
    trust_code: bool = False,
) -> Entry:
    """Enter runs, policy files, ONNX models or one `file.py:name`; score and verify them; update the tables.

    `steps`, `trained_with`, `data` and `held_out` declare what the files do not record. An agent that was trained
    elsewhere is ranked only if it says what it saw, if only "none". `layout` is for ONNX models that have no header.
    """
    root, name = claim(Path(board or names.DEFAULT_BOARD)), name.lower()
    if not re.fullmatch(NAME, name):
        raise HarnessError(f"An entry's name is up to 40 letters, digits, - and _, not {name!r:.60}.")
    read_entries(root)
    trained_with, data = ([each] if isinstance(each, str) else each for each in (trained_with, data))
    is_code = any(catalogue.is_code(str(source)) for source in sources)
    contents = _code(sources, trust_code) if is_code else _weights(sources, layout)
    runs = [Run.open(source) for source in sources if Path(source, CONFIG).is_file()]
    _check_one_method(runs)
    stated = Provenance.parse(
        {"steps": steps, "partners": trained_with, "data": data, "held_out": held_out}, "The entry"
    )
    check_spelling(stated, names.entries_on(root))
    earlier = [declared(Path(source)) for source in sources]
    stated = stated.including([*earlier, *_known_partners(trained_with, root)])
    described = {
        "name": name,
        "protocol": PROTOCOL.id,
        "kind": "code" if is_code else "weights",
        "description": description,
        "authors": authors,
        "licence": licence,
        "links": links,
        "command": "\n".join(run.config.command for run in runs) if command is None else command,
        "training": stated.model_copy(
            update={"steps": max(each.steps for each in (stated, *earlier)), "undeclared": False}
        ),
        "files": {path: files.digest(content) for path, content in contents.items()},
    }
    manifest = Manifest.parse(described, "The entry")
    _check_free(root, manifest, lambda there: there.files == manifest.files)

    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, name)
        for path, content in {**contents, names.MANIFEST: files.to_json(manifest.model_dump()).encode()}.items():
            files.write(staged / path, content)
        scores = scoring.score(scoring.load_policies(staged, manifest, trust_code))
        # Copying the record into an undeclared entry's manifest would make it a declaration.
        if not (training := Entry(staged, manifest, scores).training).undeclared:
            manifest = manifest.model_copy(update={"training": training})
        files.write(staged / names.MANIFEST, files.to_json(manifest.model_dump()))
        files.write(staged / SCORES, files.to_json(scores.sealed(manifest).model_dump()))
        verifying.check(staged, trust_code)
        return _publish(staged, root)


def _publish(staged: Path, root: Path) -> Entry:
    """The slow work comes before the board is touched. If the rest is cut short, the same submission finishes it."""
    entry, target = Entry.read(staged), root / names.ENTRIES / staged.name
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        _check_free(root, entry.manifest, lambda there: there == entry.manifest)
        entries = read_entries(root) if target.exists() else [*read_entries(root), entry]
        generated = outdated_files(standings_of(root, entries))
        if not target.exists():
            shutil.rmtree(draft := target.with_name(".draft"), ignore_errors=True)
            staged.copy(draft).rename(target)
        for path, text in generated.items():
            files.write(path, text)
    return Entry.read(target)


def _check_free(root: Path, manifest: Manifest, is_the_same: Callable[[Manifest], bool]) -> None:
    name = manifest.name
    if (own := root / names.ENTRIES / name).exists():
        if not is_the_same(Entry.read(own).manifest):
            raise HarnessError(f"The name {name} is taken. Choose another --name, or delete {own} to replace it.")
    elif name in names.entries_on(root) or name in catalogue.items("partner"):
        raise HarnessError(f"The name {name} is taken by a policy that comes with the harness. Choose another --name.")


def _check_one_method(runs: Sequence[Run]) -> None:
    for one, other in itertools.combinations(runs, 2):
        for layout in one.config.layouts.keys() & other.config.layouts.keys():
            if one.method_on(layout) != other.method_on(layout):
                raise HarnessError(
                    f"{one.folder} and {other.folder} differ in code, data, settings or training partner on {layout}, "
                    "so they are not seeds of one method. Submit just one of them."
                )


def _known_partners(trained_with: Sequence[str], root: Path) -> Iterator[Provenance]:
    """To declare a partner that the harness knows is to declare all that it has seen."""
    for name, layout in itertools.product(trained_with, PROTOCOL.layouts):
        with suppress(HarnessError):
            if not names.runs_code(name, root):
                yield load_policy(name, layout, board=root).provenance


def _weights(sources: Sequence[files.PathLike], layout: LayoutLike | None) -> dict[str, bytes]:
    """Each policy under its path in the entry. Seeds are numbered from 0, in the order given."""
    contents: dict[str, bytes] = {}
    seeds: Counter[str] = Counter()
    for path in dict.fromkeys(_policy_paths(sources)):
        content = files.read_bytes(path, MAX_FILE_BYTES)
        if (
            layout
            and path.suffix.lower() == ".onnx"
            and policy_file.HEADER_KEY not in onnx_policy.read_metadata(content, path)
        ):
            game = Game(layout, PROTOCOL.rules)
            content, digest = policy_file.encode(content, game, Provenance()), game.layout.digest
            onnx_policy.OnnxPolicy(content, onnx_policy.observation_of(content), game, path)
        else:
            opened = PolicyFile.read(path)
            if (digest := opened.header.layout_digest) in _LAYOUT_OF_DIGEST:
                opened.member(Game(_LAYOUT_OF_DIGEST[digest], PROTOCOL.rules))
        if digest not in _LAYOUT_OF_DIGEST:
            raise HarnessError(f"{path} is not for a layout of the protocol: {', '.join(PROTOCOL.layouts)}.")
        kitchen = _LAYOUT_OF_DIGEST[digest]
        if content not in contents.values():
            contents[policy_file.place(Path(), kitchen, seeds[kitchen], path.suffix.lower()).as_posix()] = content
            seeds[kitchen] += 1
    if not contents:
        raise HarnessError("Give at least one run or policy file to submit.")
    return contents


def _policy_paths(sources: Sequence[files.PathLike]) -> Iterator[Path]:
    for source in map(Path, sources):
        paths = policy_file.paths_in(source) if source.is_dir() else [source]
        if not paths:
            Run.open(source)
            raise HarnessError(f"{source} holds no policy files.")
        yield from paths


def _code(sources: Sequence[files.PathLike], trust_code: bool) -> dict[str, bytes]:
    if len(sources) > 1:
        raise HarnessError("An entry in Python code is one file.py:name, and nothing else.")
    if not trust_code:
        raise names.untrusted(str(sources[0]))
    code.resolve("partner", str(sources[0]))
    path, _, attribute = str(sources[0]).rpartition(":")
    alias = "" if attribute == names.CODE_FUNCTION else f"\n\n{names.CODE_FUNCTION} = {attribute}\n"
    return {names.CODE_FILE: (files.read_text(Path(path)) + alias).encode()}

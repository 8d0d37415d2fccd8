"""From a study file to a study that is ready to run: every agent loaded, and its folder claimed."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from harness.browser import study_folder
from harness.browser.study_file import Design, read_design
from harness.browser.study_folder import RECORD, StudyRecord
from harness.common import files
from harness.common.errors import HarnessError
from harness.evaluation.evaluate import evaluate
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval
from harness.game.engine import Game
from harness.game.layouts import load_layouts
from harness.policies import names
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture


@dataclass(frozen=True)
class Study:
    design: Design
    """With names in place of paths."""
    agents: list[list[Mixture]]
    """[agent][layout]"""
    practice: Mixture | None

    def digest(self, stored: Design) -> str:
        """All that a participant meets, with the design as it was stored. It must not change once one has begun."""
        played = [*(each for row in self.agents for each in row), *filter(None, [self.practice])]
        design = stored.stored(exclude={"max_participants"})
        return files.digest(design, [(each.digest, each.game.layout.digest) for each in played])

    def is_that_of(self, record: StudyRecord) -> bool:
        now, then = (each.model_dump(exclude={"max_participants"}) for each in (self.design, record.design))
        return now == then and record.digest == self.digest(record.design)


@contextmanager
def open_study(path: Path, folder: Path, board: files.PathLike | None, trust_code: bool) -> Iterator[Study]:
    given, reader = read_design(path), _Reader(path, board, trust_code)
    study = reader.study(given)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", timeout=0, thread_local=False).acquire()
    except Timeout:
        raise HarnessError(f"Another server is running the study in {folder}. Stop it first.") from None
    with lock:
        record = study_folder.read_record(folder) if (folder / RECORD).exists() else None
        if record is None or not study.is_that_of(record):
            if study_folder.participant_files(folder):
                raise HarnessError(
                    f"{path} or one of its agents has changed since the study in {folder} began. Undo the "
                    "change, or start afresh with another --out."
                )
            scores = tuple(reader.bc_test(agent, given) for agent in given.agents)
            whole = Design.parse(study.design.model_dump(), path)
            record = StudyRecord(design=whole, digest=study.digest(whole), bc_test=scores)
            files.write(folder / RECORD, files.to_json(record.model_dump()))
        yield study


class _Reader:
    """Loads what a study file names. Its paths start from its own folder, so the two can move together."""

    def __init__(self, path: Path, board: files.PathLike | None, trust_code: bool) -> None:
        self._path, self._trust_code = path, trust_code
        names.check((), board)
        folder = Path(board or names.DEFAULT_BOARD).resolve()
        self._board = folder if folder.is_dir() else None

    def study(self, given: Design) -> Study:
        with self._beside_the_file():
            layouts = load_layouts(given.layout)
            games = [Game(layout, horizon=given.steps) for layout in layouts]
            agents = [[self._load(agent, game) for game in games] for agent in given.agents]
            practice = None
            if given.practice_steps:
                practice = self._load(given.practice_partner, Game(layouts[0], horizon=given.practice_steps))
            labels = tuple(row[0].name for row in agents)
            if len(set(labels)) < len(labels):
                raise HarnessError("two agents have the same name. Rename one, or leave it out.")
        named = {"agents": labels, "layout": tuple(layout.name for layout in layouts)}
        named_design = given.model_copy(update=named | {"practice_partner": practice.name if practice else "none"})
        return Study(named_design, agents, practice)

    def bc_test(self, agent: str, given: Design) -> Interval | None:
        """Scored now, because the report must work where the agents' files are not."""
        with self._beside_the_file():
            layouts = load_layouts(given.layout)
            if {each.digest for each in layouts} - {each["digest"] for each in PROTOCOL.layouts.values()}:
                return None
            return evaluate(agent, layout=layouts, board=self._board, trust_code=self._trust_code).overall

    def _load(self, policy: str, game: Game) -> Mixture:
        if not self._trust_code and names.runs_code(policy, self._board):
            raise names.untrusted(policy)
        _ = game.tables  # slow for a large kitchen, so built before any clock runs
        return load_policy(policy, game, board=self._board, trust_code=self._trust_code)

    @contextmanager
    def _beside_the_file(self) -> Iterator[None]:
        try:
            with chdir(self._path.parent):
                yield
        except HarnessError as error:
            hint = " Paths start from the study file's folder." * ("Check the path" in str(error))
            raise HarnessError(f"{self._path}: {error}{hint}") from error

"""A study's folder: what it holds, and reading that back. docs/play.md lists the files."""

from pathlib import Path
from typing import NamedTuple

from harness.browser.study_file import Answer, Design
from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model
from harness.episodes import recording
from harness.evaluation.scores import Interval

RECORD, PARTICIPANT = "study.json", "participant.json"
_MAX_BYTES = 64 * files.MEGABYTE


class Round(NamedTuple):
    agent: int | None
    """An index into the design's agents, or None for the practice."""
    layout: int
    number: int
    """From 1, with the practice as 0."""


class StudyRecord(Model):
    format: int = 1
    design: Design
    """With names in place of paths."""
    digest: str
    """Of the design, the kitchens and the agents' weights."""
    bc_test: tuple[Interval | None, ...]
    """Each agent's score with bc_test, or None if there is no such clone for a layout."""


class Played(Model):
    score: float
    soups: int
    missed_ticks: int
    resumes: int
    answers: dict[str, Answer] | None
    """None until the questionnaire is sent."""


class Participant(Model):
    format: int = 1
    id: str
    number: int
    """In order of arrival, from 1."""
    token_digest: str
    """Only the participant's browser holds the token itself."""
    code: str
    order: tuple[int, ...]
    played: tuple[Played, ...] = ()

    def rounds(self, design: Design) -> list[Round]:
        pairs = [(agent, layout) for agent in self.order for layout in range(len(design.layout))]
        practice = [Round(None, 0, 0)] if design.practice_steps else []
        return practice + [Round(*pair, number) for number, pair in enumerate(pairs, 1)]

    @property
    def owes_answers(self) -> bool:
        return bool(self.played) and self.played[-1].answers is None

    def finished(self, design: Design) -> bool:
        return len(self.played) == len(self.rounds(design)) and not self.owes_answers

    @property
    def folder(self) -> Path:
        """Within the study's."""
        return Path("participants", self.id)

    def game_file(self, round_: Round) -> Path:
        return self.folder / f"{f'round{round_.number}' if round_.number else 'practice'}{recording.SUFFIX}"


def read_record(folder: Path) -> StudyRecord:
    return StudyRecord.parse(files.read_json(folder / RECORD), folder / RECORD)


def participant_files(folder: Path) -> list[Path]:
    return list(folder.glob(f"participants/*/{PARTICIPANT}"))


def read_participants(folder: Path, design: Design) -> list[Participant]:
    people = [_read_participant(path, design) for path in participant_files(folder)]
    return sorted(people, key=lambda person: person.number)


def _read_participant(path: Path, design: Design) -> Participant:
    person = Participant.parse(files.read_json(path, _MAX_BYTES), path)
    answered = [
        played.answers
        for round_, played in zip(person.rounds(design), person.played, strict=False)
        if round_.number and played.answers is not None
    ]
    if (
        person.id != path.parent.name
        or sorted(person.order) != list(range(len(design.agents)))
        or len(person.played) > len(person.rounds(design))
        or any(each.answers is None for each in person.played[:-1])
        or any(q.accept(answers.get(q.name)) is None for answers in answered for q in design.questions)
    ):
        raise HarnessError(f"{path} does not fit this study. Move its folder out, or undo the edit.")
    return person

"""What a study found: scores and ratings for each agent, beside its score with bc_test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from harness.browser import study_folder
from harness.browser.study_folder import Participant, Played, Round, StudyRecord
from harness.common import files
from harness.common.arrays import Array
from harness.common.errors import HarnessError
from harness.display.tables import Table, with_interval
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval
from harness.evaluation.statistics import estimate

Figure = dict[str, float | None]  # mean, low and high
_FACTS = ("score", "soups", "missed_ticks", "resumes")


def is_study(folder: Path) -> bool:
    return (folder / study_folder.RECORD).is_file()


def study_report(folder: files.PathLike, out: files.PathLike | None = None) -> StudyReport:
    """Summarise the study in `folder`. If `out` is given, write the CSV files and the tables there."""
    path = Path(folder)
    if not is_study(path):
        raise HarnessError(f"{path} is not a study. Give a folder that harness play --study made.")
    record = study_folder.read_record(path)
    report = StudyReport(record, study_folder.read_participants(path, record.design))
    if out is not None:
        report.save(Path(out))
    return report


@dataclass(frozen=True)
class StudyReport:
    record: StudyRecord
    participants: Sequence[Participant]

    def to_dict(self) -> dict[str, Any]:
        design, measures = self.record.design, self._measures
        agents = [
            {"agent": name, **self._figures(measures[:, index]), "bc_test": bc_test and bc_test.model_dump()}
            for index, (name, bc_test) in enumerate(zip(design.agents, self.record.bc_test, strict=True))
        ]
        differences = [
            {"agent": one, "other": other, **self._figures(measures[:, first] - measures[:, second])}
            for (first, one), (second, other) in combinations(enumerate(design.agents), 2)
        ]
        rounds = [played for person in self._finished for _, played in self._rounds(person)]
        return {
            "format": 1,
            "study": design.title,
            "layouts": list(design.layout),
            "started": len(self.participants),
            "finished": len(self._finished),
            "missed_ticks": sum(played.missed_ticks for played in rounds),
            "agents": agents,
            "differences": differences,
        }

    def tables(self) -> list[Table]:
        found, design = self.to_dict(), self.record.design
        rows = [
            [each["agent"], _text(each["score"]), _text(each["bc_test"]), *_ratings_text(each)]
            for each in found["agents"]
        ]
        notes = [
            f"{found['finished']} of {found['started']} participants finished, and only they count.",
            "Intervals are 95%, over participants, and take two or more.",
            f"Agents missed {found['missed_ticks']:,} ticks.",
        ]
        if design.steps != PROTOCOL.horizon:
            notes.append(f"A round has {design.steps} steps, and a game with bc_test {PROTOCOL.horizon}.")
        header = ("agent", "with people", "with bc_test", *self._rated)
        gaps = [
            [f"{each['agent']} - {each['other']}", _text(each["score"]), *_ratings_text(each)]
            for each in found["differences"]
        ]
        tables = [
            Table(header, rows, title=design.title, note=" ".join(notes)),
            Table(("difference", "score", *self._rated), gaps, title="Differences within participants"),
        ]
        return [table for table in tables if table.rows]

    def save(self, out: Path) -> None:
        tables = self.tables()
        contents = {
            "rounds.csv": self._rounds_csv(),
            "participants.csv": self._participants_csv(),
            "study_report.json": files.to_json(self.to_dict()),
            "study_report.md": "\n".join(table.markdown() for table in tables),
            "study_report.tex": "\n".join(table.latex() for table in tables),
        }
        for name, content in contents.items():
            files.write(out / name, content)

    @cached_property
    def _finished(self) -> list[Participant]:
        return [person for person in self.participants if person.finished(self.record.design)]

    @cached_property
    def _rated(self) -> list[str]:
        return [each.name for each in self.record.design.questions if each.kind == "rating"]

    @cached_property
    def _measures(self) -> Array:
        """[participant, agent, the score and then each rating], averaged over the layouts."""
        design = self.record.design
        sums = np.zeros((len(self._finished), len(design.agents), 1 + len(self._rated)))
        for row, person in zip(sums, self._finished, strict=True):
            for round_, played in self._rounds(person):
                ratings = ((played.answers or {})[name] for name in self._rated)
                row[round_.agent] += np.array([played.score, *ratings])
        return sums / len(design.layout)

    def _figures(self, samples: Array) -> dict[str, Any]:
        score, *ratings = map(_figure, samples.T)
        return {"score": score, "ratings": dict(zip(self._rated, ratings, strict=True))}

    def _rounds(self, person: Participant) -> Iterator[tuple[Round, Played]]:
        """Those played to the end, without the practice."""
        pairs = zip(person.rounds(self.record.design), person.played, strict=False)
        return ((round_, played) for round_, played in pairs if round_.number)

    def _rounds_csv(self) -> str:
        design, asked = self.record.design, [each.name for each in self.record.design.questions]
        header = ("participant", "finished", "round", "agent", "layout", "seat", *_FACTS, "game")
        rows = (
            [
                *(person.id, person.finished(design), round_.number),
                *(design.agents[round_.agent or 0], design.layout[round_.layout], design.seat),
                *(getattr(played, fact) for fact in _FACTS),
                person.game_file(round_).as_posix(),
                *((played.answers or {}).get(name) for name in asked),
            ]
            for person in self.participants
            for round_, played in self._rounds(person)
        )
        return files.to_csv((*header, *(f"answer_{name}" for name in asked)), rows)

    def _participants_csv(self) -> str:
        design = self.record.design
        rows = (
            [
                *(person.id, person.number, person.finished(design)),
                " > ".join(design.agents[agent] for agent in person.order),
                person.code if person.finished(design) else None,
            ]
            for person in self.participants
        )
        return files.to_csv(("participant", "number", "finished", "order", "completion_code"), rows)


def _figure(samples: Array) -> Figure:
    if len(samples) < 2:
        return {"mean": float(samples[0]) if len(samples) else None, "low": None, "high": None}
    return Interval.of(estimate(samples[None])).model_dump()


def _text(figure: Figure | None) -> str:
    mean, low, high = (figure[key] if figure else None for key in ("mean", "low", "high"))
    if mean is None:
        return "-"
    return f"{mean:.1f}" if low is None or high is None else with_interval(mean, low, high)


def _ratings_text(row: dict[str, Any]) -> list[str]:
    return [_text(figure) for figure in row["ratings"].values()]

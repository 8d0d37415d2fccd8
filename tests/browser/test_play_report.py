"""A study's report, from made-up participants."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.browser.study_file import read_design
from harness.browser.study_folder import Participant, Played, StudyRecord
from harness.browser.study_report import is_study, study_report
from harness.common import files
from harness.evaluation.scores import Interval

FOLDER = Path("pilot")


def add_participant(number, order, rounds, comment=""):
    played = [
        Played(score=score, soups=0, missed_ticks=1, resumes=0, answers={"fluency": rating, "comment": comment})
        for score, rating in [(999, 1), *rounds]  # the practice comes first
    ]
    person = Participant(id=f"p{number}", number=number, token_digest="", code="C", order=order, played=played)
    files.write(FOLDER / person.folder / "participant.json", person.model_dump_json())


def rows(name):
    with Path("out", name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def _record(study_file, _empty_folder):
    scores = (Interval(mean=50, low=48, high=52), None)
    record = StudyRecord(design=read_design(study_file()), digest="", bc_test=scores)
    files.write(FOLDER / "study.json", record.model_dump_json())


def test_means_intervals_and_differences_are_over_those_who_finished():
    add_participant(1, (0, 1), [(100, 5), (20, 2)], comment='=1+1, "fun"\nyes')
    add_participant(2, (1, 0), [(60, 2), (120, 6)])
    add_participant(3, (0, 1), [(140, 7), (40, 2)])
    add_participant(4, (1, 0), [(500, 1)])
    report = harness.report(FOLDER, out="out")
    found = report.to_dict()
    assert (found["started"], found["finished"], found["missed_ticks"]) == (4, 3, 6)
    # Student's t with two degrees of freedom is 4.3027, and both standard errors are 20 / sqrt(3).
    assert found["agents"][0]["score"] == pytest.approx({"mean": 120, "low": 70.317, "high": 169.683}, abs=1e-3)
    first, second = report.tables()
    assert first.rows == [
        ["random", "120.0 ± 49.7", "50.0 ± 2.0", "6.0 ± 2.5"],
        ["idle", "40.0 ± 49.7", "-", "2.0 ± 0.0"],
    ]
    assert second.rows == [["random - idle", "80.0 ± 49.7", "4.0 ± 2.5"]]

    rounds = rows("rounds.csv")
    assert [(row["agent"], row["score"]) for row in rounds[2:4]] == [("idle", "60.0"), ("random", "120.0")]
    assert rounds[0]["answer_comment"] == '\'=1+1, "fun"\nyes'
    assert [row["finished"] for row in rounds] == ["True"] * 6 + ["False"]
    assert [row["completion_code"] for row in rows("participants.csv")] == ["C", "C", "C", ""]
    assert "120.0 ± 49.7" in Path("out/study_report.md").read_text(encoding="utf-8")


def test_too_few_participants_give_no_interval():
    assert study_report(FOLDER, "out").tables()[0].rows[0] == ["random", "-", "50.0 ± 2.0", "-"]
    add_participant(1, (0, 1), [(100, 5), (20, 2)])
    assert study_report(FOLDER).to_dict()["agents"][0]["score"] == {"mean": 100, "low": None, "high": None}


def test_other_folders_and_edited_files_are_refused_by_name():
    assert is_study(FOLDER)
    assert not is_study(Path())
    add_participant(1, (0, 5), [])
    with pytest.raises(harness.HarnessError, match=r"participant\.json does not fit this study"):
        study_report(FOLDER)


def test_the_report_needs_no_play_extra():
    blocked = "import sys; sys.modules.update(starlette=None, uvicorn=None, websockets=None)"
    code = f"{blocked}; from harness.browser.study_report import *; print(len(study_report('pilot').tables()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "2\n"

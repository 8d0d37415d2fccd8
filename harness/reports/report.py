"""`report`: the tables and figures that compare runs."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from harness.browser.study_report import StudyReport, is_study, study_report
from harness.common import files
from harness.common.errors import HarnessError
from harness.display.tables import Table, with_interval
from harness.evaluation.scores import MEAN, coverage_note
from harness.reports import analysis
from harness.reports.analysis import Record
from harness.reports.methods import Methods, gather
from harness.training import run_folder
from harness.training.run_folder import Run


@dataclass(frozen=True)
class Report:
    protocol: str | None
    partner: str
    scores: list[Record]
    comparisons: list[Record]
    steps_to_reach: list[Record]
    cooking: list[Record]

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **vars(self)}

    def tables(self) -> list[Table]:
        tables = [self._score_table(), self._comparison_table(), self._steps_table(), self._cooking_table()]
        return [table for table in tables if table.rows]

    def _score_table(self) -> Table:
        layouts = sorted(dict.fromkeys(each["layout"] for each in self.scores), key=lambda name: name == MEAN)
        rows = []
        for method in dict.fromkeys(each["method"] for each in self.scores):
            own = {each["layout"]: each for each in self.scores if each["method"] == method}
            seeds, steps = (
                min(each["seeds"] for each in own.values()),
                max(each["steps"] for each in own.values()),
            )
            rows.append(
                [
                    method,
                    *(_interval(own[name]) if name in own else "-" for name in layouts),
                    str(seeds),
                    f"{steps:,}",
                ]
            )
        protocol = f"Protocol {self.protocol}." if self.protocol else "Outside protocol v1."
        note = f"{protocol} {coverage_note(each['covers'] for each in self.scores)}"
        return Table(["method", *layouts, "seeds", "steps"], rows, title=f"Scores with {self.partner}", note=note)

    def _comparison_table(self) -> Table:
        rows = [
            [
                each["first"],
                each["second"],
                each["layout"],
                _interval(each),
                f"{each['probability_of_improvement']:.2f}",
            ]
            for each in self.comparisons
        ]
        note = (
            f"{coverage_note(each['covers'] for each in self.scores)} P(improvement) is how often a seed of the first "
            "method beats a seed of the second."
        )
        return Table(
            ("first", "second", "layout", "first minus second", "P(improvement)"),
            rows,
            3,
            "Differences",
            note,
        )

    def _steps_table(self) -> Table:
        def thousands(record: Record) -> str:
            if not record["measured"]:
                return "run too short"
            if record["reached"] < 2:
                return f"{record['steps']['mean'] / 1000:.0f}" if record["steps"] else "not reached"
            return _interval({key: value / 1000 for key, value in record["steps"].items()}, 0)

        rows = [
            [
                each["layout"],
                each["method"],
                f"{each['target']:g}",
                thousands(each),
                f"{each['reached']} of {each['seeds']}",
            ]
            for each in self.steps_to_reach
        ]
        header = ("layout", "method", "training score", "thousand steps", "seeds")
        return Table(
            header,
            rows,
            2,
            "Steps to reach a score",
            "The mean and its 95% interval are over the seeds that reached it. Steps include those of any population. "
            "Scores in the first epochs, or in a self-play warm-up, do not count.",
        )

    def _cooking_table(self) -> Table:
        names = ("method", "layout", "player")
        rows = [
            [
                *(each[key] for key in names),
                *(f"{each[job]:.1f}" for job in analysis.JOBS),
                f"{each['idle']:.0%}",
            ]
            for each in self.cooking
        ]
        note = (
            "Counts in an episode. Blocked is a move lost to a collision, and idle is the share of steps spent staying."
        )
        return Table((*names, *analysis.JOBS, "idle"), rows, 3, "How each pair cooks", note)


def report(
    *runs: files.PathLike | Iterable[files.PathLike],
    target: float | None = None,
    out: files.PathLike | None = None,
) -> Report | StudyReport:
    """Compare finished runs, or sum up the folder of one study. With `out`, also write the tables and figures there.

    `target` is the training score for "steps to reach": by default, 90% of the lowest final one on a layout.
    """
    given = files.flattened(runs)
    if studies := [each for each in given if is_study(Path(each))]:
        if len(given) > 1:
            raise HarnessError(f"{studies[0]} is a study, which is reported on its own.")
        return study_report(studies[0], out)
    opened = list({Path(each).resolve(): Run.open(each) for each in given}.values())
    if not opened:
        raise HarnessError("Give at least one run's folder to report on.")
    if target is not None and not abs(target) <= sys.float_info.max:
        raise HarnessError(f"The target must be a finite score, not {target!s:.40}.")
    methods = gather(opened)
    result = Report(
        opened[0].result.protocol,
        opened[0].config.partner,
        list(analysis.scores(methods)),
        list(analysis.comparisons(methods)),
        list(analysis.steps_to_reach(methods, target)),
        list(analysis.cooking(methods)),
    )
    if out is not None:
        texts = {
            "report.json": files.to_json(result.to_dict()),
            "report.md": "\n".join(table.markdown() for table in result.tables()),
            "report.tex": "\n".join(table.latex() for table in result.tables()),
            "scores.csv": files.to_csv(list(result.scores[0]), (each.values() for each in result.scores)),
        }
        for name, content in chain[tuple[str, str | bytes]](texts.items(), _figures(methods, result.partner)):
            files.write(Path(out, name), content)
    return result


def _figures(methods: Methods, partner: str) -> Iterator[tuple[str, bytes]]:
    from harness.display import figures

    curves, bars = {}, {}
    for layout in analysis.layouts_of(methods):
        trials = {method: each[layout] for method, each in methods.items() if layout in each}
        bars[layout] = {
            method: {seat: figures.Bar(**dict(score)) for seat, score in analysis.by_seat(trial).items()}
            for method, trial in trials.items()
        }
        panels: dict[str, dict[str, figures.Curve]] = {}
        for method, trial in trials.items():
            for metric in trial.histories[0][0]:
                if metric == "score" or metric.startswith(("return/", "weight/")):
                    panels.setdefault(metric, {})[method] = run_folder.curve(trial.histories, metric)
        curves[layout] = panels["score"]
        yield (
            f"rewards-{layout}.png",
            figures.curves(dict(sorted(panels.items(), key=lambda each: each[0].startswith("weight"))), ""),
        )
    yield "curves.png", figures.curves(curves, "training score")
    yield "seats.png", figures.bars(bars, f"score with {partner}".replace("$", ""))


def _interval(record: Record, digits: int = 1) -> str:
    return with_interval(record["mean"], record["low"], record["high"], digits)

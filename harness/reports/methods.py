"""Runs, gathered into methods: those with the same agent and settings pool their layouts and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.common.errors import HarnessError
from harness.evaluation.matches import Match
from harness.training import results
from harness.training.run_folder import Run, labels
from harness.training.slices import Row


@dataclass(frozen=True)
class Trial:
    """One method on one layout."""

    seeds: tuple[int, ...]
    match: Match
    histories: list[list[Row]]

    def pooled_with(self, other: "Trial") -> "Trial":
        scores = np.concatenate([self.match.scores, other.match.scores])
        events = np.average(
            [self.match.events, other.match.events], axis=0, weights=[len(self.seeds), len(other.seeds)]
        )
        return Trial(
            self.seeds + other.seeds,
            Match(scores, events, self.match.seats, False),
            self.histories + other.histories,
        )


Methods = dict[str, dict[str, Trial]]
"""By label, and then by layout."""


def gather(runs: Sequence[Run]) -> Methods:
    _check_comparable(runs)
    methods: Methods = {}
    for label, run in zip(labels(runs), runs, strict=True):
        trials = {
            layout: Trial(run.config.seeds, match, results.read_histories(run.folder, layout, run.config.seeds))
            for layout, match in results.read_matches(run).items()
        }
        pool = methods.get(label, {})
        # Runs that look alike and share a seed are not two samples: their code or their partner's differs.
        if any(layout in pool and set(pool[layout].seeds) & set(trial.seeds) for layout, trial in trials.items()):
            methods[f"{label} ({run.folder.name})"] = trials
        else:
            methods[label] = pool | {
                layout: pool[layout].pooled_with(trial) if layout in pool else trial for layout, trial in trials.items()
            }
    return methods


def _check_comparable(runs: Sequence[Run]) -> None:
    first_with: dict[object, tuple[object, Run]] = {}
    for run in runs:
        facts: dict[object, object] = {"evaluation": (run.result.protocol, run.config.partner, run.config.seats)}
        facts |= {
            each.layout: (run.config.layouts[each.layout], each.episodes // each.seeds) for each in run.result.scores
        }
        for key, fact in facts.items():
            expected, other = first_with.setdefault(key, (fact, run))
            if fact != expected:
                raise HarnessError(
                    f"{other.folder} and {run.folder} differ in protocol, partner, seats, kitchen or episodes, "
                    "and no table mixes those. Report them separately."
                )

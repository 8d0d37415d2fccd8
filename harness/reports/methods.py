"""Runs, gathered into methods: those with the same agent and settings pool their layouts and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.common.errors import HarnessError
from harness.evaluation.matches import Match
from harness.policies.policy_file import PolicyFile, place
from harness.training import results
from harness.training.run_folder import Run, RunConfig, labels
from harness.training.slices import Row


@dataclass(frozen=True)
class Trial:
    """One method on one layout."""

    seeds: tuple[int, ...]
    match: Match
    histories: list[list[Row]]
    borrowed_steps: int
    """What its population and its training partners took to train."""

    def pooled_with(self, other: Trial) -> Trial:
        scores = np.concatenate([self.match.scores, other.match.scores])
        events = np.average(
            [self.match.events, other.match.events], axis=0, weights=[len(self.seeds), len(other.seeds)]
        )
        return Trial(
            self.seeds + other.seeds,
            Match(scores, events, self.match.seats, False),
            self.histories + other.histories,
            self.borrowed_steps,
        )


Methods = dict[str, dict[str, Trial]]
"""By label, and then by layout."""


def gather(runs: Sequence[Run]) -> Methods:
    _check_comparable(runs)
    methods: Methods = {}
    pooled: dict[str, list[RunConfig]] = {}
    for name, run in zip(labels(runs), runs, strict=True):
        label = name + " (saw the test games)" * any(score.held_out for score in run.result.scores)
        if not all(_are_samples_of_one_method(run.config, other) for other in pooled.get(label, ())):
            label = f"{label} (run {len(pooled) + 1}: {run.folder.resolve().name})"
        pooled.setdefault(label, []).append(run.config)
        trials = methods.setdefault(label, {})
        for layout, match in results.read_matches(run).items():
            seeds = run.config.seeds
            histories = results.read_histories(run.folder, layout, seeds)
            all_steps = PolicyFile.read(place(run.folder, layout, seeds[0])).header.provenance.steps
            trial = Trial(seeds, match, histories, all_steps - int(histories[0][-1]["steps"]))
            trials[layout] = trials[layout].pooled_with(trial) if layout in trials else trial
    return methods


def _are_samples_of_one_method(one: RunConfig, other: RunConfig) -> bool:
    shared = one.layouts.keys() & other.layouts.keys()
    alike = one.code == other.code and all(one.layouts[name] == other.layouts[name] for name in shared)
    return alike and not (shared and set(one.seeds) & set(other.seeds))


def _check_comparable(runs: Sequence[Run]) -> None:
    first_with: dict[object, tuple[object, Run]] = {}
    for run in runs:
        facts: dict[object, object] = {"evaluation": (run.result.protocol, run.config.seats)}
        if not {score.layout for score in run.result.scores} <= run.config.layouts.keys():
            raise HarnessError(f"The result and the config in {run.folder} name different layouts. Undo the edit.")
        for score in run.result.scores:
            digests = run.config.layouts[score.layout]
            facts[score.layout] = (digests.layout, digests.partner, score.episodes // score.seeds)
        for key, fact in facts.items():
            expected, other = first_with.setdefault(key, (fact, run))
            if fact != expected:
                raise HarnessError(
                    f"{other.folder} and {run.folder} differ in protocol, partner, seats, kitchen or episodes, "
                    "and no table mixes those. Report them separately."
                )

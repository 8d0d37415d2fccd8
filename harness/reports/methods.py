"""Runs, gathered into methods: those with one agent, setting and training partner pool their layouts and seeds."""

import itertools
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.common.errors import HarnessError
from harness.evaluation.matches import Match
from harness.policies.policy_file import PolicyFile, place, stored_at
from harness.training import run_folder
from harness.training.run import setting_text
from harness.training.run_folder import Row, Run, RunConfig


@dataclass(frozen=True)
class Trial:
    """One method on one layout."""

    seeds: tuple[int, ...]
    match: Match
    histories: list[list[Row]]
    borrowed_steps: int
    """What its population and its training partners took to train."""


Methods = dict[str, dict[str, Trial]]
"""By label, and then by layout."""


def gather(runs: Sequence[Run]) -> Methods:
    """Methods come in the order of `runs`. Nothing else depends on that order."""
    _check_comparable(runs)
    groups: list[list[Run]] = []
    for run in sorted(runs, key=lambda each: (-len(each.config.seeds), each.folder.resolve().name, each.folder)):
        alike = next((group for group in groups if all(_are_one_method(run, other) for other in group)), None)
        if alike:
            alike.append(run)
        else:
            groups.append([run])
    groups.sort(key=lambda group: min(map(runs.index, group)))
    label_of = dict(zip(runs, labels([run.config for run in runs]), strict=True))
    names = [label_of[group[0]] + " (saw the test games)" * _saw_test(group[0]) for group in groups]
    counts = Counter(names)
    methods: Methods = {}
    for name, group in zip(names, groups, strict=True):
        label = name if counts[name] == 1 else f"{name} ({group[0].folder.resolve().name})"
        matches = {run: run_folder.read_matches(run) for run in group}
        layouts = dict.fromkeys(layout for run in sorted(group, key=runs.index) for layout in matches[run])
        methods[label + "'" * (label in methods)] = {layout: _pooled(matches, layout) for layout in layouts}
    return methods


def labels(configs: Sequence[RunConfig]) -> list[str]:
    """A name for each run: its agent, and each changed setting in which it differs from another."""

    def facts(config: RunConfig, layout: str) -> dict[str, Any]:
        return {"train_partner": config.train_partner, "preset": config.preset, **config.settings[layout]}

    seen = defaultdict(set)
    for config in configs:
        for layout in config.settings:
            for key, value in facts(config, layout).items():
                # What a preset sets differs among layouts by design.
                by_design = config.preset and key in config.settings[layout] and key not in _given(config)
                if value is not None or key not in ("train_partner", "preset"):
                    seen[key, layout if by_design else None].add(setting_text(value))
    varied = dict.fromkeys(key for (key, _), values in seen.items() if len(values | seen.get((key, None), set())) > 1)

    def label(config: RunConfig) -> str:
        own = [facts(config, layout) for layout in config.settings]
        # A default is named too where the agent's other runs mostly depart from it, as along a grid.
        siblings = [each.changed for each in configs if each.agent == config.agent]
        swept = [key for key in own[0] if 2 * sum(key in each for each in siblings) >= len(siblings)]
        named = {*config.changed, *swept, *(key for key in ("train_partner", "preset") if own[0][key])}
        shown = {key: dict.fromkeys(setting_text(each[key]) for each in own) for key in varied if key in named}
        return " ".join([config.agent, *(f"{key}={'/'.join(values)}" for key, values in shown.items())])

    return [label(config) for config in configs]


def _pooled(matches: dict[Run, dict[str, Match]], layout: str) -> Trial:
    """A seed that several runs have is one policy, and counts once."""
    found: dict[int, tuple[Run, Match, int]] = {}
    for run, played in matches.items():
        for index, seed in enumerate(run.config.seeds if layout in played else ()):
            found.setdefault(seed, (run, played[layout], index))
    seeds = tuple(sorted(found))
    scores = np.array([found[seed][1].scores[found[seed][2]] for seed in seeds])
    events = np.mean([found[seed][1].events for seed in seeds], axis=0)
    histories = [run_folder.read_histories(found[seed][0].folder, layout, [seed])[0] for seed in seeds]
    first = found[seeds[0]][0]
    all_steps = PolicyFile.read(
        stored_at(first.folder, layout, seeds[0]) or place(first.folder, layout, seeds[0])
    ).header.provenance.steps
    match = Match(scores, events, first.config.seats, mirror=False)
    return Trial(seeds, match, histories, borrowed_steps=all_steps - int(histories[0][-1]["steps"]))


def _are_one_method(one: Run, other: Run) -> bool:
    if shared := one.config.layouts.keys() & other.config.layouts.keys():
        return one.config.agent == other.config.agent and all(
            one.method_on(each) == other.method_on(each) for each in shared
        )
    return _method(one) == _method(other)


def _method(run: Run) -> tuple[object, ...]:
    """What was chosen, whatever the layout."""
    config = run.config
    settings = next(iter(config.settings.values()))
    chosen = {key: settings.get(key) for key in (_given(config) if config.preset else config.changed)}
    read = {digest for layout in config.layouts for digest in run.inputs_on(layout)}
    return config.agent, config.code, config.train_partner, config.preset, chosen, read, _saw_test(run)


def _given(config: RunConfig) -> set[str]:
    """The settings that the user gave, beside a preset's."""
    words = shlex.split(config.command)
    return {value.partition("=")[0] for option, value in itertools.pairwise(words) if option == "--set"}


def _saw_test(run: Run) -> bool:
    return any(score.held_out for score in run.result.scores)


def _check_comparable(runs: Sequence[Run]) -> None:
    def conditions(run: Run) -> dict[str, object]:
        config, scores = run.config, run.result.scores
        if not {score.layout for score in scores} <= config.layouts.keys():
            raise HarnessError(f"The result and the config in {run.folder} name different layouts. Undo the edit.")
        digests = config.layouts
        return {s.layout: (digests[s.layout].layout, digests[s.layout].partner, s.episodes // s.seeds) for s in scores}

    played = {run: conditions(run) for run in runs}
    for one, other in itertools.combinations(runs, 2):
        # With no layout in common, only the partner's name can tell.
        shared = played[one].keys() & played[other].keys()
        alike = (
            all(played[one][each] == played[other][each] for each in shared)
            if shared
            else one.config.partner == other.config.partner
        )
        if not alike or (one.result.protocol, one.config.seats) != (other.result.protocol, other.config.seats):
            raise HarnessError(
                f"{one.folder} and {other.folder} differ in protocol, partner, seats, kitchen or episodes, "
                "and no table mixes those. Report them separately."
            )

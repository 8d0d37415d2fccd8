"""A report's numbers, as plain records."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.common.arrays import Array
from harness.evaluation import statistics
from harness.evaluation.scores import MEAN, Interval
from harness.game.codes import EVENTS, HORIZON
from harness.reports.methods import Methods, Trial
from harness.training import run_folder
from harness.training.run_folder import Row

Record = dict[str, Any]
JOBS = {
    "potted": ("pot_onion", "pot_tomato"),
    "dishes": ("take_dish",),
    "plated": ("take_soup",),
    "served": ("deliver",),
    "put down": ("drop_onion", "drop_tomato", "drop_dish", "drop_soup"),
    "picked up": ("pick_up_onion", "pick_up_tomato", "pick_up_dish", "pick_up_soup"),
    "blocked": ("blocked",),
}
_USUAL_TARGET = 0.9


def layouts_of(methods: Methods) -> list[str]:
    return list(dict.fromkeys(layout for trials in methods.values() for layout in trials))


def scores(methods: Methods) -> Iterator[Record]:
    layouts = layouts_of(methods)
    for method, trials in methods.items():
        estimates = {layout: trial.match.estimate for layout, trial in trials.items()}
        if len(trials) == len(layouts) > 1:
            estimates[MEAN] = statistics.average(list(estimates.values()))
        for layout, estimate in estimates.items():
            counted = [trials[layout]] if layout in trials else trials.values()
            seeds, steps = (
                min(len(each.seeds) for each in counted),
                max(each.histories[0][-1]["steps"] + each.borrowed_steps for each in counted),
            )
            yield {
                "method": method,
                "layout": layout,
                **Interval.of(estimate).model_dump(),
                "seeds": seeds,
                "steps": steps,
                "covers": min(counted, key=lambda each: len(each.seeds)).match.covers,
            }


def comparisons(methods: Methods) -> Iterator[Record]:
    """For each pair of methods, first minus second, and the chance that a seed of the first does better."""
    for (first, ours), (second, theirs) in itertools.combinations(methods.items(), 2):
        tables = {layout: (ours[layout].match.table, theirs[layout].match.table) for layout in ours if layout in theirs}
        gaps = {layout: statistics.difference(*pair) for layout, pair in tables.items()}
        chances = {layout: statistics.probability_of_improvement(*pair) for layout, pair in tables.items()}
        if len(tables) == len(layouts_of(methods)) > 1:
            gaps[MEAN], chances[MEAN] = (
                statistics.average(list(gaps.values())),
                sum(chances.values()) / len(chances),
            )
        for layout, gap in gaps.items():
            named = {"first": first, "second": second, "layout": layout}
            yield (named | Interval.of(gap).model_dump() | {"probability_of_improvement": round(chances[layout], 4)})


def steps_to_reach(methods: Methods, target: float | None) -> Iterator[Record]:
    """When each seed's smoothed training score first reached the target."""
    for layout in layouts_of(methods):
        curves = {
            method: [_earned(history) for history in trials[layout].histories]
            for method, trials in methods.items()
            if layout in trials
        }
        measured = [method for method, seeds in curves.items() if all(len(x) for x, _ in seeds)]
        finals = [float(np.mean([scores[-5:].mean() for _, scores in curves[method]])) for method in measured]
        goal = math.floor(_USUAL_TARGET * min(finals, default=0)) if target is None else target
        for method, seeds in curves.items():
            passed = (x[scores >= goal] for x, scores in seeds)
            steps = [each[0] + methods[method][layout].borrowed_steps for each in passed if len(each)]
            interval = Interval.of(statistics.estimate(np.array([steps], float))).model_dump() if steps else None
            yield {
                "method": method,
                "layout": layout,
                "target": goal,
                "reached": len(steps),
                "seeds": len(seeds),
                "steps": interval,
                "measured": method in measured,
            }


def _earned(history: list[Row]) -> tuple[Array, Array]:
    """The steps and scores that say how well a policy has learnt to cook with its partner.

    That leaves out any self-play warm-up, and the opening dip: training starts in kitchens that are half cooked, so
    the first epochs score without skill.
    """
    curve = run_folder.curve([history], "score")
    start = curve.warm_up or max(1, int(curve.mean[: max(3, len(curve.mean) // 10)].argmin()))
    return curve.x[start:], curve.mean[start:]


def cooking(methods: Methods) -> Iterator[Record]:
    """What each player does in an episode, and the share of its steps in which it stays."""
    for method, trials in methods.items():
        for layout, trial in trials.items():
            for player, counts in zip(("agent", "partner"), trial.match.events, strict=True):
                done = dict(zip(EVENTS, counts.tolist(), strict=True))
                jobs = {job: round(sum(done[event] for event in events), 2) for job, events in JOBS.items()}
                yield {
                    "method": method,
                    "layout": layout,
                    "player": player,
                    **jobs,
                    "idle": round(done["stay"] / HORIZON, 4),
                }


def by_seat(trial: Trial) -> dict[str, Interval]:
    return {f"seat {seat}": Interval.of(trial.match.in_seat(seat).estimate) for seat in trial.match.seats}

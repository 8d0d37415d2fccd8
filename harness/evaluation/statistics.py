"""95% intervals that count the spread over training seeds and over clones.

A table holds mean scores, with a row for each seed and a column for each clone. Both are samples, and every
seed meets every clone, so this is a crossed random-effects design. Its mean's variance comes from the two-way
mean squares, with Satterthwaite's degrees of freedom. docs/protocol.md has the coverage, beside a bootstrap's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from harness.common.arrays import Array

CONFIDENCE = 0.95
Component = tuple[float, int]  # a part of the variance, and its degrees of freedom


@dataclass(frozen=True)
class Estimate:
    mean: float
    components: tuple[Component, ...]

    @property
    def interval(self) -> tuple[float, float]:
        variance = sum(part for part, _ in self.components)
        if variance < 1e-12:
            return self.mean, self.mean
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in self.components)
        # The approximation can fall below its least certain part's freedom, which is a true lower bound.
        freedom = max(freedom, min(degrees for _, degrees in self.components))
        margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance))
        return self.mean - margin, self.mean + margin


def estimate(table: Array) -> Estimate:
    return Estimate(float(table.mean()), (*_spread(table.mean(axis=0)), *_between_rows(table)))


def difference(first: Array, second: Array) -> Estimate:
    """Two methods with seeds of their own, which met the same clones."""
    gaps = first.mean(axis=0) - second.mean(axis=0)
    return Estimate(float(gaps.mean()), (*_spread(gaps), *_between_rows(first), *_between_rows(second)))


def with_itself(table: Array) -> Estimate:
    """A square table whose rows and columns are the same seeds: each seed then counts twice."""
    return Estimate(float(table.mean()), _spread(table.mean(axis=0) + table.mean(axis=1)))


def self_play_gap(table: Array) -> Estimate:
    """The diagonal's mean less that of the rest, in a symmetric table of seeds, by a jackknife over the seeds."""

    def gap(kept: Array) -> float:
        return float(kept.diagonal().mean() - kept[~np.eye(len(kept), dtype=bool)].mean())

    n = len(table)
    if n == 2:  # one pair says nothing of how pairs vary
        return Estimate(gap(table), _spread(table.diagonal()))
    without = np.array([gap(np.delete(np.delete(table, seed, 0), seed, 1)) for seed in range(n)])
    return Estimate(gap(table), _spread((n - 1) * without))


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over layouts, each of which has its own policies and clones."""
    n = len(estimates)
    parts = tuple((part / n**2, degrees) for each in estimates for part, degrees in each.components)
    return Estimate(sum(each.mean for each in estimates) / n, parts)


def probability_of_improvement(first: Array, second: Array) -> float:
    """How often a seed of one method beats a seed of the other, with ties as half (Agarwal et al. 2021)."""
    return float((np.sign(first.mean(axis=1)[:, None] - second.mean(axis=1)) + 1).mean() / 2)


def _spread(samples: Array) -> tuple[Component, ...]:
    n = len(samples)
    return ((float(samples.var(ddof=1)) / n, n - 1),) if n > 1 else ()


def _between_rows(table: Array) -> tuple[Component, ...]:
    """The seeds' spread, less the noise in the cells, which the columns' spread has already counted."""
    rows = _spread(table.mean(axis=1))
    degrees = (table.shape[0] - 1) * (table.shape[1] - 1)
    if not degrees:
        return rows
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    noise = float((residuals**2).sum()) / degrees / table.size
    return (*rows, (-noise, degrees)) if rows[0][0] > noise else ()

"""How often 95% intervals hold the true score, with five seeds and five clones: ours and two usual ones.

python benchmarks/interval_coverage.py
"""

import numpy as np

from harness.evaluation import statistics

TRIALS, RESAMPLES, EPISODES, EPISODE_SPREAD = 4000, 500, 200, 30
rng = np.random.default_rng(0)


def normal(spread):
    return lambda shape: rng.normal(0, spread, shape)


def sometimes_fails(shape):
    """One seed in ten ends 80 points lower."""
    return rng.normal(0, 3, shape) - 80 * ((rng.random(shape) < 0.1) - 0.1)


def bootstrap(table):
    """Resample seeds and clones, and take percentiles."""
    rows, columns = rng.integers(5, size=(2, RESAMPLES, 5))
    return np.percentile(table[rows[:, :, None], columns[:, None, :]].mean(axis=(1, 2)), [2.5, 97.5])


def episodes_alone(table):
    margin = 1.96 * np.sqrt((EPISODE_SPREAD**2 + table.var()) / (table.size * EPISODES))
    return table.mean() - margin, table.mean() + margin


def coverage(intervals):
    return f"{np.mean([low <= 0 <= high for low, high in intervals]):.1%}"


SCENARIOS = {
    "Seeds vary most (10 and 2)": (normal(10), normal(2)),
    "Clones vary most (2 and 10)": (normal(2), normal(10)),
    "Both vary (6 and 6)": (normal(6), normal(6)),
    "Neither varies much (1 and 1)": (normal(1), normal(1)),
    "One seed in ten fails": (sometimes_fails, normal(4)),
}
print("| Spread of seeds and clones | Ours | Five-layout mean | Difference | Bootstrap | Episodes alone |")
print("|---|--:|--:|--:|--:|--:|")
for name, (seeds, clones) in SCENARIOS.items():
    shared, noise = clones((TRIALS, 1, 5)), normal(EPISODE_SPREAD / np.sqrt(EPISODES))
    tables, others = (shared + seeds((TRIALS, 5, 1)) + noise((TRIALS, 5, 5)) for _ in range(2))
    estimates = [statistics.estimate(table) for table in tables]
    columns = (
        (each.interval for each in estimates),
        (statistics.average(estimates[start : start + 5]).interval for start in range(0, TRIALS, 5)),
        (each.interval for each in map(statistics.difference, tables, others, strict=True)),
        map(bootstrap, tables),
        map(episodes_alone, tables),
    )
    print(f"| {name} | {' | '.join(map(coverage, columns))} |")

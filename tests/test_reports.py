"""Which runs a report pools, and what its intervals cover."""

import itertools

import numpy as np
import pytest

import harness
from harness.evaluation import statistics

pytestmark = pytest.mark.usefixtures("no_pictures")


def run(layout="cramped_room", partner="idle", train_partner="idle", settings=None, **options):
    options |= {"steps": 400, "workers": 1, "episodes": 2 * options.get("seeds", 1)}
    return harness.run(
        "ppo", partner, train_partner=train_partner, layout=layout, settings={"envs": 8} | (settings or {}), **options
    )


def rows(*runs):
    return sorted((each["method"], each["layout"], each["seeds"]) for each in harness.report(*runs).scores)


def test_runs_on_different_layouts_pool_only_if_they_are_one_method():
    cramped, ring = run(), "coordination_ring"
    assert rows(cramped, run(ring)) == [("ppo", ring, 1), ("ppo", "cramped_room", 1), ("ppo", "mean", 1)]
    other_rate = run(ring, settings={"learning_rate": 0.001})
    assert rows(cramped, other_rate) == [
        ("ppo learning_rate=0.001", ring, 1),
        ("ppo learning_rate=0.006", "cramped_room", 1),
    ]
    assert len({method for method, _, _ in rows(cramped, run(ring, train_partner="random"))}) == 2
    with pytest.raises(harness.HarnessError, match="no table mixes"):
        harness.report(cramped, run(ring, partner="random"))


def test_seeds_pool_whatever_the_order_and_each_counts_once():
    runs = [run(seed=0, seeds=2), run(seed=1, seeds=2), run(seed=3)]
    reports = [harness.report(*order).to_dict() for order in itertools.permutations(runs)]
    assert all(each == reports[0] for each in reports)
    assert [each["seeds"] for each in reports[0]["scores"]] == [4]


def test_a_difference_over_some_layouts_is_not_called_the_mean():
    two, faster = ["cramped_room", "coordination_ring"], {"learning_rate": 0.01}
    report = harness.report(run([*two, "counter_circuit"]), run(two, settings=faster))
    assert [each["layout"] for each in report.comparisons] == two


@pytest.mark.parametrize(
    ("agent", "partner", "covers", "said"),
    [
        ("scripted", "bc_train", "clones", "the partner's clones, but not over training seeds"),
        ("ppo", "scripted", "seeds", "the agent's seeds."),
        ("ppo", "bc_train", "seeds and clones", "the agent's seeds and the partner's clones."),
        ("scripted", "random", "episodes", "episodes only"),
    ],
)
def test_each_interval_says_what_it_covers(cli, agent, partner, covers, said):
    command = ("eval", agent, "--partner", partner, "--episodes", 10)
    assert said in cli(*command).out
    assert cli(*command, "--json").json["scores"][0]["covers"] == covers


def test_the_gap_between_self_play_and_cross_play_has_an_interval():
    [seeds] = harness.crossplay("sp", episodes=50).to_dict()["seeds"]
    assert seeds["gap_low"] < seeds["gap"] < seeds["gap_high"]
    rng, held = np.random.default_rng(0), []
    for _ in range(1000):
        skill, noise = rng.normal(0, 10, (5, 1)), rng.normal(0, 5, (5, 5))
        low, high = statistics.self_play_gap(
            skill + skill.T + noise + noise.T + np.diag(rng.normal(30, 10, 5))
        ).interval
        held.append(low < 30 < high)
    assert 0.93 < np.mean(held) < 0.98

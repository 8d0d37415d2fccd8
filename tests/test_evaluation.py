import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import harness
from harness.common import files
from harness.evaluation import cells, statistics
from harness.evaluation.matches import play
from harness.evaluation.protocol import PROTOCOL
from harness.game.layouts import CLASSIC, from_definition
from harness.training.run_folder import read_metrics

CARROLL = dict(zip(CLASSIC, (107, 137, 65, 26, 41), strict=True))


def test_the_protocol_is_frozen():
    """If this fails, behaviour has changed, and that needs a new protocol id."""
    assert files.digest(files.read_json(files.PACKAGE / "protocol_v1.json"))[:16] == "38024d94b2f3329a"
    assert list(PROTOCOL.layouts) == list(CLASSIC)
    for layout, pinned in PROTOCOL.layouts.items():
        assert [each.policy.digest for each in harness.load_policy("bc_test@raw", layout).members] == pinned["clones"]


def test_golden_trajectories():
    """They pin the rules, the random streams, the unstuck rule and every partner of the suite."""
    golden = json.loads(Path(__file__).with_name("golden.json").read_text())
    assert [(each["layout"], each["partner"]) for each in golden] == [
        (layout, partner) for layout in CLASSIC for partner in (PROTOCOL.partner, *PROTOCOL.robustness_partners)
    ]
    for each in golden:
        episode = harness.replay("bc_train", each["partner"], layout=each["layout"])
        assert (episode.score, files.digest(episode.played[0].tolist())[:16]) == (
            each["score"],
            each["states"],
        )


@pytest.mark.parametrize("layout", CLASSIC)
def test_the_clones_score_like_carrolls(layout):
    assert harness.evaluate("bc_train", layout=layout, episodes=500).overall.mean == pytest.approx(
        CARROLL[layout], abs=25
    )


def test_only_the_protocol_itself_is_labelled_so(cli):
    [score] = cli("eval", "scripted", "--json").json["scores"]
    assert (score["protocol"], score["episodes"], score["partner"]) == ("v1", 1000, "bc_test")
    assert score["low"] < score["mean"] < score["high"]
    assert score["mean"] == pytest.approx((score["seat0"] + score["seat1"]) / 2)
    for other in ({"seed": 1}, {"episodes": 10}, {"partner": "bc_train"}, {"partner": "bc_test@clone=0"}):
        assert harness.evaluate("idle", **other).protocol is None
    assert "Outside protocol" in cli("eval", "scripted", "--episodes", 10).out


def test_seats_are_the_agents():
    # On this layout idle blocks the dishes when it sits in seat 0.
    first, second = (
        harness.evaluate(*pair, episodes=10).scores[0] for pair in (("scripted", "idle"), ("idle", "scripted"))
    )
    assert first.seat0 == second.seat1 > 100
    assert first.seat1 == second.seat0 == 0


def test_scores_do_not_move_when_the_stage_rewards_do():
    plain = harness.load_layout("cramped_room")
    rich = from_definition("cramped_room", {**plain.definition, "rew_shaping_params": {"PLACEMENT_IN_POT_REW": 500}})
    assert harness.replay("scripted", layout=rich).played[1].stage.max() == 500
    assert harness.evaluate("scripted", layout=rich, episodes=20) == harness.evaluate(
        "scripted", layout=plain, episodes=20
    )


def test_threads_change_no_episode_and_seeds_do():
    pair = harness.load_policy("scripted_messy"), harness.load_policy("random")
    one, two, other = (play(*pair, 2200, seed, threads=threads).scores for seed, threads in ((0, 1), (0, 2), (1, 2)))
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


def test_one_row_or_column_gives_students_interval():
    values = np.array([150.0, 162, 171, 140, 158])
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.estimate(values[None]).interval == pytest.approx(expected)
    assert statistics.estimate(values[:, None]).interval == pytest.approx(expected)
    others = np.array([100.0, 180, 120])
    welch = scipy.stats.ttest_ind(values, others, equal_var=False).confidence_interval()
    assert statistics.difference(values[:, None], others[:, None]).interval == pytest.approx(welch)
    assert statistics.probability_of_improvement(values[:, None], others[:, None]) == pytest.approx(10 / 15)


@pytest.mark.parametrize(("seeds", "clones", "noise"), [(10, 1, 2), (1, 10, 2), (6, 6, 2), (2, 2, 4)])
def test_intervals_cover_about_95_percent(seeds, clones, noise):
    rng, trials = np.random.default_rng(0), 2000
    shared = rng.normal(0, clones, (trials, 1, 5))
    first, second = (
        shared + rng.normal(0, seeds, (trials, 5, 1)) + rng.normal(0, noise, (trials, 5, 5)) for _ in range(2)
    )
    for estimates in (map(statistics.estimate, first), map(statistics.difference, first, second, strict=True)):
        assert 0.93 < np.mean([low <= 0 <= high for low, high in (each.interval for each in estimates)]) < 0.985


def test_crossplay_writes_every_format_and_agrees_with_eval(cli, small_runs):
    run = small_runs["bcd"].folder
    result = cli("crossplay", run, "scripted", "bc_train", "--episodes", 40, "--json").json
    assert result == json.loads(Path("crossplay/crossplay.json").read_text())
    assert (
        len(list(csv.DictReader(Path("crossplay/crossplay.csv").read_text().splitlines())))
        == len(result["scores"])
        == 9
    )
    assert all(Path(f"crossplay/crossplay.{suffix}").stat().st_size > 300 for suffix in ("md", "tex", "png"))
    for index, pair in ((2, (run, "bc_train")), (6, ("bc_train", run)), (4, ("scripted", "scripted"))):
        assert result["scores"][index] == harness.evaluate(*pair, episodes=40).scores[0].model_dump()
    own = result["seeds"][0]
    assert own["gap"] == pytest.approx(np.trace(own["means"]) / 2 - own["means"][0][1], abs=1e-3)


def test_a_new_policy_costs_only_its_row_and_column(monkeypatch, small_runs):
    monkeypatch.setenv("HARNESS_CACHE", "cache")
    played, original = [], cells.play
    monkeypatch.setattr(cells, "play", lambda a, b, *rest: played.append({a.name, b.name}) or original(a, b, *rest))
    small = harness.crossplay(small_runs["ppo"], "random", episodes=8)
    shutil.copytree(small_runs["ppo"].folder, "renamed")
    played.clear()
    large = harness.crossplay("scripted", "random", "renamed", episodes=8)
    assert played == [{"scripted"}, {"scripted", "random"}, {"scripted", "renamed"}]
    assert np.array_equal(large.means("cramped_room")[:0:-1, :0:-1], small.means("cramped_room"))
    for path in Path("cache/cells").iterdir():
        path.write_bytes(b"damaged")
    assert harness.crossplay("scripted", "random", "renamed", episodes=8).scores == large.scores


def test_report_compares_runs(cli, small_runs):
    report = cli("report", *(run.folder for run in small_runs.values()), "--target", 1, "--json").json
    means = [run.result.overall.model_dump() for run in small_runs.values()]
    assert [{key: each[key] for key in ("mean", "low", "high")} for each in report["scores"]] == means
    [comparison] = report["comparisons"]
    assert comparison["low"] < comparison["mean"] == pytest.approx(means[0]["mean"] - means[1]["mean"])
    # These runs are too short to leave their warm-up, whose self-play scores must not count.
    assert [each["reached"] for each in report["steps_to_reach"]] == [0, 0]
    assert "never" not in Path("report/report.md").read_text()
    assert "run too short" in Path("report/report.md").read_text()
    served = sum(each["served"] for each in report["cooking"] if each["method"] == "bcd")
    assert 20 * served == pytest.approx(means[0]["mean"], abs=0.3)
    assert r"\toprule" in Path("report/report.tex").read_text()
    assert {"curves.png", "seats.png", "rewards-cramped_room.png"} <= {path.name for path in Path("report").iterdir()}


def test_report_pools_seeds_and_never_mixes_protocols(small_runs):
    third = harness.run("ppo", seed=2, steps=64_000, episodes=50)
    assert [each["seeds"] for each in harness.report(small_runs["ppo"], third).scores] == [3]
    with pytest.raises(harness.HarnessError, match="no table mixes"):
        harness.report(third, harness.run("ppo", "scripted", seed=2, steps=64_000, episodes=50))


def test_steps_to_reach_a_score():
    run = harness.run("ppo", steps=64_000, episodes=10, settings={"warm_up": 0})
    rows = read_metrics(run.folder / "cramped_room/seed0")
    best = max(rows[3:], key=lambda row: row["score"])
    # The untrained epoch scores well, since it starts in half-cooked kitchens.
    assert rows[0]["score"] > rows[2]["score"]
    assert harness.report(run, target=rows[0]["score"]).steps_to_reach[0]["steps"]["mean"] > 3 * 6400
    assert harness.report(run, target=best["score"]).steps_to_reach[0]["steps"]["mean"] == best["steps"]
    assert harness.report(run, target=best["score"] + 1).steps_to_reach[0]["steps"] is None

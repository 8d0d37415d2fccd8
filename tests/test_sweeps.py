import os
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.common.executors import open_executor
from harness.training import scheduler

ROOT = Path(__file__).parents[1]
SWEEP = """
agents = ["ppo", "bcd"]
episodes = 20
[settings]
steps = 6400
[grid]
lambda_h = [0, 0.5]
"""


def sweep_file(text):
    Path("sweep.toml").write_bytes(text.encode())
    return "sweep.toml"


def test_a_sweep_runs_the_product_once(cli, monkeypatch):
    done = cli("sweep", sweep_file(SWEEP), "--workers", 1, "--json")
    assert [run["command"].partition("--set ")[2] for run in done.json["runs"]] == [
        "steps=6400",
        "steps=6400 --set lambda_h=0",
        "steps=6400 --set lambda_h=0.5",
    ]
    assert "3 of 3 policies" in done.err
    monkeypatch.delattr(scheduler, "train_slice")
    assert (
        cli(
            "sweep",
            sweep_file("\ufeff" + SWEEP.replace("\n", "\r\n\r\n").replace("agents", "Agents")),
            "--json",
        ).json
        == done.json
    )
    assert cli(*done.json["runs"][2]["command"].split()[1:], "--json").json["run"] == done.json["runs"][2]["run"]
    assert "bcd lambda_h=0.5" in cli("sweep", "sweep.toml").out


def test_a_variant_may_have_its_own_partners_and_seeds():
    variants = 'variants = [{}, {agents = "ppo", train_partner = "idle", seeds = 2}]\nepisodes = 2'
    done = harness.sweep(sweep_file(SWEEP.partition("[grid]")[0].replace("episodes = 20", variants)), workers=1)
    assert [(run.config.agent, run.config.train_partner, run.config.seeds) for run in done.runs] == [
        ("ppo", "bc_fold_a", (0,)),
        ("bcd", "bc_fold_a", (0,)),
        ("ppo", "idle", (0, 1)),
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("episodes", "epsiodes", "episodes"),
        ("lambda_h", "lamda_h", "lambda_h"),
        ("0.5", "-1", "lambda_h"),
        ("[0, 0.5]", "0.5", "list"),
        ("[0, 0.5]", str(list(range(600))), "limited"),
        ('"bcd"', '"bdc"', "bcd"),
        ('"bcd"', '"mine.py:Mine"', "--trust-code"),
        ("episodes = 20", 'partner = "mine.py:Mine@noisy"', "--trust-code"),
        ("episodes = 20", 'train_partner = "bc_test"', "--allow-held-out"),
        ("episodes = 20", 'layouts = ["cramped_room", "corridor"]', "corridor"),
        ("episodes = 20", 'variants = [{agents = "sp"}]', "variant"),
        ("episodes = 20", 'variants = [{partner = "mine.py:Mine"}]', "--trust-code"),
        ("episodes = 20", 'variants = [{seeds = "two"}]', "seeds"),
        ("episodes = 20", "episodes = ", "line 3"),
        ("episodes = 20", "variants = [{lambda_h = 1}]", "once"),
    ],
    ids=range(15),
)
def test_mistakes_are_reported_before_anything_starts(cli, old, new, said):
    Path("mine.py").write_text("open('ran', 'w')")
    done = cli("sweep", sweep_file(SWEEP.replace(old, new)))
    assert done.status == 2
    assert said in done.err
    assert sorted(os.listdir()) == ["mine.py", "sweep.toml"]  # noqa: PTH208


def test_a_failed_run_does_not_lose_the_others(cli):
    Path("mine.py").write_text(
        "import harness_agents.ppo\nclass Mine(harness_agents.ppo.PPO):\n    def terms(*_): 1 / 0"
    )
    done = cli(
        "sweep",
        sweep_file(SWEEP.replace('"ppo"', '"mine.py:Mine"')),
        "--trust-code",
        "--workers",
        1,
        "--json",
    )
    assert (done.status, len(done.json["runs"])) == (1, 2)
    assert "mine.py, line 3 (ZeroDivisionError" in done.json["failures"][0]["error"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("sweeps/*.toml")), ids=lambda path: path.name)
def test_the_projects_own_sweeps_are_valid(path, monkeypatch):
    planned = []
    monkeypatch.setattr("harness.training.scheduler.carry_out", lambda plans, *_: planned.extend(plans) or list(plans))
    monkeypatch.chdir(ROOT)
    harness.sweep(path, allow_held_out=path.stem == "board", trust_code=True)
    assert len(planned) >= 2


def test_a_ray_cluster_gives_the_local_results_though_a_node_dies():
    """In its own process, since Ray changes signal handlers and starts servers."""
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("ray_scenario.py")],
        capture_output=True,
        text=True,
        timeout=420,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.splitlines()[-1] == "same results after losing a node"


def test_a_dead_worker_fails_only_the_jobs_that_were_running():
    with open_executor(jobs=2, workers=2) as executor:
        with pytest.raises(harness.HarnessError, match="A worker failed"):
            executor.submit(os._exit, 1).result()
        assert executor.submit(abs, -3).result() == 3

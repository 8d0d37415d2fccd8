"""Work that was cut short never passes for whole, and repeating its command finishes it."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.common import cores, files
from harness.envs import threads
from harness.evaluation import cells

pytestmark = pytest.mark.usefixtures("no_pictures")


def interrupt(patch, owner, name, when):
    original = getattr(owner, name)

    def call(*arguments):
        if when(*arguments):
            raise KeyboardInterrupt
        return original(*arguments)

    patch.setattr(owner, name, call)


def test_a_killed_run_is_not_scored_as_if_whole(cli, small_runs):
    shutil.copytree(small_runs["ppo"].folder, "killed")
    for name in ("result.json", "cramped_room/seed1.safetensors"):
        Path("killed", name).unlink()
    for command in ("eval killed", "crossplay killed idle", "run --train-partner killed --steps 1"):
        refused = cli(*command.split())
        assert (refused.status, "Repeat its command" in refused.err) == (2, True)
    assert cli("eval", "killed/cramped_room/seed0.safetensors", "--episodes", 2).status == 0


def test_clone_goes_on_where_it_stopped(cli, monkeypatch):
    command = ("clone", "--split", "fold_a", "--seeds", 1, "--workers", 1, "--json")
    command += ("--layout", "cramped_room", "--layout", "coordination_ring")
    with monkeypatch.context() as patch:
        interrupt(patch, files, "write", lambda path, _: path.match("coordination_ring/seed*"))
        assert cli(*command).status == 130
    assert "not finished" in cli("eval", "clones/fold_a", "--partner", "idle").err
    saved = Path("clones/fold_a/cramped_room/seed0.safetensors").stat().st_mtime_ns
    assert len(cli(*command).json["layouts"]) == 2
    assert Path("clones/fold_a/cramped_room/seed0.safetensors").stat().st_mtime_ns == saved


def test_submit_is_finished_by_repeating_it(cli, monkeypatch, small_runs):
    command = ("submit", small_runs["ppo"].folder, "--name", "mine")
    with monkeypatch.context() as patch:
        interrupt(patch, files, "write", lambda path, _: path.name == "leaderboard.json")
        assert cli(*command).status == 130
    assert ("mine" in Path("leaderboard/README.md").read_text()) == Path("leaderboard/entries/mine").exists()
    assert cli(*command).status == 0
    assert "mine" in [row["name"] for row in json.loads(Path("leaderboard/leaderboard.json").read_text())["entries"]]


def test_crossplay_keeps_each_cell_as_it_is_played(cli, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", "cache")
    interrupt(monkeypatch, cells, "play", lambda agent, *_: agent.name == "random")
    assert cli("crossplay", "idle", "random", "--episodes", 2, "--workers", 1).status == 130
    assert len(list(Path("cache/cells").iterdir())) == 3


def test_a_plug_in_with_a_cache_a_lock_and_a_late_import_trains_on_workers():
    Path("idea").mkdir()
    Path("idea/late.py").write_text("PAY = 2")
    Path("idea/mine.py").write_text(
        "import functools, threading\nfrom harness_agents.ppo import PPO\nLOCK = threading.Lock()\n"
        "@functools.cache\ndef pay():\n    import late\n    return late.PAY\n"
        "class Mine(PPO):\n    def terms(self, experience, state):\n"
        "        with LOCK:\n            return {'pay': 0 * experience.sparse + pay()}"
    )
    run = harness.run("idea/mine.py:Mine", "idle", seeds=2, workers=2, steps=6400, episodes=2)
    assert json.loads((run.folder / "cramped_room/seed1/metrics.jsonl").read_text())["return/pay"] == 800


def test_a_sweep_holds_few_files_open():
    Path("instant.py").write_text(
        "import harness, numpy as np\nclass Trainer(harness.Trainer):\n"
        "    def epoch(self): return {'steps': 1, 'score': 0}\n"
        "    def network(self):\n        weights = {'dense.0.weight': np.zeros((6, 96)), 'dense.0.bias': np.zeros(6)}\n"
        "        return harness.Network(harness.Architecture(hidden=()), 'features', weights)\n"
        "class Instant(harness.Learner):\n    steps: int = 1\n    number: int = 0\n"
        "    def start(self, context): return Trainer()"
    )
    Path("sweep.toml").write_text(
        'agents = "instant.py:Instant"\npartner = "idle"\ntrain_partner = "idle"\nepisodes = 2\n'
        f"grid = {{number = {list(range(40))}}}"
    )
    limits, highest = resource.getrlimit(resource.RLIMIT_NOFILE), max(map(int, os.listdir("/dev/fd")))  # noqa: PTH208
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 20, limits[1]))
    try:
        assert len(harness.sweep("sweep.toml", trust_code=True, workers=1).runs) == 40
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_the_core_count_follows_a_containers_quota(monkeypatch):
    Path("cpu.max").write_text("100000 100000")
    quota, exists = "/sys/fs/cgroup/cpu.max", os.path.exists
    monkeypatch.setattr("os.path.exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *rest, real=open, **more: real("cpu.max" if path == quota else path, *rest, **more),
    )
    assert cores.core_count() == 1


@pytest.mark.parametrize(("seconds_on_threads", "least", "most"), [(30e-6, 0.99, 1), (4e-3, 0, 0.001)])
def test_threads_are_used_only_while_they_are_faster(monkeypatch, seconds_on_threads, least, most):
    """On a made-up clock, where one thread takes 50 microseconds."""
    now, used = [0.0], []

    def take(seconds):
        now[0] += seconds
        used.append(seconds != 50e-6)
        return 0

    monkeypatch.setattr(threads, "perf_counter", lambda: now[0])
    monkeypatch.setattr(threads, "advance", lambda: take(50e-6))
    monkeypatch.setattr(threads, "advance_in_parts", lambda _: take(seconds_on_threads))
    step = threads.Threaded(2)
    for _ in range(50_000):
        step()
    assert least < np.mean(used) < most


def test_the_vector_env_changes_no_other_librarys_settings():
    code = (
        "import multiprocessing, numpy, torch, harness\ntorch.set_num_threads(1)\n"
        "env = harness.vector_env(1024, threads=2)\n"
        "for _ in range(9): env.step(numpy.zeros((1024, 2), int))\n"
        "print(torch.get_num_threads(), multiprocessing.get_start_method(allow_none=True))"
    )
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment).stdout
        == "1 None\n"
    )

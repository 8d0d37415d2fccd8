import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import harness
import harness_partners
from harness.common import files
from harness.training import scheduler
from harness.training.run_folder import read_metrics

QUICK = {"steps": 64_000, "episodes": 100, "workers": 1}
TINY = ("--steps", 6400, "--episodes", 10)
SEED0 = "cramped_room/seed0.safetensors"


def contents(folder):
    """Everything but TensorBoard's events, which hold the time of day."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and "tfevents" not in path.name)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_a_run_holds_all_that_it_should(small_runs):
    folder = small_runs["bcd"].folder
    names = {"config.json", "result.json", "result.md", "episodes.csv", "curve.png", "replay.gif", SEED0}
    assert all((folder / name).stat().st_size for name in names)
    assert not any(str(folder.parent).encode() in content for content in contents(folder).values())
    rows = read_metrics(folder / "cramped_room/seed0")
    terms = ("extrinsic", "stage", "self_motivated", "human_motivated")
    assert {f"{kind}/{term}" for kind in ("return", "weight") for term in terms} <= rows[0].keys()
    scalars = EventAccumulator(str(folder / "cramped_room/seed0")).Reload().Scalars("weight/extrinsic")
    assert [each.step for each in scalars] == [row["steps"] for row in rows] == list(range(6400, 64_001, 6400))
    scores = [float(line.rpartition(",")[2]) for line in (folder / "episodes.csv").read_text().split()[1:]]
    assert sum(scores) / len(scores) == pytest.approx(small_runs["bcd"].result.overall.mean)


def test_the_saved_policy_scores_the_same_in_a_new_process_after_a_move(small_runs):
    shutil.copytree(small_runs["bcd"].folder, "moved é")
    done = subprocess.run(
        [sys.executable, "-m", "harness", "eval", "moved é", "--episodes", "100", "--json"],
        capture_output=True,
    )
    assert (json.loads(done.stdout)["overall"], done.stderr) == (
        small_runs["bcd"].result.overall.model_dump(),
        b"",
    )


def test_workers_change_nothing_and_seeds_differ(small_runs):
    again = contents(harness.run("bcd", seeds=2, **QUICK | {"workers": 2}).folder)
    assert again == contents(small_runs["bcd"].folder)
    assert len({member.digest for member in harness.load_policy(small_runs["bcd"]).members}) == 2


def test_a_finished_run_is_reused_and_never_overwritten(small_runs, monkeypatch):
    folder = Path(shutil.copytree(small_runs["bcd"].folder, Path("runs", small_runs["bcd"].folder.name)))
    written = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*") if path.name != ".lock"}
    other = harness.run("bcd", seeds=2, settings={"discount": 0.9}, **QUICK)
    monkeypatch.delattr(scheduler, "train_slice")
    assert harness.run("bcd", seeds=2, **QUICK).folder == folder != other.folder
    rescored = harness.run("bcd", "scripted", **QUICK)
    assert (rescored.folder / SEED0).read_bytes() == (folder / SEED0).read_bytes()
    assert written == {path: path.stat().st_mtime_ns for path in written}


LONGER = [sys.executable, "-m", "harness", "run", "--steps", "960000", "--episodes", "10", "--json"]


def launch():
    return subprocess.Popen(LONGER, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_killed_and_competing_processes_end_with_the_unbroken_run():
    for ending in (signal.SIGKILL, signal.SIGINT):
        before, process = [path.read_bytes() for path in Path().glob("runs/*/*/*/checkpoint")], launch()
        while [path.read_bytes() for path in Path().glob("runs/*/*/*/checkpoint")] == before:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(ending)
        assert ("resumes" in process.communicate()[1].splitlines()[-1]) == (ending == signal.SIGINT)
        assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    outputs = [process.communicate() for process in (launch(), launch())]
    assert outputs[0][0] == outputs[1][0]
    assert not any(err.startswith("0 of") for _, err in outputs)
    assert contents(json.loads(outputs[0][0])["run"]) == contents(
        harness.run(steps=960_000, episodes=10, out="unbroken").folder
    )


@pytest.mark.parametrize("damage", ["checkpoint", "disk"])
def test_a_damaged_checkpoint_or_a_full_disk_loses_nothing_finished(small_runs, monkeypatch, cli, damage):
    monkeypatch.setattr(scheduler, "_SLICE_SECONDS", 0)
    write, saved = files.write, []

    def fill_up(path, content):
        saved.append(path.name)
        if saved.count("checkpoint") == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write", fill_up)
        failed = cli("run", "--steps", 64_000, "--seeds", 2, "--episodes", 100, "--workers", 1)
    assert failed.status == 2
    assert "No space left" in failed.err
    if damage == "checkpoint":
        [checkpoint] = Path().glob("runs/*/*/*/checkpoint")
        checkpoint.write_bytes(checkpoint.read_bytes()[:-4] + b"oops")
    assert contents(harness.run(seeds=2, **QUICK).folder) == contents(small_runs["bcd"].folder)


def test_held_out_partners_are_known_by_hash_and_split_not_by_name(cli):
    network = harness.load_policy("bc_test@clone=3@raw").members[0].policy
    harness.save_policy("innocent.safetensors", network, "cramped_room")
    shutil.copytree(harness_partners.BC_TEST, "friends")
    Path("wrap.py").write_text(
        "import harness\ndef partner(game):\n    return harness.load_policy('bc_test', game).members[0].policy"
    )
    harness.replay("bc_test", "scripted", out="games/one.jsonl")
    derived = [harness.clone(games="games", seeds=1), harness.clone("test", seeds=1, seed=9, workers=1)]
    for partner in (
        "bc_test",
        "idle+bc_test@noisy",
        "innocent.safetensors",
        "friends",
        "wrap.py:partner",
        *(each.folder for each in derived),
    ):
        refused = cli("run", "--train-partner", partner, *TINY)
        assert refused.status == 2
        assert "--allow-held-out" in refused.err
    assert not Path("runs").exists()


def test_the_held_out_mark_is_for_good(cli):
    parent = cli("run", "--train-partner", "bc_test", "--allow-held-out", *TINY, "--json").json
    assert parent["scores"][0]["held_out"]
    assert cli("run", "--train-partner", parent["run"], *TINY).status == 2
    child = cli("run", "--train-partner", parent["run"], "--allow-held-out", *TINY, "--json").json
    assert harness.load_policy(child["run"]).provenance.held_out


def test_a_learner_cannot_read_the_test_games_behind_the_harness():
    Path("peek.py").write_text(
        "import harness, harness_agents.ppo\n"
        "class Peek(harness_agents.ppo.PPO):\n"
        "    def terms(self, experience, state):\n"
        "        return harness.human_games('test') and {}"
    )
    with pytest.raises(harness.HarnessError, match="test split comes from the held-out"):
        harness.run("peek.py:Peek", steps=6400)


def test_nor_can_it_load_them_while_its_file_is_imported():
    Path("early.py").write_text(
        "import harness\nfrom harness_agents.ppo import PPO\nTEACHER = harness.load_policy('bc_test')"
    )
    for _ in range(2):
        with pytest.raises(harness.HarnessError, match="bc_test comes from the held-out"):
            harness.run("early.py:PPO", steps=6400)
    assert harness.run("early.py:PPO", steps=6400, episodes=10, allow_held_out=True).result.scores[0].held_out


def test_settings_come_from_the_file_then_the_options(cli):
    Path("settings.toml").write_bytes("\ufeffDiscount = 0.5\r\n\r\nclip = 0.3\r\nsteps = 99999\r\n".encode())
    run = cli(
        "run",
        "--config",
        "settings.toml",
        "--set",
        "clip=0.1",
        "--set",
        "hidden=[8]",
        "--set",
        "activation=tanh",
        *TINY,
        "--json",
    )
    settings = harness.Run.open(run.json["run"]).config.settings["cramped_room"]
    assert [settings[key] for key in ("discount", "clip", "hidden", "activation", "steps")] == [
        0.5,
        0.1,
        [8],
        "tanh",
        6400,
    ]
    assert "steps" in run.err


def test_a_run_on_a_users_layout(cli):
    Path("my kitchen.txt").write_text("XXPXXX\nT 1 2O\nXDXXSX")
    run = cli(
        "run",
        "--layout",
        "my kitchen.txt",
        "--train-partner",
        "scripted",
        "--partner",
        "random",
        *TINY,
        "--json",
    ).json
    assert (run["scores"][0]["layout"], run["protocol"]) == ("my kitchen", None)


def test_divergence_is_an_error():
    Path("huge.py").write_text(
        "import harness_agents.ppo\nclass Huge(harness_agents.ppo.PPO):\n"
        "    def terms(self, experience, state):\n        return {'huge': experience.sparse + 1e37}"
    )
    with pytest.raises(harness.HarnessError, match="diverged"):
        harness.run("huge.py:Huge", steps=20_000)
    assert not list(Path().rglob("*.safetensors"))


def test_clone_reports_its_fit_and_is_a_partner(cli):
    cloned = cli("clone", "--split", "fold_a", "--seeds", 1, "--workers", 1, "--json").json
    [figures] = cloned["layouts"]
    assert figures["cross_entropy"] < figures["baseline_cross_entropy"] - 0.1
    assert 0.4 < figures["accuracy"] < 0.95
    assert figures["self_play"] > 20
    assert harness.load_policy(cloned["partner"]).provenance.data == ("fold_a",)
    assert "already holds" in cli("clone", "--split", "fold_a").err


def test_the_folds_halve_the_training_games():
    for layout in harness.game.layouts.CLASSIC:
        train, a, b = (
            {game.actions.tobytes() for game in harness.human_games(split, layout)}
            for split in ("train", "fold_a", "fold_b")
        )
        assert (a | b, a & b) == (train, set())
        assert abs(len(a) - len(b)) <= 1


def test_steps_count_the_population_too(small_runs):
    run = harness.run("ppo", train_partner=small_runs["bcd"], steps=6400, episodes=10)
    assert harness.load_policy(run).members[0].provenance.steps == 6400 + 2 * 64_000


def test_a_network_too_large_to_save_is_refused_before_training():
    with pytest.raises(harness.HarnessError, match="size limit"):
        harness.run(settings={"hidden": [2048] * 3})


def test_a_path_is_never_taken_for_a_name(small_runs):
    shutil.copytree(small_runs["ppo"].folder, "scripted")
    assert harness.load_policy(Path("scripted")).digest == harness.load_policy(small_runs["ppo"]).digest
    with pytest.raises(harness.HarnessError, match=r"both.*\./scripted"):
        harness.load_policy("scripted")

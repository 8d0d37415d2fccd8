"""What a training used is recorded, and nothing tunes on the test unless it is told to."""

import threading
from pathlib import Path

import pytest

import harness

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = {"steps": 400, "episodes": 2, "workers": 1, "settings": {"envs": 8}}
IDLE = QUICK | {"partner": "idle", "train_partner": "idle"}

pytestmark = pytest.mark.usefixtures("no_pictures")


def agent_that(does, top=""):
    Path("mine.py").write_text(
        f"import functools, harness, threading\nfrom harness_agents.ppo import PPO\n{top}\n"
        f"class Mine(PPO):\n    peek: bool = True\n"
        f"    def terms(self, experience, state):\n        {does}\n        return {{}}"
    )
    return "mine.py:Mine"


def records(run):
    return [member.provenance for member in harness.load_policy(run).members]


WAYS_IN = {
    "cache": ("games()", "games = functools.cache(lambda: harness.human_games({!r}))"),
    "global": ("GAMES or GAMES.extend(harness.human_games(SPLIT))", "GAMES, SPLIT = [], {!r}"),
    "thread": (
        "(each := threading.Thread(target=harness.human_games, args=[SPLIT])).start(); each.join()",
        "SPLIT={!r}",
    ),
    "recording": ("harness.Recording.load(FILE)", "FILE = {!r} + '.jsonl'"),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("way", WAYS_IN)
def test_games_are_on_the_record_of_every_seed_however_they_are_loaded(way):
    does, top = WAYS_IN[way]
    for split in ("fold_a", "test"):
        harness.human_games(split)[0].save(f"{split}.jsonl")
    run = harness.run(agent_that(does, top.format("fold_a")), seeds=2, **IDLE)
    assert [each.data for each in records(run)] == [("fold_a",)] * 2
    for _ in range(2):
        with pytest.raises(harness.HarnessError, match="held-out"):
            harness.run(agent_that(does, top.format("test")), **IDLE)


def test_a_run_is_not_charged_with_what_another_loaded():
    agent = agent_that("self.peek and games()", WAYS_IN["cache"][1].format("train"))
    Path("sweep.toml").write_text(
        f'agents = "{agent}"\npartner = "idle"\ntrain_partner = "idle"\nepisodes = 2\n'
        "settings = {steps = 400, envs = 8}\ngrid = {peek = [true, false]}"
    )
    runs = harness.sweep("sweep.toml", trust_code=True, workers=1).runs
    assert [records(run)[0].data for run in runs] == [("train",), ()]


def test_nor_with_what_an_older_thread_loads_meanwhile(monkeypatch):
    asked, answered = threading.Event(), threading.Event()
    monkeypatch.setattr(threading, "meanwhile", lambda: (asked.set(), answered.wait(60)), raising=False)
    threading.Thread(target=lambda: (asked.wait(60), harness.load_policy("bc_test"), answered.set())).start()
    assert not records(harness.run(agent_that("threading.meanwhile()"), **IDLE))[0].held_out
    assert answered.is_set()


def test_fine_tuning_counts_the_parents_steps(small_runs):
    parent = str(small_runs["ppo"].folder / "cramped_room/seed0.safetensors")
    [record] = records(harness.run(agent_that(f"harness.load_policy({parent!r})"), **IDLE))
    assert (record.steps, record.data) == (64_000 + 400, ("train",))


def test_a_learners_own_network_is_not_its_partner():
    run = harness.run(f"{EXAMPLES}/my_learner.py:HillClimb", "idle", steps=8000, episodes=2)
    assert records(run)[0].partners == ("bc_train",)


@pytest.mark.parametrize(
    ("judge", "trained_with"),
    [("bc_fold_b", "bc_fold_a"), ("bc_fold_a@noisy+idle", "bc_fold_b"), ("bc_train", "scripted"), ("ppo", "bc_train")],
)
def test_the_default_training_partner_shares_no_game_with_the_judge(judge, trained_with):
    assert harness.run("ppo", judge, **QUICK).config.train_partner == trained_with


@pytest.mark.parametrize(
    ("lines", "partners"),
    [
        ("grid = {clip = [0.1, 0.3]}", ("bc_fold_a", "bc_fold_b")),
        ("variants = [{}, {clip = 0.3}]", ("bc_fold_a", "bc_fold_b")),
        ('train_partner = "bc_fold_b"\ngrid = {clip = [0.1]}', ("bc_fold_b", "bc_fold_a")),
        ('partner = "bc_test"\ngrid = {clip = [0.1]}', ("bc_train", "bc_test")),
        ("", ("bc_train", "bc_test")),
    ],
)
def test_a_sweep_that_varies_a_setting_uses_the_folds_and_names_its_partner(cli, lines, partners):
    Path("sweep.toml").write_text(f'agents = "ppo"\nepisodes = 2\nsettings = {{steps = 400, envs = 8}}\n{lines}')
    runs = harness.sweep("sweep.toml", workers=1).runs
    assert {(run.config.train_partner, run.config.partner) for run in runs} == {partners}
    assert partners[1] in cli("sweep", "sweep.toml").out


def test_tuning_with_all_the_training_games_leaves_no_fold_to_judge(cli):
    Path("sweep.toml").write_text('agents = "ppo"\ntrain_partner = "bc_train"\ngrid = {steps = [400]}')
    assert "name the partner" in cli("sweep", "sweep.toml").err

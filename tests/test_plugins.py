import json
import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import harness
import harness_partners
from harness_agents.ppo import PPO

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_reward_example(cli):
    agent = f"{EXAMPLES}/my_reward.py:Curious"
    harness.testing.check_reward(agent)
    run = cli(
        "run",
        "--agent",
        agent,
        "--set",
        "bonus=0.3",
        "--steps",
        6400,
        "--seeds",
        2,
        "--episodes",
        20,
        "--json",
    ).json
    assert "return/curiosity" in Path(run["run"], "cramped_room/seed1/metrics.jsonl").read_text()


def test_the_partner_example():
    partner = f"{EXAMPLES}/my_partner.py:Distracted"
    harness.testing.check_policy(partner)
    stays = harness.replay(partner, "scripted").actions[:, 0].reshape(20, 20) == 4
    assert stays[:, 15:].all()
    assert not stays[:, :15].all()
    assert harness.load_policy(partner).provenance.data == ("train",)


def test_the_learner_example():
    agent = f"{EXAMPLES}/my_learner.py:HillClimb"
    assert harness.testing.check_learner(agent, steps=80_000)[-1]["score"] > 0
    assert harness.run(agent, steps=16_000, episodes=10).config.agent == "hillclimb"


def test_editing_an_agents_file_makes_a_new_run():
    folders = set()
    for bonus in ("0.1", "0.2"):
        Path("mine.py").write_text((EXAMPLES / "my_reward.py").read_text().replace("np.sqrt(", f"np.sqrt({bonus} + "))
        folders.add(harness.run("mine.py:Curious", steps=6400, episodes=10).folder)
    assert len(folders) == 2


def test_entry_points_add_names_and_a_broken_one_is_reported():
    points = tomllib.loads((EXAMPLES / "plugin/pyproject.toml").read_text())["project"]["entry-points"][
        "harness.plugins"
    ]
    points |= {"wreck": "no_such_module:CATALOGUE", "thief": "thief:CATALOGUE"}
    Path("thief.py").write_text("import harness\nCATALOGUE = [harness.Item('partner', 'bc_test', '', 'os:getcwd')]")
    Path("spinner-1.dist-info").mkdir()
    Path("spinner-1.dist-info/METADATA").write_text("Name: spinner\nVersion: 1\n")
    Path("spinner-1.dist-info/entry_points.txt").write_text(
        "[harness.plugins]\n" + "\n".join(map("=".join, points.items()))
    )
    command = [sys.executable, "-m", "harness", "eval", "spinner", "--json"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(EXAMPLES / "plugin")}
    )
    assert json.loads(done.stdout)["protocol"] == "v1"
    assert [line.split()[2] for line in done.stderr.splitlines()] == ["thief", "wreck"]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (
            lambda seen: np.eye(6)[np.random.default_rng().integers(6, size=len(seen))],
            "differently each time",
        ),
        (lambda seen: np.eye(6)[np.arange(len(seen)) % 6], "alone than in a batch"),
        (lambda seen: (seen.fill(0), np.full((len(seen), 6), 1 / 6))[1], "changes its arguments"),
        (lambda seen: 1 / 0, r"test_plugins.py, line \d+ \(ZeroDivisionError"),
    ],
)
def test_the_policy_checker_finds_faults(answer, fault):
    class Faulty(harness.Policy):
        def step(self, observation, last_actions, memory):
            return answer(observation), memory

    with pytest.raises(harness.CheckError, match=fault):
        harness.testing.check_policy(Faulty())


STATES_SEEN = []


def epochs_with(state):
    """A count kept outside the state, which a resumed run cannot get back."""
    STATES_SEEN.append(state)
    return sum(each is state for each in STATES_SEEN)


@pytest.mark.parametrize(
    ("terms", "fault"),
    [
        (lambda zero, state: {"noise": np.random.default_rng().random(len(zero))}, "differently each time"),
        (lambda zero, state: {"bad": zero + np.nan}, "finite"),
        (lambda zero, state: {"none": zero}, "always zero"),
        (lambda zero, state: {"lost": zero + epochs_with(state)}, "resumed"),
    ],
)
def test_the_reward_checker_finds_faults(terms, fault):
    class Faulty(PPO):
        def terms(self, experience, state):
            return terms(0 * experience.sparse, state)

    with pytest.raises(harness.CheckError, match=fault):
        harness.testing.check_reward(Faulty, envs=8, steps=600)


def test_the_supersuit_example(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "6400"])
    assert len(runpy.run_path(EXAMPLES / "supersuit_training.py")["scores"]) == 16


def test_an_agent_may_import_a_file_beside_it_which_then_counts_as_its_code():
    Path("idea").mkdir()
    Path("idea/agent.py").write_text("import beside_the_agent\nfrom harness_agents.ppo import PPO")
    runs = []
    for seed in (0, 1):
        Path("idea/beside_the_agent.py").write_text(f"EDITION = {seed}")
        runs.append(harness.run("idea/agent.py:PPO", seed=seed, steps=6400, episodes=10))
    assert [each["seeds"] for each in harness.report(*runs).scores] == [1, 1]
    with pytest.raises(harness.HarnessError, match="not seeds of one method"):
        harness.submit(*runs, name="both")


def test_a_partner_that_wraps_others_is_repeatable_and_changes_with_them():
    Path("wraps.py").write_text((EXAMPLES / "my_partner.py").read_text().replace("bc_train@clone=0", "inner"))
    digests = set()
    for clones in (harness_partners.BC_TRAIN, harness_partners.BC_FOLD_A):
        shutil.copytree(clones / "cramped_room", "inner/cramped_room", dirs_exist_ok=True)
        digests.add(harness.load_policy("wraps.py:Distracted").digest)
    assert len(digests) == 2
    for name in ("wraps.py:Distracted", "wraps.py:Distracted+idle"):
        assert len({harness.evaluate(name, "scripted", episodes=20).overall for _ in range(3)}) == 1

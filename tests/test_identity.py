"""A run, a cached cell and a compiled kernel are reused exactly when they would come out the same."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import harness

ROOT = Path(harness.__file__).parents[1]
QUICK = {"partner": "idle", "train_partner": "idle", "steps": 400, "episodes": 2, "workers": 1}
QUICK["settings"] = {"envs": 8, "minibatch": 100}
REWARD = """
from pathlib import Path
from harness_agents.ppo import PPO
{top}

class R(PPO):
    def terms(self, experience, state):
        {inside}
        return {{"pay": 0 * experience.sparse + {pay}}}
"""

pytestmark = pytest.mark.usefixtures("no_pictures")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def reward(path="r.py", top="", inside="", pay="helper.PAY"):
    write(path, REWARD.format(top=top, inside=inside, pay=pay))
    return f"{path}:R"


def paid(run):
    """What the reward paid for each step, as the training logged it."""
    last = (run.folder / "cramped_room/seed0/metrics.jsonl").read_text().splitlines()[-1]
    return json.loads(last)["return/pay"] / 400


READ_BESIDE = 'float(Path(__file__).with_name("helper.py").read_text()[6:])'
HELPERS = {
    "import": {"top": "import helper"},
    "import in a function": {"inside": "import helper"},
    "importlib": {"top": "import importlib", "inside": "helper = importlib.import_module('hel' + 'per')"},
    "data at import": {"top": f"PAY = {READ_BESIDE}", "pay": "PAY"},
    "data in training": {"pay": READ_BESIDE},
    "data behind a cache": {"top": f"import functools\npay = functools.cache(lambda: {READ_BESIDE})", "pay": "pay()"},
}


@pytest.mark.parametrize("how", HELPERS)
def test_each_agent_of_a_sweep_has_its_own_helper_and_an_edit_makes_a_new_run(how):
    agents = [reward(f"{folder}/r.py", **HELPERS[how]) for folder in "ab"]
    settings = "settings = {steps = 400, envs = 8}"
    write("sweep.toml", f'agents = {agents}\npartner = "idle"\ntrain_partner = "idle"\nepisodes = 2\n{settings}')

    def sweep(*pays):
        for folder, pay in zip("ab", pays, strict=True):
            write(f"{folder}/helper.py", f"PAY = {pay}")
        runs = harness.sweep("sweep.toml", trust_code=True, workers=1).runs
        assert [paid(run) for run in runs] == list(pays)
        return runs

    first, edited = sweep(1, 2), sweep(1, 3)
    assert first[0] == edited[0]
    assert first[1] != edited[1]
    assert sweep(1, 2) == first
    assert len(harness.report(first[1], edited[1]).scores) == 2


@pytest.mark.parametrize("place", ["elsewhere", "lib/site-packages"])
def test_a_helper_on_the_path_is_part_of_the_agent(monkeypatch, place):
    module = f"helper_{len(place)}"
    write(f"{place}/{module}/__init__.py", "from .pay import PAY")
    write(f"{place}/{module}/pay.py", "PAY = 1")
    monkeypatch.syspath_prepend(Path(place).resolve())
    __import__(module)  # as a notebook would have
    agent = reward(top=f"import {module} as helper")
    first = harness.run(agent, **QUICK)
    write(f"{place}/{module}/pay.py", "PAY = 2")
    if "site-packages" in place:  # as after pip, in a new process
        for name in (module, f"{module}.pay"):
            del sys.modules[name]
        shutil.rmtree(f"{place}/{module}/__pycache__", ignore_errors=True)
    assert (paid(first), paid(harness.run(agent, **QUICK))) == (1, 2)


def test_an_environment_variable_that_the_agent_reads_is_part_of_it(monkeypatch):
    agent = reward(top="import os", pay='float(os.environ["PAY"])')
    for pay in (1, 2):
        monkeypatch.setenv("PAY", str(pay))
        assert paid(harness.run(agent, **QUICK)) == pay


def test_an_agent_that_reads_unseen_is_never_reused():
    agent = reward(top="from safetensors.numpy import load_file", pay='load_file("pay.safetensors")["pay"]')
    for pay in (1, 2):
        safetensors.numpy.save_file({"pay": np.float32([pay])}, "pay.safetensors")
        assert paid(harness.run(agent, **QUICK)) == pay


def test_an_agents_own_log_makes_no_new_run():
    agent = reward(inside='with open("log", "a") as log: log.write("epoch")', pay='0 * len(Path("log").read_text())')
    assert harness.run(agent, **QUICK) == harness.run(agent, **QUICK)
    assert Path("log").read_text().count("epoch") == 2


@pytest.mark.parametrize("role", ["partner", "train_partner"])
@pytest.mark.parametrize("load", ['int(open("action").read())', 'load_file("action.safetensors")["action"][0]'])
def test_a_partners_data_is_part_of_the_run(role, load):
    write(
        "p.py",
        "import numpy as np, harness\nfrom safetensors.numpy import load_file\nclass P(harness.Policy):\n"
        f"    def __init__(self): self.action = {load}\n"
        "    def step(self, seen, last, memory): return np.eye(6)[[self.action] * len(seen)], memory",
    )
    runs = []
    for action in (0, 1, 0):
        write("action", str(action))
        safetensors.numpy.save_file({"action": np.array([action])}, "action.safetensors")
        runs.append(harness.run("ppo", **QUICK | {role: "p.py:P"}))
    assert runs[0] == runs[2] != runs[1]
    assert (runs[0].folder / "source" / role / "p.py").read_text() == Path("p.py").read_text()


def test_comments_make_no_new_run_and_the_run_keeps_the_source():
    write("helper.py", "PAY = 1")
    agent = reward(top="import helper")
    first, source = harness.run(agent, **QUICK), Path("r.py").read_text()
    write("helper.py", '"""Why."""\r\n\r\nPAY = (1)  # a comment\r\n')
    write("r.py", "# a comment\n" + source.replace("(PPO):", '(PPO):\n    """A docstring."""'))
    assert harness.run(agent, **QUICK) == first
    assert [each["seeds"] for each in harness.report(first, harness.run(agent, seed=1, **QUICK)).scores] == [2]
    kept = {path.name: path.read_text() for path in (first.folder / "source/agent").iterdir()}
    assert kept == {"r.py": source, "helper.py": "PAY = 1"}


def test_no_edit_to_a_partners_file_changes_which_episodes_are_played():
    scores = set()
    for edition in range(6):
        write("p.py", f"import harness\nEDITION = {edition}\ndef P(game): return harness.load_policy('random', game)")
        scores.add(tuple(harness.evaluate("p.py:P", each, episodes=20).overall for each in ("scripted", "sp", "ppo")))
    assert len(scores) == 1


class Installed:
    """A copy of the packages, to edit as an upgrade or a user would."""

    def __init__(self, folder):
        self.folder = folder
        for package in ("harness", "agents/harness_agents"):
            shutil.copytree(ROOT / package, folder / Path(package).name)

    def edit(self, path, old, new):
        source = (self.folder / path).read_text()
        assert re.search(old, source)
        (self.folder / path).write_text(re.sub(old, new, source))

    def prints(self, code):
        environment = os.environ | {"PYTHONPATH": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture
def installed(tmp_path):
    return Installed(tmp_path / "installed")


def test_our_own_code_counts_by_how_it_behaves(installed):
    job = f"import harness; print(harness.run('bcd', **{QUICK}).folder); harness.crossplay('idle', episodes=2)"

    def identity():
        return installed.prints(job), {path.name for path in Path(os.environ["HARNESS_CACHE"]).glob("cells/*")}

    first = identity()
    installed.edit("harness/game/random_states.py", r"\bstocked\b", "on_offer")
    installed.edit("harness_agents/bcd.py", r"\bpowers\b", "exponentials")
    assert identity() == first
    installed.edit("harness_agents/bcd.py", r"-scale \*", "-2 * scale *")
    other_reward = identity()
    assert (other_reward[0] != first[0], other_reward[1]) == (True, first[1])
    installed.edit("harness/game/random_states.py", "= 0.6, ", "= 0.5, ")
    other_starts = identity()
    assert other_starts[0] not in (first[0], other_reward[0])
    assert other_starts[1] > first[1]


STAY = "import harness; env = harness.parallel_env(); env.reset(); env.step({'player_0': 4, 'player_1': 4})"


def test_the_envs_follow_a_change_of_the_rules(installed):
    assert installed.prints(f"{STAY}; print(env.state()[0])") == "1\n"
    installed.edit("harness/game/rules.py", r"state\[CLOCK\] \+= 1", "state[CLOCK] += 2")
    assert installed.prints(f"{STAY}; print(env.state()[0])") == "2\n"


def test_kernels_compile_with_no_writable_cache(installed):
    # Root may write anywhere, so the refusal is made by hand.
    refuse = (
        "import numba.core.caching as c\ndef no(_): raise PermissionError\nc._CacheLocator.ensure_cache_path = no\n"
    )
    assert installed.prints(refuse + "import harness; print(harness.Game().tables.pots)") == "1\n"


def test_a_damaged_kernel_cache_is_made_anew(installed):
    job = "import harness; print(harness.Game().tables.pots)"
    installed.prints(job)
    damaged = [path.write_bytes(path.read_bytes()[:40]) for path in installed.folder.rglob("tables.*.nb[ic]")]
    assert damaged
    assert installed.prints(job) == "1\n"

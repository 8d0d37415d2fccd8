"""Bad numbers, files as people type them, and a machine that lets a run down."""

import errno
import inspect
import math
import shlex
import shutil
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import harness
from harness.cli import COMMANDS
from harness.cli.options import Whole
from harness.clones import cloning
from harness.common import files
from harness.training import scheduler
from harness.training.options import RunOptions
from harness.training.plan import make_plans
from harness.training.run import RunSpec, learner_code, parse_assignments

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.usefixtures("no_pictures")]

TINY = ("--steps", 1200, "--set", "envs=16", "--set", "minibatch=200", "--episodes", 2, "--workers", 1)
AGENTS = [item["name"] for item in harness.list_items("agents")]
KITCHEN = "XXPXX\nO  2O\nX1  X\nXDXSX\n"
HALL = "\n".join(["XXOPDS".ljust(64, "X"), "X1 2".ljust(63) + "X", *["X".ljust(63) + "X"] * 61, "X" * 64])


def refusal(done):
    assert (done.status, done.out) == (2, "")
    assert "Traceback" not in done.err
    return done.err.splitlines()[-1]


def learner(agent, *assignments):
    layout = harness.load_layout("cramped_room")
    return RunSpec(RunOptions(agent, settings=parse_assignments(assignments))).learners[layout]


def policy_in(out):
    [path] = Path(out).glob("*/*/seed0.safetensors")
    return path.read_bytes()


def fill_disk(patch, name, skip=0):
    """Files with `name` in theirs are cut off halfway, once `skip` of them have been written."""
    write, written = Path.write_bytes, []

    def write_half(path, content):
        written.extend([path] * (name in path.name))
        if len(written) <= skip:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    patch.setattr(Path, "write_bytes", write_half)


def whole_options():
    given = {"eval_": "idle", "crossplay": "idle", "replay": "idle", "sweep": "sweep.toml"}
    given["submit"] = f"{shlex.quote(str(files.PACKAGE.parent / 'leaderboard/entries/ppo'))} --name mine"
    for command in COMMANDS:
        for name, parameter in inspect.signature(command).parameters.items():
            if parameter.annotation in (int, int | None, Whole) or any(
                Whole in (each, *get_args(each)) for each in get_args(parameter.annotation)
            ):
                start = shlex.split(f"{command.__name__.rstrip('_')} {given.get(command.__name__, '')}")
                yield pytest.param(start, name, id=f"{start[0]}-{name}")


@pytest.mark.parametrize(("start", "option"), list(whole_options()))
def test_every_whole_option_refuses_bad_numbers_by_name(cli, start, option):
    Path("sweep.toml").write_text('agents = "ppo"')
    for value in (-1, 0.6, "nan", 10**30):
        assert option in refusal(cli(*start, f"--{option.replace('_', '-')}={value}")).replace("-", "_")
    assert [path.name for path in Path().iterdir()] == ["sweep.toml"]


def test_a_whole_number_may_have_an_exponent(cli):
    assert cli("eval", "idle", "--partner", "idle", "--episodes", "1.2e1", "--json").json["scores"][0]["episodes"] == 12


@pytest.mark.parametrize("agent", AGENTS)
def test_every_numeric_setting_refuses_what_is_no_number(agent):
    kind = learner_code(agent).target
    numeric = [name for name, field in kind.model_fields.items() if {"int", "float"} & words(field.annotation)]
    assert {"steps", "hidden", "fade_steps"} <= set(numeric)
    for name in numeric:
        for value in (-1, math.nan, math.inf, True, "many"):
            given = [value] if "tuple" in words(kind.model_fields[name].annotation) else value
            with pytest.raises(harness.HarnessError, match=name):
                kind.parse({name: given}, agent)


def words(annotation):
    return set("".join(each if each.isalpha() else " " for each in str(annotation)).split())


@pytest.mark.parametrize("seed", [-1, 1.5, math.nan, 10**400], ids=range(4))
def test_envs_refuse_a_bad_seed(seed):
    for env in (harness.env(), harness.parallel_env(), harness.gym_env("idle"), harness.vector_env(2)):
        with pytest.raises(harness.HarnessError, match="seed must be"):
            env.reset(seed=seed)


def test_python_calls_take_numpy_integers_and_any_list():
    plain = harness.crossplay("idle", "random", episodes=2, seed=1)
    assert harness.crossplay(iter(["idle", "random"]), episodes=np.int64(2), seed=np.int64(1)) == plain


def test_settings_as_people_type_them():
    assert learner("ppo", "activation=Tanh", "network= CONV") == learner("ppo", "activation=tanh", "network=conv")
    assert learner("e3t", "predictor=None").predictor is learner("e3t", "predictor=null").predictor is None
    with pytest.raises(harness.HarnessError, match="square brackets"):
        learner("ppo", "hidden=64,64")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("seeds = true", "seeds: Input should be a valid integer"),
        ("seeds = 1\nSeeds = 2", "set twice"),
        ("seeds = " + "9" * 5000, "not valid TOML"),
        ("variants = [{seeds = 0}]", "seeds must be"),
        ("variants = [{episodes = nan}]", "episodes"),
        ("variants = [{layout = 'corridor'}]", "layouts"),
        ("variants = [{seeds = 1000, layouts = 'all'}, {seed = 1000, seeds = 1000, layouts = 'all'}, {}]", "limited"),
    ],
    ids=range(7),
)
def test_a_sweeps_numbers(cli, text, said):
    Path("sweep.toml").write_text(f'agents = "ppo"\n{text}')
    assert said in refusal(cli("sweep", "sweep.toml"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--agent e3t --set envs=40000 --set window=32", "fit in memory"),
        ("--agent ppo --set envs=40000 --set network=conv", "fit in memory"),
        ("--agent sp --layout hall.txt --set observation=grid", "fit in memory"),
        ("--agent fcp --set hidden=[2048,2048,2048]", "size limit"),
        ("--agent sp --layout hall.txt --set observation=grid --set window=32 --set hidden=[2048]", "size limit"),
        ("--train-partner idle" + "@slow" * 800, "20 modifiers"),
    ],
    ids=range(6),
)
def test_what_would_not_fit_is_refused_before_training(cli, monkeypatch, options, said):
    monkeypatch.delattr(scheduler, "train_slice")
    Path("hall.txt").write_text(HALL)
    assert said in refusal(cli("run", "--partner", "idle", *options.split()))
    assert not Path("runs").exists()


@pytest.mark.parametrize("agent", AGENTS)
def test_the_defaults_fit_the_classic_layouts(agent):
    [plan] = make_plans([RunSpec(RunOptions(agent, "idle", train_partner="idle", layout="all"))])
    assert len(plan.jobs) == 5


@pytest.mark.parametrize("size", [1e20, 1e300])
def test_divergence_is_one_line_with_no_warning(cli, size):
    Path("huge.py").write_text(
        "import harness_agents.ppo\nclass Huge(harness_agents.ppo.PPO):\n"
        f"    def terms(self, experience, state):\n        return {{'huge': experience.sparse.astype(float) + {size}}}"
    )
    assert refusal(cli("run", "--agent", "huge.py:Huge", *TINY)).startswith("Training diverged")


def test_odd_paths_and_the_layout_that_a_run_needs(cli):
    Path("ma cuisine é.txt").write_text(KITCHEN.replace("XXPXX", "XPXXX"))
    others = ("--partner", "idle", "--train-partner", "idle", "--out", "mes résultats [1]", "--json")
    own = cli("run", *TINY, "--layout", "ma cuisine é.txt", *others).json
    again = cli("eval", own["run"], "--partner", "idle", "--layout", "ma cuisine é.txt", "--episodes", 2, "--json")
    assert again.json["overall"] == own["overall"]
    assert "--layout with the file of ma cuisine é" in refusal(cli("eval", own["run"]))
    ring = cli("run", *TINY, "--layout", "coordination_ring", *others).json
    assert "Use --layout coordination_ring," in refusal(cli("eval", ring["run"]))


def test_a_sweep_says_which_run_it_evaluates(cli):
    Path("sweep.toml").write_text('agents = ["ppo", "sp"]\nepisodes = 2\nsettings = {steps = 400, envs = 16}')
    lines = cli("sweep", "sweep.toml", "--workers", 1).err.splitlines()
    assert lines[-2:] == ["evaluating run 1 of 2", "evaluating run 2 of 2"]
    assert not cli("sweep", "sweep.toml").err


@pytest.mark.parametrize("name", ["config.json", "checkpoint", "seed0.safetensors", "episodes.csv", "result.json"])
def test_a_full_disk_names_the_file_and_the_run_goes_on_later(cli, monkeypatch, name):
    monkeypatch.setattr(scheduler, "_SLICE_SECONDS", 0)
    with monkeypatch.context() as patch:
        fill_disk(patch, name)
        said = refusal(cli("run", *TINY))
    assert said.startswith("No space left")
    assert f"/{name})" in said
    assert not list(Path().rglob("*.draft"))
    assert cli("run", *TINY).status == cli("run", *TINY, "--out", "unbroken").status == 0
    assert policy_in("runs") == policy_in("unbroken")


def test_a_full_disk_leaves_no_half_of_a_partner(cli, monkeypatch):
    clone = next(harness.policies.names.shipped_board().glob("entries/ppo/cramped_room/seed0.*")).read_bytes()
    monkeypatch.setattr(cloning, "_fit", lambda *_: clone)
    monkeypatch.setattr(cloning, "_validate", lambda *_: {})
    fill_disk(monkeypatch, "seed", skip=1)
    assert "No space left" in refusal(cli("clone", "--seeds", 2, "--workers", 1))
    assert "not finished" in refusal(cli("eval", "clones/train", "--partner", "idle"))


@pytest.mark.parametrize("command", ["clone", "crossplay idle", "play"])
def test_an_unwritable_folder_is_reported_before_the_work(cli, monkeypatch, command):
    for slow in ("clones.cloning.open_executor", "evaluation.cells.play_all", "browser.server.Server"):
        monkeypatch.delattr(f"harness.{slow}")
    Path("file").touch()
    assert "(file/out)" in refusal(cli(*command.split(), "--out", "file/out"))


@pytest.mark.parametrize("name", ["seed0.safetensors", "metrics.jsonl", "job.sha256"])
def test_damage_does_not_spread_to_a_new_run(cli, name):
    first = Path(cli("run", *TINY, "--json").json["run"])
    whole = policy_in("runs")
    next(first.rglob(name)).write_bytes(b"\xff\xfe")
    assert cli("run", *TINY, "--partner", "idle").status == 0
    shutil.rmtree(first)
    assert policy_in("runs") == whole


def test_a_damaged_result_is_made_again_as_the_message_says(cli):
    first = cli("run", *TINY, "--json").json
    Path(first["run"], "result.json").write_text("{")
    assert "delete that file and repeat" in refusal(cli("run", *TINY))
    Path(first["run"], "result.json").unlink()
    assert cli("run", *TINY, "--json").json == first


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("config.json", "cramped_room", "mine", "different layouts"),
        ("result.json", '"seeds": 1', '"seeds": 0', "seeds"),
        ("episodes.csv", ",0\n", ",nan\n", "episodes.csv"),
        ("metrics.jsonl", '"steps": 400', '"steps": "many"', "metrics.jsonl"),
    ],
    ids=range(4),
)
def test_a_report_names_the_file_that_was_edited(cli, name, old, new, said):
    folder = Path(cli("run", *TINY, "--json").json["run"])
    [path] = folder.rglob(name)
    path.write_text(path.read_text().replace(old, new))
    assert said in refusal(cli("report", folder))


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [("uvicorn", "play", "play"), ("ray", "sweep sweep.toml --ray auto", "ray")],
)
def test_a_missing_extra_names_its_command(cli, monkeypatch, module, command, extra):
    monkeypatch.setitem(sys.modules, module, None)
    Path("sweep.toml").write_text('agents = "ppo"')
    assert f"pip install 'overcooked-harness[{extra}]'" in refusal(cli(*command.split()))
    assert not Path("runs").exists()

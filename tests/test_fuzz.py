"""Each parser, given a good file with a few odd values, reads something sound or refuses it in one line.

test_layouts.py and test_policies.py do this for grids, layout definitions and policies' names.
"""

import copy
import json
import math
import shlex
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.board.entries import Manifest
from harness.browser.study_file import read_design
from harness.common import files
from harness.policies import names, policy_file
from harness.training import sweep
from harness.training.options import RunOptions
from harness.training.run import RunSpec, learner_code, parse_assignments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
fuzz = settings(max_examples=100)

ENTRY = names.shipped_board() / "entries/ppo"
NUMBERS = [0, 1, -1, 2, 0.5, 1e-320, 1e308, 2**31, 2**64, 10**400, math.nan, math.inf]
WORDS = ["", " ", "all", "idle", "none", "grid", "conv", "é\n", "\0", "a" * 300, "x.py:y", "../x", "idle@noisy=nan"]
ODD = st.sampled_from([*NUMBERS, *WORDS, True, None, [], {}, [0], [[1]], ["idle", 1], {"steps": 1}])


def places(value, path=()):
    """The path to everything inside nested lists and tables."""
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, each in inner for place in [(*path, key), *places(each, (*path, key))]]


@st.composite
def edited(draw, good):
    """`good`, with one or two of its parts replaced or left out."""
    result = copy.deepcopy(good)
    for _ in range(draw(st.integers(1, 2))):
        *path, last = draw(st.sampled_from(places(result)))
        parent = result
        for key in path:
            parent = parent[key]
        if draw(st.integers(0, 5)) == 5:
            del parent[last]
        else:
            parent[last] = copy.deepcopy(draw(ODD))
    return result


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps("none" if value is None else value)


def toml_file(table):
    return files.write(Path("file.toml"), "\n".join(f"{key} = {toml(value)}" for key, value in table.items()))


def read(parse, *arguments):
    """What `parse` returns, or None if it refuses as it should."""
    try:
        return parse(*arguments)
    except harness.HarnessError as error:
        message = str(error)
    assert 0 < len(message) < 1000
    return None


@fuzz
@given(st.data(), st.sampled_from(["bcd", "causal", "crowd", "e3t", "fcp", "mep"]))
def test_set(data, agent):
    keys = st.sampled_from(sorted(learner_code(agent).target.model_fields))
    values = ODD.map(toml) | st.text("019.e-_x[], '\n=", max_size=6)
    typed = [f"{key}={value}" for key, value in data.draw(st.lists(st.tuples(keys, values), min_size=1, max_size=2))]
    layout = harness.load_layout("cramped_room")
    if request := read(lambda: RunSpec(RunOptions(agent, settings=parse_assignments(typed)))):
        # The command that a run records must give the same settings again.
        again = RunSpec(RunOptions(agent, settings=parse_assignments(shlex.split(request.command())[9::2])))
        assert again.learners[layout] == request.learners[layout]


OPTIONS = {
    "layouts": ["cramped_room"],
    "seed": 0,
    "seeds": 2,
    "partner": "idle",
    "train_partner": "idle",
    "episodes": 2,
}
SWEEP = OPTIONS | {
    "agents": ["ppo", "bcd"],
    "variants": [OPTIONS | {"agents": "bcd", "preset": "paper", "clip": 0.1}],
    "settings": {"steps": 10},
    "grid": {"lambda_h": [0, 1]},
}


@fuzz
@given(edited(SWEEP))
def test_sweeps(table):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.training.scheduler.carry_out", lambda plans, *_: [harness.Run(p.folder) for p in plans])
        done = read(harness.sweep, toml_file(table))
    assert done is None or 0 < len(done.runs) <= sweep.MAX_RUNS


STUDY = {"consent": "Yes?", "agents": ["idle"], "layout": "cramped_room", "seat": 0, "steps": 5, "step_ms": 100}
STUDY |= {"practice_steps": 0, "max_participants": 3, "questions": [{"name": "a", "text": "A?", "points": 5}]}


@fuzz
@given(edited(STUDY))
def test_studies(table):
    if design := read(read_design, toml_file(table)):
        assert design == type(design).parse(json.loads(design.model_dump_json()), "again")


@pytest.fixture(scope="module")
def game_lines(tmp_path_factory):
    path = harness.replay("random", "random").save(tmp_path_factory.mktemp("game") / "game.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()[:4]]


@fuzz
@given(st.data())
def test_recorded_games(game_lines, data):
    path = files.write(Path("game.jsonl"), "\n".join(map(json.dumps, data.draw(edited(game_lines)))))
    if game := read(harness.Recording.load, path):
        assert np.array_equal(harness.Recording.load(game.save("again.jsonl")).played[0], game.played[0])


@fuzz
@given(edited(files.read_json(ENTRY / names.MANIFEST) | {"files": {"cramped_room/seed0.safetensors": "0"}}))
def test_manifests(stored):
    if manifest := read(Manifest.parse, stored, "manifest"):
        assert math.isfinite(manifest.training.steps)
        assert manifest == Manifest.parse(json.loads(files.to_json(manifest.model_dump())), "again")


POLICY = policy_file.PolicyFile.read(ENTRY / "cramped_room/seed0.safetensors")


@fuzz
@given(edited(POLICY.header.model_dump(mode="json")))
def test_policy_headers(header):
    content = safetensors.numpy.save(safetensors.numpy.load(POLICY.content), {"harness": json.dumps(header)})
    if policy := read(harness.load_policy, files.write(Path("policy.safetensors"), content)):
        seen = policy.game.observe(policy.observation, policy.game.start(1), 0)
        assert policy.step(seen, np.full((1, 2), 4), policy.initial_memory(1))[0].sum() == pytest.approx(1)


LAYOUT = {"grid": "XXPXX\nO  2O\nX1  X\nXDXSX", "start_all_orders": [{"ingredients": ["onion"] * 3}]}
LAYOUT |= {"recipe_values": [20], "cook_time": 5, "order_bonus": 2, "rew_shaping_params": {"DISH_PICKUP_REWARD": 3}}


@fuzz
@given(edited(LAYOUT), st.integers(0, 200), st.sampled_from(["", "", "", "{", "'", "-", "\0", "\\d", "**", "+1j", ","]))
def test_layout_files(definition, index, slip):
    text = repr(definition)
    if layout := read(harness.load_layout, files.write(Path("x.layout"), text[:index] + slip + text[index:])):
        assert np.isfinite([*layout.menu.pay, *layout.stage_rewards]).all()

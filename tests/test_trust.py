"""What the board ranks, and which policy a name means."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import harness

ROOT = Path(__file__).parents[1]
SHIPPED = ROOT / "leaderboard/entries"

pytestmark = pytest.mark.usefixtures("no_pictures")


def outside(name, seed=0, nudge=0.0, provenance=None):
    """A seed of ppo, saved as if it were trained elsewhere."""
    network = harness.load_policy(f"ppo@seed={seed}").members[0].policy
    weights = {key: value + np.float32(nudge) for key, value in network.weights.items()}
    copy = harness.Network(network.architecture, network.observation, weights)
    return harness.save_policy(f"{name}.safetensors", copy, "cramped_room", provenance)


def row(name="mine"):
    return next(each for each in harness.leaderboard().to_dict()["entries"] if each["name"] == name)


def test_an_entry_that_declares_nothing_is_unranked_until_it_does(cli):
    assert "--trained-with" in cli("submit", outside("silent"), "--name", "mine", "--steps", 1000).err
    assert ("undeclared" in row()["notes"], row()["human_data"]) == (True, None)
    assert "| undeclared |" in Path("leaderboard/README.md").read_text()
    manifest = Path("leaderboard/entries/mine/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"training": {"data": ["none"]}}))
    assert ("undeclared" in row()["notes"], row()["human_data"]) == (False, False)
    assert harness.verify("mine").name == "mine"


@pytest.mark.parametrize(
    ("provenance", "undeclared"),
    [
        ({}, True),
        ({"method": "mine", "steps": 9}, True),
        ({"steps": 9, "data": ()}, False),
        ({"data": ["train"]}, False),
    ],
)
def test_only_partners_or_data_are_a_declaration_and_children_inherit_the_lack(provenance, undeclared):
    parent = outside("parent", provenance=harness.Provenance(**provenance))
    child = harness.run("ppo", "idle", train_partner=parent, steps=400, episodes=2, settings={"envs": 8})
    assert [harness.load_policy(each).provenance.undeclared for each in (parent, child)] == [undeclared] * 2


@pytest.mark.parametrize(
    ("declared", "meant"),
    [
        ({"trained_with": "bc-test"}, "bc_test"),
        ({"trained_with": ["idle+BC Test@noisy"]}, "bc_test"),
        ({"trained_with": ["bc_tset"]}, "bc_test"),
        ({"trained_with": ["bctrain"]}, "bc_train"),
        ({"data": ["tset"]}, "test"),
    ],
)
def test_a_near_miss_of_a_known_name_is_refused(declared, meant):
    with pytest.raises(harness.HarnessError, match=f"is nearly {meant}"):
        harness.submit(outside("mine"), name="mine", **declared)


def test_ones_own_partners_are_no_near_misses():
    own = harness.Provenance(partners=["self", "none", "my_scripted", "BC_TRAIN", "population"], data=["lab_2026"])
    assert outside("mine", provenance=own).exists()


def test_policies_that_act_alike_are_one_seed():
    copies = [outside(f"copy{index}", nudge=index * 1e-6) for index in range(6)]
    entry = harness.submit(*copies, outside("other", seed=1), name="mine", data=["train"])
    assert (entry.scores.seeds, entry.scores.layouts[0].episodes) == (2, 2000)


def test_a_local_board_adds_to_the_shipped_one(cli):
    taken = cli("submit", outside("mine"), "--name", "bcd")
    assert (taken.status, "is taken" in taken.err) == (2, True)
    assert "git " not in cli("submit", "mine.safetensors", "--name", "mine", "--data", "train").err
    assert (row("crowd")["rank"], row("ppo")["rank_range"], row("fcp")["rank"]) == (1, [2, 6], 7)
    assert cli("verify", "ceiling", "mine").status == 0
    # Its one layout must not stand in the column of means over five.
    assert "| mine | - |" in Path("leaderboard/README.md").read_text()


def test_a_name_that_an_older_board_shares_with_a_shipped_entry_is_refused(cli):
    shutil.copytree(ROOT / "tests/stored/format1/local_board", "leaderboard")
    for command in ("eval", "verify"):
        assert "bcd.local" in cli(command, "bcd").err
    assert harness.evaluate("bcd.local").overall.mean == row("bcd.local")["mean"] == 32.94
    assert row("bcd")["ranked"]


@pytest.mark.parametrize("training", [True, False])
def test_dropout_is_refused_in_training_mode(training):
    constants = {"weights": np.ones((96, 6), np.float32), "ratio": np.float32(0.5), "training": np.array(training)}
    nodes = [
        helper.make_node("Dropout", ["features", "ratio", "training"], ["kept"]),
        helper.make_node("MatMul", ["kept", "weights"], ["logits"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width])]
        for name, width in (("features", 96), ("logits", 6))
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "policy", *ends, tensors)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
    if training:
        with pytest.raises(harness.HarnessError, match="training mode"):
            harness.save_policy("model.onnx", "model.onnx", "cramped_room")
    else:
        assert harness.load_policy(harness.save_policy("model.onnx", "model.onnx", "cramped_room"))


def test_the_workflow_comes_from_main_and_verifies_again_after_a_merge():
    import yaml

    triggers = yaml.safe_load((ROOT / ".github/workflows/leaderboard.yml").read_text())[True]  # YAML reads `on` so
    assert set(triggers) == {"pull_request_target", "push"}


@pytest.mark.parametrize(
    ("changed", "commands"),
    [
        (
            ["leaderboard/entries/mine/a"],
            ["verify --skip-code --board BOARD -- mine", "leaderboard --check --board BOARD"],
        ),
        (["leaderboard/entries/mine/a", ".github/workflows/leaderboard.yml"], None),
    ],
)
def test_a_pull_request_with_an_entry_touches_only_the_board(changed, commands):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words], check=True)

    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "Base")
    git("switch", "-q", "-c", "entry")
    for path in map(Path, changed):
        path.parent.mkdir(parents=True)
        path.touch()
    git("add", ".")
    git("commit", "-q", "-m", "Entry")
    git("switch", "-q", "main")
    script = (
        f'harness() {{ echo "$@"; }}; export -f harness; bash {ROOT}/.github/verify-entries main entry --only-the-board'
    )
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    if commands:
        lines = [
            " ".join("BOARD" if "/" in word else word for word in line.split()) for line in done.stdout.splitlines()
        ]
        assert (done.returncode, lines) == (0, commands)
    else:
        assert (done.returncode, done.stdout, "leaderboard.yml" in done.stderr) == (1, "", True)

import csv
import json
import pickle
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

import harness
from harness.board import standings
from harness.board.entries import Entry, Manifest, Scores
from harness.common import files
from harness.evaluation.scores import Interval
from harness.policies.policy_file import PolicyFile

ROOT = Path(__file__).parents[1]
ENTRY, POLICY = Path("board/entries/mine"), "cramped_room/seed0.safetensors"
HOSTILE = "=<script>alert(1)</script> | [link](x) \\input{x} [red]\x1b[31m"


@pytest.fixture(scope="module")
def submitted(tmp_path_factory, small_runs):
    board = tmp_path_factory.mktemp("board")
    harness.submit(small_runs["bcd"], name="Mine", board=board, description=HOSTILE, authors=[HOSTILE])
    return board


@pytest.fixture
def board(submitted):
    return Path(shutil.copytree(submitted, "board"))


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(name, change):
    content = json.loads((ENTRY / name).read_text())
    change(content)
    (ENTRY / name).write_text(json.dumps(content))


def own_row(document, name="mine"):
    return next(row for row in document["entries"] if row["name"] == name)


def reseal():
    """What a forger would do after editing."""
    manifest = Manifest(**files.read_json(ENTRY / "manifest.json"))
    files.write(
        ENTRY / "scores.json",
        Scores(**files.read_json(ENTRY / "scores.json")).sealed(manifest).model_dump_json(),
    )


def change_bias(bias):
    header = {"harness": PolicyFile.read(ENTRY / POLICY).header.model_dump_json()}
    weights = safetensors.numpy.load((ENTRY / POLICY).read_bytes()) | {"dense.2.bias": np.float32(bias)}
    (ENTRY / POLICY).write_bytes(safetensors.numpy.save(weights, header))


def link_out():
    (ENTRY / POLICY).rename("outside")
    (ENTRY / POLICY).symlink_to(Path("outside").resolve())


def test_an_entry_is_scored_verified_and_listed(cli, board, small_runs):
    assert cli("verify", "mine", "--board", board).status == 0
    listed = cli("leaderboard", "--board", board, "--json").json
    row = own_row(listed)
    assert row["layouts"] == {"cramped_room": harness.evaluate(small_runs["bcd"]).overall.mean}
    assert (listed["protocol"], row["ranked"], row["seeds"], row["steps"], row["human_data"]) == (
        "v1",
        False,
        2,
        64_000,
        True,
    )
    assert row["notes"] == ["1 of 5 layouts", "2 of 5 seeds"]
    assert list(listed["references"][0]["layouts"].values()) == pytest.approx([118, 176, 102, 113, 82], abs=1)
    assert harness.load_policy("mine", board=board).digest == harness.load_policy(small_runs["bcd"]).digest
    assert Entry.read(ENTRY).manifest.command.startswith("harness run --agent bcd")


TAMPERING = {
    "pickle": lambda: (ENTRY / POLICY).write_bytes(pickle.dumps(list(range(99)))),
    "not in the manifest": lambda: (ENTRY / "model.pkl").touch(),
    "edited": lambda: edit("scores.json", lambda scores: scores["overall"].update(mean=200.0)),
    "changed": lambda: change_bias([1] * 6),
    "truncated": lambda: (ENTRY / POLICY).write_bytes((ENTRY / POLICY).read_bytes()[:2000]),
    "non-finite": lambda: change_bias([np.inf] * 6),
    "wrong shapes": lambda: change_bias([0] * 5),
    "leaves the entry": lambda: edit("manifest.json", lambda manifest: manifest["files"].update({"../../x": ""})),
    "link": link_out,
    "missing": lambda: (ENTRY / POLICY).unlink(),
    "oversized": lambda: (ENTRY / POLICY).write_bytes(bytes(9 * 2**20)),
    "unknown protocol": lambda: edit("manifest.json", lambda manifest: manifest.update(protocol="v9")),
    "newer format": lambda: edit("manifest.json", lambda manifest: manifest.update(format=2, novelty=1)),
    "links": lambda: edit("manifest.json", lambda manifest: manifest.update(links=["javascript:alert(1)"])),
}


@pytest.mark.parametrize("cause", TAMPERING)
def test_tampering_is_refused_with_its_cause(cli, board, cause):
    TAMPERING[cause]()
    before, refused = everything(board), cli("verify", "mine", "--board", board)
    assert refused.status == 1
    assert cause in refused.err
    shown = cli("leaderboard", "--board", board)
    assert (shown.status, shown.out) == (1, "")
    assert everything(board) == before


@pytest.mark.parametrize("cause", ["pickle", "truncated", "non-finite", "wrong shapes", "size limit", "taken"])
def test_a_refused_submission_leaves_the_board_unchanged(cli, board, submitted, cause):
    TAMPERING.get({"size limit": "oversized"}.get(cause, cause), lambda: None)()
    shutil.move(ENTRY / POLICY, "policy.safetensors")
    shutil.copy(submitted / "entries/mine" / POLICY, ENTRY / POLICY)
    before = everything(board)
    refused = cli("submit", "policy.safetensors", "--name", "MINE" if cause == "taken" else "new", "--board", board)
    assert refused.status == 2
    assert cause in refused.err
    assert everything(board) == before


def test_a_forged_score_fails_the_replay(cli, board):
    edit("scores.json", lambda scores: scores["layouts"][0].update(mean=scores["layouts"][0]["mean"] + 1))
    reseal()
    assert "layouts.0.mean" in cli("verify", "mine", "--board", board).err


def test_text_stays_text_in_every_format(cli, board):
    shown = {
        name: cli("leaderboard", "--board", board, "--format", name).out
        for name in ("table", "markdown", "csv", "latex", "html")
    }
    assert shown["html"] == (board / "index.html").read_text()
    assert "<script>alert" not in shown["html"] + shown["markdown"]
    assert "&lt;script&gt;alert" in shown["html"]
    assert "\x1b" not in shown["table"] + shown["markdown"] + shown["latex"]
    assert own_row({"entries": csv.DictReader(shown["csv"].splitlines())})["description"] == "'" + HOSTILE


def test_stale_tables_fail_the_check_and_are_rewritten(cli, board):
    edit("manifest.json", lambda manifest: manifest.update(description="New words."))
    before = everything(board)
    assert "README.md is stale" in cli("leaderboard", "--board", board, "--check").err
    assert everything(board) == before
    harness.leaderboard(board)
    assert all("New words." in (board / name).read_text() for name in ("README.md", "index.html", "leaderboard.csv"))


def test_ranks_go_by_the_mean_and_a_wide_interval_helps_nobody(board):
    def entry(name, low, high):
        real = Entry.read(ENTRY)
        overall = Interval(mean=(low + high) / 2, low=low, high=high)
        return Entry(
            ENTRY,
            real.manifest.model_copy(update={"name": name}),
            real.scores.model_copy(update={"overall": overall}),
        )

    entries = [entry("a", 190, 200), entry("b", 170, 180), entry("c", 160, 172), entry("d", 100, 159)]
    assert standings._ranks(entries) == {"a": (1, 1, 1), "b": (2, 2, 3), "c": (3, 2, 3), "d": (4, 4, 4)}
    with_wide = standings._ranks([*entries, entry("wide", 138, 200)])
    assert with_wide == {"a": (1, 1, 2), "b": (2, 2, 4), "wide": (3, 1, 5), "c": (4, 2, 4), "d": (5, 4, 5)}


def test_only_a_whole_entry_that_saw_the_test_games_is_the_ceiling():
    measurements = standings.Measurements(entries="", references=[], crossplay={})
    ppo = Entry.read(ROOT / "leaderboard/entries/ppo")

    def share(**changes):
        overall = Interval(mean=2 * ppo.scores.overall.mean, low=0, high=999)
        manifest, scores = ppo.manifest.model_copy(update={"name": "ceiling"}), {"overall": overall} | changes
        entries = [ppo, Entry(ppo.folder, manifest, ppo.scores.model_copy(update=scores))]
        rows = standings.Standings.of(Path(), entries, measurements).rows
        return next(row.share_of_ceiling for row in rows if row.name == "ppo")

    marked = harness.Provenance(held_out=True)
    assert share(recorded=marked) == 0.5
    assert share() is share(recorded=marked, layouts=ppo.scores.layouts[:4]) is None


def test_what_an_entry_has_seen_cannot_be_edited_away(board):
    parent = harness.run(train_partner="bc_test", allow_held_out=True, steps=6400, episodes=10)
    child = harness.run(train_partner=f"{parent.folder}+idle@noisy", allow_held_out=True, steps=6400, episodes=10)
    shutil.rmtree(ENTRY)
    harness.submit(child, name="mine", board=board)
    edit("manifest.json", lambda manifest: manifest.update(training={}))
    row = own_row(harness.leaderboard(board).to_dict())
    assert "saw the test games" in row["notes"]
    assert "idle" in row["trained_with"]
    assert "scripted" not in row["trained_with"]


def test_python_code_runs_only_when_trusted(cli, board):
    Path("still.py").write_text(
        "from pathlib import Path\nfrom harness_partners.trivial import Idle\nPath('ran').touch()"
    )
    assert cli("submit", "still.py:Idle", "--name", "code", "--board", board).status == 2
    assert not Path("ran").exists()
    assert (
        "Python code"
        in cli("submit", "still.py:Idle", "--name", "code", "--board", board, "--trust-code", "--json").json["notes"]
    )
    Path("ran").unlink()
    (board / "measurements.json").unlink()
    commands = ("verify code", "eval code", "crossplay code", "verify code --skip-code", "leaderboard")
    assert [cli(*command.split(), "--board", board).status for command in commands] == [1, 2, 2, 0, 0]
    assert not Path("ran").exists()


def remembering_model():
    """Walks north on its first step and south on every later one."""
    weights = numpy_helper.from_array(np.float32([[-1, 1, 0, 0, 0, 0]]), "weights")
    constants = [
        weights,
        numpy_helper.from_array(np.eye(6, dtype=np.float32)[0], "north"),
        numpy_helper.from_array(np.float32(1), "one"),
    ]
    nodes = [
        helper.make_node("Gemm", ["memory", "weights", "north"], ["probabilities"]),
        helper.make_node("Max", ["memory", "one"], ["next_memory"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width]) for name, width in each.items()]
        for each in ({"features": 96, "memory": 1}, {"probabilities": 6, "next_memory": 1})
    ]
    return helper.make_model(
        helper.make_graph(nodes, "policy", *ends, constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 17)],
    )


def test_an_onnx_policy_with_memory_enters(cli, board):
    onnx.save(remembering_model(), "model.onnx")
    done = cli(
        "submit",
        "model.onnx",
        "--name",
        "outside",
        "--layout",
        "cramped_room",
        "--trained-with",
        "bc_test",
        "--board",
        board,
        "--json",
    )
    assert "saw the test games" in done.json["notes"]
    policy = harness.load_policy("outside", board=board)
    harness.testing.check_policy(policy)
    assert harness.replay(policy).actions[:4, 0].tolist() == [0, 1, 1, 1]
    assert policy.provenance.held_out


@pytest.mark.parametrize("cause", ["another file", "operator", "does not run"])
def test_onnx_models_must_be_self_contained(cli, cause):
    model = remembering_model()
    if cause == "operator":
        model.graph.node[1].op_type = "RandomUniformLike"
    if cause == "does not run":
        model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 95
    onnx.save(model, "model.onnx", save_as_external_data=cause == "another file", size_threshold=0)
    assert cause in cli("submit", "model.onnx", "--name", "outside", "--layout", "cramped_room").err
    assert not Path("leaderboard").exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_stable_baselines_example(board, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "2048", str(board)])
    made = runpy.run_path(ROOT / "examples/submit_from_sb3.py")
    assert (made["entry"].training.steps, made["entry"].training.data) == (2048, ("train",))
    observations, _ = made["env"].reset(seed=0)
    theirs = (
        made["model"].policy.get_distribution(made["model"].policy.obs_to_tensor(observations)[0]).distribution.probs
    )
    ours, _ = harness.load_policy("sb3_ppo", board=board).step(observations[None], None, np.zeros((1, 0)))
    assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-6)


def test_the_projects_own_board_is_current_and_ranks_its_entries():
    entries = {row["name"]: row for row in harness.leaderboard(ROOT / "leaderboard", check=True).to_dict()["entries"]}
    assert {name for name, row in entries.items() if not row["ranked"]} >= {"ceiling"}
    assert all(
        entries[item["name"]]["ranked"] for item in harness.list_items("agents") if item["name"] not in ("dqn", "a2c")
    )
    assert len({entries[name]["steps"] for name in ("ppo", "causal", "bcd")}) == 1
    assert harness.verify("bcd").name == "bcd"


@pytest.mark.parametrize("declared", [{"data": ["Test"]}, {"data": ["bc_test"]}, {"partners": ["idle+bc_test@noisy"]}])
def test_a_declaration_counts_however_it_is_spelt(declared):
    assert harness.Provenance(**declared).saw_test
    assert not harness.Provenance(data=["train", "latest"], partners=["contest"]).saw_test


def test_a_declared_mark_passes_to_copies_and_children(board, small_runs):
    edit("manifest.json", lambda manifest: manifest["training"].update(held_out=True, steps=10**9))
    renamed = harness.submit(ENTRY, name="renamed", board=board).training
    assert (renamed.held_out, renamed.steps) == (True, 10**9)
    assert harness.submit(small_runs["bcd"], name="child", trained_with=["mine"], board=board).training.held_out


def test_a_folder_that_is_no_board_is_left_alone(cli, small_runs):
    Path("README.md").write_text("Mine.")
    for command in (["leaderboard"], ["submit", small_runs["bcd"].folder, "--name", "x"]):
        assert "not a leaderboard" in cli(*command, "--board", ".").err
    assert everything(Path()) == {Path("README.md"): b"Mine."}

"""Files that a release wrote. Every later version must open them whole, so never rewrite them: add a folder."""

import shutil
from pathlib import Path

import pytest

import harness
from harness.board import entries
from harness.policies import policy_file

STORED = Path(__file__).parent / "stored/format1"


def test_the_run_is_reported_and_its_policies_play_as_they_did():
    run = harness.Run.open(STORED / "run")
    [score] = harness.report(run, out="report").scores
    assert score["mean"] == run.result.overall.mean == 34
    assert run.config.settings["cramped_room"]["hidden"] == [16]
    assert harness.evaluate(run, "bc_train", episodes=10).overall.mean == pytest.approx(34, abs=2)
    population = harness.load_policy(run.folder / "population")
    assert (len(population.members), population.provenance.data) == (3, ())


def test_the_policy_gives_the_same_probabilities():
    policy, game = harness.load_policy(STORED / "policy.safetensors"), harness.Recording.load(STORED / "game.jsonl")
    states, memory = policy.game.play_out(policy.game.start(1)[0], game.actions[:30])[0], policy.initial_memory(1)
    for state, actions in zip(states[1:], game.actions, strict=False):
        seen = policy.game.observe(policy.observation, state[None], 0)
        probabilities, memory = policy.step(seen, actions[None], memory)
    assert probabilities[0] == pytest.approx([0.11269, 0.19043, 0.18971, 0.11185, 0.1018, 0.29352], abs=1e-4)
    assert policy.members[0].provenance == harness.Provenance(method="e3t", steps=128_000)


def test_the_entry_verifies():
    entry = harness.verify("tiny", board=shutil.copytree(STORED / "board", "board"))
    assert (entry.manifest.description, entry.training.steps) == ("A fixture.", 134_400)


def test_the_recorded_game_replays():
    game = harness.Recording.load(STORED / "game.jsonl")
    assert (game.game.layout.name, len(game.actions), game.score) == ("coordination_ring", 400, 200)
    assert [seat.name for seat in game.seats] == ["scripted", "bc_train"]


def test_the_entries_of_a_local_board_verify():
    board = shutil.copytree(STORED / "local_board", "board")
    outside, code = (harness.verify(name, board=board, trust_code=True) for name in ("bcd", "code"))
    assert (outside.scores.overall.mean, code.scores.overall.mean) == (32.94, 156.492)
    assert "undeclared" in outside.reasons_unranked


def test_the_study_is_reported_and_goes_on():
    folder = shutil.copytree(STORED / "study", "study")
    with harness.play(study=STORED / "study.toml", out=folder, port=0, wait=False):
        report = harness.report(folder).to_dict()
    assert (report["finished"], [each["bc_test"]["mean"] for each in report["agents"]]) == (1, [93.988, 181.74])


def test_a_field_that_a_later_version_adds_breaks_no_seal_and_no_digest(monkeypatch):
    class LaterScores(entries.Scores):
        tracks: int = 4

    class LaterArchitecture(harness.Architecture):
        heads: int = 4

    class LaterHeader(policy_file.Header):
        architecture: LaterArchitecture | None = None

    monkeypatch.setattr(entries, "Scores", LaterScores)
    monkeypatch.setattr(policy_file, "Header", LaterHeader)
    entries.Entry.read(STORED / "board/entries/tiny").check_untouched()
    assert harness.evaluate("idle").protocol == "v1"

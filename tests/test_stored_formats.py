"""Files that a release wrote. Every later version must open them whole, so never rewrite them: add a folder."""

import shutil
from pathlib import Path

import pytest

import harness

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

import contextlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

import harness
import harness_partners
from harness.episodes import streams
from harness.game.codes import INTERACT, NORTH, STAY
from harness.policies import catalogue, names
from harness.policies.policy_file import PolicyFile
from harness_agents.actor_critic import ActorCritic

CLONE = harness_partners.BC_TRAIN / "cramped_room" / "seed0.safetensors"


def probabilities(name, last=(NORTH, STAY)):
    policy = harness.load_policy(name)
    observation = policy.game.observe(policy.observation, policy.game.start(1), 0)
    return policy.step(observation, np.array([last]), policy.initial_memory(1))[0][0]


@pytest.mark.parametrize("name", [*catalogue.items("partner"), "bc_train@delayed=3@sticky+scripted@slow+idle@noisy"])
def test_every_partner_conforms(name):
    harness.testing.check_policy(name, "coordination_ring")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("idle@noisy=0.6", [0.1, 0.1, 0.1, 0.1, 0.5, 0.1]),
        ("random@slow=0.4", [0.1, 0.1, 0.1, 0.1, 0.5, 0.1]),
        ("idle@sticky=0.3", [0.3, 0, 0, 0, 0.7, 0]),
        ("IDLE@Sticky=0.6@greedy", [1, 0, 0, 0, 0, 0]),
        ("idle@greedy@sticky=0.6", [0.6, 0, 0, 0, 0.4, 0]),
    ],
)
def test_modifiers_apply_from_left_to_right(name, expected):
    assert probabilities(name) == pytest.approx(expected)


def test_one_clone_of_the_five():
    assert np.array_equal(probabilities("bc_train@clone=0"), probabilities(CLONE))
    assert not np.array_equal(probabilities("bc_train@clone=1"), probabilities(CLONE))


def test_a_delayed_policy_answers_an_older_state():
    states = harness.replay("scripted", "scripted").played[0][:30]
    prompt, late = (
        harness.load_policy("bc_train@clone=0@raw"),
        harness.load_policy("bc_train@clone=0@raw@delayed=2"),
    )
    last, memory = np.full((30, 2), STAY), late.initial_memory(1)
    expected, _ = prompt.step(prompt.game.observe(prompt.observation, states, 1), last, prompt.initial_memory(30))
    for t in range(30):
        answer, memory = late.step(late.game.observe("state", states[t : t + 1], 1), last[:1], memory)
        assert answer[0] == pytest.approx(expected[max(0, t - 2)], abs=1e-5)


def test_a_mixture_draws_a_member_for_each_episode_by_weight():
    mixture = harness.load_policy("bc_train@weight=3+idle")
    rollout = harness.Rollout(mixture.game, mixture, mixture, np.zeros(8000, int), 0)
    drawn = mixture.chosen(rollout.agent.memory)
    assert np.bincount(drawn) / 8000 == pytest.approx([0.15] * 5 + [0.25], abs=0.02)
    moves = np.array([rollout.step().agent.actions for _ in range(10)])
    assert np.array_equal((moves == STAY).all(axis=0), drawn == 5)
    rollout.restart(np.arange(8000), mixture.game.start(8000))
    assert (mixture.chosen(rollout.agent.memory) != drawn).mean() > 0.7


def test_the_unstuck_rule_bans_the_three_actions_just_taken():
    clone, raw = harness.load_policy("bc_train@clone=0"), probabilities("bc_train@clone=0@raw")
    observation, memory, answers = (
        clone.game.observe(clone.observation, clone.game.start(1), 0),
        clone.initial_memory(1),
        [],
    )
    for last in (STAY, STAY, INTERACT, NORTH, NORTH):
        answer, memory = clone.step(observation, np.array([[last, STAY]]), memory)
        answers.append(answer[0])
    assert np.array_equal(answers[:3], [raw] * 3)
    assert answers[3] == pytest.approx(raw * [0, 1, 1, 1, 0, 0] / raw[1:4].sum())
    assert answers[4] == pytest.approx(raw * [0, 1, 1, 1, 1, 0] / raw[1:5].sum())


def test_sampling_follows_the_probabilities_and_not_the_batch():
    wanted, states = np.float32([0.5, 0, 0.3, 0.15, 0.05, 0]), harness.Game().start(40_000)
    keys, _ = streams.episode_keys(1, np.arange(40_000), np.zeros(40_000, int))
    whole, part = np.empty(40_000, int), np.empty(100, int)
    assert streams.sample(np.tile(wanted, (40_000, 1)), keys, states, whole)
    assert streams.sample(np.tile(wanted, (100, 1)), keys[-100:], states[:100], part)
    assert np.bincount(whole, minlength=6) / 40_000 == pytest.approx(wanted, rel=0.06)
    assert np.array_equal(whole[-100:], part)


def test_a_policy_reused_in_the_other_seat_acts_like_a_fresh_one():
    used = harness.load_policy("bc_train")
    harness.replay(used, "scripted", seat=0)
    assert np.array_equal(
        harness.replay(used, "scripted", seat=1).actions,
        harness.replay("bc_train", "scripted", seat=1).actions,
    )


@pytest.mark.parametrize(
    ("kind", "observation"),
    [("mlp", "features"), ("mlp", "grid"), ("conv", "features_blind"), ("conv", "grid")],
)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_saved_network_plays_as_it_trained(kind, observation, activation):
    game, architecture = (
        harness.Game(),
        harness.Architecture(kind=kind, hidden=(16, 8), activation=activation),
    )
    inputs = game.observe(observation, harness.replay("scripted", "random").played[0][::40].copy(), 0)
    trainable = ActorCritic(architecture, inputs.shape[1:], 6)
    weights = {name: each.add_(0.01).numpy() for name, each in trainable.state_dict().items() if "critic" not in name}
    harness.save_policy("p.safetensors", harness.Network(architecture, observation, weights), "cramped_room")
    played, _ = harness.load_policy("p.safetensors").step(inputs, None, np.zeros((len(inputs), 0)))
    logits = trainable(torch.tensor(inputs).float(), None, None)[0]
    assert played == pytest.approx(logits.softmax(1).detach().numpy(), abs=1e-5)


def test_a_policy_is_refused_where_it_was_not_made_for():
    with pytest.raises(harness.HarnessError, match=r"bc_train was made for .* not for corridor"):
        harness.load_policy("bc_train", "corridor")
    with pytest.raises(harness.HarnessError, match="made for auto rules, not manual"):
        harness.gym_env("bc_train", rules="manual")
    Path("cramped_room.txt").write_text("XXPXX\nO  2O\nX1  X\nXSXDX")
    with pytest.raises(harness.HarnessError, match="other kitchen"):
        harness.load_policy(CLONE, "cramped_room.txt")


def rewritten(weights=None, **header):
    stored = json.loads(PolicyFile.read(CLONE).header.model_dump_json()) | header
    return safetensors.numpy.save(safetensors.numpy.load_file(CLONE) | (weights or {}), {"harness": json.dumps(stored)})


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: pickle.dumps(Bomb()), "pickle"),
        (lambda: CLONE.read_bytes()[:-10], "truncated"),
        (lambda: b"", "truncated"),
        (lambda: safetensors.numpy.save({"x": np.zeros(1)}), "no header"),
        (lambda: rewritten({"dense.2.bias": np.float32([np.nan] * 6)}), "non-finite"),
        (lambda: rewritten({"dense.2.bias": np.zeros(7, np.float32)}), "wrong shapes"),
        (lambda: rewritten(format=2), "newer format"),
        (lambda: rewritten(architecture={"kind": "os.system"}), "architecture.kind"),
    ],
)
def test_bad_policy_files_name_the_cause(content, cause):
    Path("bad.safetensors").write_bytes(content())
    with pytest.raises(harness.HarnessError, match=cause):
        harness.load_policy("bad.safetensors")
    assert not Path("ran").exists()


def test_a_path_may_hold_the_signs_of_the_syntax():
    Path("café a+b@c").mkdir()
    shutil.copy(CLONE, "café a+b@c/x.safetensors")
    assert harness.load_policy("café a+b@c/x.safetensors@noisy=0.1+idle").name == "x.safetensors@noisy=0.1+idle"


@given(
    st.lists(
        st.sampled_from(["idle", "@", "+", "=", "noisy", "weight", "clone", "0", "-1", "nan", "1e999", " ", "\0", "/"])
    )
)
def test_any_name_is_refused_or_plays(parts):
    with contextlib.suppress(harness.HarnessError):
        if all(isinstance(term.source, str) for term in names.parse("".join(parts))):
            assert probabilities("".join(parts)).sum() == pytest.approx(1)


@pytest.mark.parametrize("answer", [np.full((200, 6), np.nan), np.ones((200, 6)), np.ones((1, 6)) / 6])
def test_bad_probabilities_are_never_played(answer):
    class Wrong(harness.Policy):
        def step(self, observation, last_actions, memory):
            return answer, memory

    with pytest.raises(harness.HarnessError, match=r"Wrong.*probabilities"):
        harness.evaluate(Wrong(), "idle")

import math

import numpy as np
import pytest

import harness
from harness.game.codes import STAY
from harness.training.options import RunOptions
from harness.training.run import RunSpec
from harness_agents import bcd
from harness_agents.causal import Causal
from harness_agents.experience import collect
from harness_agents.information import kl_divergence
from harness_agents.ppo import PPO

UNIFORM, SKEWED = np.float32([[1 / 6] * 6]), np.float32([[1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 32]])


def returns(*epochs):
    return [dict(zip(bcd.TERMS, each, strict=True)) for each in epochs]


def test_self_motivated_term_by_hand():
    # The powers of a half sum to 1 + 2 + 3 + 4 + 5 + 5 = 20.
    assert bcd.self_motivated(SKEWED, 0.03) == pytest.approx([0.03 * 20 / 6 * math.log(2)])
    assert bcd.self_motivated(UNIFORM, 0.03) == pytest.approx([0.03 * math.log(6)])
    assert np.isfinite(bcd.self_motivated(np.eye(6, dtype=np.float32), 1)).all()


def test_human_motivated_term_by_hand():
    # Reversed, the powers differ by 4, 3, 1, 1, 3 and 4.
    assert bcd.human_motivated(SKEWED, SKEWED[:, ::-1], 0.5) == pytest.approx([0.5 * 16 / 6 * math.log(2)])
    assert bcd.human_motivated(SKEWED, SKEWED, 1) == [0]


def test_kl_divergence_by_hand():
    assert kl_divergence(SKEWED, UNIFORM) == pytest.approx([math.log(6) - 1.9375 * math.log(2)], rel=1e-5)


@pytest.mark.parametrize(
    ("epochs", "history", "expected"),
    [
        (0, [], [1, 1, 1]),
        (1, [(5, 20, 3)], [1, 1, 1]),
        # Ratios 0.5, 1 and 2: their exponentials are 1.6487, 2.7183 and 7.3891, which sum to 11.7561.
        (2, [(10, 20, 6), (20, 20, 3)], [0.42073, 0.69367, 1.88560]),
        (2, [(0, 20, 3), (7, 20, 0)], [1, 1, 1]),
        (2, [(1e300, 20, 3), (1e-300, 20, 3)], [3, 0, 0]),
        (99, [(5, 20, 3)] * 2, [1, 1, 1]),
        (100, [(5, 20, 3)] * 2, [1, 0, 0]),
    ],
)
def test_weights_by_hand(epochs, history, expected):
    assert list(bcd.BCD(cutoff_epoch=100).weights(epochs, returns(*history)).values()) == pytest.approx(
        expected, abs=1e-4
    )


def test_fixed_weights_ignore_returns_and_the_cutoff():
    assert set(bcd.BCD(fixed_weights=True).weights(10**6, returns((10, 20, 6), (20, 20, 3))).values()) == {1}


@pytest.fixture(scope="module")
def experience():
    agent, partner = harness.load_policy("bc_fold_a@clone=0@raw"), harness.load_policy("bc_train@noisy")
    rollout = harness.Rollout(agent.game, agent, partner, np.arange(6) % 2, 0)
    return collect(rollout, 40, restart=None), rollout


def alone(experience, row, policy, seat, actions=None):
    """What `policy` does in `seat`, in one row's state or after `actions` from it."""
    state = experience.states[row : row + 1].copy()
    if actions is not None:
        experience.game.step(state, np.array([actions[::-1] if experience.seats[row] else actions]))
    return policy.step(policy.game.observe(policy.observation, state, int(seat)), None, policy.initial_memory(1))[0][0]


def test_a_batch_is_paid_as_each_step_alone_and_the_game_is_untouched(experience):
    experience, rollout = experience
    before = [
        each.copy() for each in (rollout.states, experience.states, experience.next_states, rollout.partner.memory)
    ]
    terms = bcd.BCD(lambda_a=1, lambda_h=1).terms(experience, {}) | Causal(lambda_c=1).terms(experience, {})
    assert all(
        map(
            np.array_equal,
            before,
            (rollout.states, experience.states, experience.next_states, rollout.partner.memory),
            strict=False,
        )
    )
    clones = harness.load_policy("bc_train@raw").split()
    for row, seat in enumerate(experience.seats):
        now = alone(experience, row, experience.agent, seat)
        after = alone(experience, row, experience.agent, seat, (STAY, experience.partner_actions[row]))
        assert terms["human_motivated"][row] == pytest.approx(np.abs(np.log(after / now)).mean(), abs=1e-4)
        clone = clones[experience.partner_members[row]]
        now, after = (alone(experience, row, clone, 1 - seat, step) for step in (None, (experience.actions[row], STAY)))
        assert terms["influence"][row] == pytest.approx((after * np.log(after / now)).sum(), abs=1e-4)
    assert min(term.max() for term in terms.values()) > 0.05


def start(learner, partner="bc_train"):
    return learner.start(harness.Context(harness.Game(), harness.load_policy(partner)))


def test_the_reward_is_the_weighted_sum_with_fading_stage_rewards(experience):
    experience, _ = experience
    learner = bcd.BCD(fade_steps=1000, reward_scale=0.5)
    trainer, terms = start(learner), learner.terms(experience, {})
    trainer.epochs, trainer.returns = 2, returns((10, 20, 6), (20, 20, 3))
    rewards, metrics = trainer._pay(experience, steps=250)
    extrinsic = experience.sparse + 0.75 * experience.stage
    expected = 0.42073 * extrinsic + 0.69367 * terms["self_motivated"] + 1.8856 * terms["human_motivated"]
    assert rewards == pytest.approx(0.5 * expected, rel=1e-4)
    assert metrics["return/extrinsic"] == pytest.approx(400 * (experience.sparse + experience.stage).mean())
    assert metrics["return/stage"] > 0


def test_merging_repeated_observations_changes_no_update(monkeypatch):
    def trained():
        trainer = start(
            PPO(
                envs=4,
                passes=8,
                minibatch=50,
                mixed_precision=False,
                learning_rate=1e-3,
                warm_up=0,
                random_starts=0,
                human_starts=0,
            ),
            "idle",
        )
        trainer.epoch()
        return len(set(trainer.agent._inputs[1])), trainer.network().weights["dense.1.weight"]

    merged_rows, merged = trained()
    monkeypatch.setattr("harness_agents.actor_critic._PASSES_WORTH_MERGING", 1000)
    rows, plain = trained()
    assert merged_rows < rows / 2
    assert merged == pytest.approx(plain, abs=1e-4)


def test_the_kl_stop_ends_passes_early():
    def gradient_steps(kl_stop):
        trainer = start(PPO(envs=16, passes=10, minibatch=100, kl_stop=kl_stop))
        trainer.epoch()
        return trainer.checkpoint()["agent.optimiser.steps"][0]

    assert 10 <= gradient_steps(1e-4) < gradient_steps(0) == 40


def test_the_three_methods_share_every_other_setting():
    shared = PPO().model_dump()
    assert all(kind().model_dump(include=set(shared)) == shared for kind in (bcd.BCD, Causal))


def test_bcd_with_both_terms_off_and_fixed_weights_is_ppo():
    trainers = [start(each) for each in (PPO(), bcd.BCD(lambda_a=0, lambda_h=0, fixed_weights=True), bcd.BCD())]
    for trainer in trainers:
        trainer.epoch(), trainer.epoch()
    plain, ablated, full = (trainer.network().digest for trainer in trainers)
    assert plain == ablated != full


@pytest.mark.parametrize("agent", ["ppo", "sp"])
def test_learners_conform(agent):
    assert harness.testing.check_learner(agent)[-1]["steps"] == 25_600


@pytest.mark.parametrize("agent", ["causal", "bcd"])
def test_reward_modules_conform(agent):
    harness.testing.check_reward(
        agent, warm_up=0.3, cutoff_epoch=4
    ) if agent == "bcd" else harness.testing.check_reward(agent)


def test_self_play_learns_to_cook_and_uses_no_human_data():
    run = harness.run("sp", "bc_train", steps=600_000, episodes=10)
    assert harness.evaluate(run, run, episodes=20).overall.mean > 150
    assert harness.load_policy(run).provenance == harness.Provenance()


def test_the_paper_preset_has_the_papers_settings():
    layouts = [harness.load_layout(name) for name in ("cramped_room", "asymmetric_advantages", "coordination_ring")]
    request = RunSpec(RunOptions("bcd", layout=layouts, preset="paper"))
    keys = (
        "steps",
        "cutoff_epoch",
        "lambda_a",
        "lambda_h",
        "fade_steps",
        "discount",
        "gae_lambda",
        "clip",
        "critic_learning_rate",
    )
    assert [[getattr(request.learners[layout], key) for key in keys] for layout in layouts] == [
        [800_000, 100, 0.03, 1, 250_000, 0.9, 0.9, 0.03, 3e-4],
        [800_000, 150, 0.03, 1, 250_000, 0.9, 0.9, 0.03, 3e-4],
        [1_200_000, 300, 0.01, 0.2, 500_000, 0.99, 0.98, 0.02, 2e-4],
    ]
    with pytest.raises(harness.HarnessError, match="not counter_circuit"):
        harness.run(preset="paper", layout="counter_circuit")


@pytest.mark.parametrize("observation", ["features_blind", "grid"])
def test_a_paper_run_is_labelled_as_outside_the_protocol(observation):
    run = harness.run(preset="paper", steps=2000, episodes=5, settings={"passes": 1, "observation": observation})
    [score] = run.result.scores
    assert (score.protocol, score.partner, score.seat1) == (None, "bc_test@raw@greedy", None)
    assert run.config.train_partner == "bc_train@raw@greedy"
    assert "conv.2.weight" in harness.load_policy(run).members[0].policy.weights

import subprocess
import sys

import gymnasium
import numpy as np
import pettingzoo
import pytest
import supersuit
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, render_test, seed_test
from PIL import Image

import harness
from harness.game.codes import EVENTS
from harness.game.layouts import layout_names

OBSERVATIONS = ("features", "features_blind", "census", "grid")
AGENTS = ("player_0", "player_1")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def cooked():
    return harness.replay("scripted_messy", "scripted@noisy")


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_pettingzoo_accepts_both_envs(observation):
    api_test(harness.env(observation=observation), num_cycles=900)
    parallel_api_test(harness.parallel_env(observation=observation), num_cycles=900)
    seed_test(lambda: harness.env(observation=observation))
    parallel_seed_test(lambda: harness.parallel_env(observation=observation))


@pytest.mark.parametrize("imports", ["harness, pettingzoo", "pettingzoo, harness"])
def test_registered_whichever_is_imported_first(imports):
    code = f"import {imports}; print(pettingzoo.make('aec', 'harness/overcooked-v0', max_cycles=7).game.horizon)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("7\n", "")


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_every_interface_plays_the_same_episode(cooked, observation):
    states, outcome = cooked.played
    parallel = pettingzoo.make("parallel", "harness/overcooked-v0", observation=observation)
    aec, vector = harness.env(observation=observation), harness.vector_env(3, observation=observation)
    parallel.reset(), aec.reset()
    kept = []
    for t, actions in enumerate(cooked.actions):
        expected = [cooked.game.observe(observation, states[t + 1 : t + 2], seat)[0] for seat in (0, 1)]
        observations, rewards, terminated, truncated, infos = parallel.step(dict(zip(AGENTS, actions, strict=True)))
        for action in actions:
            assert aec.last()[1] == (outcome.reward[t - 1] if t else 0)
            aec.step(action)
        batch, reward, ended, cut, info = vector.step(np.tile(actions, (3, 1)))
        assert list(rewards.values()) == list(aec.rewards.values()) == [outcome.reward[t]] * 2 == reward[:2].tolist()
        assert [each["event"] for each in infos.values()] == [EVENTS[each] for each in info["event"][2]]
        assert [each["stage_reward"] for each in aec.infos.values()] == outcome.stage[t].tolist()
        assert not any([*terminated.values(), *ended])
        assert {*truncated.values(), *aec.truncations.values(), *cut} == {t == 399}
        kept.append(
            (
                expected,
                observations.values(),
                [aec.observe(each) for each in AGENTS],
                info.get("final_obs", batch)[2],
            )
        )
    # Compared only now, to show that no observation was overwritten by a later step.
    for expected, *given in kept:
        assert all(np.array_equal(list(each), expected) for each in given)
    assert cooked.score > 100
    assert np.array_equal(batch, vector.reset()[0])


@pytest.mark.parametrize("layout", layout_names())
def test_every_observation_lies_in_its_space(layout):
    for observation in OBSERVATIONS:
        env = harness.vector_env(40, layout, observation)
        first, _ = env.reset(seed=0, options={"state": "random"})
        later = env.step(np.full((40, 2), 5))[0]
        assert all(each in env.single_observation_space for each in np.concatenate([*first, *later]))
    assert all(state in harness.env(layout).state_space for state in env.state())


@pytest.mark.parametrize("observation", ["features", "grid"])
def test_threads_change_nothing(observation):
    envs = [harness.vector_env(1001, "corridor", observation, horizon=5, threads=threads) for threads in (1, 3)]
    for env in envs:
        env.reset(seed=1, options={"state": "random"})
    out = np.empty_like(envs[0].reset(seed=1, options={"state": "random"})[0])
    for actions in np.random.default_rng(0).integers(6, size=(12, 1001, 2)):
        one, several = envs[0].step(actions), envs[1].step(actions, out=out)
        assert several[0] is out
        assert all(map(np.array_equal, one[:4], several[:4], strict=True))


def test_reset_to_a_given_or_random_state(cooked):
    env, state = harness.parallel_env(), cooked.played[0][123]
    for given in (state, state.tolist(), cooked.game.snapshot(state)):
        env.reset(options={"state": given})
        assert np.array_equal(env.state(), state)
    drawn = [(env.reset(seed=seed, options={"state": "random"}), env.state().tolist())[1] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize(
    ("index", "value"), [(0, 400), (1, 0), (1, 99), (3, 4), (4, 9), (9, 15), (10, 5), (11, -1), (2, 1.5)]
)
def test_an_impossible_state_is_refused(index, value):
    state = harness.Game().start(1)[0].tolist()
    state[index] = value
    with pytest.raises(harness.HarnessError, match="state"):
        harness.env().reset(options={"state": state})


@pytest.mark.parametrize("action", [6, -1, 1.5, None, 2**70])
def test_a_bad_action_changes_nothing(action):
    parallel, aec, vector = harness.parallel_env(), harness.env(), harness.vector_env(2)
    parallel.reset(), aec.reset()
    for env, bad in (
        (parallel, {"player_0": 0, "player_1": action}),
        (aec, action),
        (vector, [[0, 0], [0, action]]),
    ):
        before = env.state()
        with pytest.raises(harness.HarnessError, match="ction"):
            env.step(bad)
        assert np.array_equal(env.state(), before)


def test_stepping_needs_an_episode():
    with pytest.raises(harness.HarnessError, match="reset"):
        harness.parallel_env().step(dict.fromkeys(AGENTS, 0))


@pytest.mark.parametrize("partner", ["bc_train", "scripted_messy+random"])
def test_gymnasium_accepts_gym_env(partner):
    check_env(harness.gym_env(partner=partner, render_mode="rgb_array"))
    assert gymnasium.make("harness/overcooked-v0", partner=partner).reset(seed=0)[0].shape == (96,)


def test_an_episode_is_the_same_with_or_without_one_before_it():
    def episode(env, seed):
        env.reset(seed=seed)
        return env.seat, [(env.step(4), env.state().tolist())[1] for _ in range(400)]

    used = harness.gym_env("bc_train@delayed=2")
    assert {episode(used, seed)[0] for seed in range(5)} == {0, 1}
    assert episode(used, 7) == episode(harness.gym_env("bc_train@delayed=2"), 7) != episode(used, 8)


def test_gym_env_guards_the_held_out_partner():
    with pytest.raises(harness.HarnessError, match="held-out"):
        harness.gym_env("bc_test")
    assert harness.gym_env("bc_test", allow_held_out=True).provenance.held_out


def test_tianshou_collects_from_gym_env():
    import torch
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv

    class Stays(torch.nn.Module):
        def forward(self, obs, state=None, info=None):
            return 50 * torch.eye(6)[[4] * len(obs)], None

    envs = DummyVectorEnv([lambda: harness.gym_env("scripted", "asymmetric_advantages", horizon=150)] * 2)
    policy = DiscreteActorPolicy(actor=Stays(), action_space=envs.action_space[0])
    stats = Collector(policy, envs, VectorReplayBuffer(400, 2)).collect(n_episode=2, reset_before_collect=True)
    assert stats.lens.tolist() == [150, 150]
    assert stats.returns.min() >= 40


def through(wrap, actions):
    """Seat 1's observations at each step, and the bare env."""
    bare = harness.parallel_env()
    env = wrap(bare)
    seen = [env.reset(seed=0)[0]["player_1"].copy()]
    seen += [env.step(dict(zip(AGENTS, each, strict=True)))[0]["player_1"].copy() for each in actions]
    return np.array(seen), bare


def test_supersuit_stacks_and_delays(cooked):
    plain, _ = through(lambda env: env, cooked.actions[:40])
    stacked, _ = through(lambda env: supersuit.frame_stack_v1(env, 2), cooked.actions[:40])
    delayed, _ = through(lambda env: supersuit.delay_observations_v0(env, 3), cooked.actions[:40])
    assert np.array_equal(stacked[1:], np.hstack([plain[:-1], plain[1:]]))
    assert np.array_equal(delayed[3:], plain[:-3])


def test_supersuit_sticks():
    _, bare = through(lambda env: supersuit.sticky_actions_v0(env, 0.999999), [[2, 4], [3, 4], [3, 4]])
    assert bare.state()[1:4].tolist() == [3, 2, 2]


@pytest.mark.parametrize("processes", [0, 2])
def test_supersuit_vectorises(cooked, processes):
    env = supersuit.pettingzoo_env_to_vec_env_v1(harness.parallel_env())
    env = supersuit.concat_vec_envs_v1(env, 2, num_cpus=processes)
    env.reset(seed=0)
    totals = sum(env.step(np.tile(actions, 2))[1].copy() for actions in cooked.actions)
    env.close()
    assert totals.tolist() == [cooked.score] * 4


def test_rendering(cooked):
    render_test(lambda render_mode: harness.env(horizon=3, render_mode=render_mode))
    state = [0, 2, 1, 0, 3, 3, 2, 2, 19, 3, 12, 1, 0, 0, 0, 0]
    env = harness.parallel_env(render_mode="ansi")
    env.reset(options={"state": state})
    assert env.render().split() == "X Xo Pooo12 X X O 1^d O X 2>s X X D X S X".split()  # noqa: SIM905
    env = harness.parallel_env(render_mode="rgb_array")
    env.reset()
    before = env.render()
    env.step({"player_0": 0, "player_1": 4})
    changed = (env.render() != before).any(axis=2).reshape(4, 60, 5, 60).any(axis=(1, 3))
    assert np.argwhere(changed).tolist() == [[1, 1], [2, 1]]


def test_replays_as_gif_recording_and_text(cli):
    played = cli(
        "replay",
        "scripted",
        "--partner",
        "random",
        "--layout",
        "cramped_room_tomato",
        "--seat",
        1,
        "--out",
        "game.jsonl",
        "--json",
    ).json
    assert cli("replay", "game.jsonl", "--json").json == played | {"file": "replay.gif"}
    with Image.open("replay.gif") as gif:
        assert gif.n_frames == 401
    assert f"step 400   score {played['score']:g}" in cli("replay", "game.jsonl", "--terminal").out
    assert played["score"] > 0

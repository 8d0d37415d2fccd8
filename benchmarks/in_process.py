"""Our Python interfaces, in steps a second. Envs get uniform random actions, drawn beforehand."""

import numpy as np
from timing import rate

import harness

STEPS = 400
PAIRS = np.random.default_rng(0).integers(6, size=(STEPS, 2)).tolist()


def vector(envs, observation, layout="cramped_room", threads=None):
    env = harness.vector_env(envs, layout, observation, threads=threads)
    batches = list(np.random.default_rng(0).integers(6, size=(STEPS, envs, 2)))

    def episode():
        for actions in batches:
            env.step(actions)

    return rate(episode, STEPS * envs)


def parallel():
    env = harness.parallel_env()

    def episode():
        env.reset()
        for first, second in PAIRS:
            env.step({"player_0": first, "player_1": second})

    return rate(episode, STEPS)


def aec():
    env = harness.env()

    def episode():
        env.reset()
        actions = (action for pair in PAIRS for action in pair)
        for _ in env.agent_iter():
            _, _, _, truncated, _ = env.last()
            env.step(None if truncated else next(actions))

    return rate(episode, STEPS)


def gym(partner):
    env = harness.gym_env(partner)

    def episode():
        env.reset()
        for action, _ in PAIRS:
            env.step(action)

    return rate(episode, STEPS)


def rendering():
    env = harness.parallel_env(render_mode="rgb_array")
    env.reset()
    return rate(env.render, 1)


def evaluation(agent, partner, episodes=4000, layout="cramped_room"):
    return rate(lambda: harness.evaluate(agent, partner, layout=layout, episodes=episodes), episodes * STEPS, 0.01, 3)

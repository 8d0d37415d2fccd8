"""JaxMARL's Overcooked, run in its own venv: steps a second with both players' observations, as JSON."""

import json

import jax
from jaxmarl import make
from jaxmarl.environments.overcooked import overcooked_layouts
from timing import rate

STEPS = 100
env = make("overcooked", layout=overcooked_layouts["cramped_room"])


def measure(envs):
    """The better of two styles: a jitted step called from Python, and a whole rollout in one scan."""
    keys = jax.random.split(jax.random.key(0), envs)
    actions = jax.random.randint(jax.random.key(1), (STEPS, 2, envs), 0, 6)
    _, start = jax.vmap(env.reset)(keys)

    @jax.jit
    def step(state, pair):
        observations, state, rewards, _, _ = jax.vmap(env.step)(keys, state, {"agent_0": pair[0], "agent_1": pair[1]})
        return state, (observations, rewards)

    def step_and_keep_last(carry, pair):
        return step(carry[0], pair), None

    first, pairs = step(start, actions[0]), list(actions)
    scan = jax.jit(lambda: jax.lax.scan(step_and_keep_last, first, actions))

    def loop():
        carry = first
        for pair in pairs:
            carry = step(carry[0], pair)
        jax.block_until_ready(carry)

    return max(rate(loop, STEPS * envs), rate(lambda: jax.block_until_ready(scan()), STEPS * envs))


print(json.dumps({envs: measure(envs) for envs in (64, 1024)}))

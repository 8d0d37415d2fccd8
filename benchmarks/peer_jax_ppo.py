"""PPO jitted whole on JaxMARL's Overcooked, run in its own venv, in steps a second.

The work is that of `harness run --agent ppo --train-partner random --set observation=grid`: the same grid, networks,
batch and passes. It is written in PureJaxRL's style, and compilation is not timed.
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxmarl import make
from jaxmarl.environments.overcooked import overcooked_layouts
from timing import rate

ENVS, STEPS, PASSES, MINIBATCHES, WIDTH, ACTIONS = 256, 25, 2, 4, 64, 6
DISCOUNT, LAMBDA, CLIP, ENTROPY = 0.98, 0.9, 0.2, 0.1
env = make("overcooked", layout=overcooked_layouts["cramped_room"])


class Layers(nn.Module):
    outputs: int
    convolve: bool
    dtype: jnp.dtype

    @nn.compact
    def __call__(self, x):
        if self.convolve:
            for side in (5, 3, 3):
                x = nn.relu(nn.Conv(25, (side, side), dtype=self.dtype)(x.reshape(len(x), 4, 5, -1)))
            x = x.reshape(len(x), -1)
        for _ in range(2):
            x = nn.relu(nn.Dense(WIDTH, dtype=self.dtype)(x))
        return nn.Dense(self.outputs, dtype=self.dtype)(x).astype(jnp.float32)


class Network(nn.Module):
    """It takes [steps, envs, ...]. Only the GRU's own product is inside the scan."""

    kind: str
    dtype: jnp.dtype

    @nn.compact
    def __call__(self, seen, last_actions, memory, starts):
        shape, seen = seen.shape[:2], seen.astype(self.dtype)
        if self.kind != "gru":
            rows = seen.reshape(shape[0] * shape[1], -1)
            logits, value = (Layers(outputs, self.kind == "conv", self.dtype)(rows) for outputs in (ACTIONS, 1))
            return logits.reshape(*shape, ACTIONS), value.reshape(shape), memory
        x = jnp.concatenate([seen, jax.nn.one_hot(last_actions, ACTIONS, dtype=self.dtype).reshape(*shape, -1)], -1)
        gates = nn.Dense(3 * WIDTH, dtype=self.dtype)(nn.relu(nn.Dense(WIDTH, dtype=self.dtype)(x)))
        weight = self.param("weight", nn.initializers.orthogonal(), (WIDTH, 3 * WIDTH))

        def cell(h, step):
            h = jnp.where(step[1][:, None], 0, h)
            (xr, xz, xn), (hr, hz, hn) = jnp.split(step[0], 3, -1), jnp.split(h @ weight, 3, -1)
            z = nn.sigmoid(xz + hz)
            h = (1 - z) * jnp.tanh(xn + nn.sigmoid(xr + hr) * hn) + z * h
            return h, h

        memory, states = jax.lax.scan(cell, memory, (gates, starts))
        both = jnp.concatenate([x, jax.lax.stop_gradient(states).astype(self.dtype)], -1)
        return nn.Dense(ACTIONS)(states), Layers(1, False, self.dtype)(both)[..., 0], memory


def trainer(kind, dtype, epochs):
    network, optimiser = Network(kind, dtype), optax.adam(6e-3)

    def play(parameters, carry, key):
        state, seen, last_actions, memory, starts = carry
        logits, value, after = network.apply(parameters, seen[None], last_actions[None], memory, starts[None])
        keys = jax.random.split(key, ENVS + 2)
        action, other = jax.random.categorical(keys[0], logits[0]), jax.random.randint(keys[1], (ENVS,), 0, ACTIONS)
        sights, state, rewards, done, _ = jax.vmap(env.step)(keys[2:], state, {"agent_0": action, "agent_1": other})
        log_chance = jnp.take_along_axis(nn.log_softmax(logits[0]), action[:, None], 1)[:, 0]
        row = (seen, last_actions, starts, action, log_chance, value[0], rewards["agent_0"], done["__all__"])
        return (state, sights["agent_0"].reshape(ENVS, -1), jnp.stack([action, other], 1), after, done["__all__"]), row

    def look_back(carry, step):
        advantage, next_value = carry
        value, reward, done = step
        advantage = reward + DISCOUNT * ~done * (next_value + LAMBDA * advantage) - value
        return (advantage, value), advantage

    def loss(parameters, memory, seen, last_actions, starts, action, log_chance, advantage, target):
        logits, value, _ = network.apply(parameters, seen, last_actions, memory, starts)
        log_chances = nn.log_softmax(logits)
        ratio = jnp.exp(jnp.take_along_axis(log_chances, action[..., None], -1)[..., 0] - log_chance)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage).mean()
        entropy = -(jnp.exp(log_chances) * log_chances).sum(-1).mean()
        return 0.5 * ((value - target) ** 2).mean() - gain - ENTROPY * entropy

    def epoch(carry, key):
        (parameters, moments), playing = carry
        memory, keys = playing[3], jax.random.split(key, STEPS + PASSES)
        playing, (*batch, value, reward, done) = jax.lax.scan(lambda *a: play(parameters, *a), playing, keys[:STEPS])
        last = network.apply(parameters, playing[1][None], playing[2][None], playing[3], playing[4][None])[1][0]
        _, advantage = jax.lax.scan(look_back, (jnp.zeros(ENVS), last), (value, reward, done), reverse=True)
        batch = (*batch, advantage, advantage + value)

        def update(carry, rows):
            gradients = jax.grad(loss)(carry[0], memory[rows], *(each[:, rows] for each in batch))
            changes, moments = optimiser.update(gradients, carry[1])
            return (optax.apply_updates(carry[0], changes), moments), None

        orders = jax.vmap(lambda each: jax.random.permutation(each, ENVS))(keys[STEPS:])
        # On a CPU, XLA runs convolutions' gradients many times slower inside a loop.
        rows = orders.reshape(PASSES * MINIBATCHES, -1)
        return jax.lax.scan(update, (parameters, moments), rows, unroll=kind == "conv")[0], playing

    key = jax.random.key(0)
    sights, state = jax.vmap(env.reset)(jax.random.split(key, ENVS))
    seen, stays = sights["agent_0"].reshape(ENVS, -1), jnp.full((ENVS, 2), 4)
    playing = (state, seen, stays, jnp.zeros((ENVS, WIDTH)), jnp.ones(ENVS, bool))
    parameters = network.init(key, seen[None], stays[None], playing[3], playing[4][None])
    start = ((parameters, optimiser.init(parameters)), playing)
    keys = jax.random.split(key, epochs)
    if kind == "conv":
        train = jax.jit(lambda start: epoch(start, keys[0]))
    else:
        train = jax.jit(lambda start: jax.lax.scan(lambda *given: (epoch(*given), None), start, keys)[0])
    return lambda: rate(lambda: jax.block_until_ready(train(start)), epochs * ENVS * STEPS, seconds=2, repeats=1)


# It answers each line that names a network with a new measurement, so that the two sides can take turns.
EPOCHS, fastest = {"mlp": 20, "gru": 10, "conv": 1}, {}
for kind in map(str.strip, sys.stdin):
    if kind not in fastest:
        precisions = [trainer(kind, each, EPOCHS[kind]) for each in (jnp.float32, jnp.bfloat16)]
        fastest[kind] = max(precisions, key=lambda measure: measure())
    print(f"rate {fastest[kind]()}", flush=True)

"""A GRU's steps, as `torch.nn.GRUCell` takes them. With x and h as each gate's products of the input and the state:

r = sigmoid(x_r + h_r)    z = sigmoid(x_z + h_z)    n = tanh(x_n + r * h_n)    h' = (1 - z) * n + z * h
"""

import numpy as np

from harness.common.arrays import Floats
from harness.common.compiled import copy_row, inlined, kernel
from harness.common.errors import HarnessError
from harness.common.products import add_product, empty, filled
from harness.policies.network import Layer

# The coefficients of x * x, highest first, in the 12th convergent of Lambert's continued fraction for tanh(x) / x.
_ABOVE = (78, 75075, 18378360, 1571349780, 45831035250, 316234143225)
_BELOW = (1, 3003, 1351350, 192972780, 9820936125, 151242416325, 316234143225)
_TANH_ABOVE, _TANH_BELOW = (tuple(np.float32(each / _ABOVE[-1]) for each in side) for side in (_ABOVE, _BELOW))
_HALF, _TANH_LIMIT = np.float32(0.5), np.float32(7.5)


def next_state(x: Floats, state: Floats, layers: list[Layer]) -> Floats:
    """`layers` are those of the input and of the state."""
    (reader, read_bias), (weight, bias) = layers
    state, gates, products = filled(state), *empty(2, len(x), len(bias))
    width = len(bias) // 3
    if (state.shape, reader.shape, weight.shape) != ((len(x), width), (3 * width, x.shape[1]), (3 * width, width)):
        raise HarnessError("A GRU needs its own memory for each observation, and three gates for each of its units.")
    _read_and_step(x, filled(reader.T), read_bias, gates, products, filled(weight.T), bias, state)
    return state


@kernel
def _read_and_step(
    x: Floats,
    reader: Floats,
    read_bias: Floats,
    gates: Floats,
    products: Floats,
    weight: Floats,
    bias: Floats,
    state: Floats,
) -> None:
    for row in range(len(x)):
        copy_row(read_bias, gates[row])
    add_product(x, reader, gates)
    step(gates, products, weight, bias, state)


@inlined
def step(gates: Floats, products: Floats, weight: Floats, bias: Floats, state: Floats) -> None:
    """Advance `state` in place. `gates` come as x and leave as r, z and n, and `products` leave with h_n."""
    width = state.shape[1]
    for row in range(len(state)):
        copy_row(bias, products[row])
    add_product(state, weight, products)
    for row in range(len(state)):
        gate, h, own = gates[row], products[row], state[row]
        for unit in range(2 * width):
            gate[unit] = _HALF + _HALF * _tanh(_HALF * (gate[unit] + h[unit]))
        z, n, h_n = gate[width:], gate[2 * width :], h[2 * width :]
        for unit in range(width):
            h[unit] = n[unit] + gate[unit] * h_n[unit]
        for unit in range(width):
            n[unit] = _tanh(h[unit])
        for unit in range(width):
            own[unit] = n[unit] + z[unit] * (own[unit] - n[unit])


@inlined
def _tanh(x: np.float32) -> np.float32:
    """Within 1e-5. Unlike a call of the C library's, it is vectorised."""
    x = -_TANH_LIMIT if x < -_TANH_LIMIT else x
    x = _TANH_LIMIT if x > _TANH_LIMIT else x
    (a1, a2, a3, a4, a5, a6), (b0, b1, b2, b3, b4, b5, b6), y = _TANH_ABOVE, _TANH_BELOW, x * x
    above = ((((a1 * y + a2) * y + a3) * y + a4) * y + a5) * y + a6
    return x * above / ((((((b0 * y + b1) * y + b2) * y + b3) * y + b4) * y + b5) * y + b6)

"""Many networks of one shape, played in one call. Taken one by one, a population would cost more than the game."""

from collections.abc import Sequence

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.common.errors import HarnessError
from harness.policies.base import Policy
from harness.policies.network import Network
from harness.policies.numpy_layers import softmax
from harness.policies.unstuck import Unstuck, rule_out

# With fewer members, or more rows for each, a matrix product for each member is as fast.
MIN_MEMBERS, MAX_ROWS_EACH = 8, 32


class Stack:
    def __init__(self, networks: Sequence[Network], unstuck: bool) -> None:
        self.architecture, self.observation = networks[0].architecture, networks[0].observation
        self.size, self.unstuck = len(networks), unstuck
        self.layers = [
            tuple(np.array([each.T for each in same], order="C") for same in zip(*layer, strict=True))
            for layer in zip(*(network.layers("dense") for network in networks), strict=True)
        ]

    @staticmethod
    def of_first(policies: Sequence[Policy]) -> Stack | None:
        """A stack of those at the head of `policies` that are alike, if there are enough."""
        unstuck, alike = isinstance(policies[0], Unstuck), list[Network]()
        for policy in policies:
            network = policy.inner if isinstance(policy, Unstuck) else policy
            if type(network) is not Network or type(policy) is not type(policies[0]):
                break
            shape, first = network.architecture, alike[0] if alike else network
            if (
                shape.kind != "mlp"
                or shape.window
                or (shape, network.observation) != (first.architecture, first.observation)
            ):
                break
            alike.append(network)
        return Stack(alike, unstuck) if len(alike) >= MIN_MEMBERS else None

    def step(self, members: Ints, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        """As `Policy.step`, with each row played by its own member."""
        x = observation.reshape(len(observation), -1)
        for index, (weights, biases) in enumerate(self.layers, 1):
            x = _dense(members, x, weights, biases)
            if index < len(self.layers):
                x = np.maximum(x, 0, out=x) if self.architecture.activation == "relu" else np.tanh(x, out=x)
        probabilities = softmax(x)
        return probabilities, rule_out(observation, last_actions, memory, probabilities) if self.unstuck else memory


def _dense(members: Ints, x: Array, weights: Floats, biases: Floats) -> Floats:
    if x.shape != (len(members), weights.shape[1]):
        raise HarnessError(f"These networks read rows of {weights.shape[1]} numbers, one for each memory.")
    out = biases.take(members, axis=0)
    _add_products(members, np.ascontiguousarray(x, np.float32), weights, np.empty(x.shape[1], np.int64), out)
    return out


@kernel
def _add_products(members: Ints, x: Floats, weights: Floats, nonzero: Ints, out: Floats) -> None:
    for row in range(len(x)):
        # Most inputs are zero. Listing the others first spares a branch that cannot be predicted.
        count, weight, total = 0, weights[members[row]], out[row]
        for column in range(x.shape[1]):
            nonzero[count] = column
            count += x[row, column] != 0
        for column in nonzero[:count]:
            value, line = x[row, column], weight[column]
            for unit in range(len(total)):
                total[unit] += value * line[unit]

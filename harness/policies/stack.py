"""Many networks of one shape, played in one call. Taken one by one, a population would cost more than the game."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.policies.base import Policy
from harness.policies.network import Network, forward
from harness.policies.numpy_operations import NUMPY, softmax
from harness.policies.unstuck import Unstuck, rule_out

# With fewer members, or more rows for each, a matrix product for each member is as fast.
MIN_MEMBERS, MAX_ROWS_EACH = 8, 32


class Stack:
    def __init__(self, policies: Sequence[Policy]) -> None:
        networks = [_network(each) for each in policies]
        self.architecture, self.observation = networks[0].architecture, networks[0].observation
        self.size, self.unstuck = len(policies), isinstance(policies[0], Unstuck)
        self.weights = {
            name: np.array([each.weights[name].T for each in networks], order="C") for name in networks[0].weights
        }

    @staticmethod
    def of_first(policies: Sequence[Policy]) -> "Stack | None":
        """A stack of those at the head of `policies` that are alike, if there are enough."""
        kinds = [*map(_kind, policies), None]
        count = next(index for index, kind in enumerate(kinds) if kind is None or kind != kinds[0])
        return Stack(policies[:count]) if count >= MIN_MEMBERS else None

    def step(self, members: Ints, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        """As `Policy.step`, with each row played by its own member."""
        operations = NUMPY._replace(dense=partial(_dense, members))
        probabilities = softmax(forward(self.architecture, self.weights, observation, operations))
        return probabilities, rule_out(observation, last_actions, memory, probabilities) if self.unstuck else memory


def _network(policy: Policy) -> Network:
    network = policy.inner if isinstance(policy, Unstuck) else policy
    assert isinstance(network, Network)
    return network


def _kind(policy: Policy) -> object:
    network = policy.inner if isinstance(policy, Unstuck) else policy
    if type(network) is Network and network.architecture.kind == "mlp" and not network.architecture.window:
        return type(policy), network.architecture, network.observation
    return None


def _dense(members: Ints, x: Array, weights: Floats, biases: Floats) -> Floats:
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

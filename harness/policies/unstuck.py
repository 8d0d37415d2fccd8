"""The unstuck rule of Carroll et al. (2019), without which a clone can wait for ever."""

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import kernel
from harness.common.errors import HarnessError
from harness.game import columns
from harness.game.codes import N_ACTIONS
from harness.game.floor_plan import MAX_SIDE
from harness.policies.base import Policy
from harness.policies.network import Network

_PATIENCE = 3
_POSE, _STEPS_STILL, _LAST_ACTION, _ACTION_BEFORE, _WIDTH = range(5)


class Unstuck(Policy):
    """When position and facing have not changed for three steps, those three actions are ruled out."""

    def __init__(self, inner: Policy) -> None:
        if not (isinstance(inner, Network) and inner.observation.startswith("features")) or _remembers(inner):
            raise HarnessError("The unstuck rule needs a listed architecture on features, with no memory.")
        self.inner: Network = inner
        self.observation = inner.observation

    def initial_memory(self, n: int) -> Floats:
        return np.zeros((n, _WIDTH), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        probabilities, _ = self.inner.step(observation, last_actions, memory[:, :0])
        return probabilities, rule_out(observation, last_actions, memory, probabilities)


def _remembers(network: Network) -> bool:
    return bool(network.architecture.window) or network.architecture.kind == "gru"


def rule_out(features: Floats, last_actions: Ints, memory: Floats, probabilities: Floats) -> Floats:
    """Apply the rule to `probabilities` in place, and return the next memory."""
    if (last_actions.shape, memory.shape) != ((len(features), 2), (len(features), _WIDTH)):
        raise HarnessError("A clone needs two last actions and its own memory for each observation.")
    if features.shape[1:] != (columns.N_FEATURES,) or probabilities.shape != (len(features), N_ACTIONS):
        raise HarnessError("The unstuck rule needs a network from the features to the six actions.")
    memory = memory.copy()
    _rule_out(features, last_actions, memory, probabilities)
    return memory


@kernel
def _rule_out(features: Floats, last_actions: Ints, memory: Floats, probabilities: Floats) -> None:
    for row in range(len(features)):
        # No pose is 0, which a new memory holds: the border is never floor.
        pose = 4 * (features[row, columns.OWN_POSITION] * MAX_SIDE + features[row, columns.OWN_POSITION + 1])
        for facing in range(4):
            pose += facing * features[row, columns.FACING + facing]
        past = memory[row]
        recent = (last_actions[row, 0], int(past[_LAST_ACTION]), int(past[_ACTION_BEFORE]))
        past[_STEPS_STILL] = (past[_STEPS_STILL] + 1) * (pose == past[_POSE])
        past[_POSE], past[_LAST_ACTION], past[_ACTION_BEFORE] = pose, recent[0], recent[1]
        if past[_STEPS_STILL] >= _PATIENCE:
            total = np.float32(0)
            for action in range(N_ACTIONS):
                allowed = (action != recent[0]) & (action != recent[1]) & (action != recent[2])
                # The floor keeps a choice open when the clone is certain of a ruled-out action.
                probabilities[row, action] = max(probabilities[row, action], np.float32(1e-30)) * allowed
                total += probabilities[row, action]
            for action in range(N_ACTIONS):
                probabilities[row, action] /= total

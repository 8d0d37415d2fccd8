import numpy as np

import harness

# After north comes east, after south west, after east south, and after anything else north.
NEXT = np.eye(6)[[2, 3, 1, 0, 0, 0]]


class Spinner(harness.Policy):
    def step(self, observation, last_actions, memory):
        return NEXT[last_actions[:, 0]], memory

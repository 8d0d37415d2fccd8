"""The one interface for learners' outputs, partners, submissions and plug-ins."""

from abc import ABC, abstractmethod

import numpy as np

from harness.common.arrays import Array, Floats, Ints


class Policy(ABC):
    """Plays a batch of separate episodes, in either seat.

    The caller holds the memory and does the sampling. So `step` draws no random numbers and changes
    neither itself nor its arguments, and several threads may call it at once.
    """

    observation: str = "features"
    """`features`, `features_blind`, `census`, `grid` or `state`."""

    def initial_memory(self, n: int) -> Floats:
        """Memory for `n` new episodes, shaped [n, any width]."""
        return np.zeros((n, 0), np.float32)

    @abstractmethod
    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        """Return the probabilities of the six actions, shaped [n, 6], and the next memory.

        `last_actions[n, 2]` holds the own and the partner's last action: stay, when an episode starts.
        """

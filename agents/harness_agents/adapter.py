"""Any of Tianshou's algorithms for discrete actions, as a learner with `ppo`'s rewards and partners."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from harness import Context, HarnessError
from harness_agents.learner import Agent, RolloutLearner

if TYPE_CHECKING:
    from harness import Game

MAX_BUFFER_STEPS = 2_000_000


class TianshouLearner(RolloutLearner):
    standardise: bool = True
    """Centre and scale the observations, by their spread over random states. The saved policy does so itself."""
    passes: int = Field(1, ge=1, le=1000)
    """How often it learns from each step: in that epoch or, with a replay buffer, on average."""
    minibatch: int = Field(1600, ge=2)
    buffer_steps: int = Field(100_000, ge=1, le=MAX_BUFFER_STEPS)
    """The size of an off-policy algorithm's replay buffer, rounded up to whole epochs."""

    @abstractmethod
    def algorithm(self, observation_shape: tuple[int, ...], action_count: int) -> Any:
        """A new `OnPolicyAlgorithm` or `OffPolicyAlgorithm`, whose networks have no memory."""

    def before_epoch(self, algorithm: Any, progress: float) -> None:
        """Set whatever follows a schedule, given the share of the training that is done."""

    def agent(self, context: Context, rng: np.random.Generator) -> Agent:
        from harness_agents.adapted import AdaptedAlgorithm

        return AdaptedAlgorithm(self, context, rng)

    def check_fits(self, game: Game) -> None:
        self._check_memory(2 * math.prod(game.observation_type(self.observation)[0]))
        if self.overrides("algorithm"):
            from harness_agents.adapted import AdaptedAlgorithm
            from harness_agents.trainer import seeded

            with seeded(rng := np.random.default_rng(0)):
                adapted = AdaptedAlgorithm(self, Context(game, None), rng)
                adapted.saved()
            if "buffer_steps" in self.model_fields_set and not adapted.replay:
                raise HarnessError("buffer_steps would do nothing: this algorithm is on-policy. Leave it out.")

"""`ppo`: its settings, and where a method puts its own network and losses.

The algorithm itself is ppo_algorithm.py. It stands apart only so that settings are checked before torch is imported.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness import Architecture, Context, Preset
from harness.policies.network import Hidden
from harness.policies.window import MAX_STEPS
from harness_agents.learner import Agent, RolloutLearner
from harness_agents.presets import PRESETS

if TYPE_CHECKING:
    from torch import Tensor, nn

    from harness import Game
    from harness_agents.ppo_algorithm import Minibatch

_OF_OUR_NETWORKS = (
    "network",
    "hidden",
    "activation",
    "window",
    "window_observations",
    "predictor",
    "standardise",
    "mixed_precision",
    "critic_learning_rate",
)
# A user's module reads raw observations, and its value usually shares layers with its policy.
_FOR_OWN_MODELS = {"learning_rate": 3e-3, "max_grad_norm": 0.5, "reward_scale": 0.05}


class PPO(RolloutLearner):
    network: Literal["mlp", "conv", "gru"] = "mlp"
    hidden: Hidden = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"
    window: int = Field(0, ge=0, le=MAX_STEPS)
    """How many past steps an mlp remembers."""
    window_observations: bool = True
    """Whether it remembers what it saw in them, or only both players' actions."""
    standardise: bool = True
    """Centre and scale the inputs, by their spread over random states."""
    mixed_precision: bool = True
    """Allow bfloat16 in the update where it is faster: for convolutions, tanh and wide layers, on a CPU that has it."""

    passes: int = Field(2, ge=1, le=1000)
    minibatch: int = Field(1600, ge=2)
    learning_rate: float = Field(6e-3, gt=0, le=1)
    critic_learning_rate: float | None = Field(None, gt=0, le=1)
    """By default, the same as the actor's."""
    entropy: float = Field(0.1, ge=0, le=100)
    anneal: bool = True
    """Lower the learning rates and the entropy bonus linearly to zero."""
    discount: float = Field(0.98, ge=0, le=1)
    gae_lambda: float = Field(0.9, ge=0, le=1)
    clip: float = Field(0.2, gt=0, le=10)
    max_grad_norm: float = Field(0, ge=0)
    """0 leaves gradients unclipped."""
    kl_stop: float = Field(0, ge=0)
    """End a pass once the approximate KL exceeds this. 0 never does."""
    critic_target: Literal["gae", "rewards_to_go"] = "gae"

    presets: ClassVar[Mapping[str, Preset]] = PRESETS

    def model(self, observation_shape: tuple[int, ...], action_count: int) -> nn.Module:
        """The network: a module with a `memory_size`, which is 0 if it has no memory. It describes one step:

            forward(observation [n, *shape] float32, last_actions [n, 2] int64, memory [n, memory_size] float32)
                -> logits [n, action_count], value [n], next memory

        A fourth result, a dictionary of tensors with a row for each of the n, goes to `extra_losses`.
        """
        from harness_agents.actor_critic import ActorCritic

        return ActorCritic(self.architecture, observation_shape, action_count)

    def extra_losses(self, outputs: Mapping[str, Tensor], batch: Minibatch) -> Mapping[str, Tensor]:
        """Losses to add to PPO's, each logged under its name. `batch` has the rows of `outputs`, as tensors."""
        return {}

    def agent(self, context: Context, rng: np.random.Generator) -> Agent:
        from harness_agents.ppo_algorithm import PPOAlgorithm

        return PPOAlgorithm(self, context, rng)

    @property
    def architecture(self) -> Architecture:
        return Architecture.parse(self._architecture(), "the network")

    @property
    def minibatches(self) -> int:
        """In a pass. They share what is left over."""
        return max(1, self.epoch_steps // self.minibatch)

    def ignored(self) -> dict[str, str]:
        ignored = super().ignored()
        if self.minibatches == 1:
            ignored["kl_stop"] = "each pass is one minibatch"
        if self.overrides("model"):
            unused = (name for name in _OF_OUR_NETWORKS if not self.overrides(name))
            return ignored | dict.fromkeys(unused, "its network is its own model")
        if self.network != "mlp":
            ignored |= dict.fromkeys(("window", "window_observations"), "only an mlp has a window")
        elif not self.window:
            ignored["window_observations"] = "it has no window"
        if self.network == "conv":
            ignored["standardise"] = "convolutions read the observation as it is"
        return ignored

    def check_fits(self, game: Game) -> None:
        from harness.policies.policy_file import check_size

        seen = game.observation_type(self.observation)[0]
        if self.overrides("model"):
            from harness_agents.models import check_model

            self._check_memory(math.prod(seen) + check_model(self, game).memory_size)
            return
        shapes = self.architecture.weight_shapes(seen)
        check_size(4 * sum(map(math.prod, shapes.values())))
        # A step holds what the player saw and remembered, and what each dense layer reads.
        read = sum(shape[1] for shape in shapes.values() if len(shape) == 2)
        self._check_memory(math.prod(seen) + self.architecture.memory_size(seen) + read)

    def _architecture(self) -> dict[str, Any]:
        has_window = self.window and self.network == "mlp"
        window = {"steps": self.window, "observations": self.window_observations} if has_window else None
        return {"kind": self.network, "hidden": self.hidden, "activation": self.activation, "window": window}

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_own_models(cls, given: Any) -> Any:
        if not (cls.overrides("model") and isinstance(given, dict)):
            return given
        return {name: value for name, value in _FOR_OWN_MODELS.items() if not cls.overrides(name)} | given

    @model_validator(mode="after")
    def _network_fits(self) -> Self:
        if not self.overrides("model"):
            self.architecture.check_reads(self.observation)
        return self

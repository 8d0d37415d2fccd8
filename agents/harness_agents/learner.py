"""What every learner here shares: whom it plays with, where episodes start, and what it is paid.

An algorithm, such as PPO, adds how it learns from that.
"""

import inspect
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from harness import Context, HarnessError, Learner, Network, Policy, Trainer
from harness.common.arrays import Array, Floats
from harness.common.imports import is_built_in
from harness.policies.network import Observation

if TYPE_CHECKING:
    from harness import Member
    from harness_agents.experience import Experience

Returns = Mapping[str, float]
MAX_EPOCH_STEPS = 1_000_000
MAX_EPOCH_NUMBERS = 500_000_000  # 2 GB as float32, and an update holds several copies


class Agent(ABC):
    """The part of a training that learns. It is made, and asked to learn, with torch's generator seeded."""

    @abstractmethod
    def current_policy(self) -> Policy:
        """How it plays now."""

    @abstractmethod
    def saved(self) -> Network | bytes:
        """Its policy as it is stored: a listed architecture, or an ONNX model."""

    @abstractmethod
    def learn(
        self, experience: Experience, rewards: Floats, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """One update, after the share `progress` of the training. Returns its metrics."""

    @abstractmethod
    def checkpoint(self) -> dict[str, Array]: ...

    @abstractmethod
    def restore(self, checkpoint: Mapping[str, Array]) -> None: ...


class RolloutLearner(Learner):
    observation: Observation = "features"
    # An epoch is one collection and one update.
    envs: int = Field(256, ge=1)
    rollout_steps: int = Field(25, ge=2)
    horizon_is_terminal: bool = False
    reward_scale: float = Field(0.3, gt=0, le=1000)
    fade_steps: int | None = Field(None, ge=0)
    """When the stage rewards have faded to nothing. By default, at `usual_fade` of `steps`."""
    warm_up: float = Field(0.15, ge=0, le=1)
    """Play with itself for this share of `steps`, then shift to the partner over as many again."""
    focus: float = Field(0, ge=0, le=10)
    """Draw a partner and a seat in proportion to rank ** focus, where the pair that scores least ranks highest."""
    human_starts: float = Field(0.8, ge=0, le=1)
    """The share of episodes that start from a state of the games that the partner was cloned from."""
    random_starts: float = Field(0.3, ge=0, le=1)
    """The share that start from a random state instead. It comes first: `human_starts` shares the rest."""

    usual_fade: ClassVar[float] = 0.6

    @abstractmethod
    def agent(self, context: Context, rng: np.random.Generator) -> Agent: ...

    def terms(self, experience: Experience, state: dict[str, Array]) -> Mapping[str, Floats]:
        """Rewards to pay besides the extrinsic one: for each name, a value for each step.

        Whatever must last from epoch to epoch goes in `state`, which is saved with the run.
        """
        return {}

    def weights(self, epochs: int, returns: Sequence[Returns]) -> Mapping[str, float]:
        """Each term's weight (by default 1) after `epochs` epochs.

        `returns` has the terms' unweighted mean episode returns in the last two of them, the latest last.
        """
        return {}

    def partners(self, context: Context) -> Sequence[Member]:
        """Whom it trains with besides itself, each with a weight."""
        return [member for mixture in context.all_partners for member in mixture.members]

    def itself(self, network: Any, context: Context, state: dict[str, Array]) -> Policy:
        """Who takes the other seat in self-play. It is asked before each epoch, with the policy as it is then."""
        policy: Policy = network
        return policy

    def self_play_share(self, progress: float) -> float:
        """The share of new episodes in which the partner is the agent itself."""
        return min(1.0, max(0.0, 2 - progress / self.warm_up)) if self.warm_up else 0.0

    def stage_share(self, steps: int) -> float:
        """What is left of the stage rewards after so many steps."""
        fade_steps = self.usual_fade * self.steps if self.fade_steps is None else self.fade_steps
        return max(0.0, 1 - steps / fade_steps) if fade_steps else 0.0

    def ignored(self) -> dict[str, str]:
        ignored = {}
        if not self.needs_partner:
            ignored["human_starts"] = "it trains with no clone of people"
        elif self.random_starts == 1:
            ignored["human_starts"] = "random_starts=1 leaves no other start"
        alone = not (self.needs_partner or self.population() or self.overrides("partners"))
        if alone and not self.overrides("self_play_share"):
            ignored |= dict.fromkeys(("warm_up", "focus"), "it plays only with itself")
        return ignored

    def start(self, context: Context) -> Trainer:
        from harness_agents.trainer import RolloutTrainer

        return RolloutTrainer(self, context)

    @classmethod
    def behaviour_version(cls) -> object:
        from harness_agents.versions import version_of

        return version_of(cls)

    @classmethod
    def overrides(cls, name: str) -> bool:
        """Whether a user's class has a method or a setting of this name."""
        users = (each for each in cls.__mro__ if not is_built_in(each.__module__))
        return any(name in vars(each) or name in inspect.get_annotations(each, format=Format.STRING) for each in users)

    @property
    def epoch_steps(self) -> int:
        return self.envs * self.rollout_steps

    @model_validator(mode="after")
    def _epoch_fits(self) -> Self:
        if self.epoch_steps > MAX_EPOCH_STEPS:
            raise ValueError(f"envs times rollout_steps is limited to {MAX_EPOCH_STEPS:,}")
        return self

    def _check_memory(self, numbers_in_a_step: int) -> None:
        if self.epoch_steps > (most := MAX_EPOCH_NUMBERS // numbers_in_a_step):
            raise HarnessError(
                f"With this network and layout, envs times rollout_steps is limited to {most:,}, to fit in memory. "
                "Use fewer envs, or a smaller window, network or observation."
            )

"""`ppo`, and the settings that every learner here shares.

A learner is this PPO, a reward (`terms` and `weights`) and a source of partners
(`population`, `partners`, `itself` and `self_play_share`).
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from harness import Architecture, Context, HarnessError, Learner, Network, Policy, Trainer
from harness.common.arrays import Array, Floats
from harness.policies.network import Hidden, Observation
from harness.policies.window import MAX_STEPS
from harness.training.learner import Preset
from harness_agents.presets import PRESETS

if TYPE_CHECKING:
    from harness import Game
    from harness.policies.mixture import Member
    from harness_agents.experience import Experience

Returns = Mapping[str, float]
MAX_EPOCH_STEPS = 1_000_000
MAX_EPOCH_NUMBERS = 500_000_000  # 2 GB as float32, and an update holds several copies


class PPO(Learner):
    # The actor and the critic, which share no weights.
    observation: Observation = "features"
    network: Literal["mlp", "conv"] = "mlp"
    hidden: Hidden = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"
    window: int = Field(0, ge=0, le=MAX_STEPS)
    """How many past steps it remembers."""
    window_observations: bool = True
    """Whether it remembers what it saw in them, or only both players' actions."""
    predictor: Hidden | None = None
    """The layers of a side network that learns the partner's next action from the window."""
    standardise: bool = True
    """Centre and scale an MLP's inputs, by their spread over random states."""
    mixed_precision: bool = True
    """Update the hidden layers in bfloat16 on a CPU that has it in hardware. Weights stay float32."""

    # An epoch is one collection and one update.
    envs: int = Field(256, ge=1)
    rollout_steps: int = Field(25, ge=2)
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
    presets: ClassVar[Mapping[str, Preset]] = PRESETS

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

    def itself(self, network: Network, context: Context, state: dict[str, Array]) -> Policy:
        """Who takes the other seat in self-play. It is asked before each epoch."""
        return network

    def self_play_share(self, progress: float) -> float:
        """The share of new episodes in which the partner is the agent itself."""
        return min(1.0, max(0.0, 2 - progress / self.warm_up)) if self.warm_up else 0.0

    def stage_share(self, steps: int) -> float:
        """What is left of the stage rewards after so many steps."""
        fade_steps = self.usual_fade * self.steps if self.fade_steps is None else self.fade_steps
        return max(0.0, 1 - steps / fade_steps) if fade_steps else 0.0

    def check_fits(self, game: Game) -> None:
        from harness.policies.policy_file import check_size

        seen, architecture = game.observation_type(self.observation)[0], self.architecture
        shapes = architecture.weight_shapes(seen)
        check_size(4 * sum(map(math.prod, shapes.values())))
        # A step holds what the player saw and remembered, and what each dense layer reads.
        remembered = architecture.window.width(math.prod(seen)) if architecture.window else 0
        numbers = math.prod(seen) + remembered + sum(shape[1] for shape in shapes.values() if len(shape) == 2)
        if self.epoch_steps > (most := MAX_EPOCH_NUMBERS // numbers):
            raise HarnessError(
                f"With this network on {game.layout.name}, envs times rollout_steps is limited to {most:,}, to fit "
                "in memory. Use fewer envs, or a smaller window, network or observation."
            )

    @classmethod
    def behaviour_version(cls) -> object:
        from harness_agents.versions import version_of

        return version_of(cls)

    def start(self, context: Context) -> Trainer:
        from harness_agents.trainer import PPOTrainer

        return PPOTrainer(self, context)

    @property
    def architecture(self) -> Architecture:
        window = {"steps": self.window, "observations": self.window_observations} if self.window else None
        shape = self.model_dump(include={"hidden", "activation", "predictor"})
        return Architecture.parse({"kind": self.network, "window": window, **shape}, "the network")

    @property
    def epoch_steps(self) -> int:
        return self.envs * self.rollout_steps

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        self.architecture.check_reads(self.observation)
        if self.epoch_steps > MAX_EPOCH_STEPS:
            raise ValueError(f"envs times rollout_steps is limited to {MAX_EPOCH_STEPS:,}")
        return self

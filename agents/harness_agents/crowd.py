"""`crowd`: trains with a crowd of different partners, so that one more stranger is nothing new.

Most are clones, each of a few of the training players. The rest are scripted, or stand still.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

import harness
from harness import Context, Learner, Trainer
from harness.common.arrays import Array, Floats
from harness.policies.network import Hidden, Observation
from harness.policies.window import MAX_STEPS
from harness_agents.learner import Returns
from harness_agents.ppo import PPO

if TYPE_CHECKING:
    from harness.policies.mixture import Member
    from harness_agents.experience import Experience

_SCRIPTED = "scripted+scripted_filler+scripted_server+scripted_messy"
_FIRST_CLONE_SEED = 100


class Crowd(PPO):
    clones: int = Field(24, ge=0, le=1000)
    """How many clones to fit to the games behind the training partner. That partner counts as one more."""
    idle_share: float = Field(0.1, ge=0, le=1)
    scripted_share: float = Field(0.12, ge=0, le=1)
    progress_reward: float = Field(3, ge=0, le=1000)
    """Paid for bringing an ingredient from its dispenser to a pot's side. It fades with the stage rewards."""

    steps: int = Field(20_000_000, ge=1, le=10**10)
    observation: Observation = "census"
    hidden: Hidden = (128, 64)
    window: int = Field(4, ge=0, le=MAX_STEPS)
    window_observations: bool = False
    envs: int = Field(512, ge=1)
    minibatch: int = Field(3200, ge=2)
    learning_rate: float = Field(3e-3, gt=0, le=1)
    entropy: float = Field(0.12, ge=0, le=100)
    discount: float = Field(0.99, ge=0, le=1)
    gae_lambda: float = Field(0.65, ge=0, le=1)
    horizon_is_terminal: bool = True
    warm_up: float = Field(0.02, ge=0, le=1)
    usual_fade: ClassVar[float] = 0.9

    def population(self) -> Mapping[int, Learner]:
        return {_FIRST_CLONE_SEED + index: _Clone(steps=1) for index in range(self.clones)}

    def partners(self, context: Context) -> Sequence[Member]:
        from harness.policies.mixture import sharing

        members = sharing(1 - self.idle_share - self.scripted_share, super().partners(context))
        for name, share in (("idle", self.idle_share), (_SCRIPTED, self.scripted_share)):
            if share:
                members += sharing(share, harness.load_policy(name, context.game).members)
        return members

    def terms(self, experience: Experience, state: dict[str, Array]) -> Mapping[str, Floats]:
        from harness_agents.ingredient_progress import progress

        before, after = (progress(experience.game, each) for each in (experience.states, experience.next_states))
        return {"progress": self.progress_reward * (after - before)}

    def weights(self, epochs: int, returns: Sequence[Returns]) -> Mapping[str, float]:
        return {"progress": self.stage_share(epochs * self.epoch_steps)}

    @model_validator(mode="after")
    def _shares_leave_room(self) -> Self:
        if self.idle_share + self.scripted_share >= 1:
            raise ValueError("idle_share and scripted_share must add up to less than 1")
        return self


class _Clone(Learner):
    def start(self, context: Context) -> Trainer:
        from harness_agents.clone_fitter import CloneFitter

        return CloneFitter(context)

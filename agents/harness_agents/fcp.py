"""`fcp`: fictitious co-play (Strouse et al. 2021).

Self-play agents are frozen untrained, at half their final score and at the end. The agent trains with them all.
"""

from collections.abc import Mapping

from pydantic import Field

from harness import Context, Learner, Trainer
from harness_agents.populations import MAX_SIZE, Milestones, WithPopulation
from harness_agents.sp import SelfPlay


class FCP(WithPopulation):
    population_size: int = Field(12, ge=1, le=MAX_SIZE)

    def population(self) -> Mapping[int, Learner]:
        member = _Member(**self.member_settings)
        return {self.first_member_seed + index: member for index in range(self.population_size)}


class _Member(SelfPlay):
    def start(self, context: Context) -> Trainer:
        from harness_agents.trainer import RolloutTrainer

        return Milestones(RolloutTrainer(self, context))

"""`mep`: maximum entropy population-based training (Zhao et al. 2023).

Self-play agents train side by side, each paid for acting unlike their mean. The agent then trains with three
snapshots of each, and most with those that it does worst with.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from harness import Context, Learner, Network, Trainer
from harness.common.arrays import Array, Floats
from harness_agents.checkpoints import part, prefixed
from harness_agents.information import safe_log
from harness_agents.populations import MAX_SIZE, Milestones, WithPopulation
from harness_agents.sp import SelfPlay

if TYPE_CHECKING:
    from harness_agents.experience import Experience


def population_entropy(population: Sequence[Network], experience: Experience, state: dict[str, Array]) -> Floats:
    """-log p(a | s), where p is the population's mean policy. One value for each step."""
    steps, chances = np.arange(len(experience.actions)), []
    for index, member in enumerate(population):
        probabilities, state[f"memory.{index}"] = experience.probabilities_of(member, state.get(f"memory.{index}"))
        chances.append(probabilities[steps, experience.actions])
    return -safe_log(np.mean(chances, axis=0))


class MEP(WithPopulation):
    population_size: int = Field(5, ge=1, le=MAX_SIZE)
    population_entropy: float = Field(0.01, ge=0, le=1000)
    """The scale of the members' bonus."""
    focus: float = Field(3, ge=0, le=10)

    def population(self) -> Mapping[int, Learner]:
        settings = self.member_settings | {"steps": self.population_size * self.member_steps}
        settings |= {"size": self.population_size, "bonus": self.population_entropy}
        return {self.first_member_seed: _Population.parse(settings, "mep's population")}


class _Population(SelfPlay):
    """The members depend on each other, so they are one job."""

    size: int
    bonus: float

    def start(self, context: Context) -> Trainer:
        return _SideBySide(self, context)


class _SideBySide(Trainer):
    def __init__(self, settings: _Population, context: Context) -> None:
        from harness_agents.trainer import RolloutTrainer

        self.bonus, each = settings.bonus, settings.model_copy(update={"steps": settings.steps // settings.size})
        contexts = [replace(context, seed=context.seed + index) for index in range(settings.size)]
        self.members = [Milestones(RolloutTrainer(each, context, self._terms)) for context in contexts]

    def epoch(self) -> dict[str, float]:
        rows = [member.epoch() for member in self.members]
        means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
        return means | {"steps": sum(row["steps"] for row in rows)}

    def network(self) -> Network:
        return self.members[0].network()

    def snapshots(self) -> dict[str, Network]:
        stages = [member.snapshots() | {"final": member.network()} for member in self.members]
        del stages[0]["final"]  # it is `network`
        return {f"{index}-{name}": each for index, kept in enumerate(stages) for name, each in kept.items()}

    def checkpoint(self) -> dict[str, Array]:
        return prefixed({index: member.checkpoint() for index, member in enumerate(self.members)})

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        for index, member in enumerate(self.members):
            member.restore(part(checkpoint, index))

    def _terms(self, experience: Experience, state: dict[str, Array]) -> dict[str, Floats]:
        population = [member.network() for member in self.members]
        return {"population_entropy": self.bonus * population_entropy(population, experience, state)}

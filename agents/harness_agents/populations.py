"""What `fcp` and `mep` share: the settings of a self-play population, and its members' three snapshots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from harness import Network, Trainer
from harness.common.arrays import Array
from harness_agents.checkpoints import part, prefixed
from harness_agents.learner import RolloutLearner
from harness_agents.ppo import PPO

if TYPE_CHECKING:
    from harness_agents.trainer import RolloutTrainer

MAX_SIZE = 100
_SCORE_BETWEEN_MILESTONES = 10


class WithPopulation(PPO):
    population_size: int = Field(ge=1, le=MAX_SIZE)
    population_steps: int | None = Field(None, ge=1, le=10**10)
    """Of each member. By default, as many as `steps`: with fewer, most never learn counter_circuit."""
    population_seed: int = Field(0, ge=0, le=10**6)
    """Chooses the population, which all the seeds of a run share."""
    warm_up: float = Field(0, ge=0, le=1)

    needs_partner: ClassVar[bool] = False

    @property
    def first_member_seed(self) -> int:
        return (self.population_seed + 1) * MAX_SIZE

    @property
    def member_steps(self) -> int:
        return self.population_steps or self.steps

    @property
    def member_settings(self) -> dict[str, Any]:
        """The agent's own PPO settings, but for those that concern other partners."""
        shared = PPO.model_fields.keys() - {"warm_up", "focus"}
        if self.overrides("model"):  # the members keep our network, and so its settings
            shared = RolloutLearner.model_fields.keys() - {"warm_up", "focus", "reward_scale"}
        return self.model_dump(include=shared) | {"steps": self.member_steps}


class Milestones(Trainer):
    """Keeps a trainer's policy whenever its score reaches a new height, since the final height is not yet known."""

    def __init__(self, inner: RolloutTrainer) -> None:
        self.inner, self.score = inner, 0.0
        self.kept: dict[int, Mapping[str, Array]] = {0: self.network().weights}

    def epoch(self) -> dict[str, float]:
        before = self.network()
        metrics = self.inner.epoch()
        self.score = metrics["score"]
        if self.score >= max(self.kept) + _SCORE_BETWEEN_MILESTONES:
            self.kept[int(self.score)] = before.weights
        return metrics

    def network(self) -> Network:
        network = self.inner.network()
        assert isinstance(network, Network)  # a member never has a user's model
        return network

    def snapshots(self) -> dict[str, Network]:
        last, half = self.network(), min(self.kept, key=lambda score: abs(score - self.score / 2))
        chosen = {"untrained": self.kept[0], "halfway": self.kept[half]}
        return {name: last.with_weights(each) for name, each in chosen.items()}

    def checkpoint(self) -> dict[str, Array]:
        return prefixed({"trainer": self.inner.checkpoint(), "kept": prefixed(self.kept)})

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.inner.restore(part(checkpoint, "trainer"))
        kept = part(checkpoint, "kept")
        self.kept = {score: part(kept, score) for score in sorted({int(name.partition(".")[0]) for name in kept})}

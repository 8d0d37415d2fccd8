"""What a plug-in implements to be trained by `harness run`. The harness does all saving and resuming."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from harness.common.errors import HarnessError
from harness.common.schema import Typed

if TYPE_CHECKING:
    from harness.common.arrays import Array
    from harness.game.engine import Game
    from harness.policies.mixture import Mixture
    from harness.policies.network import Network
    from harness.policies.unstuck import Unstuck


@dataclass(frozen=True)
class Context:
    """What one policy is trained on."""

    game: Game
    partner: Mixture | None
    """The training partner: None if the learner needs none."""
    seed: int = 0
    seats: tuple[int, ...] = (0, 1)
    device: str = "cpu"
    population: Mixture | None = None
    """The policies that the learners of `Learner.population` have left, in the order of their seeds."""
    cores: int = 1
    """How many are free for this training just now. Its results must not depend on that."""

    @property
    def all_partners(self) -> list[Mixture]:
        return [each for each in (self.population, self.partner) if each]


class Trainer(ABC):
    """One policy's training, an epoch at a time."""

    @abstractmethod
    def epoch(self) -> Mapping[str, float]:
        """Train a little, and return metrics: `steps` so far, the recent `score`, and any others."""

    @abstractmethod
    def network(self) -> Network | Unstuck | bytes:
        """The policy as it is now: a listed architecture, or the bytes of an ONNX model."""

    def snapshots(self) -> Mapping[str, Network]:
        """For a member of a population: further policies to leave beside its last one, by name."""
        return {}

    def checkpoint(self) -> Mapping[str, Array] | None:
        """All that `restore` needs to go on exactly. Without it, an interrupted run starts again."""
        return None

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        raise NotImplementedError("A trainer that has checkpoints must restore them.")


@dataclass(frozen=True)
class Preset:
    """A named setting of an experiment. It may reach beyond the learner, to the seats and the partners."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    by_layout: Mapping[str, Mapping[str, Any]] | None = None
    """Further settings for each layout. If given, the preset is for these layouts only."""
    seats: tuple[int, ...] = (0, 1)
    partner_modifiers: str = ""
    """Added to the names of both the training and the evaluation partner."""


class Learner(Typed):
    """An agent. Its fields are its settings, so `--set`, config files and sweeps all check against them.

    Keep the module light and import torch inside `start`: a misspelt setting is then reported at once.
    """

    steps: int = Field(5_000_000, ge=1, le=10**10)
    """Training ends with the first epoch that reaches this many environment steps."""

    needs_partner: ClassVar[bool] = True
    presets: ClassVar[Mapping[str, Preset]] = {}

    @abstractmethod
    def start(self, context: Context) -> Trainer: ...

    def ignored(self) -> dict[str, str]:
        """The settings that do nothing beside the others as they are, each with the reason. Giving one is refused."""
        return {}

    @classmethod
    def with_settings(cls, given: Mapping[str, Any], label: str, offered: Mapping[str, Any] | None = None) -> Self:
        """With the user's settings, over those that it can use of any that a preset has `offered`."""
        taken = {key: value for key, value in (offered or {}).items() if key in cls.model_fields}
        learner = cls.parse(taken | dict(given), label)
        for name, reason in learner.ignored().items():
            if name in given:
                raise HarnessError(f"{label}: {name} would do nothing, because {reason}. Leave it out.")
        return learner

    @classmethod
    def behaviour_version(cls) -> object:
        """For learners that come with the harness: JSON that changes exactly when they train differently.

        A user's learner needs none, since its source is hashed.
        """
        return None

    def population(self) -> Mapping[int, Learner]:
        """Learners to train first, by seed. They train side by side, once for all the seeds on a layout."""
        return {}

    def check_fits(self, game: Game) -> None:
        """Raise `HarnessError` if these settings cannot work on this game. It is asked before any training."""

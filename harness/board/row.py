"""One row of the board: an entry or a reference, and what is shown of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.board.entries import Entry
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval

TRAINED_WITH = "†"


class Rank(NamedTuple):
    by_mean: int
    best: int
    worst: int
    """These two are what the intervals allow."""

    def __str__(self) -> str:
        return str(self.by_mean) if self.best == self.worst else f"{self.by_mean} ({self.best}-{self.worst})"


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    layouts: dict[str, Interval]
    overall: Interval
    entry: Entry | None = None
    rank: Rank | None = None
    notes: list[str] = field(default_factory=list)
    ceiling: float | None = None

    @property
    def is_whole(self) -> bool:
        """Only then does its mean over layouts compare with the others."""
        return len(self.layouts) == len(PROTOCOL.layouts)

    @property
    def share_of_ceiling(self) -> float | None:
        return round(self.overall.mean / self.ceiling, 4) if self.is_whole and self.ceiling else None

    @property
    def robustness(self) -> dict[str, float]:
        return self.entry.scores.robustness if self.entry else {}

    @property
    def trained_with(self) -> list[str]:
        """The partners of the robustness suite that the entry trained with, modified or not."""
        terms = [term for name in (self.entry.training.partners if self.entry else ()) for term in name.split("+")]
        met = [{part.partition("=")[0] for part in term.split("@")} for term in terms]
        return [
            name
            for name in self.robustness
            if any({part.partition("=")[0] for part in name.split("@")} <= each for each in met)
        ]

    def to_dict(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "name": self.name,
            "description": self.description,
            **self.overall.model_dump(),
            "share_of_ceiling": self.share_of_ceiling,
            "layouts": {name: score.mean for name, score in self.layouts.items()},
            "intervals": {name: [score.low, score.high] for name, score in self.layouts.items()},
        }
        if self.entry:
            scores, training = list(self.robustness.values()), self.entry.training
            shown |= {
                "ranked": self.rank is not None,
                "rank": self.rank and self.rank.by_mean,
                "rank_range": self.rank and [self.rank.best, self.rank.worst],
                "notes": self.notes,
                "kind": self.entry.manifest.kind,
            }
            shown |= {
                "seeds": self.entry.scores.seeds,
                "steps": training.steps,
                "human_data": True if training.saw_people else None if training.undeclared else False,
            }
            shown |= {"robustness_mean": round(sum(scores) / len(scores), 4), "robustness_worst": min(scores)}
            shown |= {"robustness": self.robustness, "trained_with": self.trained_with}
        return shown

    def cells(self) -> list[str]:
        scores = [self.layouts[name].text(0) if name in self.layouts else "-" for name in PROTOCOL.layouts]
        share = "-" if self.share_of_ceiling is None else f"{self.share_of_ceiling:.0%}"
        start, shown = (
            [str(self.rank or "-"), self.name, self.overall.text() if self.is_whole else "-", share, *scores],
            self.to_dict(),
        )
        if not self.entry:
            return [*start, "-", "-", "-", "-", "reference"]
        steps, mark = (
            f"{shown['steps'] / 1e6:.3g}M" if shown["steps"] else "-",
            TRAINED_WITH * bool(self.trained_with),
        )
        robust = [
            f"{shown[key]:.0f}{mark}" if self.is_whole else "-" for key in ("robustness_mean", "robustness_worst")
        ]
        human_data = {True: "yes", False: "no", None: "undeclared"}[shown["human_data"]]
        return [*start, steps, human_data, *robust, ", ".join(self.notes)]

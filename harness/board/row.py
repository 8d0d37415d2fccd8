"""One row of the board: an entry or a reference, and what is shown of it."""

from dataclasses import dataclass, field
from typing import Any

from harness.board.entries import Entry
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval

TRAINED_WITH = "†"


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    layouts: dict[str, Interval]
    overall: Interval
    entry: Entry | None = None
    rank: int | None = None
    notes: list[str] = field(default_factory=list)
    ceiling: float | None = None

    @property
    def share_of_ceiling(self) -> float | None:
        whole = len(self.layouts) == len(PROTOCOL.layouts)
        return round(self.overall.mean / self.ceiling, 4) if whole and self.ceiling else None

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
                "rank": self.rank,
                "notes": self.notes,
                "kind": self.entry.manifest.kind,
            }
            shown |= {
                "seeds": self.entry.scores.seeds,
                "steps": training.steps,
                "human_data": bool(training.data),
            }
            shown |= {"robustness_mean": round(sum(scores) / len(scores), 4), "robustness_worst": min(scores)}
            shown |= {"robustness": self.robustness, "trained_with": self.trained_with}
        return shown

    def cells(self) -> list[str]:
        scores = [self.layouts[name].text(0) if name in self.layouts else "-" for name in PROTOCOL.layouts]
        share = "-" if self.share_of_ceiling is None else f"{self.share_of_ceiling:.0%}"
        start, shown = [str(self.rank or "-"), self.name, self.overall.text(), share, *scores], self.to_dict()
        if not self.entry:
            return [*start, "-", "-", "-", "-", "reference"]
        steps, mark = (
            f"{shown['steps'] / 1e6:.3g}M" if shown["steps"] else "-",
            TRAINED_WITH * bool(self.trained_with),
        )
        robust = [f"{shown[key]:.0f}{mark}" for key in ("robustness_mean", "robustness_worst")]
        return [*start, steps, "yes" if shown["human_data"] else "no", *robust, ", ".join(self.notes)]

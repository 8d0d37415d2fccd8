"""Scores, as every command reports and stores them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from harness.common.schema import Model
from harness.display.tables import Table, with_interval

if TYPE_CHECKING:
    from harness.evaluation.statistics import Estimate

MEAN = "mean"  # stands in tables where a layout's name would, so no layout may have it
Covers = Literal["seeds and clones", "seeds", "clones", "episodes"]
_COVERS: dict[Covers | None, str] = {
    "seeds and clones": "the spread over the agent's seeds and the partner's clones",
    "seeds": "the spread over the agent's seeds",
    "clones": "the spread over the partner's clones, but not over training seeds",
    "episodes": "the spread over episodes only",
    None: "the spread over the agent's seeds and the partner's clones where there are several, or else over episodes",
}


def coverage_note(kinds: Iterable[Covers | None]) -> str:
    """What the intervals of one table cover. A partner's seeds count as its clones."""
    distinct = set(kinds)
    return f"95% intervals cover {_COVERS[distinct.pop() if len(distinct) == 1 else None]}."


class Interval(Model):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> Interval:
        low, high = estimate.interval
        return Interval(mean=round(estimate.mean, 4), low=round(low, 4), high=round(high, 4))

    def text(self, digits: int = 1) -> str:
        return with_interval(self.mean, self.low, self.high, digits)


class Score(Interval):
    """The team's sparse reward in an episode, for one pair on one layout."""

    agent: str
    partner: str
    layout: str
    seat0: float | None
    """The mean with the agent in seat 0, or None if it never sat there."""
    seat1: float | None
    episodes: int
    seeds: int = Field(ge=1)
    """How many replicates of the agent played."""
    protocol: str | None
    """None if anything about the evaluation differed from the protocol."""
    held_out: bool
    """The agent has seen the test games."""
    covers: Covers | None = None
    """What the interval is over. Format 1 did not always store it."""

    @property
    def coverage(self) -> Covers | None:
        if self.covers or not self.protocol:
            return self.covers
        return "seeds and clones" if self.seeds > 1 else "clones"


class Result(Model):
    format: int = 1
    protocol: str | None
    scores: tuple[Score, ...] = Field(min_length=1)
    overall: Interval
    """The mean over the layouts."""

    @classmethod
    def of_scores(cls, scores: Sequence[Score], overall: Estimate) -> Self:
        protocols = {score.protocol for score in scores}
        shared = protocols.pop() if len(protocols) == 1 else None
        return cls(protocol=shared, scores=tuple(scores), overall=Interval.of(overall))

    def table(self) -> Table:
        def number(value: float | None) -> str:
            return "-" if value is None else f"{value:.1f}"

        def row(label: str, score: Interval) -> list[str]:
            return [label, number(score.mean), f"{score.low:.1f} to {score.high:.1f}"]

        first = self.scores[0]
        rows = [[*row(s.layout, s), number(s.seat0), number(s.seat1), f"{s.episodes:,}"] for s in self.scores]
        if len(rows) > 1:
            rows.append([*row(MEAN, self.overall), "", "", ""])
        notes = [f"Protocol {self.protocol}." if self.protocol else "Outside protocol v1."]
        notes.append(coverage_note(score.coverage for score in self.scores))
        if any(score.held_out for score in self.scores):
            notes.append("The agent has seen the test games.")
        header = ("layout", "score", "95% interval", "seat 0", "seat 1", "episodes")
        return Table(header, rows, title=f"{first.agent} with {first.partner}", note=" ".join(notes))

"""The board's rows, in order and with their ranks, and the text formats that show them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.board.entries import Entry
from harness.board.row import TRAINED_WITH, Rank, Row
from harness.common import files
from harness.common.errors import CheckError, HarnessError
from harness.common.schema import Model
from harness.display.tables import Table, markdown_text
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval
from harness.policies import names

SHORT_NAMES = dict(zip(PROTOCOL.layouts, ("cramped", "asymmetric", "ring", "forced", "circuit"), strict=True))
CEILING = "ceiling"
NOTE = (
    "Sparse reward in 400 steps with bc_test, over both seats. An entry's 95% intervals cover the spread over its "
    "seeds and the clones (with one seed, over the clones only), and those of two humans the spread over their games. "
    "Ranks go by the mean, and in brackets are the best and the worst rank that the intervals allow. Robust and worst "
    f"are the mean and the lowest score over a fixed suite of partners; {TRAINED_WITH} marks an entry that "
    f"trained with one of them. Of ceiling is the mean as a share of that of the entry named {CEILING}, which "
    "trained with bc_test itself."
)


class Reference(Model):
    name: str
    description: str
    layouts: dict[str, Interval]
    overall: Interval


class HeatMap(Model):
    names: list[str]
    means: list[list[float]]


class Measurements(Model):
    """What the board shows that belongs to no single entry."""

    format: int = 1
    entries: str
    """A digest of the entries that were on the board."""
    references: list[Reference]
    crossplay: dict[str, HeatMap]


@dataclass(frozen=True)
class Standings:
    folder: Path
    rows: list[Row]
    measurements: Measurements

    @classmethod
    def of(cls, folder: Path, entries: list[Entry], measurements: Measurements) -> Standings:
        ranks = _ranks([entry for entry in entries if not entry.reasons_unranked])
        rows = [
            Row(
                name=entry.name,
                description=entry.manifest.description,
                layouts={
                    score.layout: Interval(mean=score.mean, low=score.low, high=score.high)
                    for score in entry.scores.layouts
                },
                overall=entry.scores.overall,
                entry=entry,
                rank=ranks.get(entry.name),
                notes=entry.reasons_unranked,
            )
            for entry in best_first(entries)
        ]
        rows += [Row(**dict(reference)) for reference in measurements.references]
        ceiling = next((each.scores.overall.mean for each in entries if _is_ceiling(each)), None)
        return cls(folder, [replace(row, ceiling=ceiling) for row in rows], measurements)

    def to_dict(self) -> dict[str, Any]:
        entries, references = (
            [row.to_dict() for row in self.rows if bool(row.entry) == kind] for kind in (True, False)
        )
        return {"format": 1, "protocol": PROTOCOL.id, "entries": entries, "references": references}

    def table(self) -> Table:
        header = (
            "rank",
            "entry",
            "mean",
            "of ceiling",
            *SHORT_NAMES.values(),
            "steps",
            "human data",
            "robust",
            "worst",
            "notes",
        )
        return Table(header, [row.cells() for row in self.rows], 2, f"Leaderboard, protocol {PROTOCOL.id}", NOTE)

    def markdown(self) -> str:
        described = [
            f"- **{markdown_text(row.name)}**: {markdown_text(row.description)}\n"
            for row in self.rows
            if row.description
        ]
        footer = (
            "`harness leaderboard` writes this page. [index.html](index.html) adds cross-play and replays, and "
            "[docs/leaderboard.md](../docs/leaderboard.md) says how to enter.\n"
        )
        return "\n".join([self.table().markdown(), "".join(described), footer])

    def csv(self) -> str:
        keys = (
            "rank",
            "name",
            "ranked",
            "mean",
            "low",
            "high",
            "share_of_ceiling",
            "seeds",
            "steps",
            "human_data",
            "robustness_mean",
            "robustness_worst",
        )
        over_all_layouts = ("mean", "low", "high", "robustness_mean", "robustness_worst")
        per_layout = [f"{layout}{suffix}" for layout in PROTOCOL.layouts for suffix in ("", "_low", "_high")]

        def line(row: Row) -> list[object]:
            shown = {key: value for key, value in row.to_dict().items() if row.is_whole or key not in over_all_layouts}
            scores = [
                dict(row.layouts.get(name, ())).get(key) for name in PROTOCOL.layouts for key in Interval.model_fields
            ]
            return [
                *map(shown.get, keys),
                *scores,
                " ".join(row.trained_with),
                row.cells()[-1],
                row.description,
                *(shown.get("rank_range") or (None, None)),
            ]

        return files.to_csv(
            (*keys, *per_layout, "trained_with", "notes", "description", "best_rank", "worst_rank"),
            map(line, self.rows),
        )


def read_entries(board: Path) -> list[Entry]:
    """Every entry, the shipped ones too, or `CheckError` if any is not as the harness wrote it."""
    try:
        entries = [Entry.read(folder, name) for name, folder in names.entries_on(board).items()]
        for entry in entries:
            entry.check_untouched()
    except HarnessError as error:
        raise CheckError(str(error)) from error
    return entries


def best_first(entries: list[Entry]) -> list[Entry]:
    return sorted(
        entries,
        key=lambda each: (bool(each.reasons_unranked), -len(each.scores.layouts), -each.scores.overall.mean, each.name),
    )


def _is_ceiling(entry: Entry) -> bool:
    return entry.name == CEILING and entry.training.saw_test and len(entry.scores.layouts) == len(PROTOCOL.layouts)


def _ranks(entries: list[Entry]) -> dict[str, Rank]:
    scores = [entry.scores.overall for entry in entries]
    return {
        entry.name: Rank(
            by_mean=1 + sum(other.mean > own.mean for other in scores),
            best=1 + sum(other.low > own.high for other in scores),
            worst=len(scores) - sum(other.high < own.low for other in scores),
        )
        for entry, own in zip(entries, scores, strict=True)
    }

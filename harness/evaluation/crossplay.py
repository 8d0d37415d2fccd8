"""`crossplay`: every policy with every other, and the seeds of each among themselves."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.common import files
from harness.common.arrays import Array
from harness.common.errors import HarnessError
from harness.display.tables import Table
from harness.episodes import behaviour
from harness.evaluation import cells, statistics
from harness.evaluation.evaluate import score_of
from harness.evaluation.scores import MEAN, Interval, Score, coverage_note
from harness.game.layouts import LayoutLike, load_layouts
from harness.policies.loading import PolicyLike, load_policy
from harness.policies.mixture import Mixture

MAX_POLICIES = 100
EPISODES = 100


@dataclass(frozen=True)
class SeedMatrix:
    """One policy's seeds (or clones) with one another."""

    agent: str
    layout: str
    seeds: list[int]
    means: Array

    @property
    def gap(self) -> dict[str, float]:
        gap, self_play = statistics.self_play_gap(self.means), self.means.diagonal().mean()
        figures = {"self_play": self_play, "cross_play": self_play - gap.mean, "gap": gap.mean}
        figures["gap_low"], figures["gap_high"] = gap.interval
        return {name: round(float(value), 4) for name, value in figures.items()}

    def table(self) -> Table:
        labels = [f"seed {seed}" for seed in self.seeds]
        rows = [[label, *(f"{mean:.0f}" for mean in row)] for label, row in zip(labels, self.means, strict=True)]
        note = (
            "Self-play {self_play:.1f}, cross-play {cross_play:.1f}, gap {gap:.1f} ({gap_low:.1f} to {gap_high:.1f}, a "
            "95% interval that covers the spread over seeds)."
        ).format(**self.gap)
        return Table(["", *labels], rows, title=f"{self.agent} on {self.layout}, seed against seed", note=note)


@dataclass(frozen=True)
class CrossPlay:
    names: list[str]
    scores: list[Score]
    matrices: dict[str, list[list[Interval]]]
    """For each layout and, if there are several, their `mean`: agents as rows and partners as columns."""
    seed_matrices: list[SeedMatrix]

    def means(self, layout: str) -> Array:
        return np.array([[cell.mean for cell in row] for row in self.matrices[layout]])

    def table(self, layout: str) -> Table:
        rows = [
            [name, *(cell.text(0) for cell in row)] for name, row in zip(self.names, self.matrices[layout], strict=True)
        ]
        note = f"Means over both seats. {coverage_note(score.covers for score in self.scores)}"
        if marked := dict.fromkeys(score.agent for score in self.scores if score.held_out):
            note += f" These have seen the test games: {', '.join(marked)}."
        return Table(["", *self.names], rows, title="mean over layouts" if layout == MEAN else layout, note=note)

    def to_dict(self) -> dict[str, Any]:
        seeds = [
            {
                "agent": each.agent,
                "layout": each.layout,
                "seeds": each.seeds,
                "means": each.means.round(4).tolist(),
                **each.gap,
            }
            for each in self.seed_matrices
        ]
        return {"format": 1, "scores": [score.model_dump() for score in self.scores], "seeds": seeds}

    def save(self, folder: files.PathLike) -> None:
        from harness.display import figures

        tables = [*map(self.table, self.matrices), *(each.table() for each in self.seed_matrices)]
        outputs: dict[str, str | bytes] = {
            "json": files.to_json(self.to_dict()),
            "csv": files.to_csv(list(Score.model_fields), (score.model_dump().values() for score in self.scores)),
            "md": "\n".join(table.markdown() for table in tables),
            "tex": "\n".join(table.latex() for table in tables),
            "png": figures.heat_maps({layout: self.means(layout) for layout in self.matrices}, self.names),
        }
        for suffix, content in outputs.items():
            files.write(Path(folder, f"crossplay.{suffix}"), content)


def crossplay(
    *policies: PolicyLike | Iterable[PolicyLike],
    layout: LayoutLike | Iterable[LayoutLike] = "cramped_room",
    episodes: int = EPISODES,
    seed: int = 0,
    out: files.PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    board: files.PathLike | None = None,
    trust_code: bool = False,
    cache: bool = True,
) -> CrossPlay:
    """Play each pair for `episodes` episodes on each layout, in both seats, and save the tables in `out`."""
    given = files.flattened(policies)
    if not 1 <= len(given) <= MAX_POLICIES:
        raise HarnessError(f"Cross-play takes from 1 to {MAX_POLICIES} policies, not {len(given)}.")
    if out is not None:
        files.check_writable(Path(out))
    loaded = {
        kitchen.name: _distinctly_named(
            [behaviour.checked(load_policy(each, kitchen, board=board, trust_code=trust_code)) for each in given]
        )
        for kitchen in load_layouts(layout)
    }
    pairs = [(agent, partner) for each in loaded.values() for agent in each for partner in each]
    matches = dict(zip(pairs, cells.play_all(pairs, episodes, seed, workers, ray, cache), strict=True))
    estimates = {name: [[matches[a, b].estimate for b in each] for a in each] for name, each in loaded.items()}
    if len(estimates) > 1:
        size = range(len(given))
        estimates[MEAN] = [
            [statistics.average([each[i][j] for each in estimates.values()]) for j in size] for i in size
        ]
    result = CrossPlay(
        names=[policy.name for policy in next(iter(loaded.values()))],
        scores=[score_of(*pair, match, seed) for pair, match in matches.items()],
        matrices={name: [[Interval.of(cell) for cell in row] for row in rows] for name, rows in estimates.items()},
        seed_matrices=[
            SeedMatrix(
                a.name,
                a.game.layout.name,
                [each.provenance.seed for each in a.members],
                (match.table + match.table.T) / 2,
            )
            for (a, b), match in matches.items()
            if a is b and len(match.scores) > 1
        ],
    )
    if out is not None:
        result.save(out)
    return result


def _distinctly_named(policies: list[Mixture]) -> list[Mixture]:
    seen: Counter[str] = Counter()
    renamed = []
    for each in policies:
        seen[each.name] += 1
        name = each.name if seen[each.name] == 1 else f"{each.name} ({seen[each.name]})"
        renamed.append(Mixture(each.game, name, each.members, each.replicates))
    return renamed

"""`clone`: fit human models to a split of the 2019 games, or to recorded games."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.common import files
from harness.common.cores import single_threaded
from harness.common.errors import HarnessError, whole_number
from harness.common.executors import open_executor
from harness.display.tables import Table
from harness.episodes import recording
from harness.episodes.humans import human_games
from harness.episodes.recording import Recording
from harness.evaluation.matches import play
from harness.game.engine import Game
from harness.game.layouts import LayoutLike, load_layouts
from harness.policies import policy_file
from harness.policies.loading import load_policy
from harness.policies.provenance import Provenance
from harness.policies.unstuck import Unstuck

MAX_STEPS = 2_000_000
_SELF_PLAY_EPISODES = 200
_FIGURES = {
    "cross_entropy": "cross-entropy",
    "baseline_cross_entropy": "baseline",
    "accuracy": "accuracy",
    "baseline_accuracy": "baseline",
}


@dataclass(frozen=True)
class Clones:
    """Fitted clones. Their `folder` is a partner like any other."""

    folder: Path
    layouts: list[dict[str, Any]]

    def __fspath__(self) -> str:
        return str(self.folder)

    def to_dict(self) -> dict[str, Any]:
        return {"partner": str(self.folder), "layouts": self.layouts}

    def table(self) -> Table:
        rows = [
            [
                each["layout"],
                str(each["games"]),
                *(f"{each[key]:.3f}" if each[key] is not None else "-" for key in _FIGURES),
                f"{each['self_play']:.1f}",
            ]
            for each in self.layouts
        ]
        note = (
            "Cross-entropy and accuracy come from one more fit, on the quarter of the games left out of it "
            "(that takes two games or more). The baselines predict from action frequencies alone."
        )
        return Table(
            ("layout", "games", *_FIGURES.values(), "self-play"),
            rows,
            title=f"Clones in {self.folder}",
            note=note,
        )


def clone(
    split: str | None = None,
    *,
    games: files.PathLike | None = None,
    layout: LayoutLike | Iterable[LayoutLike] | None = None,
    seed: int = 0,
    seeds: int = 5,
    out: files.PathLike | None = None,
    workers: int | None = None,
) -> Clones:
    """Fit `seeds` clones for each layout, to a `split` (by default `train`) or to the recordings in `games`."""
    if split and games:
        raise HarnessError("Clone either a split or recorded games, not both.")
    whole_number("seed", seed, 0, 2**32 - whole_number("seeds", seeds, 1, 1000))
    chosen = range(seed, seed + seeds)
    if games:
        name, by_layout = Path(games).resolve().stem, _recorded(Path(games), layout)
    else:
        name = split or "train"
        by_layout = [human_games(name, each) for each in load_layouts(layout or "cramped_room")]
    folder = Path(out) if out else Path("clones", name)
    for played in by_layout:
        _check_free(folder, played, chosen)
    files.check_writable(folder)
    places = {
        policy_file.place(folder, played[0].game.layout.name, each): partial(_fit, played, each)
        for played in by_layout
        for each in chosen
    }
    fits = {path: fit for path, fit in places.items() if not path.exists()}
    checks = {index: partial(_validate, played, seed) for index, played in enumerate(by_layout)}
    figures = {}
    with open_executor(len(fits) + len(checks), workers) as executor:
        # Until the clones that these promise are all there, the folder is refused as a partner.
        for played in by_layout:
            files.write(folder / played[0].game.layout.name / policy_file.CLONES, _promise(played, chosen))
        jobs: dict[Any, Callable[[], Any]] = {**fits, **checks}
        for key, outcome in executor.as_finished(jobs):
            if isinstance(key, Path):
                files.write(key, outcome)
            else:
                figures[key] = outcome
    return Clones(folder, [_summary(folder, played, figures[index]) for index, played in enumerate(by_layout)])


def _promise(games: Sequence[Recording], seeds: range) -> str:
    played = [files.digest(game.header_line(), game.actions.tolist()) for game in games]
    return files.to_json({"format": 1, "games": files.digest(played), "seeds": list(seeds)})


def _check_free(folder: Path, games: Sequence[Recording], seeds: range) -> None:
    """The same command may go on with what it began."""
    layout = games[0].game.layout.name
    promise = folder / layout / policy_file.CLONES
    begun = promise.exists() and files.read_text(promise) == _promise(games, seeds)
    if any(promise.parent.glob("seed*")) and not begun:
        raise HarnessError(f"{folder} already holds other policies for {layout}. Choose another --out.")


def _recorded(source: Path, layout: LayoutLike | Iterable[LayoutLike] | None) -> list[list[Recording]]:
    paths = [source] if source.is_file() else sorted(source.rglob(f"*{recording.SUFFIX}"))
    wanted = {each.digest for each in load_layouts(layout)} if layout else None
    grouped: dict[str, list[Recording]] = {}
    steps = 0
    for game in map(Recording.load, paths):
        if len(game.actions) and (wanted is None or game.game.layout.digest in wanted):
            group = grouped.setdefault(game.game.layout.name, [])
            group.append(game)
            if (group[0].game.layout.digest, group[0].game.rules) != (
                game.game.layout.digest,
                game.game.rules,
            ):
                raise HarnessError(
                    f"{source} mixes kitchens or rules under the name {game.game.layout.name}. Separate them."
                )
            if (steps := steps + len(game.actions)) > MAX_STEPS:
                raise HarnessError(f"Cloning is limited to {MAX_STEPS:,} steps. Choose fewer games.")
    if not grouped:
        raise HarnessError(
            f"{source} holds no recorded game ({recording.SUFFIX}){' on that layout' if wanted else ''}."
        )
    # Games between agents count only on a layout where no person played.
    return [[game for game in games if game.has_human] or games for games in grouped.values()]


def _fit(games: Sequence[Recording], seed: int) -> bytes:
    from harness.clones import imitation

    with single_threaded():
        network = imitation.fit(imitation.Demonstrations.of(games), seed)
    provenance = Provenance(method="clone", seed=seed).including(game.provenance for game in games)
    return policy_file.encode(Unstuck(network), games[0].game, provenance)


def _validate(games: Sequence[Recording], seed: int) -> dict[str, Any]:
    from harness.clones import imitation

    if len(games) < 2:
        return dict.fromkeys(_FIGURES)
    fitted = [game for index, game in enumerate(games) if index % 4]
    with single_threaded():
        return imitation.validate(imitation.Demonstrations.of(fitted), imitation.Demonstrations.of(games[::4]), seed)


def _summary(folder: Path, games: Sequence[Recording], figures: dict[str, Any]) -> dict[str, Any]:
    game = Game(games[0].game.layout, games[0].game.rules)
    clones = load_policy(folder.resolve(), game)
    self_play = play(clones, clones, _SELF_PLAY_EPISODES).estimate.mean
    return {"layout": game.layout.name, "games": len(games), **figures, "self_play": round(self_play, 4)}

"""The 2019 human games of Carroll et al., read from the overcooked-ai package."""

import ast
from functools import cache
from typing import Any

import numpy as np

from harness.common.errors import HarnessError, unknown
from harness.episodes.recording import Recording, Seat
from harness.game import upstream
from harness.game.codes import DIRECTIONS, INTERACT, STAY
from harness.game.engine import Game
from harness.game.layouts import ALIASES, CLASSIC, LayoutLike, load_layout
from harness.policies.declarations import SPLITS
from harness.policies.provenance import Provenance
from harness.policies.usage import Use, record_use

# The folds are the training games of a layout, dealt alternately in order of their ids.
_SPLITS = {
    "train": ("train", slice(None)),
    "test": ("test", slice(None)),
    "fold_a": ("train", slice(0, None, 2)),
    "fold_b": ("train", slice(1, None, 2)),
}
_ACTIONS = {"INTERACT": INTERACT, (0, 0): STAY} | {step: action for action, step in enumerate(DIRECTIONS)}


def human_games(split: str, layout: LayoutLike = "cramped_room") -> list[Recording]:
    """The games of `train`, `test`, `fold_a` or `fold_b` on one of the classic layouts."""
    if split not in _SPLITS:
        raise unknown("split", split, SPLITS)
    kitchen = load_layout(layout)
    name = next((each for each in CLASSIC if load_layout(each).digest == kitchen.digest), None)
    if name is None:
        raise HarnessError(f"There are no human games on {kitchen.name}. They cover {', '.join(CLASSIC)}.")
    provenance = Provenance(data=(split,))
    record_use(Use(f"The {split} split", provenance))
    source, dealt = _SPLITS[split]
    games = [
        (Game(kitchen, "auto", len(actions)), opening, actions) for opening, actions in _games(source)[name][dealt]
    ]
    seats = (Seat(name="human", human=True),) * 2
    return [Recording(game, game.to_state(opening), actions, seats, provenance) for game, opening, actions in games]


def games_behind(provenance: Provenance, layout: LayoutLike) -> list[Recording]:
    """The games of every split that a policy has learnt from."""
    return [game for split in provenance.data if split in _SPLITS for game in human_games(split, layout)]


def read_rows(source: str) -> Any:
    """The package's own table of `train` or `test` transitions. It is a pickle, but no user's."""
    import pandas

    return pandas.read_pickle(upstream.data_folder("human_data") / f"clean_{source}_trials.pickle")


@cache
def _games(source: str) -> dict[str, list[tuple[dict[str, Any], Any]]]:
    """Each game's first state and its actions. The rules reproduce every later state, as a test shows."""
    games: dict[str, list[tuple[dict[str, Any], Any]]] = {name: [] for name in CLASSIC}
    table = read_rows(source)[["layout_name", "workerid_num", "state", "joint_action"]]
    for (layout, _), rows in table.groupby(["layout_name", "workerid_num"]):
        opening = {"players": ast.literal_eval(rows.state.iloc[0])["players"]}
        games[ALIASES.get(layout, layout)].append((opening, np.array([_joint(each) for each in rows.joint_action])))
    return games


@cache
def _joint(text: str) -> list[int]:
    return [_ACTIONS[each if isinstance(each, str) else tuple(each)] for each in ast.literal_eval(text)]

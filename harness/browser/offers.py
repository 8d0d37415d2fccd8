"""The layouts and policies that a page may choose among."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from harness.browser import limits
from harness.common import files
from harness.common.errors import HarnessError
from harness.game.engine import Game
from harness.game.layouts import CLASSIC, Layout, layout_names, load_layout
from harness.policies import catalogue, names, policy_file
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture

_SEARCHED = {"runs": "Runs", "clones": "Clones"}


@dataclass(frozen=True)
class Offer:
    policy: str
    group: str
    description: str


class Offers:
    """Those that the user named come first, then the harness's own and those in the usual folders."""

    def __init__(
        self,
        policies: Sequence[str],
        layouts: Sequence[Layout],
        steps: int,
        board: files.PathLike | None,
        trust_code: bool,
    ) -> None:
        own = {layout.name: layout for layout in layouts}
        kitchens = [*layouts, *(load_layout(name) for name in layout_names() if name not in own)]
        self.games = [Game(layout, horizon=steps) for layout in kitchens]
        self.featured = len(own.keys() | CLASSIC)
        self._board, self._trust_code = board, trust_code
        self._playable: dict[int, list[int]] = {}
        self.load = lru_cache(maxsize=256)(self._load)

        offered: dict[str, Offer] = {}
        named = [Offer(each, "Your choice", "Named when the server was started.") for each in policies]
        found = (each for each in _found(board) if trust_code or not names.runs_code(each.policy, board))
        for offer in (*named, *found):
            offered.setdefault(names.label(offer.policy, board), offer)
        if len({names.label(each, board) for each in policies}) < len(policies):
            raise HarnessError("Two of these policies have the same name. Rename one, or leave it out.")
        self.labels, self.policies = list(offered), list(offered.values())
        candidates = range(len(layouts) or len(kitchens))
        firsts = [self._first_layout(policy, candidates) for policy in range(len(policies))]
        self.first_layout = firsts[0] if firsts else 0

    def playable(self, layout: int) -> list[int]:
        """The policies that can play this layout. Loading them is the only sure test."""
        if layout not in self._playable:
            self._playable[layout] = [n for n in range(len(self.policies)) if not self._problem(n, layout)]
        return self._playable[layout]

    def _load(self, policy: int, layout: int) -> Mixture:
        game = self.games[layout]
        _ = game.tables  # slow for a large kitchen, so built here and not on the clock's thread
        return load_policy(self.policies[policy].policy, game, board=self._board, trust_code=self._trust_code)

    def _problem(self, policy: int, layout: int) -> HarnessError | None:
        try:
            self.load(policy, layout)
        except HarnessError as error:
            return error
        return None

    def _first_layout(self, policy: int, candidates: range) -> int:
        problems = []
        for layout in candidates:
            if not (problem := self._problem(policy, layout)):
                return layout
            problems.append(problem)
        raise problems[0]


def _found(board: files.PathLike | None) -> Iterator[Offer]:
    for item in catalogue.items("partner").values():
        yield Offer(item.name, "Partners", item.description)
    root = Path(board or names.DEFAULT_BOARD)
    for name, folder in sorted(names.entries_on(root).items(), key=lambda each: not each[1].is_relative_to(root)):
        yield Offer(name if name.endswith(names.LOCAL) else str(folder), "Leaderboard", "An entry on the leaderboard.")
    for parent, group in _SEARCHED.items():
        folders = [each for each in Path(parent).glob("*/") if policy_file.paths_in(each)]
        for folder in sorted(folders, key=lambda each: -each.stat().st_mtime)[: limits.FOUND_FOLDERS]:
            yield Offer(str(folder), group, f"Found in the {parent} folder.")

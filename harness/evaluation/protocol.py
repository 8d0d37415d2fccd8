"""Protocol v1, read from its frozen file. A change of behaviour needs a new file and a new id."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.common import files

if TYPE_CHECKING:
    from harness.policies.mixture import Mixture


@dataclass(frozen=True)
class Protocol:
    id: str
    rules: str
    horizon: int
    seed: int
    partner: str
    episodes_per_clone_and_seat: int
    training_seeds: int
    layouts: dict[str, dict[str, Any]]
    """For each layout, its `digest`, the partner's digest, and the weight digests of its `clones`."""
    robustness_partners: list[str]
    robustness_episodes: int

    def covers(self, partner: Mixture, seed: int, seats: tuple[int, ...], repeats: int) -> bool:
        """Whether an evaluation is this protocol's: by what was played, whatever it was called."""
        game = partner.game
        pinned = {(each["digest"], each["partner"]) for each in self.layouts.values()}
        conditions = (game.rules, game.horizon, seed, seats, repeats)
        expected = (self.rules, self.horizon, self.seed, (0, 1), self.episodes_per_clone_and_seat)
        return (game.layout.digest, partner.digest) in pinned and conditions == expected


PROTOCOL = Protocol(**files.read_json(files.PACKAGE / "protocol_v1.json"))

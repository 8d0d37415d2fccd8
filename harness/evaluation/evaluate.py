"""`evaluate`: score one pair, on one layout or several."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from harness.common import files
from harness.evaluation.protocol import PROTOCOL
from harness.evaluation.scores import Interval, Result, Score
from harness.game.layouts import LayoutLike, load_layouts
from harness.policies import names

if TYPE_CHECKING:
    from harness.evaluation.matches import Match
    from harness.policies.loading import PolicyLike
    from harness.policies.mixture import Mixture


def evaluate(
    policy: PolicyLike,
    partner: PolicyLike = PROTOCOL.partner,
    *,
    layout: LayoutLike | Iterable[LayoutLike] = "cramped_room",
    episodes: int | None = None,
    seed: int = PROTOCOL.seed,
    board: files.PathLike | None = None,
    trust_code: bool = False,
) -> Result:
    """Play `policy` with `partner` in both seats.

    `episodes` is the total on each layout. By default it is the protocol's: 100 for each seat and each
    pair of a seed and a clone.
    """
    layouts = load_layouts(layout)
    names.check([policy, partner], board)
    # Imported once the names are known to be good, so that a typo is reported at once.
    from harness.episodes.behaviour import checked
    from harness.evaluation.matches import play
    from harness.policies.loading import load_policy

    pairs = [
        [checked(load_policy(each, one, board=board, trust_code=trust_code)) for each in (policy, partner)]
        for one in layouts
    ]
    return summarise([(agent, other, play(agent, other, episodes, seed)) for agent, other in pairs], seed)


def summarise(played: Sequence[tuple[Mixture, Mixture, Match]], seed: int) -> Result:
    """The result of one match on each layout."""
    from harness.evaluation.statistics import average

    scores = [score_of(agent, partner, match, seed) for agent, partner, match in played]
    return Result.of_scores(scores, average([match.estimate for _, _, match in played]))


def score_of(agent: Mixture, partner: Mixture, match: Match, seed: int) -> Score:
    seats = {seat: round(float(match.in_seat(seat).table.mean()), 4) for seat in match.seats}
    return Score(
        **dict(Interval.of(match.estimate)),
        seat0=seats.get(0),
        seat1=seats.get(1),
        agent=agent.name,
        partner=partner.name,
        layout=agent.game.layout.name,
        episodes=match.scores.size,
        seeds=len(match.scores),
        protocol=PROTOCOL.id if PROTOCOL.covers(partner, seed, match.seats, match.scores.shape[-1]) else None,
        held_out=agent.provenance.saw_test,
        covers=match.covers,
    )

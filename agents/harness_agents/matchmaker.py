"""Choosing each training episode's partner and seat."""

import numpy as np

from harness import Context, Policy
from harness.common.arrays import Array, Ints
from harness.policies.mixture import Member, Mixture, sharing
from harness_agents.experience import Experience
from harness_agents.learner import RolloutLearner

# A pair's score is its mean over about this many of its latest steps.
_STEPS_RECALLED = 4000


def priorities(scores: Array, focus: float) -> Array:
    """rank ** focus, where the lowest score has the highest rank and equal scores share theirs."""
    ordered = np.sort(scores, axis=None)
    above, not_below = (scores.size - np.searchsorted(ordered, scores, side) for side in ("right", "left"))
    return np.asarray(((above + 1 + not_below) / 2) ** focus)


class Matchmaker:
    def __init__(self, settings: RolloutLearner, context: Context) -> None:
        self.settings, self.game, self.seats = settings, context.game, np.array(context.seats)
        self.others = settings.partners(context)
        self.tally = np.zeros((2, len(self.others) + 1, 2))
        """[reward or steps, partner, the agent's seat]"""

    def partners(self, itself: Policy, progress: float) -> Mixture:
        """The others and then the agent itself. They keep their order, since memories refer to it."""
        share = self.settings.self_play_share(progress) if self.others else 1.0
        return Mixture(self.game, "in training", [*sharing(1 - share, self.others), Member(itself, weight=share)])

    def record(self, experience: Experience) -> None:
        if self.settings.focus:
            pairs, size = 2 * experience.partner_members + experience.seats, self.tally[0].size
            new = np.reshape([np.bincount(pairs, each, size) for each in (experience.sparse, None)], self.tally.shape)
            self.tally = self.tally * np.exp(-new[1] / _STEPS_RECALLED) + new

    def draw(self, partners: Mixture, rng: np.random.Generator, n: int) -> tuple[Ints | None, Ints | None]:
        """Members and seats for new episodes. With no `focus`, members go by their weights and seats stay."""
        if not (self.settings.focus and self.others):
            return None, None
        reward, steps = self.tally[:, :-1, self.seats]
        chances = priorities(reward / np.maximum(steps, 1), self.settings.focus)
        chances *= np.array([[member.weight] for member in self.others])
        own_share = partners.shares[-1]
        chances = np.append(chances / chances.sum() * (1 - own_share), [own_share / len(self.seats)] * len(self.seats))
        members, seats = np.divmod(rng.choice(len(chances), n, p=chances), len(self.seats))
        return members, self.seats[seats]

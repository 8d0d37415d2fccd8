"""`bcd`: the behaviour- and context-driven reward of Hao et al. (2024). docs/bcd.md has the method."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from harness.common.arrays import Array, Floats
from harness_agents.information import safe_log
from harness_agents.learner import Returns
from harness_agents.ppo import PPO

if TYPE_CHECKING:
    from harness_agents.experience import Experience

TERMS = ("extrinsic", "self_motivated", "human_motivated")


def self_motivated(probabilities: Floats, scale: float) -> Floats:
    """rA = -scale * mean over actions of log pi(a | o). Shapes: [n, 6] to [n]."""
    return -scale * _mean_over_actions(safe_log(probabilities))


def human_motivated(probabilities: Floats, counterfactual: Floats, scale: float) -> Floats:
    """rH = scale * mean over actions of |log pi(a | o~) - log pi(a | o)|. Shapes: [n, 6] to [n]."""
    return scale * _mean_over_actions(np.abs(safe_log(counterfactual) - safe_log(probabilities)))


def context_weights(previous: Sequence[float], latest: Sequence[float]) -> Array:
    """k = 3 * softmax(R(n-1) / R(n)). A ratio with a zero on either side counts as 1."""
    ratios = np.array([before / now if before and now else 1.0 for before, now in zip(previous, latest, strict=True)])
    ratios = np.nan_to_num(ratios)
    powers = np.exp(ratios - ratios.max())
    return np.asarray(len(ratios) * powers / powers.sum())


class BCD(PPO):
    lambda_a: float = Field(0.003, ge=0, le=1000)
    """The scale of the self-motivated term. 0 leaves it out."""
    lambda_h: float = Field(0.03, ge=0, le=1000)
    """The scale of the human-motivated term. 0 leaves it out."""
    cutoff_epoch: int = Field(200, ge=0)
    """From this epoch on only the extrinsic reward is paid."""
    fixed_weights: bool = False
    """Pay all three terms at weight 1 throughout, with no cutoff."""

    def terms(self, experience: Experience, state: dict[str, Array]) -> Mapping[str, Floats]:
        after_partner_alone = experience.agent_probabilities(
            experience.counterfactual(agent_stays=True), agent_stayed=True
        )
        return {
            "self_motivated": self_motivated(experience.probabilities, self.lambda_a),
            "human_motivated": human_motivated(experience.probabilities, after_partner_alone, self.lambda_h),
        }

    def weights(self, epochs: int, returns: Sequence[Returns]) -> Mapping[str, float]:
        if epochs >= self.cutoff_epoch and not self.fixed_weights:
            return dict(zip(TERMS, (1.0, 0.0, 0.0), strict=True))
        if len(returns) < 2 or self.fixed_weights:
            return dict.fromkeys(TERMS, 1.0)
        previous, latest = ([epoch[term] for term in TERMS] for epoch in returns[-2:])
        return dict(zip(TERMS, context_weights(previous, latest).tolist(), strict=True))

    def ignored(self) -> dict[str, str]:
        if self.fixed_weights:
            return super().ignored() | {"cutoff_epoch": "fixed weights have no cutoff"}
        unpaid = () if self.cutoff_epoch else ("lambda_a", "lambda_h")
        return super().ignored() | dict.fromkeys(unpaid, "with cutoff_epoch=0 its term is never paid")


def _mean_over_actions(values: Floats) -> Floats:
    # A product is many times faster than a reduction along so short an axis.
    return values @ np.full(values.shape[1], 1 / values.shape[1], np.float32)

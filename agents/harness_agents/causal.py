"""`causal`: pay the agent for changing what its partner would do (after Jaques et al. 2019)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from harness.common.arrays import Array, Floats
from harness_agents.information import kl_divergence
from harness_agents.ppo import PPO

if TYPE_CHECKING:
    from harness_agents.experience import Experience


class Causal(PPO):
    lambda_c: float = Field(0.1, ge=0, le=1000)
    """The scale of the influence term."""

    def terms(self, experience: Experience, state: dict[str, Array]) -> Mapping[str, Floats]:
        """rC = lambda_c * KL(h(. | p~) || h(. | p)), where p~ follows a step in which only the agent acts."""
        before = experience.partner_probabilities(experience.states)
        after = experience.partner_probabilities(experience.counterfactual(partner_stays=True))
        return {"influence": self.lambda_c * kl_divergence(after, before)}

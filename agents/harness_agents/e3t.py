"""`e3t`: efficient end-to-end training (Yan et al. 2023).

The partner is a noisy copy of the agent that lags behind it. A side network guesses that partner's next action
from the last five steps, and the policy reads the guess.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field

from harness import Context, Policy
from harness.common.arrays import Array
from harness.policies.network import Hidden
from harness.policies.window import MAX_STEPS
from harness_agents.sp import SelfPlay

if TYPE_CHECKING:
    from torch import Tensor

    from harness_agents.ppo_algorithm import Minibatch


class E3T(SelfPlay):
    window: int = Field(5, ge=0, le=MAX_STEPS)
    predictor: Hidden | None = (32, 32)
    """The layers of the side network."""
    partner_noise: float = Field(0.5, ge=0, le=1)
    """How often the partner acts at random."""
    partner_pull: float = Field(0.1, gt=0, le=1)
    """How far the partner's weights move towards the agent's after each update."""

    def extra_losses(self, outputs: Mapping[str, Tensor], batch: Minibatch) -> Mapping[str, Tensor]:
        if "partner_logits" not in outputs:
            return {}
        log_probabilities = outputs["partner_logits"].T.log_softmax(0)
        return {"predictor": -log_probabilities.gather(0, batch.partner_actions[None]).mean()}

    def itself(self, network: Any, context: Context, state: dict[str, Array]) -> Policy:
        from harness.policies.modifiers import Noisy

        lagging = {}
        for name, weights in network.weights.items():
            before = state.get(f"partner.{name}", weights)
            lagging[name] = state[f"partner.{name}"] = before + self.partner_pull * (weights - before)
        return Noisy(network.with_weights(lagging), self.partner_noise, context.game)

    def _architecture(self) -> dict[str, Any]:
        return super()._architecture() | {"predictor": self.predictor}

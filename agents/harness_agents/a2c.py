"""`a2c`: Tianshou's advantage actor-critic (Mnih et al. 2016)."""

from typing import Any

from pydantic import Field

from harness.policies.network import Hidden
from harness_agents.adapter import TianshouLearner


class A2C(TianshouLearner):
    steps: int = Field(3_000_000, ge=1, le=10**10)
    envs: int = Field(64, ge=1)
    hidden: Hidden = (64, 64)
    learning_rate: float = Field(4e-3, gt=0, le=1)
    entropy: float = Field(0.03, ge=0, le=100)
    """The entropy bonus. It and the learning rate fall linearly to zero."""
    discount: float = Field(0.98, ge=0, le=1)
    gae_lambda: float = Field(0.9, ge=0, le=1)

    def algorithm(self, observation_shape: tuple[int, ...], action_count: int) -> Any:
        from gymnasium.spaces import Discrete
        from tianshou import algorithm
        from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
        from tianshou.algorithm.optim import AdamOptimizerFactory
        from tianshou.utils.net.common import Net
        from tianshou.utils.net.discrete import DiscreteCritic

        actor = Net(state_shape=observation_shape, action_shape=action_count, hidden_sizes=self.hidden)
        return algorithm.A2C(
            policy=DiscreteActorPolicy(actor=actor, action_space=Discrete(action_count)),
            critic=DiscreteCritic(preprocess_net=Net(state_shape=observation_shape, hidden_sizes=self.hidden)),
            optim=AdamOptimizerFactory(),
            gamma=self.discount,
            gae_lambda=self.gae_lambda,
            max_batchsize=self.epoch_steps,
        )

    def before_epoch(self, algorithm: Any, progress: float) -> None:
        algorithm.ent_coef = self.entropy * (1 - progress)
        algorithm.optim._optim.param_groups[0]["lr"] = self.learning_rate * (1 - progress)

    def ignored(self) -> dict[str, str]:
        return super().ignored() | {"buffer_steps": "it has no replay buffer"}

"""`dqn`: Tianshou's double DQN (Mnih et al. 2015; van Hasselt et al. 2016)."""

from typing import Any, ClassVar

from pydantic import Field

from harness.policies.network import Hidden
from harness_agents.adapter import TianshouLearner


class DQN(TianshouLearner):
    steps: int = Field(2_000_000, ge=1, le=10**10)
    envs: int = Field(128, ge=1)
    minibatch: int = Field(400, ge=2)
    hidden: Hidden = (128, 64)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    """It falls linearly to zero."""
    discount: float = Field(0.97, ge=0, le=1)
    return_steps: int = Field(5, ge=1, le=100)
    """How many rewards a target adds up before it takes the target network's word."""
    target_updates: int = Field(20, ge=1)
    """How many updates pass between two copies to the target network."""
    exploration: float = Field(0.03, ge=0, le=1)
    """How often it acts at random, as it is saved too. That falls to this from 1, over a fifth of the training."""

    usual_fade: ClassVar[float] = 2.0  # without stage rewards, it settles for a third less

    def algorithm(self, observation_shape: tuple[int, ...], action_count: int) -> Any:
        from gymnasium.spaces import Discrete
        from tianshou import algorithm
        from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
        from tianshou.algorithm.optim import AdamOptimizerFactory
        from tianshou.utils.net.common import Net

        network = Net(state_shape=observation_shape, action_shape=action_count, hidden_sizes=self.hidden)
        return algorithm.DQN(
            policy=DiscreteQLearningPolicy(
                model=network, action_space=Discrete(action_count), eps_inference=self.exploration
            ),
            optim=AdamOptimizerFactory(),
            gamma=self.discount,
            n_step_return_horizon=self.return_steps,
            target_update_freq=self.target_updates,
        )

    def before_epoch(self, algorithm: Any, progress: float) -> None:
        algorithm.policy.set_eps_training(max(self.exploration, 1 - 5 * progress))
        algorithm.optim._optim.param_groups[0]["lr"] = self.learning_rate * (1 - progress)

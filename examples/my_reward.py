"""A reward module: pay the agent a little for standing where it has seldom stood.

harness run --agent examples/my_reward.py:Curious --set bonus=0.3
"""

import numpy as np

from harness.game.columns import OWN_POSITION
from harness_agents.ppo import PPO


class Curious(PPO):
    bonus: float = 0.1  # a new setting; all of PPO's are inherited

    def terms(self, experience, state):
        x, y = experience.observations[:, OWN_POSITION:].astype(int).T
        visits = state.setdefault("visits", np.zeros(experience.game.layout.plan.size))
        np.add.at(visits, (x, y), 1)
        return {"curiosity": self.bonus / np.sqrt(visits[x, y])}

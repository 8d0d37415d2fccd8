"""A task that needs memory: repeat the action that the partner took three steps ago.

harness run --agent examples/memory_task.py:Echo --train-partner random --steps 200000 --set window=3
"""

import numpy as np

from harness_agents.ppo import PPO

DELAY = 3


class Echo(PPO):
    warm_up: float = 0
    discount: float = 0

    def terms(self, experience, state):
        now = experience.partner_actions
        earlier = np.concatenate([state.get("earlier", np.zeros(DELAY * experience.envs, int)), now])
        state["earlier"] = earlier[len(now) :]
        return {"echo": experience.actions == earlier[: len(now)]}

    def weights(self, epochs, returns):
        return {"extrinsic": 0}

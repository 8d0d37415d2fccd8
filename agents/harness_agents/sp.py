"""`sp`: self-play. One policy sits in both seats."""

from typing import ClassVar

from harness_agents.ppo import PPO


class SelfPlay(PPO):
    needs_partner: ClassVar[bool] = False

    def self_play_share(self, progress: float) -> float:
        return 1.0

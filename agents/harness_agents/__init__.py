"""Tianshou learners. To try a new reward, subclass `harness_agents.ppo.PPO` and override `terms`."""

from harness import Item

CATALOGUE = (
    Item("agent", "ppo", "PPO on the team's sparse reward and fading stage rewards.", "harness_agents.ppo:PPO"),
    Item(
        "agent",
        "causal",
        "PPO paid for influence on its partner (Jaques et al. 2019).",
        "harness_agents.causal:Causal",
    ),
    Item(
        "agent",
        "bcd",
        "PPO with the behaviour- and context-driven reward (Hao et al. 2024).",
        "harness_agents.bcd:BCD",
    ),
    Item(
        "agent",
        "sp",
        "Self-play: PPO with itself as the partner, and no human data.",
        "harness_agents.sp:SelfPlay",
    ),
)

"""Tianshou learners. Subclass `harness_agents.ppo.PPO` for a new reward, network or loss, and
`harness_agents.adapter.TianshouLearner` for another algorithm.
"""

from harness import Item

CATALOGUE = tuple(
    Item("agent", name, description, f"harness_agents.{name}:{learner}")
    for name, learner, description in (
        ("crowd", "Crowd", "PPO with a crowd of different clones and unhelpful partners, seeing every counter."),
        ("ppo", "PPO", "PPO on the team's sparse reward and fading stage rewards."),
        ("causal", "Causal", "PPO paid for influence on its partner (Jaques et al. 2019)."),
        ("bcd", "BCD", "PPO with the behaviour- and context-driven reward (Hao et al. 2024)."),
        ("sp", "SelfPlay", "Self-play: PPO with itself as the partner, and no human data."),
        ("fcp", "FCP", "Fictitious co-play, with snapshots of a self-play population (Strouse et al. 2021)."),
        ("mep", "MEP", "Maximum entropy population-based training (Zhao et al. 2023)."),
        ("e3t", "E3T", "Play with a noisy, lagging copy, whose next action it predicts (Yan et al. 2023)."),
        ("dqn", "DQN", "Tianshou's double DQN, with ppo's rewards and partners."),
        ("a2c", "A2C", "Tianshou's advantage actor-critic, with ppo's rewards and partners."),
    )
)

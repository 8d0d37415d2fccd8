"""Playing and keeping episodes: random streams, the rollout loop, recordings and the human games."""

"""A whole learner, with no PPO and no torch: hill climbing on a linear policy.

harness run --agent examples/my_learner.py:HillClimb --steps 2000000
"""

import numpy as np

import harness

EPISODES = 20


class HillClimb(harness.Learner):
    spread: float = 0.2

    def start(self, context):
        return Climber(self.spread, context)


class Climber(harness.Trainer):
    def __init__(self, spread, context):
        self.spread, self.context = spread, context
        self.state = {"weights": np.zeros((6, 96)), "best": np.array(0.0), "epochs": np.array(0)}

    def epoch(self):
        game, epochs = self.context.game, int(self.state["epochs"]) + 1
        rng = np.random.default_rng([self.context.seed, epochs])
        weights = self.state["weights"] + rng.normal(0, self.spread, (6, 96))
        agent = harness.load_policy(self.network(weights), game)
        seats = np.resize(self.context.seats, EPISODES)
        rollout = harness.Rollout(game, agent, self.context.partner, seats, self.context.seed)
        score = sum(rollout.step().outcome.reward.mean() for _ in range(game.horizon))
        if score > self.state["best"]:
            self.state |= {"weights": weights, "best": np.array(score)}
        self.state["epochs"] = np.array(epochs)
        return {"steps": epochs * EPISODES * game.horizon, "score": self.state["best"]}

    def network(self, weights=None):
        weights = self.state["weights"] if weights is None else weights
        layer = {"dense.0.weight": weights, "dense.0.bias": np.zeros(6)}
        return harness.Network(harness.Architecture(hidden=()), "features", layer)

    # With these two, a killed run resumes, and progress shows as it goes.
    def checkpoint(self):
        return self.state

    def restore(self, checkpoint):
        self.state = dict(checkpoint)

"""A partner: a distracted human clone, which stands still for five steps in every twenty.

harness eval scripted --partner examples/my_partner.py:Distracted
"""

import numpy as np

import harness

STAY = np.eye(6)[4]


class Distracted(harness.Policy):
    def __init__(self, game):
        self.clone = harness.load_policy("bc_train@clone=0", game)
        self.observation = self.clone.observation

    def initial_memory(self, n):
        # Column 0 counts the steps, and the rest is the clone's own memory.
        return np.column_stack([np.zeros(n), self.clone.initial_memory(n)])

    def step(self, observation, last_actions, memory):
        steps = memory[:, :1]
        probabilities, rest = self.clone.step(observation, last_actions, memory[:, 1:])
        return np.where(steps % 20 < 15, probabilities, STAY), np.column_stack([steps + 1, rest])

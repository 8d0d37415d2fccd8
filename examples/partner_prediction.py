"""A network and a loss of your own: an LSTM agent that also predicts its partner's next action.

harness run --agent examples/partner_prediction.py:Predicting --steps 2000000
"""

import math

import torch
from torch import nn
from torch.nn import functional

from harness_agents.ppo import PPO


class Network(nn.Module):
    def __init__(self, observation_size, action_count, width):
        super().__init__()
        self.memory_size = 2 * width  # the LSTM's two states, side by side
        self.actions = nn.Embedding(action_count, 4)
        self.encoder = nn.Sequential(nn.Linear(observation_size + 2 * 4, width), nn.ReLU())
        self.lstm = nn.LSTMCell(width, width)
        self.policy, self.value = nn.Linear(width, action_count), nn.Linear(width, 1)
        self.partner = nn.Linear(width, action_count)

    def forward(self, observation, last_actions, memory):
        """One step. The learner unrolls it, and empties the memory between episodes."""
        seen = torch.cat([observation.flatten(1), self.actions(last_actions).flatten(1)], dim=1)
        hidden, cell = self.lstm(self.encoder(seen), memory.chunk(2, dim=1))
        extras = {"partner_logits": self.partner(hidden)}
        return self.policy(hidden), self.value(hidden)[:, 0], torch.cat([hidden, cell], dim=1), extras


class Predicting(PPO):
    width: int = 64
    prediction_weight: float = 0.1

    def model(self, observation_shape, action_count):
        return Network(math.prod(observation_shape), action_count, self.width)

    def extra_losses(self, outputs, batch):
        error = functional.cross_entropy(outputs["partner_logits"], batch.partner_actions)
        return {"prediction": self.prediction_weight * error}

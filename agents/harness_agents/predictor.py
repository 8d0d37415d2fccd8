"""Training the side network that guesses the partner's next action from the agent's window."""

import math

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from harness.common.arrays import Array
from harness.policies.network import PREDICTOR, Shape
from harness.policies.torch_operations import TrainableNetwork
from harness_agents.experience import Experience
from harness_agents.ppo import PPO
from harness_agents.standardiser import Standardiser


class Predictor:
    def __init__(
        self, settings: PPO, observation: Shape, standardiser: Standardiser, rng: np.random.Generator, device: str
    ) -> None:
        architecture = settings.architecture
        assert architecture.window
        inputs = (architecture.window.width(math.prod(observation)),)
        self.network = TrainableNetwork(architecture.side_network, inputs, rng, output_gain=0.01).to(device)
        self.standardiser, self.minibatch, self.device = standardiser, settings.minibatch, device

    def weights(self) -> dict[str, Array]:
        return {PREDICTOR + name: each for name, each in self.standardiser.fold_into(self.network.weights()).items()}

    def learn(self, experience: Experience, optimiser: torch.optim.Optimizer, dtype: torch.dtype) -> float:
        """One pass. Returns the mean cross-entropy."""
        losses = []
        for start in range(0, len(experience.memories), self.minibatch):
            rows = slice(start, start + self.minibatch)
            windows = torch.from_numpy(self.standardiser.apply(experience.memories[rows])).to(self.device, dtype)
            actions = torch.from_numpy(experience.partner_actions[rows]).to(self.device)
            optimiser.zero_grad()
            losses.append(cross_entropy(self.network(windows), actions))
            torch.autograd.backward(losses[-1])
            optimiser.step()
        return torch.stack(losses).mean().item()

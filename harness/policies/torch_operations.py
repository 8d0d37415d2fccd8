"""A network as a torch module, for whatever trains one."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.common.arrays import Array
from harness.game.codes import N_ACTIONS
from harness.policies.network import Architecture, Operations, Shape, forward


def _convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding="same").permute(0, 2, 3, 1)


TORCH = Operations(functional.linear, _convolve, torch.relu_, torch.tanh_)


class TrainableNetwork(nn.Module):
    """Starts with Glorot-uniform weights, the last layer's times `output_gain`, and zero biases."""

    def __init__(
        self,
        architecture: Architecture,
        observation: Shape,
        rng: np.random.Generator,
        outputs: int = N_ACTIONS,
        output_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        shapes = architecture.weight_shapes(observation, outputs)
        self.named = {name: nn.Parameter(torch.zeros(shape)) for name, shape in shapes.items()}
        self.registered = nn.ParameterList(self.named.values())
        matrices = [each for each in self.named.values() if each.ndim > 1]
        for matrix in matrices:
            nn.init.xavier_uniform_(matrix, output_gain if matrix is matrices[-1] else 1.0, generator)

    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = forward(self.architecture, self.named, observations, TORCH)
        return outputs

    def weights(self) -> dict[str, Array]:
        """What `Network` takes."""
        return {name: each.detach().cpu().numpy() for name, each in self.named.items()}

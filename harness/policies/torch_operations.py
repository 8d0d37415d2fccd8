"""A network as a torch module, for whatever trains one."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.common.arrays import Array
from harness.game.codes import N_ACTIONS
from harness.policies.network import Architecture, Operations, Shape, forward


def _dense(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if len(weight) <= N_ACTIONS:
        # Logits and values need float32's precision, and so narrow a product is faster transposed.
        return torch.addmm(bias[:, None], weight, x.float().T).T
    return functional.linear(x, weight.to(x.dtype), bias.to(x.dtype))


def _convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    image = x.permute(0, 3, 1, 2)
    return functional.conv2d(image, weight.to(x.dtype), bias.to(x.dtype), padding="same").permute(0, 2, 3, 1)


TORCH = Operations(_dense, _convolve, torch.relu_, torch.tanh_)


class TrainableNetwork(nn.Module):
    """Hidden layers compute in the type of the input. The weights are one tensor, which optimisers step faster.

    It starts with Glorot-uniform weights, the last layer's times `output_gain`, and zero biases.
    """

    def __init__(
        self,
        architecture: Architecture,
        inputs: Shape,
        rng: np.random.Generator,
        outputs: int = N_ACTIONS,
        output_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.architecture, self.shapes = architecture, architecture.layer_shapes(inputs, outputs)
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]
        generator, flat = (
            torch.Generator().manual_seed(int(rng.integers(2**63))),
            torch.zeros(sum(self.sizes)),
        )
        matrices = [each for each in self._named(flat).values() if each.ndim > 1]
        for matrix in matrices:
            nn.init.xavier_uniform_(matrix, output_gain if matrix is matrices[-1] else 1.0, generator)
        self.flat = nn.Parameter(flat)

    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = forward(self.architecture, self._named(self.flat), observations, TORCH)
        return outputs

    def weights(self) -> dict[str, Array]:
        """What `Network` takes."""
        return {name: each.numpy() for name, each in self._named(self.flat.detach().cpu()).items()}

    def _named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = zip(self.shapes.items(), flat.split_with_sizes(self.sizes), strict=True)
        return {name: part.view(shape) if len(shape) > 1 else part for (name, shape), part in parts}

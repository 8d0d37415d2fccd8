"""torch's fused Adam, called directly. `torch.optim.Adam` takes two seconds to start, and longer for each step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.common.arrays import Array

_USUAL: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class Adam:
    def __init__(self, rates: Mapping[Tensor, float], max_grad_norm: float = 0) -> None:
        """`rates` has each parameter's learning rate."""
        self.rates, self.max_grad_norm = rates, max_grad_norm
        self.moments = {each: (torch.zeros_like(each), torch.zeros_like(each)) for each in rates}
        self.steps = dict.fromkeys(rates, 0)

    def step(self, gradients: Mapping[Tensor, Array], parameters: Sequence[Tensor], rate_factor: float) -> None:
        """Move `parameters`, given the gradient of the loss with respect to each of some outputs."""
        given = {
            each: torch.from_numpy(gradient).to(each.device)
            for each, gradient in gradients.items()
            if each.requires_grad
        }
        torch.autograd.backward([*given], [*given.values()])
        if self.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm, foreach=True)
        groups = defaultdict(list)
        for each in parameters:
            if each.grad is not None:
                self.steps[each] += 1
                groups[self.rates[each], self.steps[each]].append((each.data, each.grad, *self.moments[each]))
                each.grad = None
        for (rate, step), group in groups.items():
            weights, found, means, squares = zip(*group, strict=True)
            steps = (torch.tensor(float(step), device=weights[0].device),) * len(group)
            torch._fused_adam_(weights, found, means, squares, (), steps, lr=rate * rate_factor, **_USUAL)

    def checkpoint(self) -> dict[str, Array]:
        return {"steps": np.array([*self.steps.values()])} | {name: each.cpu().numpy() for name, each in self._named()}

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        self.steps = dict(zip(self.steps, checkpoint["steps"].tolist(), strict=True))
        for name, each in self._named():
            each.copy_(torch.from_numpy(checkpoint[name]))

    def _named(self) -> Iterator[tuple[str, Tensor]]:
        for index, (mean, square) in enumerate(self.moments.values()):
            yield from ((f"{index}.mean", mean), (f"{index}.square", square))

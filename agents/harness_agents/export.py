"""Saving a torch module as ONNX, so that it plays without its source and without torch."""

import io
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from harness import GameInterface, HarnessError
from harness.common.errors import one_line
from harness.common.imports import is_installed
from harness.policies.onnx_policy import OnnxPolicy
from harness.policies.policy_file import check_size


def to_onnx(module: Any, observation: str, game: GameInterface) -> bytes:
    """`module` is as `PPO.model` gives it, in eval mode. The export is played, and must agree with it."""
    inputs, outputs, stream = [observation, "last_actions", "memory"], ["logits", "next_memory"], io.BytesIO()
    if not module.memory_size:
        inputs.pop(), outputs.pop()
    try:
        # The tracer takes a tenth of a second, where torch.export takes several.
        with warnings.catch_warnings(action="ignore"), _len_as_a_size(module):
            torch.onnx.export(
                _Playing(module).eval(),
                examples(game, observation, module.memory_size, 3)[: len(inputs)],
                stream,  # type: ignore[arg-type]
                input_names=inputs,
                output_names=outputs,
                dynamic_axes={name: {0: "n"} for name in (*inputs, *outputs)},
                dynamo=False,
            )
    except Exception as error:
        raise HarnessError(
            f"The model cannot be exported as ONNX ({one_line(error)}). Use other operations."
        ) from error
    check_size(len(content := stream.getvalue()))
    exported = OnnxPolicy(content, observation, game, "The model, exported as ONNX,")
    for n in (1, 2, 64):
        given = examples(game, observation, module.memory_size, n)
        if not _agree(exported, module, given):
            raise HarnessError(
                "The model cannot be exported as ONNX: its export plays differently. In forward, use only torch's "
                "operations, with no `if` on a tensor's values, no NumPy, no sampling and no state on self."
            )
    return content


def examples(game: GameInterface, observation: str, memory_size: int, n: int) -> tuple[Tensor, Tensor, Tensor]:
    """Inputs such as a model meets. With two rows, they are those of the start of an episode."""
    rng = np.random.default_rng(n)
    seen = game.observe(observation, game.start(n) if n == 2 else game.random_starts(n, rng), 0)
    last_actions = np.full((n, 2), game.stay) if n == 2 else rng.integers(game.action_count, size=(n, 2))
    memory = rng.random((n, memory_size), np.float32) * (n != 2)
    return torch.from_numpy(seen).float(), torch.from_numpy(last_actions), torch.from_numpy(memory)


class _Playing(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, observation: Tensor, last_actions: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        none = observation.flatten(1)[:, :0]
        logits, _, after, *_ = self.module(observation, last_actions, none if memory is None else memory)
        return (logits,) if memory is None else (logits, after)


def _agree(exported: OnnxPolicy, module: nn.Module, given: tuple[Tensor, ...]) -> bool:
    with torch.no_grad():
        logits, _, memory, *_ = module(*(each.clone() for each in given))
    try:
        found = exported.step(*(each.numpy() for each in given))
    except Exception:  # the export has fixed the size of the batch
        return False
    pairs = zip(
        found, (logits.softmax(1), memory) if "memory" in exported.inputs else (logits.softmax(1),), strict=False
    )
    return all(one.shape == other.shape and np.allclose(one, other.numpy(), 1e-3, 1e-3) for one, other in pairs)


@contextmanager
def _len_as_a_size(module: nn.Module) -> Iterator[None]:
    """The tracer would take `len(batch)` for a constant, though it follows `batch.shape[0]`."""

    def size(thing: Any) -> Any:
        return thing.shape[0] if isinstance(thing, Tensor) else len(thing)

    forwards = {type(each).forward for each in module.modules()}
    with ExitStack() as patches:
        for forward in forwards:
            if hasattr(forward, "__code__") and not is_installed(forward.__code__.co_filename):
                patches.enter_context(mock.patch.dict(forward.__globals__, len=size))
        yield

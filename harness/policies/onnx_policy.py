"""Agents trained elsewhere, as ONNX graphs. docs/leaderboard.md names their inputs and outputs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast, get_args

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.errors import HarnessError, one_line
from harness.game.interface import GameInterface
from harness.policies.base import Policy
from harness.policies.network import Observation
from harness.policies.numpy_layers import softmax

MAX_MEMORY = 65_536
# Random operators would make a score unrepeatable, and a loop need never end.
_REFUSED_OPERATORS = {"Loop", "Bernoulli", "Multinomial"}


class OnnxPolicy(Policy):
    def __init__(self, content: bytes, observation: str, game: GameInterface, source: object) -> None:
        self._arguments, self.observation = (content, observation, game, source), observation
        import onnxruntime as runtime

        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        _parse(content, source)
        try:
            self._session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self.inputs = {each.name: each.shape for each in self._session.get_inputs()}
            outputs = {each.name for each in self._session.get_outputs()}
            self._outputs = ["logits" if "logits" in outputs else "probabilities"]
            self._outputs += ["next_memory"] * ("memory" in self.inputs)
            self._width = int(self.inputs["memory"][1]) if "memory" in self.inputs else 0
            if self._width > MAX_MEMORY:
                raise ValueError(f"its memory is wider than {MAX_MEMORY:,}")
            memory = self.initial_memory(3)
            probabilities, after = self.step(
                game.observe(observation, game.start(3), 0), np.full((3, 2), game.stay), memory
            )
            if probabilities.shape != (3, game.action_count) or after.shape != memory.shape:
                raise ValueError(f"for 3 rows it gave wrong shapes, {probabilities.shape} and {after.shape}")
        except Exception as error:
            raise HarnessError(
                f"{source} does not run as a policy ({one_line(error)}). It must take a float32 batch of any "
                f"size named {observation!r}, and give six 'logits' or 'probabilities' a row."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxPolicy, self._arguments

    def initial_memory(self, n: int) -> Floats:
        return np.zeros((n, self._width), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        offered = {
            self.observation: observation.astype(np.float32),
            "last_actions": last_actions,
            "memory": memory,
        }
        first, *rest = self._session.run(self._outputs, {name: offered[name] for name in self.inputs})
        first = np.array(first, np.float32, ndmin=2)
        is_logits = self._outputs[0] == "logits" and first.ndim == 2 and first.shape[1] > 0
        return softmax(first) if is_logits else first, rest[0] if rest else memory


def read_metadata(content: bytes, source: object) -> dict[str, str]:
    return {entry.key: entry.value for entry in _parse(content, source).metadata_props}


def with_metadata(content: bytes, metadata: Mapping[str, str]) -> bytes:
    import onnx

    model = _parse(content, "The model")
    onnx.helper.set_model_props(model, dict(metadata))
    return bytes(model.SerializeToString())


def observation_of(content: bytes) -> Observation:
    """The encoding that a model wants: the name of one of its inputs."""
    for each in _parse(content, "The model").graph.input:
        if each.name in get_args(Observation):
            return cast(Observation, each.name)
    raise HarnessError(f"Name the ONNX model's input for its observation: {', '.join(get_args(Observation))}.")


def _parse(content: bytes, source: object) -> Any:
    """The model, if it is self-contained: it may read no other file and use no custom operator."""
    import onnx

    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:
        raise HarnessError(f"{source} is truncated or is not ONNX. Export it again.") from error
    for part in _messages(model):
        if isinstance(part, onnx.TensorProto):
            if part.external_data or part.data_location == onnx.TensorProto.EXTERNAL:
                raise HarnessError(f"{source} keeps tensors in another file. Export it with them embedded.")
        elif isinstance(part, onnx.NodeProto) and (
            part.domain not in ("", "ai.onnx")
            or part.op_type in _REFUSED_OPERATORS
            or part.op_type.startswith("Random")
        ):
            raise HarnessError(
                f"{source} uses the operator {part.op_type!r}. Export standard operators only, with no loops "
                "and no sampling."
            )
    _check_not_training(model, source)
    return model


def _check_not_training(model: Any, source: object) -> None:
    """In training mode, dropout samples, and batch normalisation mixes the episodes of a batch."""
    import onnx

    nodes = [part for part in _messages(model) if isinstance(part, onnx.NodeProto)]
    constants = {each.name: each for each in model.graph.initializer}
    constants |= {
        name: each.t for node in nodes if node.op_type == "Constant" for name in node.output for each in node.attribute
    }

    def is_false(name: str) -> bool:
        with suppress(KeyError, TypeError, ValueError):
            return not onnx.numpy_helper.to_array(constants[name]).any()
        return False

    for node in nodes:
        drops = node.op_type == "Dropout" and any(name and not is_false(name) for name in node.input[2:])
        if drops or any(each.name == "training_mode" and each.i for each in node.attribute):
            raise HarnessError(
                f"{source} uses {node.op_type} in training mode, so its scores would vary as with sampling. Call "
                "eval() on the model, and export it again."
            )


def _messages(message: Any) -> Iterator[Any]:
    """A protocol buffer and all that is nested in it: tensors also hide in attributes and subgraphs."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(child)

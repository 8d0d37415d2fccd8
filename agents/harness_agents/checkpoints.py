"""A checkpoint is one flat mapping of arrays. These put the parts of a trainer into it, and take them out."""

from collections.abc import Mapping
from typing import Any

from harness.common.arrays import Array


def prefixed(parts: Mapping[Any, Mapping[str, Array]]) -> dict[str, Array]:
    return {f"{prefix}.{name}": value for prefix, arrays in parts.items() for name, value in arrays.items()}


def part(checkpoint: Mapping[str, Array], prefix: object) -> dict[str, Array]:
    start = f"{prefix}."
    return {name.removeprefix(start): value.copy() for name, value in checkpoint.items() if name.startswith(start)}

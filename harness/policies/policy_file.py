"""Policy files: safetensors or ONNX, with a header that says what the policy is for and what it has seen."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors
import safetensors.numpy

from harness.common import files
from harness.common.errors import HarnessError, one_line
from harness.common.schema import Model
from harness.game.engine import Game
from harness.game.layouts import LayoutLike, layout_names, load_layout
from harness.policies import onnx_policy
from harness.policies.base import Policy
from harness.policies.declarations import check_spelling
from harness.policies.mixture import Member
from harness.policies.network import Architecture, Network, Observation
from harness.policies.provenance import Provenance, held_out_digests
from harness.policies.unstuck import Unstuck

MAX_BYTES = 32 * files.MEGABYTE
SUFFIXES = (".safetensors", ".onnx")
HEADER_KEY = "harness"
# These say which seeds a folder is to hold.
RUN_CONFIG, RUN_RESULT, CLONES = "config.json", "result.json", "clones.json"


class Header(Model):
    format: int = 1
    layout: str
    layout_digest: str
    rules: Literal["auto", "manual"]
    observation: Observation
    architecture: Architecture | None = None
    """An ONNX file has none: it holds its own graph."""
    unstuck: bool = False
    provenance: Provenance = Provenance()


@dataclass(frozen=True)
class PolicyFile:
    path: Path
    content: bytes
    header: Header

    @classmethod
    def read(cls, path: Path) -> PolicyFile:
        if path.suffix.lower() not in SUFFIXES:
            raise _not_a_policy(path, "its name ends in neither .safetensors nor .onnx")
        content = files.read_bytes(path, MAX_BYTES)
        if content.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x04\x95", b"\x80\x05\x95")) and content[8:9] != b"{":
            raise _not_a_policy(path, "it is a pickle")
        try:
            if path.suffix.lower() == ".onnx":
                metadata = onnx_policy.read_metadata(content, path)
            else:
                with safetensors.safe_open(path, "numpy") as opened:
                    metadata = opened.metadata() or {}
        except safetensors.SafetensorError as error:
            raise HarnessError(
                f"{path} is truncated or damaged ({error}). Copy it again or, in a run, delete it and repeat the run."
            ) from error
        try:
            stored = json.loads(metadata[HEADER_KEY])
        except (KeyError, ValueError, RecursionError) as error:
            raise HarnessError(
                f"{path} has no header to say what it is for. Write it with harness.save_policy."
            ) from error
        return cls(path, content, Header.parse(stored, path))

    def member(self, game: Game) -> Member:
        header, provenance = self.header, self.header.provenance
        if header.rules != game.rules:
            raise HarnessError(
                f"{self.path} was made for {header.rules} rules, not {game.rules}. Play it under {header.rules}."
            )
        policy: Policy
        if self.path.suffix.lower() == ".onnx":
            policy = onnx_policy.OnnxPolicy(self.content, header.observation, game, self.path)
            weights = files.digest(self.content)
        else:
            policy = network = self._network(game)
            weights = network.digest
        if weights in held_out_digests():
            provenance = provenance.model_copy(update={"held_out": True})
        if header.unstuck:
            policy = Unstuck(policy)
        if provenance.is_blank:
            provenance = provenance.model_copy(update={"undeclared": True})
        behaviour = header.stored(include={"observation", "architecture", "unstuck"}, exclude_none=True)
        return Member(policy, files.digest(weights, behaviour), provenance)

    def _network(self, game: Game) -> Network:
        if self.header.architecture is None:
            raise HarnessError(f"{self.path} names no architecture. Write it with harness.save_policy.")
        try:
            weights = safetensors.numpy.load(self.content)
        except (KeyError, TypeError, safetensors.SafetensorError) as error:
            raise HarnessError(f"{self.path} must hold float32 weights ({one_line(error)}).") from error
        network = Network(self.header.architecture, self.header.observation, weights)
        check_weights(network, game, self.path)
        return network


def check_weights(network: Network, game: Game, source: object) -> None:
    network.architecture.check_reads(network.observation)
    expected = network.architecture.weight_shapes(game.observation_type(network.observation)[0])
    for name in sorted(expected.keys() | network.weights.keys()):
        found = network.weights[name].shape if name in network.weights else None
        if found != expected.get(name):
            raise HarnessError(
                f"{source} has wrong shapes: its architecture needs {expected.get(name, 'no tensor')} for "
                f"{name!r}, and it holds {found or 'none'}."
            )
        if not np.isfinite(network.weights[name]).all():
            raise HarnessError(f"{source} has non-finite weights in {name}. Train with a lower learning rate.")


def encode(given: Network | Unstuck | bytes, game: Game, provenance: Provenance) -> bytes:
    """The content of a policy file, for a network or for the bytes of an ONNX model."""
    policy = given.inner if isinstance(given, Unstuck) else given
    header = Header(
        layout=game.layout.name,
        layout_digest=game.layout.digest,
        rules=game.rules,
        observation=policy.observation if isinstance(policy, Network) else onnx_policy.observation_of(policy),
        architecture=policy.architecture if isinstance(policy, Network) else None,
        unstuck=isinstance(given, Unstuck),
        provenance=provenance,
    )
    metadata = {HEADER_KEY: header.model_dump_json(exclude_none=True)}
    if not isinstance(policy, Network):
        return onnx_policy.with_metadata(policy, metadata)
    check_weights(policy, game, "The network")
    content = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in policy.weights.items()}, metadata)
    check_size(len(content))
    return content


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise HarnessError(
            f"This network is over the size limit of {MAX_BYTES >> 20} MiB for a policy. Use smaller layers."
        )


def save_policy(
    path: files.PathLike,
    policy: Network | files.PathLike,
    layout: LayoutLike,
    provenance: Provenance | None = None,
    rules: str | None = None,
) -> Path:
    """Write a policy file for an agent trained elsewhere: a `Network`, or the path of an ONNX model.

    Unless `provenance` gives its `partners` or its `data`, if only as empty, the policy is undeclared.
    """
    suffix = ".safetensors" if isinstance(policy, Network) else ".onnx"
    if Path(path).suffix != suffix:
        raise HarnessError(f"The name of this policy file must end in {suffix}, and {path} does not.")
    source = policy if isinstance(policy, Network) else files.read_bytes(Path(policy), MAX_BYTES)
    stated = provenance or Provenance()
    check_spelling(stated)
    if not stated.model_fields_set & {"partners", "data"} and not stated.held_out:
        stated = stated.model_copy(update={"undeclared": True})
    return files.write(Path(path), encode(source, Game(layout, rules), stated))


def place(folder: Path, layout: str, seed: int, suffix: str = SUFFIXES[0]) -> Path:
    """Where a run, an entry or a set of clones keeps one policy."""
    return folder / layout / f"seed{seed}{suffix}"


def stored_at(folder: Path, layout: str, seed: int) -> Path | None:
    """That policy's file, of whichever kind, if it is there."""
    return next(filter(Path.exists, (place(folder, layout, seed, suffix) for suffix in SUFFIXES)), None)


def suffix_of(content: bytes) -> str:
    """A safetensors file has its header's length, and then that header, as JSON."""
    return SUFFIXES[content[6:10] != b'\0\0{"']


def paths_in(folder: Path) -> list[Path]:
    """Every policy in such a folder, by layout and then by seed."""
    paths = (path for path in folder.glob("*/seed*") if path.suffix in SUFFIXES)
    return sorted(paths, key=lambda path: (path.parent.name, len(path.stem), path.stem))


def load_members(path: Path, game: Game, name: str) -> list[Member]:
    """The policy in a file, or all those of a folder that were made for the game's layout."""
    paths = paths_in(path) if path.is_dir() else [path]
    if not paths:
        raise HarnessError(f"{name} holds no policy. If it is a run, repeat its command to finish it.")
    if path.is_dir():
        _check_whole(path, name, game.layout.name)
    named = [each for each in paths if each.parent.name == game.layout.name]
    opened = [PolicyFile.read(each) for each in named or paths]
    fitting = [each for each in opened if each.header.layout_digest == game.layout.digest]
    if not fitting:
        made_for = list(dict.fromkeys(each.header.layout for each in opened))
        other = "this other kitchen named " if game.layout.name in made_for else ""
        first = opened[0].header
        packaged = first.layout in layout_names() and load_layout(first.layout).digest == first.layout_digest
        raise HarnessError(
            f"{name} was made for {', '.join(made_for)}, not for {other}{game.layout.name}. "
            f"Use --layout {first.layout if packaged else f'with the file of {first.layout}'}, or another policy."
        )
    return [each.member(game) for each in fitting]


def _check_whole(folder: Path, name: str, layout: str) -> None:
    """Some of the seeds of a run, or of a set of clones, must not pass for all of them."""
    promised = {path.parent.name: files.read_json(path) for path in folder.glob(f"*/{CLONES}")}
    if (folder / RUN_CONFIG).is_file() and isinstance(config := files.read_json(folder / RUN_CONFIG), dict):
        # From a finished run, the layouts that are not needed may have been deleted.
        finished = (folder / RUN_RESULT).exists()
        promised |= {each: config for each in config.get("layouts") or () if each == layout or not finished}
    for kitchen, promise in promised.items():
        seeds = promise.get("seeds") if isinstance(promise, dict) else None
        for seed in seeds if isinstance(seeds, list) else ():
            if not stored_at(folder, kitchen, seed):
                raise HarnessError(
                    f"{name} is not finished: it lacks seed {seed} on {kitchen}. Repeat its command to resume it, "
                    "or name one of its policy files."
                )


def _not_a_policy(path: Path, reason: str) -> HarnessError:
    return HarnessError(
        f"{path} is not a policy file: {reason}. Pickles and torch files can run code, so they are never "
        "loaded. Write the weights with harness.save_policy."
    )

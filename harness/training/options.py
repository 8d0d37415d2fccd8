"""The options of a run. Python calls, the command line and sweep files all take theirs from here."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, Field, dataclass, field
from typing import TYPE_CHECKING, Any

from harness.common.files import PathLike

if TYPE_CHECKING:
    from harness.game.layouts import LayoutLike
    from harness.training.scheduler import Watcher


@dataclass(frozen=True, kw_only=True)
class SharedOptions:
    """What only the caller may say, and never a sweep's file."""

    device: str = field(default="cpu", doc="Where to update the networks: cpu or cuda.")
    out: PathLike = field(default="runs", doc="Where runs' folders go.")
    workers: int | None = field(default=None, doc="How many processes to use. By default, one for each core.")
    allow_held_out: bool = field(
        default=False, doc="Allow training on the test games or their clones. It marks the policy for good."
    )
    trust_code: bool = field(default=False, doc="Run Python code that an entry or a file brings with it.")
    progress: Watcher | None = None


@dataclass(frozen=True)
class RunOptions(SharedOptions):
    agent: PathLike = field(default="bcd", doc="A name from `harness list agents`, or path/to/file.py:name.")
    partner: PathLike = field(default="bc_test", doc="The partner to be scored with.")
    _: KW_ONLY
    train_partner: PathLike | None = field(
        default=None,
        doc="The partner to train with. By default, bc_train or another that shares no games with --partner.",
    )
    layout: LayoutLike | Iterable[LayoutLike] = "cramped_room"
    seed: int = field(default=0, doc="The first training seed.")
    seeds: int = field(default=1, doc="How many seeds to train.")
    steps: int | None = field(default=None, doc="Environment steps for each policy.")
    preset: str | None = field(default=None, doc="A named set of settings, such as paper.")
    config: PathLike | None = field(default=None, doc="A TOML file of settings.")
    settings: Mapping[str, Any] | None = None
    episodes: int | None = field(default=None, doc="Evaluation episodes on each layout. By default, the protocol's.")


@dataclass(frozen=True)
class SweepOptions(SharedOptions):
    file: PathLike = field(doc="The sweep, as TOML.")
    _: KW_ONLY
    ray: str | None = field(default=None, doc="Work on the Ray cluster at this address instead.")


def typed_as(option: Field[Any]) -> Any:
    """The type of an option where people type it. Whatever is no number and no flag is text."""
    if option.type in (int, int | None, bool):
        return option.type
    return str | None if option.default is None else str


def takes[**Given, Options, Result](
    options: Callable[Given, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Given, Result]]:
    """Turn a function of one `options` object into a function of that object's fields."""

    def decorate(function: Callable[[Options], Result]) -> Callable[Given, Result]:
        def call(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
            return function(options(*arguments, **keywords))

        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(call, name, getattr(function, name))
        signature = inspect.signature(options, annotation_format=Format.STRING)
        vars(call)["__signature__"] = signature.replace(return_annotation=signature.empty)
        return call

    return decorate

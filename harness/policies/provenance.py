"""What a policy has learnt from, and the guard that keeps the test games out of training."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from pydantic import Field

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import Model

_TEST_DATA, _TEST_PARTNER = re.compile(r"(?<![a-z])test(?![a-z])", re.I), re.compile(r"\bbc_test\b", re.I)


class Provenance(Model):
    method: str = ""
    seed: int = Field(0, ge=0)
    steps: int = Field(0, ge=0, le=10**18)
    """Environment steps, those of any population included."""
    partners: tuple[str, ...] = ()
    """Every policy that it trained with."""
    data: tuple[str, ...] = ()
    """Every set of human games that it learnt from, itself or through a partner."""
    held_out: bool = False
    """It has seen the test games or their clones. Whatever trains with it inherits the mark."""

    @property
    def saw_test(self) -> bool:
        """By the mark, or by a declaration however it is spelt."""
        return self.held_out or any(map(_TEST_DATA.search, self.data)) or any(map(_TEST_PARTNER.search, self.partners))

    def including(self, sources: Iterable[Provenance]) -> Provenance:
        """This, with all that `sources` have seen."""
        everything = [self, *sources]
        seen = {
            "partners": tuple(sorted({name for each in everything for name in each.partners})),
            "data": tuple(sorted({name for each in everything for name in each.data})),
            "held_out": any(each.saw_test for each in everything),
        }
        return self.model_copy(update=seen)


@cache
def held_out_digests() -> frozenset[str]:
    """The weights of the protocol's partner, which count as held out under any name or header."""
    layouts = files.read_json(files.PACKAGE / "protocol_v1.json")["layouts"]
    return frozenset(digest for layout in layouts.values() for digest in layout["clones"])


class Use(NamedTuple):
    """A policy or a set of games that some code has loaded."""

    name: str
    provenance: Provenance
    digest: str = ""


_watchers: ContextVar[tuple[tuple[list[Use], bool], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(allow_held_out: bool) -> Iterator[list[Use]]:
    """Collect every policy and data set that the enclosed code loads, a plug-in's code too."""
    touched: list[Use] = []
    token = _watchers.set((*_watchers.get(), (touched, allow_held_out)))
    try:
        yield touched
    finally:
        _watchers.reset(token)


def touch(use: Use) -> None:
    """Tell whoever is watching."""
    for touched, allow_held_out in _watchers.get():
        if use.provenance.saw_test and not allow_held_out:
            raise HarnessError(
                f"{use.name} comes from the held-out test games, which are for final scores only. Train with "
                "bc_train, or pass --allow-held-out, which marks the policy as unranked for good."
            )
        touched.append(use)

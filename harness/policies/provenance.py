"""What a policy has learnt from."""

import re
from collections.abc import Iterable
from functools import cache

from pydantic import Field

from harness.common import files
from harness.common.schema import Model

NONE = "none"
"""Declares that there were no human games, or no partner."""
_TEST_DATA = re.compile(r"(?<![a-z])test(?![a-z])", re.I)
_TEST_PARTNER = re.compile(r"(?<![a-z])bc[\W_]*test(?![a-z])", re.I)
_CLONES = re.compile(r"\bbc_(train|test|fold_[ab])\b", re.I)


class Provenance(Model):
    method: str = ""
    seed: int = Field(0, ge=0)
    steps: int = Field(0, ge=0, le=10**18)
    """Environment steps, those of any population or parent included."""
    partners: tuple[str, ...] = ()
    """Every policy that it trained with."""
    data: tuple[str, ...] = ()
    """Every set of human games that it learnt from, itself or through a partner."""
    held_out: bool = False
    """It has seen the test games or their clones. Whatever trains with it inherits the mark."""
    undeclared: bool = Field(False, exclude_if=lambda value: not value)
    """It was trained elsewhere, or with such a policy, and nobody has said what that one saw."""

    @property
    def saw_test(self) -> bool:
        """By the mark, or by a declaration however it is spelt."""
        return self.held_out or any(map(_TEST_DATA.search, self.data)) or any(map(_TEST_PARTNER.search, self.partners))

    @property
    def saw_people(self) -> bool:
        return any(each.lower() != NONE for each in self.data) or any(map(_CLONES.search, self.partners))

    @property
    def names_sources(self) -> bool:
        """Whether it says anything of what was seen."""
        return bool(self.partners or self.data or self.held_out)

    @property
    def is_blank(self) -> bool:
        return not (self.method or self.steps or self.names_sources)

    def including(self, sources: Iterable[Provenance]) -> Provenance:
        """This, with all that `sources` have seen."""
        everything = [self, *sources]
        seen = {
            "partners": tuple(sorted({name for each in everything for name in each.partners})),
            "data": tuple(sorted({name for each in everything for name in each.data})),
            "held_out": any(each.saw_test for each in everything),
            "undeclared": any(each.undeclared for each in everything),
        }
        return self.model_copy(update=seen)

    def declared_as(self, declaration: Provenance) -> Provenance:
        """This record, with what its authors say. They can add to it, but not take from it."""
        undeclared = self.undeclared and not declaration.names_sources
        return self.including([declaration]).model_copy(update={"undeclared": undeclared})


@cache
def held_out_digests() -> frozenset[str]:
    """The weights of the protocol's partner, which count as held out under any name or header."""
    layouts = files.read_json(files.PACKAGE / "protocol_v1.json")["layouts"]
    return frozenset(digest for layout in layouts.values() for digest in layout["clones"])

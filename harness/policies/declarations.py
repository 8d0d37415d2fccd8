"""Checking what authors say that a policy has seen. A misspelt `bc_test` must not pass as some other partner."""

import difflib
import re
from collections.abc import Iterable

from harness.common.errors import HarnessError
from harness.policies import catalogue
from harness.policies.provenance import Provenance

SPLITS = ("train", "test", "fold_a", "fold_b")


def check_spelling(declared: Provenance, entries: Iterable[str] = ()) -> None:
    partners = [term.partition("@")[0] for name in declared.partners for term in name.split("+")]
    for name in partners:
        _check_name("partner", name, list(catalogue.items("partner")), list(entries))
    for name in declared.data:
        _check_name("set of games", name, list(SPLITS), [])


def _check_name(kind: str, name: str, known: list[str], entries: list[str]) -> None:
    """Entries' names are the users' own, and often differ by a letter. Only their punctuation can be a slip."""
    if name.strip().lower() in (*known, *entries):
        return
    bare, spellings = _bare(name), {_bare(each): each for each in known}
    similar = difflib.get_close_matches(bare, spellings, cutoff=0.75)
    meant = [spellings[each] for each in similar if abs(len(each) - len(bare)) <= 1]
    meant += [each for each in entries if _bare(each) == bare]
    if meant:
        raise HarnessError(
            f"The declared {kind} {name!r:.60} is nearly {meant[0]}. Spell it so or, if it is your own, give it a "
            "name that is less alike."
        )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:200].lower())

"""The registry of names. Plug-ins list theirs through the entry-point group `harness.plugins`.

Listing imports no NumPy and no torch: a catalogue holds only the paths of its targets.
"""

import logging
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Literal

from harness.common.errors import one_line, unknown
from harness.common.imports import is_built_in
from harness.game.layouts import layout_names, load_layout

GROUP = "harness.plugins"
Kind = Literal["agent", "partner"]


@dataclass(frozen=True)
class Item:
    kind: Kind
    name: str
    description: str
    target: str
    """`module:name`. For an agent, a `Learner` class. For a partner, a callable that takes a `Game` and
    gives a `Policy`, or else the `Path` of a folder of policy files."""


@cache
def items(kind: Kind) -> dict[str, Item]:
    return {item.name: item for item in _catalogue() if item.kind == kind}


def list_items(what: str) -> list[dict[str, str]]:
    """The name and description of all `agents`, `partners` or `layouts`."""
    if what == "layouts":
        return [{"name": name, "description": load_layout(name).description} for name in layout_names()]
    if what not in ("agents", "partners"):
        raise unknown("list", what, ("agents", "partners", "layouts"))
    listed = items("agent" if what == "agents" else "partner").values()
    return [{"name": item.name, "description": item.description} for item in listed]


def is_code(name: str) -> bool:
    """Whether `name` has the form `path/to/file.py:name`."""
    return name.rpartition(":")[0].endswith(".py") or name.endswith(".py")


@cache
def _catalogue() -> list[Item]:
    found: dict[tuple[str, str], Item] = {}
    # Built-in names come first, so that no plug-in can stand in for the protocol's partner.
    for plugin in sorted(entry_points(group=GROUP), key=lambda each: (not is_built_in(each.module), each.name)):
        try:
            listed = {(item.kind, item.name.lower()): item for item in plugin.load()}
            if taken := listed.keys() & found.keys():
                raise ValueError(f"the name {min(taken)[1]} is taken")
            found |= {key: Item(item.kind, key[1], item.description, item.target) for key, item in listed.items()}
        except Exception as error:
            message = "The plug-in %s (%s) is broken and was skipped: %s"
            logging.getLogger("harness").warning(message, plugin.name, plugin.value, one_line(error))
    return list(found.values())

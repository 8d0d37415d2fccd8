"""The registry of names. Plug-ins list theirs through the entry-point group `harness.plugins`.

Listing imports no NumPy and no torch: a catalogue holds only the paths of its targets.
"""

import importlib.util
import logging
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

from harness.common import files
from harness.common.errors import HarnessError, one_line, unknown
from harness.game.layouts import layout_names, load_layout

GROUP = "harness.plugins"
Kind = Literal["agent", "partner"]
_BUILT_IN = ("harness", "harness_agents", "harness_partners")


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


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] in _BUILT_IN


def resolve(kind: Kind, name: str) -> tuple[Any, str]:
    """The object that a registered name or `file.py:name` stands for, and a digest of its source."""
    if is_code(name):
        if name.endswith(".py"):
            raise HarnessError(f"Say which {kind} in the file to use, as in {name}:NAME.")
        path, _, attribute = name.rpartition(":")
        return load_from_file(Path(path), attribute)
    if name.lower() not in items(kind):
        raise unknown(kind, name, items(kind))
    target = items(kind)[name.lower()].target
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:
        raise HarnessError(f"The {kind} {name} is broken ({one_line(error)}). Fix or remove its plug-in.") from error
    module = sys.modules[target.partition(":")[0]]
    # A plug-in may be edited in place. Our learners may change with a version, but the protocol freezes our partners.
    source = b"" if is_built_in(module.__name__) else Path(module.__file__ or "").read_bytes()
    return found, files.digest(target, source, sys.modules["harness"].__version__ if kind == "agent" else "")


def load_from_file(path: Path, attribute: str) -> tuple[Any, str]:
    import cloudpickle

    source = files.read_bytes(path, files.MEGABYTE)
    name = f"harness_file_{files.digest(source, str(path.resolve()))[:16]}"
    if name not in sys.modules:
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
        module.__file__, sys.modules[name] = str(path), module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise HarnessError(f"{path} failed to load ({one_line(error)}).") from error
        # Workers cannot import this module, and may not see the file.
        cloudpickle.register_pickle_by_value(module)
    defined = vars(sys.modules[name])
    if attribute not in defined:
        own = (key for key, value in defined.items() if getattr(value, "__module__", None) == name)
        raise unknown(f"name in {path}:", attribute, own)
    return defined[attribute], files.digest(attribute, source)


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

"""Does your agent cook well with a person it has never met?

Names are imported on first use, so that `import harness` and `harness --help` stay instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wrapt import when_imported

if TYPE_CHECKING:
    from harness.api import *  # noqa: F403

__version__ = "0.1.0"

_HOMES = {
    "common.errors": ("CheckError", "HarnessError"),
    "game.engine": ("Game",),
    "game.layouts": ("load_layout",),
    "policies.base": ("Policy",),
    "policies.catalogue": ("Item", "list_items"),
    "policies.loading": ("load_policy",),
    "policies.network": ("Architecture", "Network"),
    "policies.provenance": ("Provenance",),
    "episodes.rollout": ("Rollout",),
    "training.learner": ("Context", "Learner", "Trainer"),
    "training.cloning": ("clone",),
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(f"harness.{_MODULE_OF[name]}"), name)

"""Does your agent cook well with a person it has never met?

Each name is imported on its first use, so that `import harness` and `harness --help` stay instant.
__init__.pyi lists them all.
"""

from types import ModuleType

import lazy_loader
from wrapt import when_imported

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@when_imported("pettingzoo")
def _register_with_pettingzoo(pettingzoo: ModuleType) -> None:
    pettingzoo.register("aec", "harness/overcooked-v0", entry_point="harness:env")
    pettingzoo.register("parallel", "harness/overcooked-v0", entry_point="harness:parallel_env")


@when_imported("gymnasium")
def _register_with_gymnasium(gymnasium: ModuleType) -> None:
    gymnasium.register("harness/overcooked-v0", entry_point="harness:gym_env")

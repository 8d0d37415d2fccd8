"""Loading Python that the user has named or installed, and knowing later whether it is still the same."""

import ast
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from harness.common import files
from harness.common.errors import HarnessError, one_line, unknown
from harness.policies import catalogue
from harness.policies.provenance import Use, touch, watching


class Code(NamedTuple):
    target: Any
    digest: str
    """Of its source, and of all that it loaded when it was imported."""
    uses: tuple[Use, ...]


# Python imports a module only once, so what the import loaded must be remembered.
_uses_of_module: dict[str, list[Use]] = {}


def resolve(kind: catalogue.Kind, name: str) -> Code:
    """What a registered name or `file.py:name` stands for."""
    if catalogue.is_code(name):
        if name.endswith(".py"):
            raise HarnessError(f"Say which {kind} in the file to use, as in {name}:NAME.")
        path, _, attribute = name.rpartition(":")
        return from_file(Path(path), attribute)
    if name.lower() not in catalogue.items(kind):
        raise unknown(kind, name, catalogue.items(kind))
    target = catalogue.items(kind)[name.lower()].target
    module = target.partition(":")[0]
    with _importing(module, f"The {kind} {name} is broken"):
        found = pkgutil.resolve_name(target)
    # The protocol freezes how our own partners play, whatever becomes of their source.
    frozen = kind == "partner" and catalogue.is_built_in(module)
    return _code(found, module, target, "" if frozen else package_digest(module))


def from_file(path: Path, attribute: str) -> Code:
    import cloudpickle

    source, folder = files.read_bytes(path, files.MEGABYTE), path.resolve().parent
    name = f"harness_file_{files.digest(source, str(path.resolve()))[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        sys.path.insert(0, str(folder))
        try:
            with _importing(name, f"{path} failed to load"):
                exec(compile(source, path, "exec"), vars(module))
        except HarnessError:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(folder))
    beside = _imported_from(folder, source, {})
    for each in sys.modules.keys() & {name, *beside}:
        cloudpickle.register_pickle_by_value(sys.modules[each])  # workers may not see these files
    defined = vars(sys.modules[name])
    if attribute not in defined:
        own = (key for key, value in defined.items() if getattr(value, "__module__", None) == name)
        raise unknown(f"name in {path}:", attribute, own)
    return _code(defined[attribute], name, attribute, source, *(beside[each] for each in sorted(beside)))


def package_digest(module: str) -> str:
    """A hash of the source of the whole package that a loaded module belongs to."""
    top = sys.modules[module.partition(".")[0]]
    folders = map(Path, getattr(top, "__path__", ()))
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))] or [Path(top.__file__ or "")]
    return files.digest(*(path.read_bytes() for path in paths))


def _code(target: Any, module: str, *source: object) -> Code:
    uses = tuple(_uses_of_module.get(module, ()))
    for use in uses:
        touch(use)
    return Code(target, files.digest(*source, [use.digest for use in uses]), uses)


@contextmanager
def _importing(module: str, failure: str) -> Iterator[None]:
    try:
        with watching(allow_held_out=True) as uses:
            yield
    except (Exception, SystemExit) as error:
        raise HarnessError(f"{failure} ({one_line(error)}).") from error
    _uses_of_module.setdefault(module, uses)


def _imported_from(folder: Path, source: bytes, found: dict[str, bytes]) -> dict[str, bytes]:
    """The source of each module in `folder` that `source` imports, directly or not."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dotted = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            for name in {each.partition(".")[0] for each in dotted if each and not catalogue.is_built_in(each)}:
                paths = [*folder.glob(f"{name}.py"), *sorted(folder.glob(f"{name}/**/*.py"))]
                if paths and name not in found:
                    found[name] = b"\n".join(path.read_bytes() for path in paths)
                    for path in paths:
                        with suppress(SyntaxError):  # in a file that was never imported
                            _imported_from(folder, path.read_bytes(), found)
    return found

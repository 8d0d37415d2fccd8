"""Running users' Python, with the modules that it imports, apart from everything else in the process.

Python keeps one module for each name, for good. So two plug-ins could not each have a `helper.py`, an edit would not
be seen, and a worker would read whatever the disk holds by then. A `Namespace` has a table of modules of its own,
and remembers the source that it ran: that is what is hashed, kept with a run, and sent to workers.
"""

import ast
import builtins
import importlib
import importlib.util
import io
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial, reduce
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakSet

from harness.common import files
from harness.common.errors import blaming

MAIN = "__plugin__"
BUILT_IN = ("harness", "harness_agents", "harness_partners")
_NAMESPACE = "__namespace__"
_TAG_LENGTH = 9
_live: WeakSet[Namespace] = WeakSet()


class Source(NamedTuple):
    path: str
    content: bytes
    folders: tuple[str, ...] = ()
    """Where its submodules are, if it is a package."""


class Namespace:
    def __init__(self, folder: str, sources: Mapping[str, Source], package: str = "") -> None:
        """Imports are looked for in `folder` first. Those of `package` count as the user's, wherever it lies."""
        self.folder, self.sources, self.package = folder, dict(sources), package
        self.libraries: set[str] = set()
        """The top-level names that it imports and that are not the user's."""
        self.needs_disk = False
        """Running it read files, which another machine may not have."""
        self.modules: dict[str, ModuleType] = {}
        self._token = uuid.uuid4().hex
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(import_module=self.import_module, __getattr__=partial(getattr, importlib))
        _live.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._token, self.folder, tuple(self.sources.items()), self.package)

    @staticmethod
    def holding(thing: object) -> Namespace | None:
        """The one in which a class or a function is found by its name."""
        module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
        if isinstance(module, str) and isinstance(name, str) and is_users(vars(sys.modules.get(module, sys))):
            for namespace in list(_live):
                with suppress(AttributeError):
                    if _member(namespace.modules.get(_plain(module)), name) is thing:
                        return namespace
        return None

    def again(self) -> Namespace:
        """The same source, with none of it run yet."""
        return Namespace(self.folder, self.sources, self.package)

    def find(self, module: str, name: str) -> Any:
        return _member(self.import_module(module), name)

    def twin_of(self, thing: Any) -> Any:
        """What this namespace has in the place of another one's class or function."""
        return self.find(_plain(thing.__module__), thing.__qualname__)

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package and _plain(package))
        if name in self.modules:
            return self.modules[name]
        parent, _, last = name.rpartition(".")
        if not self._source(name):
            return self._importlib if name == "importlib" else importlib.import_module(name)
        if parent:
            self.import_module(parent)
        if name not in self.modules:  # its package may have imported it
            self._run(name)
        if parent and last not in vars(self.modules[parent]):
            setattr(self.modules[parent], last, self.modules[name])
        return self.modules[name]

    def read_remaining_imports(self) -> None:
        """Add the source of modules that are imported only inside functions."""
        names = list(self.sources)
        for name in names:
            package = name if self.sources[name].folders else name.rpartition(".")[0]
            for imported in _imports_in(self.sources[name].content, package):
                self._source(imported)
            names += [each for each in self.sources if each not in names]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """What `import` does in the user's modules."""
        if level:
            name = importlib.util.resolve_name("." * level + name, _plain(globals["__package__"]))
        top = name.partition(".")[0]
        if not self._source(top):
            module = builtins.__import__(name, globals, locals, fromlist)
            return self._importlib if module is importlib else module
        module = self.import_module(name)
        for member in fromlist or ():
            if not hasattr(module, member) and self._source(f"{name}.{member}"):
                self.import_module(f"{name}.{member}")
        return module if fromlist else self.import_module(top)

    def _run(self, name: str) -> None:
        import cloudpickle

        source, (top, dot, rest) = self.sources[name], name.partition(".")
        # The tag keeps the name clear of the process's own modules.
        spec = ModuleSpec(f"{top}_{files.digest(self.sources[top].path)}"[: len(top) + _TAG_LENGTH] + dot + rest, None)
        spec.submodule_search_locations = list(source.folders) or None
        module = self.modules[name] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        own_builtins = vars(builtins) | {"__import__": self._import, _NAMESPACE: self}
        vars(module).update(__file__=source.path, __builtins__=own_builtins)
        cloudpickle.register_pickle_by_value(module)  # for what `pickled` cannot name
        try:
            exec(compile(source.content, source.path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self.modules[name]
            raise

    def _source(self, name: str) -> Source | None:
        """A module's source, if it is the user's."""
        parent = name.rpartition(".")[0]
        if name in self.sources or name in self.libraries:
            return self.sources.get(name)
        if parent:
            package = self._source(parent)
            spec = PathFinder.find_spec(name.rpartition(".")[2], list(package.folders)) if package else None
        elif not (spec := self._top_level(name)):
            self.libraries.add(name)
        if not spec or not (spec.origin or ".py").endswith(".py"):
            return None
        folders = tuple(spec.submodule_search_locations or ())
        content = Path(spec.origin).read_bytes() if spec.origin else b""
        return self.sources.setdefault(name, Source(spec.origin or folders[0], content, folders))

    def _top_level(self, name: str) -> ModuleSpec | None:
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if name in (*BUILT_IN, "__main__") or name in sys.stdlib_module_names:
            return None
        if loaded and is_installed(loaded) and name != self.package:
            return None
        spec = PathFinder.find_spec(name, [self.folder, *sys.path])
        if not (spec and spec.origin):
            with suppress(ImportError, ValueError):  # an editable install may have a finder of its own
                spec = importlib.util.find_spec(name) or spec
        if not spec or name == self.package:
            return spec
        places = list(spec.submodule_search_locations or [spec.origin or ""])
        return None if any(is_installed(each) or _has_compiled_parts(each) for each in places) else spec


def is_users(module_globals: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a module that a `Namespace` ran."""
    own_builtins = module_globals.get("__builtins__")
    return isinstance(own_builtins, dict) and _NAMESPACE in own_builtins


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] in BUILT_IN


def is_installed(path: str) -> bool:
    """Whether a file is part of Python or of an installed library."""
    return "site-packages" in path or "dist-packages" in path or path.startswith(sysconfig.get_path("stdlib"))


def without_comments(content: bytes) -> str:
    """Source with no comments, docstrings or layout of its own."""
    tree = _parsed(content)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _does_nothing(each)] or [ast.Pass()]
    return ast.unparse(tree)


def pickled(value: object, shared_disk: bool = True) -> bytes:
    """For another process. Users' classes and functions go as their source, which is run there."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, ModuleType) and is_users(vars(thing)):
                namespace, place = vars(thing)["__builtins__"][_NAMESPACE], (_plain(thing.__name__), "")
            elif callable(thing) and (namespace := Namespace.holding(thing)):
                place = (_plain(thing.__module__), thing.__qualname__)
            else:
                return super().reducer_override(thing)
            if namespace.needs_disk and not shared_disk:
                return super().reducer_override(thing)
            return _found, (namespace, *place)

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


@lru_cache(maxsize=8)
def _arrived(token: str, folder: str, sources: tuple[tuple[str, Source], ...], package: str) -> Namespace:
    return Namespace(folder, dict(sources), package)


def _found(namespace: Namespace, module: str, name: str) -> Any:
    with blaming("A plug-in, loaded again in a worker,"):
        if MAIN in namespace.sources:
            namespace.import_module(MAIN)
        return namespace.find(module, name)


def _member(module: object, name: str) -> Any:
    return reduce(getattr, name.split(".") if name else (), module)


def _plain(tagged: str) -> str:
    top, dot, rest = tagged.partition(".")
    return top[:-_TAG_LENGTH] + dot + rest


def _parsed(content: bytes) -> ast.AST:
    try:
        return ast.parse(content)
    except SyntaxError:  # it has not run, and will fail if it does
        return ast.Constant(content)


def _does_nothing(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _imports_in(content: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(_parsed(content)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{each.name}" for each in node.names)


@cache
def _has_compiled_parts(place: str) -> bool:
    """Such a package, like a torch built from source, cannot be run twice in one process."""
    regular = Path(place, "__init__.py").exists()
    return regular and any(
        name.endswith(tuple(EXTENSION_SUFFIXES)) for *_, names in Path(place).walk() for name in names
    )

"""Loading Python that the user has named or installed, and knowing later whether it is still the same."""

import importlib
import importlib.metadata
import importlib.util
import os
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.common import files, imports
from harness.common.errors import HarnessError, one_line, unknown
from harness.common.imports import MAIN, Namespace, Source
from harness.policies import catalogue
from harness.policies.usage import Use, record_use, watching

# What these read, Python does not see.
_READERS = {"ctypes", "cv2", "h5py", "multiprocessing", "onnxruntime", "polars", "pyarrow", "safetensors", "sqlite3"}
_READERS |= {"http", "httpx", "requests", "socket", "subprocess", "urllib"}


@dataclass(frozen=True)
class Code:
    target: Any
    digest: str
    """Of its source without comments, and of all that it loaded when it was imported."""
    uses: tuple[Use, ...] = ()
    sources: Mapping[str, bytes] = field(default_factory=dict)
    """The user's files, by their paths from the place of import. Our own code has none."""
    folder: str = os.curdir
    unseen_readers: tuple[str, ...] = ()
    """Libraries that it imports, and through which it may read data unseen."""


def resolve(kind: catalogue.Kind, name: str) -> Code:
    """What a registered name or `file.py:name` stands for. Users' code is run anew, as it is on disk."""
    if catalogue.is_code(name):
        if name.endswith(".py"):
            raise HarnessError(f"Say which {kind} in the file to use, as in {name}:NAME.")
        path, _, attribute = name.rpartition(":")
        return from_file(Path(path), attribute)
    if name.lower() not in catalogue.items(kind):
        raise unknown(kind, name, catalogue.items(kind))
    target = catalogue.items(kind)[name.lower()].target
    module, _, attribute = target.partition(":")
    if imports.is_built_in(module):
        # Behaviour versions stand for our own source. Protocol v1 pins the form of this digest.
        return Code(pkgutil.resolve_name(target), files.digest(target, "", []))
    return _load(Namespace(os.curdir, {}, module.partition(".")[0]), module, attribute, f"The {kind} {name}")


def from_file(path: Path, attribute: str, byte_for_byte: bool = False) -> Code:
    """With `byte_for_byte`, the digest is of the file as it is: an entry's stored scores depend on it."""
    content, folder = files.read_bytes(path, files.MEGABYTE), str(path.resolve().parent)
    sys.path.insert(0, folder)  # for a pickle that names one of the user's modules
    try:
        code = _load(Namespace(folder, {MAIN: Source(str(path.resolve()), content)}), MAIN, attribute, str(path))
    finally:
        sys.path.remove(folder)
    if not byte_for_byte:
        return code
    return replace(code, digest=files.digest(attribute, content, [use.digest for use in code.uses]))


def _load(namespace: Namespace, module: str, attribute: str, label: str) -> Code:
    importlib.invalidate_caches()
    try:
        with watching(allow_held_out=True) as usage:
            defined = namespace.import_module(module)
    except (Exception, SystemExit) as error:
        raise HarnessError(f"{label} failed to load ({one_line(error)}).") from error
    try:
        target = namespace.find(module, attribute)
    except AttributeError:
        own = (key for key, value in vars(defined).items() if getattr(value, "__module__", None) == defined.__name__)
        raise unknown(f"name in {label}:", attribute, own) from None
    for use in usage.uses:
        record_use(use)
    namespace.read_remaining_imports()
    text = {name: imports.without_comments(source.content) for name, source in namespace.sources.items()}
    modules = {source.path for source in namespace.sources.values()}
    data = [files.path_digest(Path(each)) for each in usage.inputs if each not in modules]
    namespace.needs_disk = bool(data)
    libraries = {name: _library_digest(name) for name in namespace.libraries - _unhashed_libraries()}
    return Code(
        target,
        files.digest(module, attribute, text, data, libraries, _environment(text), [use.digest for use in usage.uses]),
        tuple(usage.uses),
        dict(_source_files(namespace)),
        namespace.folder,
        tuple(sorted(namespace.libraries & _READERS)),
    )


def _source_files(namespace: Namespace) -> Iterator[tuple[str, bytes]]:
    for name, source in namespace.sources.items():
        if source.path.endswith(".py"):
            packages = name.split(".") if source.folders else name.split(".")[:-1]
            yield "/".join([*packages, Path(source.path).name]), source.content


def _environment(text: Mapping[str, str]) -> dict[str, str | None]:
    """The environment variables that the source reads by name."""
    named = re.findall(r"\b(?:environ\[|environ\.get\(|getenv\()'(\w+)'", "\n".join(text.values()))
    return {name: os.environ.get(name) for name in named}


def _library_digest(name: str) -> str:
    """A helper that was installed with pip changes without any file of the user's."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            folders = map(Path, spec.submodule_search_locations or ())
            paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))] or [Path(spec.origin or "")]
            return files.digest(*map(files.path_digest, paths))
    return ""


@cache
def _unhashed_libraries() -> set[str]:
    """Python itself, and what the harness runs on. As for our own learners, upgrading them makes no new run."""
    required = importlib.metadata.requires("overcooked-harness") or ()
    names = {re.split(r"[^\w-]", each)[0].replace("-", "_") for each in required}
    return {*names, *sys.stdlib_module_names, *imports.BUILT_IN, "__main__"}

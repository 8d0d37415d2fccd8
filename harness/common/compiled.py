"""The one way that Numba is called."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching, cgutils
from numba.extending import intrinsic

from harness.common import files

# Kernels write into arrays that their callers own. With no allocation, reference counting (`_nrt`) can go,
# and it would cost more than the rules do.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    return cast(Function, cached(numba.njit(**_OPTIONS)(function)))


def cached(compiled: Any) -> Any:
    """Numba's `cache=True`, but keyed by all the source that went in, and never the cause of a failure."""
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = _Cache(compiled.py_func)
    return compiled


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, as a part of each of them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def copy_row(typing_context: Any, source: Any, target: Any) -> Any:
    """In a kernel, copy one contiguous array over the start of another, with `memcpy`.

    Slice assignment would allocate in case the two overlap, and for the same reason a loop is barely vectorised.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin, destination = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        cgutils.raw_memcpy(builder, destination.data, origin.data, origin.nitems, source.dtype.bitwidth // 8)

    if source.layout == target.layout == "C" and source.dtype == target.dtype:
        return numba.void(source, target), generate
    return None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own key misses the functions and constants that a kernel takes from other files."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = _source_digest(Path(function.__code__.co_filename))
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


@cache
def _source_digest(path: Path) -> str:
    """Of a file, and of each of our own modules that it imports, directly or not."""
    reached = [path]
    for each in reached:
        reached += [other for other in dict.fromkeys(_read(each)[1]) if other not in reached]
    return files.digest(*(_read(each)[0] for each in reached))


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's source, and the files of ours that it imports at its top level."""
    source, imported = path.read_bytes(), []
    for package, members in re.findall(r"^from (harness[\w.]*) import (.*)", source.decode(), re.M):
        for name in (package, *(f"{package}.{member}" for member in re.findall(r"\w+", members))):
            if file := getattr(sys.modules.get(name), "__file__", None):
                imported.append(Path(file))
    return source, imported

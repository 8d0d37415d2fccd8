"""The one way that Numba is called."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels write into arrays that their callers own. With no allocation, reference counting (`_nrt`) can go,
# and it would cost more than the rules do.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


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

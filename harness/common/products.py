"""A matrix product for kernels to call.

Our networks are so small that a library's cost for each call rivals the arithmetic, and Python's lock between the
calls keeps a second core idle. Inside a kernel, a whole layer or a whole sequence is one call.
"""

import math
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from harness.common.arrays import Floats
from harness.common.compiled import inlined

# A block of the result stays in registers: 16 of AVX-512's, or 8 of AVX2's.
_WIDE, _NARROW = 64, 16
_WIDE_ROWS, _NARROW_ROWS = (4, 8) if binding.get_host_cpu_features().get("avx512f") else (1, 4)


def empty(*shape: int) -> Floats:
    """An array that starts on a cache line. In NumPy's own, each of the widest loads and stores straddles two."""
    size = math.prod(shape)
    room = np.empty(size + _NARROW, np.float32)
    start = -room.__array_interface__["data"][0] // 4 % _NARROW
    return room[start : start + size].reshape(shape)


def filled(content: Floats | float, *shape: int) -> Floats:
    """The same, with a copy of an array, or with one number in `shape`."""
    out = empty(*(shape or np.shape(content)))
    out[...] = content
    return out


@inlined
def add_product(a: Floats, b: Floats, out: Floats) -> None:
    """out += a @ b, in float32. The rows of `b` and `out` must be contiguous, and nothing checks the shapes."""
    whole = b.shape[1] - b.shape[1] % _WIDE
    for column in range(0, whole, _WIDE):
        for row in range(0, len(a), _WIDE_ROWS):
            _wide_block(a, b, out, row, column)
    for column in range(whole, b.shape[1], _NARROW):
        for row in range(0, len(a), _NARROW_ROWS):
            _narrow_block(a, b, out, row, column)


@inlined
def add_scaled(factor: np.float32, line: Floats, out: Floats) -> None:
    """out += factor * line, for contiguous float32 rows of one length."""
    whole = len(out) - len(out) % _WIDE
    for column in range(0, whole, _WIDE):
        _add_wide(factor, line, out, column)
    for column in range(whole, len(out)):
        out[column] += factor * line[column]


@intrinsic  # type: ignore[untyped-decorator]
def _add_wide(typing_context: Any, factor: Any, line: Any, out: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), _WIDE)
        source, target = (
            builder.bitcast(
                builder.gep(context.make_array(kind)(context, builder, each).data, arguments[3:]), vector.as_pointer()
            )
            for kind, each in zip(signature.args[1:3], arguments[1:3], strict=True)
        )
        scaled = builder.fmul(
            _repeated(builder, arguments[0], _WIDE), builder.load(source, align=4), flags=["contract"]
        )
        builder.store(builder.fadd(scaled, builder.load(target, align=4), flags=["contract"]), target, align=4)

    if line.dtype == out.dtype == numba.float32 and line.layout == out.layout == "C":
        return numba.void(numba.float32, line, out, numba.intp), generate
    return None


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    blank, first = (ir.Constant(ir.VectorType(kind, lanes), None) for kind in (value.type, ir.IntType(32)))
    return builder.shuffle_vector(builder.insert_element(blank, value, ir.IntType(32)(0)), blank, first)


def _block(rows: int, lanes: int) -> Any:
    """Numba keeps no array in registers, so this writes LLVM's vectors. A narrow block may overhang the last column."""
    index, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (first_row, column) = signature.args[:3], arguments[3:]
        arrays = [
            context.make_array(kind)(context, builder, each) for kind, each in zip(kinds, arguments, strict=False)
        ]
        (height, depth), (_, width) = (cgutils.unpack_tuple(builder, each.shape) for each in arrays[:2])

        def at(which: int, *place: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], place)

        repeated = partial(_repeated, builder, lanes=lanes)

        def call(name: str, result: Any, *given: Any) -> Any:
            kind = ir.FunctionType(result, [each.type for each in given])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), given)

        numbers = ir.Constant(ir.VectorType(index, lanes), [*map(index, range(lanes))])
        mask = builder.icmp_signed(
            "<", numbers, repeated(builder.sub(width, column) if lanes == _NARROW else index(lanes))
        )

        def load(pointer: Any) -> Any:
            return call(f"masked.load.v{lanes}f32.p0", vector, pointer, ir.IntType(32)(4), mask, vector(None))

        # Rows past the end repeat the last.
        last = builder.sub(height, index(1))
        own = [builder.add(first_row, index(each)) for each in range(rows)]
        own = [builder.select(builder.icmp_signed("<", each, last), each, last) for each in own]
        sums = [cgutils.alloca_once_value(builder, load(at(2, row, column))) for row in own]
        with cgutils.for_range(builder, depth) as loop:
            line = load(at(1, loop.index, column))
            for row, total in zip(own, sums, strict=True):
                factor = repeated(builder.load(at(0, row, loop.index)))
                builder.store(call(f"fmuladd.v{lanes}f32", vector, factor, line, builder.load(total)), total)
        for row, total in zip(own, sums, strict=True):
            stored = builder.load(total), at(2, row, column), ir.IntType(32)(4), mask
            call(f"masked.store.v{lanes}f32.p0", ir.VoidType(), *stored)

    @intrinsic  # type: ignore[untyped-decorator]
    def block(typing_context: Any, a: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
        if a.dtype == b.dtype == out.dtype == numba.float32 and b.layout == out.layout == "C":
            return numba.void(a, b, out, numba.intp, numba.intp), generate
        return None

    return block


_wide_block, _narrow_block = _block(_WIDE_ROWS, _WIDE), _block(_NARROW_ROWS, _NARROW)

"""Matrix products for kernels to call.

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

from harness.common.arrays import Array, Floats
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
def add_weighted_rows(factors: Floats, rows: Array, matrix: Floats, out: Floats) -> None:
    """out += factors @ matrix[rows]"""
    whole = len(out) - len(out) % _WIDE
    for column in range(0, whole, _WIDE):
        _from_rows(factors, rows, matrix, out, column)
    for column in range(whole, len(out)):
        for entry in range(len(rows)):
            out[column] += factors[entry] * matrix[rows[entry], column]


@inlined
def add_to_rows(factors: Floats, rows: Array, matrix: Floats, line: Floats) -> None:
    """matrix[rows] += outer(factors, line)"""
    whole = len(line) - len(line) % _WIDE
    for column in range(0, whole, _WIDE):
        _to_rows(factors, rows, matrix, line, column)
    for column in range(whole, len(line)):
        for entry in range(len(rows)):
            matrix[rows[entry], column] += factors[entry] * line[column]


@inlined
def add_line(line: Floats, out: Floats) -> None:
    for column in range(len(out)):
        out[column] += line[column]


def _chosen_rows(writes_rows: bool) -> Any:
    """One wide part of the line stays in registers while the rows go by."""
    vector = ir.VectorType(ir.FloatType(), _WIDE)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        at, column = _pointers(context, builder, signature.args[:4], arguments), arguments[4]
        own = builder.bitcast(at(3, column), vector.as_pointer())
        line = cgutils.alloca_once_value(builder, builder.load(own, align=4))
        with cgutils.for_range(
            builder, context.make_array(signature.args[1])(context, builder, arguments[1]).nitems
        ) as loop:
            factor = _repeated(builder, builder.load(at(0, loop.index)), _WIDE)
            row = builder.bitcast(at(2, builder.zext(builder.load(at(1, loop.index)), column.type), column), own.type)
            source, target = (line, row) if writes_rows else (row, line)
            scaled = builder.fmul(factor, builder.load(source, align=4), flags=["contract"])
            builder.store(builder.fadd(scaled, builder.load(target, align=4), flags=["contract"]), target, align=4)
        if not writes_rows:
            builder.store(builder.load(line), own, align=4)

    @intrinsic  # type: ignore[untyped-decorator]
    def chosen_rows(typing_context: Any, factors: Any, rows: Any, matrix: Any, line: Any, column: Any) -> Any:
        if matrix.layout == line.layout == "C" and rows.dtype == numba.uint32:
            return numba.void(factors, rows, matrix, line, numba.intp), generate
        return None

    return chosen_rows


def _pointers(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    """A function from an argument's number, and a place in that array, to a pointer."""
    arrays = [context.make_array(kind)(context, builder, each) for kind, each in zip(kinds, arguments, strict=False)]
    return lambda which, *place: cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], place)


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    blank, first = (ir.Constant(ir.VectorType(kind, lanes), None) for kind in (value.type, ir.IntType(32)))
    return builder.shuffle_vector(builder.insert_element(blank, value, ir.IntType(32)(0)), blank, first)


def _block(rows: int, lanes: int) -> Any:
    """Numba keeps no array in registers, so this writes LLVM's vectors. A narrow block may overhang the last column."""
    index, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        at, (first_row, column) = _pointers(context, builder, signature.args[:3], arguments), arguments[3:]
        shapes = (context.make_array(signature.args[each])(context, builder, arguments[each]).shape for each in (0, 1))
        (height, depth), (_, width) = (cgutils.unpack_tuple(builder, each) for each in shapes)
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
_from_rows, _to_rows = _chosen_rows(writes_rows=False), _chosen_rows(writes_rows=True)

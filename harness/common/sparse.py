"""Rows that are mostly zeros. Nine numbers in ten of a grid are, and a first layer need not multiply those."""

from dataclasses import dataclass, replace

import numpy as np

from harness.common.arrays import Array, Floats, Ints
from harness.common.compiled import copy_row, kernel
from harness.common.products import add_line, add_to_rows, add_weighted_rows, empty, filled

# With more than this share of numbers that are not zero, a dense product is as fast.
_MOST_FILLED = 0.2


@dataclass(frozen=True)
class SparseRows:
    """A matrix, as the entries of each row that are not zero, plus one `shift` that is added to every row."""

    starts: Ints
    ends: Ints
    columns: Array
    values: Floats
    shift: Floats

    @classmethod
    def of(cls, rows: Array, columns: Ints, scale: Floats, shift: Floats) -> SparseRows | None:
        """`rows[:, columns] * scale + shift`, or None if those columns are too full."""
        room = int(_MOST_FILLED * len(rows) * len(columns)) + len(columns)
        bounds, places, values = (
            np.zeros(len(rows) + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
        )
        fits = _collect(rows, columns.view(np.uint64), scale, bounds, places, values)
        return cls(bounds[:-1], bounds[1:], places, values, shift) if fits else None

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | slice) -> SparseRows:
        return replace(self, starts=self.starts[rows], ends=self.ends[rows])

    def activated(self, weight: Floats, bias: Floats) -> Floats:
        """relu(self @ weight.T + bias)"""
        out, matrix = empty(len(self), len(bias)), filled(weight.T)
        _multiply(self.starts, self.ends, self.columns, self.values, matrix, bias + weight @ self.shift, out)
        return out

    def gradients(self, of_output: Floats) -> tuple[Floats, Floats]:
        """Those of such a layer's weight and bias, given that of what went into its ReLU."""
        found = filled(0, len(self.shift) + 1, of_output.shape[1])
        _scatter(self.starts, self.ends, self.columns, self.values, of_output, found)
        of_weight = np.outer(found[-1], self.shift)
        of_weight += found[:-1].T
        return of_weight, found[-1]


@kernel
def _collect(rows: Array, columns: Array, scale: Floats, bounds: Ints, places: Array, values: Floats) -> bool:
    count = 0
    for row in range(len(rows)):
        if count + len(columns) > len(values):
            return False
        given = rows[row]
        for index in range(len(columns)):
            places[count] = index
            count += given[columns[index]] != 0
        for entry in range(bounds[row], count):
            values[entry] = given[columns[places[entry]]] * scale[places[entry]]
        bounds[row + 1] = count
    return True


@kernel
def _multiply(
    starts: Ints, ends: Ints, columns: Array, values: Floats, matrix: Floats, bias: Floats, out: Floats
) -> None:
    for row in range(len(out)):
        total = out[row]
        copy_row(bias, total)
        add_weighted_rows(values[starts[row] : ends[row]], columns[starts[row] : ends[row]], matrix, total)
        for unit in range(len(total)):
            total[unit] = np.float32(0) if total[unit] < 0 else total[unit]


@kernel
def _scatter(starts: Ints, ends: Ints, columns: Array, values: Floats, given: Floats, out: Floats) -> None:
    """The last row of `out` takes the sum of `given`."""
    for row in range(len(given)):
        add_to_rows(values[starts[row] : ends[row]], columns[starts[row] : ends[row]], out, given[row])
        add_line(given[row], out[len(out) - 1])

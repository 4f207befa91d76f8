"""Products and transposes of matrices of any number type, with one graph or many in the lanes."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .runtime.call import Call
from .runtime.parallel import in_parallel
from .simd.control import Variable, outlined, span, when
from .simd.memory import Matrix, Numbers, Pointer
from .simd.staging import Staged
from .simd.vector import VECTOR_BYTES, Vector, index, maximum, minimum, total, transposed, where

# A panel of this depth stays in the first-level cache, and its sum loses few small terms.
_DEPTH = 128
_ROWS, _COLUMNS = 96, 256  # Of the piece that a thread takes.
_LARGE = 1 << 19  # In multiply-adds.
_WHOLE = 1 << 40


@dataclasses.dataclass(frozen=True)
class Factors(Staged):
    """The left operand of a product. It is read an entry at a time, so any steps will do."""

    entries: Numbers
    row_step: Vector
    column_step: Vector

    @staticmethod
    def of(matrix: Matrix, transpose: bool = False) -> Factors:
        steps = matrix.stride, index(1)
        return Factors(matrix.entries, *(steps[::-1] if transpose else steps))

    def at(self, row: Any, column: Any) -> Factors:
        start = self.entries + (row * self.row_step + column * self.column_step)
        return Factors(start, self.row_step, self.column_step)


def _tile_sides(entries: Numbers) -> tuple[Sequence[int], Sequence[int]]:
    """The heights and widths of the tiles that registers hold, largest first."""
    if entries.type.floats > 1:
        return ((2, 1) if entries.type.floats == 2 else (1,)), (1,)
    return (4, 2, 1), (4, 2, 1) if VECTOR_BYTES == 64 else (2, 1)


def _cover(start: Any, stop: Vector, sides: Sequence[int]) -> Iterator[tuple[Vector, int]]:
    """Cover a range with as many of each side as fit, in turn."""
    for side in sides:
        end = stop - (stop - start) % side
        for position in span(start, end, side):
            yield position, side
        start = end


@outlined
def _add_block(
    target: Matrix,
    left: Factors,
    right: Matrix,
    rows: Vector,
    columns: Vector,
    depth: Vector,
    lead: Any,
) -> None:
    entries, zero = target.entries, target.type.of(0, target.type.lanes)
    heights, widths, step = *_tile_sides(entries), entries.strip_width
    for strip, width in _cover(0, (columns + (step - 1)) // step, widths):
        first = strip * step
        inside = entries.before(first + (width - 1) * step, columns)
        top = 0 if lead is None else minimum(maximum(first - lead, 0), rows)
        # A narrow tile has to be taller to hide the latency of its sums.
        tall = (8,) if width == 1 and entries.graphs == 1 and heights[0] == 4 else ()
        for row, height in _cover(top, rows, (*tall, *heights)):
            tile = [[Variable(zero) for _ in range(width)] for _ in range(height)]
            starts, panel = [left.at(row + i, 0).entries for i in range(height)], right.at(0, first)
            for k in span(depth):
                line, position = panel[k], k * left.column_step
                strips = [line.strip(j * step) for j in range(width)]
                for sums, start in zip(tile, starts):
                    factor = start[position]
                    for cell, each in zip(sums, strips):
                        cell.value = each.times_plus(factor, cell.value)
            for i, sums in enumerate(tile):
                line = target[row + i] + first
                for j, cell in enumerate(sums):
                    line.add_to_strip(j * step, cell.value, j < width - 1 or inside)


def _add_piece(
    number: Vector, _: None, target: Matrix, left: Factors, right: Matrix, *sizes: Any
) -> None:
    rows, columns, depth, lead = sizes
    across = (columns + (_COLUMNS - 1)) // _COLUMNS
    top, first = number // across * _ROWS, number % across * _COLUMNS
    height, width = minimum(rows - top, _ROWS), minimum(columns - first, _COLUMNS)
    if lead is not None:
        lead += top - first
        width = maximum(minimum(width, lead + height), 0)
    for k in span(0, depth, _DEPTH):
        operands = target.at(top, first), left.at(top, k), right.at(k, first)
        _add_block(*operands, height, width, minimum(depth - k, _DEPTH), lead)


@outlined
def _add_large_product(call: Call, target: Matrix, *rest: Any) -> None:
    _, _, rows, columns, depth, _ = rest
    cost = (rows * columns * depth).to("float64") * (
        target.type.floats**2 / (5 * target.type.lanes)
    )
    pieces = (rows + (_ROWS - 1)) // _ROWS * ((columns + (_COLUMNS - 1)) // _COLUMNS)
    in_parallel(call, pieces, cost, _add_piece, (target, *rest))


def add_product(
    call: Call,
    target: Matrix,
    left: Factors,
    right: Matrix,
    shape: tuple[Any, ...],
    lead: Any = None,
) -> None:
    """target += left @ right, whose `shape` is (rows, columns, depth).

    With a `lead`, only the columns of row i up to i + lead are needed.
    """
    rows, columns, depth = map(index, shape)
    work, arguments = rows * columns * depth, (target, left, right, rows, columns, depth, lead)
    can_be_large = target.entries.graphs == 1
    with when((work > 0) & (work < (_LARGE if can_be_large else _WHOLE))):
        _add_block(*arguments)
    if can_be_large:
        with when(work >= _LARGE):
            _add_large_product(call, *arguments)


@outlined
def add_dots(
    target: Matrix, left: Matrix, right: Matrix, rows: Any, columns: Any, depth: Any
) -> None:
    """target += left @ right.T"""
    entries, zero = target.entries, target.type.of(0, target.type.lanes)
    sides = (1,) if entries.type.floats > 1 else (2, 1) if entries.graphs == 1 else (3, 1)
    for row, height in _cover(0, rows, sides):
        for column, width in _cover(0, columns, sides):
            pairs = list(itertools.product(range(height), range(width)))
            tile = {pair: Variable(zero) for pair in pairs}
            lefts = [left[row + i] for i in range(height)]
            rights = [right[column + j] for j in range(width)]
            for k, inside in entries.strips(0, depth):
                a, b = (
                    [where(inside, line.strip(k), zero) for line in side]
                    for side in (lefts, rights)
                )
                for i, j in pairs:
                    tile[i, j].value = a[i].times_plus(b[j], tile[i, j].value)
            for i, j in pairs:
                target[row + i, column + j] += as_entry(entries, tile[i, j].value)


def as_entry(like: Numbers, strip: Any) -> Any:
    """The sum of a strip's entries."""
    return total(strip) if like.graphs == 1 else strip


@outlined
def _transpose_floats(
    target: Pointer, target_step: Vector, source: Pointer, step: Vector, lanes: Any
) -> None:
    rows = [(source + i * step).load(lanes[0]) for i in range(lanes[0])]
    for i, column in enumerate(transposed(rows)):
        (target + i * target_step).store(column)


def transpose_square(target: Numbers, target_step: Any, source: Numbers, source_step: Any) -> None:
    """Transpose a square as wide as a vector. The steps between its rows are in floats."""
    for to, from_ in zip(target.planes(), source.planes()):
        _transpose_floats(to, target_step, from_, source_step, (source.type.lanes,))


def transpose(target: Matrix, source: Matrix, size: Vector) -> None:
    """Both need room for whole squares."""
    lanes = source.type.lanes
    for row in span(0, size, lanes):
        for column in span(0, size, lanes):
            to, from_ = target.at(column, row).entries, source.at(row, column).entries
            transpose_square(to, target.stride, from_, source.stride)

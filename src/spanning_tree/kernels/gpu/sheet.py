"""How a program of the solver sees its graph and its working memory.

Words are numbered from 0. A matrix has a row for each word and a column for each of its heads. No
word heads itself, so the diagonal stands for the root, and n words fill exactly n by n. Matrices
are worked on in strips of whole rows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import triton
import triton.language as tl

from .numbers import Memory

# The matrices in a program's memory. The first four are the state of `halving`, and the four from
# PIVOT_ROWS on have one of its rows for each step. Only its reverse sweep needs the last ones.
KEPT, GONE, REFERENCE, ROOT, WEIGHTS, PIVOTS, PIVOT_ROWS = map(tl.constexpr, range(7))
GONE_AT_LEVEL = tl.constexpr(PIVOT_ROWS.value + 4)


class Sheet(NamedTuple):
    memory: Memory
    rows: tl.tensor  # The numbers of the first strip's rows, as a column.
    columns: tl.tensor  # The numbers of all columns, as a row.
    words: tl.tensor
    reference: tl.tensor  # A word that reaches all others if the root has one child, or else -1.


def matrix_count(width: int, reverses: bool) -> int:
    return GONE_AT_LEVEL.value + reverses * (width.bit_length() - 1)


@triton.jit
def sheet_of(
    memory: Memory, words: tl.tensor, reference: tl.tensor, rows: tl.constexpr, width: tl.constexpr
) -> Sheet:
    return Sheet(
        memory, tl.arange(0, rows)[:, None], tl.arange(0, width)[None, :], words, reference
    )


@triton.jit(noinline=True)
def _on_new_sheet(phase: tl.constexpr, plan: tl.tuple, arguments: tl.tuple) -> Any:
    return phase(sheet_of(*plan), *arguments)


@triton.jit
def apart(phase: tl.constexpr, sheet: Sheet, arguments: tl.tuple) -> Any:
    """`phase(sheet, *arguments)` as a real call, which can pass only scalars.

    The time that Triton takes to lay out a function's loads is about cubic in its length.
    """
    return _on_new_sheet(
        phase,
        (sheet.memory, sheet.words, sheet.reference, sheet.rows.shape[0], sheet.columns.shape[1]),
        arguments,
    )


@triton.jit
def place(sheet: Sheet, matrix: tl.tensor, row: tl.tensor, column: tl.tensor) -> tl.tensor:
    return (matrix * sheet.columns.shape[1] + row) * sheet.columns.shape[1] + column


@triton.jit
def arcs_of(sheet: Sheet, row: tl.tensor) -> tl.tuple:
    """The head and the word of each entry of some rows, numbered as in the scores."""
    return tl.where(sheet.columns == row, 0, sheet.columns + 1), row + 1


@triton.jit
def largest(tile: tl.tensor) -> tl.tensor:
    return tl.max(tl.max(tile, 1), 0)


@triton.jit
def summed(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tl.sum(tile, 1), 0)

"""Where a walk along heads ends, for every word at once and with no subtraction, and the adjoint.

As in `cpu.directed.halving`, the words are split in two, each half removes the other, and so on
until each word is alone. Here all the halves of a level go together, so n words take about n steps.
At level l, column j belongs to the block of the columns that agree with it in their last l + 1
bits. Every block keeps a row for every word, in four matrices:

    kept[d, j]        the weight with which word d takes head j
    gone[d, j]        the same for the head j xor 2^l, which j's block is to remove
    reference[d, j]   the same for the word that is never removed, in each column of a block
    root[d, j]        the same for a root that has a single child, which no pivot counts

A root that may have many children is itself the reference. In a step, each block removes a word k:

    pivot       = the sum of row k over the block's heads that are left, and the reference
    row[k]     /= pivot
    row[d]     += (d's weight for head k) * row[k]        for every other d

Removed words' rows go on being rerouted too, so nothing has to be put back. In the end
`reference[h, d]` is the chance that the walk from h meets the reference before d, `kept[h, d]` is
that of the contrary, and `root[h, d]` is the weight of the root arcs that it passes until then.

If one strip holds all the rows, the four matrices stay in registers. Only the rows k go through
memory, which takes one barrier a step and leaves them there for the reverse sweep.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import triton
import triton.language as tl

from .numbers import (
    Number,
    gather,
    load,
    minus,
    ones,
    only,
    plus,
    reciprocal,
    store,
    times,
    total,
    where,
    zeros,
)
from .sheet import GONE, GONE_AT_LEVEL, KEPT, PIVOT_ROWS, PIVOTS, REFERENCE, ROOT, Sheet, place

State: TypeAlias = tl.tuple  # The same rows of each of the four matrices.


class Step(NamedTuple):
    """What each column's block does in one step."""

    number: tl.tensor  # The word that column 0's block removes, which no other step shares.
    half: tl.tensor  # 2^level
    word: tl.tensor
    column: tl.tensor  # Where `gone` has that word.
    is_active: tl.tensor


@triton.jit
def _level_count(sheet: Sheet) -> tl.tensor:
    levels = 0
    while (1 << levels) < sheet.words:
        levels += 1
    return levels


@triton.jit
def _step(sheet: Sheet, half: tl.tensor, first: tl.tensor) -> Step:
    column = first + (sheet.columns & (2 * half - 1))
    word = column ^ half
    return Step(first + half, half, word, column, (word < sheet.words) & (word != sheet.reference))


@triton.jit
def _block_sums(sheet: Sheet, a: Number, step: Step) -> Number:
    """For each entry, the sum over its row and block."""
    distance = 2 * step.half
    while distance < sheet.columns.shape[1]:
        a = plus(a, gather(a, sheet.columns ^ distance))
        distance *= 2
    return a


@triton.jit
def _load_state(sheet: Sheet, row: tl.tensor) -> State:
    index, wanted = place(sheet, 0, row, sheet.columns), row < sheet.words
    return [
        load(sheet.memory, place(sheet, matrix, 0, 0) + index, wanted)
        for matrix in (KEPT, GONE, REFERENCE, ROOT)
    ]


@triton.jit
def store_state(sheet: Sheet, row: tl.tensor, state: State) -> None:
    tl.debug_barrier()  # Other threads may still be reading these rows.
    for matrix in tl.static_range(4):
        store(
            sheet.memory, place(sheet, matrix, row, sheet.columns), state[matrix], row < sheet.words
        )


@triton.jit
def _fetch(sheet: Sheet, row: tl.tensor, held: State) -> State:
    if sheet.rows.shape[0] == sheet.columns.shape[1]:
        return held
    else:
        tl.debug_barrier()
        return _load_state(sheet, row)


@triton.jit
def _put(sheet: Sheet, row: tl.tensor, state: State) -> None:
    if sheet.rows.shape[0] < sheet.columns.shape[1]:
        store_state(sheet, row, state)


@triton.jit
def _finish(sheet: Sheet, held: State) -> None:
    if sheet.rows.shape[0] == sheet.columns.shape[1]:
        store_state(sheet, sheet.rows, held)
    tl.debug_barrier()


@triton.jit
def _publish(sheet: Sheet, row: tl.tensor, state: State, step: Step) -> None:
    """Write out those of a step's pivot rows that are in this strip."""
    column = tl.broadcast_to(sheet.columns, (row.shape[0], sheet.columns.shape[1]))
    is_pivot = step.is_active & (row == step.word)
    for matrix in tl.static_range(4):
        index = place(sheet, PIVOT_ROWS + matrix, step.number, column)
        store(sheet.memory, index, state[matrix], is_pivot)


@triton.jit
def _pivot_rows(sheet: Sheet, step: Step) -> tl.tuple:
    """The pivots, their inverses, and the rows over them. An idle block gets 1, 1 and zeros."""
    kept, gone, reference, root = [
        load(sheet.memory, place(sheet, PIVOT_ROWS + i, step.number, sheet.columns), step.is_active)
        for i in (KEPT, GONE, REFERENCE, ROOT)
    ]
    gone = only(sheet.columns > step.column, gone)
    # Summing the row, instead of updating a diagonal, is what avoids cancellation.
    pivot = plus(_block_sums(sheet, plus(kept, gone), step), reference)
    pivot = where(step.is_active, pivot, ones((1, 1), pivot))
    inverse = reciprocal(pivot)
    return pivot, inverse, [times(each, inverse) for each in (kept, gone, reference, root)]


@triton.jit
def _rerouted(weights: Number, taken: Number, chances: Number, is_pivot: tl.tensor) -> Number:
    return where(is_pivot, chances, plus(weights, times(taken, chances)))


@triton.jit
def _remove(sheet: Sheet, state: State, half: tl.tensor, first: tl.tensor) -> State:
    step = _step(sheet, half, first)
    tl.debug_barrier()
    pivot, _inverse, chances = _pivot_rows(sheet, step)
    store(sheet.memory, place(sheet, PIVOTS, step.number, sheet.columns), pivot, sheet.columns == 0)
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        row = top + sheet.rows
        kept, gone, reference, root = _fetch(sheet, row, state)
        taken, is_pivot = gather(gone, step.column), step.is_active & (row == step.word)
        # The columns of removed words are left as they were, for the reverse sweep.
        state = (
            _rerouted(kept, taken, chances[KEPT], is_pivot),
            _rerouted(gone, taken, chances[GONE], is_pivot & (sheet.columns > step.column)),
            _rerouted(reference, taken, chances[REFERENCE], is_pivot),
            _rerouted(root, taken, chances[ROOT], is_pivot),
        )
        _publish(sheet, row, state, _step(sheet, half, first + 2 * half))
        _put(sheet, row, state)
    return state


@triton.jit
def halve(sheet: Sheet, reverses: tl.constexpr) -> None:
    """Take the state in memory from a graph's weights to the ends of its walks."""
    state = _load_state(sheet, sheet.rows)
    for level in range(_level_count(sheet)):
        half = 1 << level
        for top in range(0, sheet.words, sheet.rows.shape[0]):
            kept, _gone, reference, root = _fetch(sheet, top + sheet.rows, state)
            state = kept, gather(kept, sheet.columns ^ half), reference, root
            _publish(sheet, top + sheet.rows, state, _step(sheet, half, 0))
            _put(sheet, top + sheet.rows, state)
        for first in range(0, sheet.words, 2 * half):
            state = _remove(sheet, state, half, first)
        if reverses:
            for top in range(0, sheet.words, sheet.rows.shape[0]):
                row = top + sheet.rows
                index = place(sheet, GONE_AT_LEVEL + level, row, sheet.columns)
                store(sheet.memory, index, _fetch(sheet, row, state)[GONE], row < sheet.words)
    _finish(sheet, state)


@triton.jit
def _dot(a: State, b: State) -> Number:
    return plus(
        plus(times(a[0], b[0]), times(a[1], b[1])), plus(times(a[2], b[2]), times(a[3], b[3]))
    )


@triton.jit
def _by_pivot_rows(sheet: Sheet, adjoint: State, level: tl.tensor, step: Step) -> State:
    """The gradient by the divided pivot rows, which went into every row."""
    sums = [zeros(sheet.columns.shape, each) for each in adjoint]
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        row = top + sheet.rows
        strip = _fetch(sheet, row, adjoint)
        index = place(sheet, GONE_AT_LEVEL + level, row, sheet.columns)
        taken = gather(load(sheet.memory, index, row < sheet.words), step.column)
        taken = where(row == step.word, ones((1, 1), taken), taken)
        sums = [plus(sums[i], total(times(taken, strip[i]), 0)) for i in (0, 1, 2, 3)]
    return sums


@triton.jit
def _undo_removal(sheet: Sheet, adjoint: State, level: tl.tensor, step: Step) -> State:
    _pivot, inverse, chances = _pivot_rows(sheet, step)
    moved = _by_pivot_rows(sheet, adjoint, level, step)
    mean = _dot(moved, chances)
    shift = _block_sums(sheet, mean, step)
    by_row = (
        times(minus(moved[KEPT], shift), inverse),
        only(sheet.columns > step.column, times(minus(moved[GONE], shift), inverse)),
        times(minus(moved[REFERENCE], mean), inverse),
        times(moved[ROOT], inverse),
    )
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        row = top + sheet.rows
        kept, gone, reference, root = _fetch(sheet, row, adjoint)
        by_taken = _block_sums(sheet, _dot((kept, gone, reference, root), chances), step)
        strip = kept, where(sheet.columns == step.column, by_taken, gone), reference, root
        is_pivot = step.is_active & (row == step.word)
        adjoint = [where(is_pivot, by_row[i], strip[i]) for i in (0, 1, 2, 3)]
        _put(sheet, row, adjoint)
    return adjoint


@triton.jit
def undo(sheet: Sheet) -> None:
    """Turn a gradient by the words' columns of the final state into that by the first."""
    adjoint = _load_state(sheet, sheet.rows)
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        strip = _fetch(sheet, top + sheet.rows, adjoint)
        adjoint = [
            only((sheet.columns < sheet.words) & (i != GONE), strip[i]) for i in (0, 1, 2, 3)
        ]
        _put(sheet, top + sheet.rows, adjoint)
    for level in range(_level_count(sheet) - 1, -1, -1):
        half = 1 << level
        for turn in range((sheet.words - 1) // (2 * half), -1, -1):
            adjoint = _undo_removal(sheet, adjoint, level, _step(sheet, half, turn * 2 * half))
        for top in range(0, sheet.words, sheet.rows.shape[0]):
            kept, gone, reference, root = _fetch(sheet, top + sheet.rows, adjoint)
            kept = plus(kept, gather(gone, sheet.columns ^ half))
            adjoint = kept, zeros(gone[0][0].shape, gone), reference, root
            _put(sheet, top + sheet.rows, adjoint)
    _finish(sheet, adjoint)

"""The word that is never removed when the root has a single child.

Every pivot is the weight of the ways into a word from the words that are left. So this word must
reach all the others, and with no mask that a likely tree does without, which would round the rest
away. The word whose worst necessary arc is best needs no worse an arc than the best tree has.
Floyd and Warshall's algorithm finds it, with a path as good as its worst arc.
"""

from __future__ import annotations

import triton
import triton.language as tl

from .centring import Centring, centred_top
from .reals import INFINITY
from .record import Record
from .sheet import WEIGHTS, Sheet, arcs_of, place


@triton.jit
def _paths(sheet: Sheet, end: tl.tensor, start: tl.tensor) -> tl.tensor:
    """The paths borrow the room of the weights, which are not there yet."""
    return sheet.memory[0][0] + place(sheet, WEIGHTS, end, start)


@triton.jit
def _go_by(sheet: Sheet, via: tl.tensor) -> None:
    there = tl.load(_paths(sheet, via, sheet.columns))
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        end = top + sheet.rows
        paths = _paths(sheet, end, sheet.columns)
        direct, detour = tl.load(paths), tl.minimum(there, tl.load(_paths(sheet, end, via)))
        tl.debug_barrier()
        tl.store(paths, detour, detour > direct)
    tl.debug_barrier()


@triton.jit
def safest_reference(sheet: Sheet, record: Record, centring: Centring) -> tl.tensor:
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        head, word = arcs_of(sheet, top + sheet.rows)
        arc = tl.where(head == 0, INFINITY, centred_top(record, centring, head, word)[0])
        tl.store(_paths(sheet, top + sheet.rows, sheet.columns), arc)
    tl.debug_barrier()
    for via in range(sheet.words):
        _go_by(sheet, via)
    worst = tl.full((sheet.rows.shape[0], sheet.columns.shape[1]), INFINITY, tl.float64)
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        end = top + sheet.rows
        widest = tl.load(_paths(sheet, end, sheet.columns), end < sheet.words, INFINITY)
        worst = tl.minimum(worst, widest)
    tl.debug_barrier()
    return tl.argmax(tl.min(worst, 0), 0)

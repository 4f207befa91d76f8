"""What the launches of one call hand on about each graph, in float64.

An arc's score is its *top*, the best of its labels' scores, plus a small *rest*, the log of their
summed weights relative to that. Kept apart, they lose nothing beside an offset or a mask.
"""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from .. import status
from . import MOST_WORDS
from .reals import INFINITY

FOUND, NO_TREE = tl.constexpr(status.FOUND), tl.constexpr(status.NO_TREE)
BAD_INPUT = tl.constexpr(status.BAD_INPUT)
RETRY = tl.constexpr(-1)  # The graph needs wide numbers.

# The notes. log Z is that of the centred scores. It takes two, and the centring six.
WORDS, STATUS, VALUE, LOG_Z, CENTRING, _NOTES = map(tl.constexpr, (0, 1, 2, 3, 5, 11))
ALL_WORDS = tl.constexpr(MOST_WORDS)  # The width of a vector with an entry for every word.


class Record(NamedTuple):
    """Arrays over arcs are indexed by word and then head. Scores are in the units of `reals`."""

    notes: tl.tensor
    bests: tl.tensor  # Each word's best top, or +inf if its scores or the graph's length are bad.
    tops: tl.tensor
    rests: tl.tensor
    results: tl.tensor
    nodes: tl.tensor  # With the root and the padding.
    words: tl.tensor


def record_floats(nodes: int) -> int:
    return _NOTES.value + nodes + 3 * nodes * nodes


@triton.jit
def record_at(notes: tl.tensor, nodes: tl.tensor, words: tl.tensor) -> Record:
    tops, area = notes + _NOTES + nodes, nodes * nodes
    return Record(notes, notes + _NOTES, tops, tops + area, tops + 2 * area, nodes, words)


@triton.jit
def filled_record(notes: tl.tensor, nodes: tl.tensor) -> Record:
    return record_at(notes, nodes, tl.load(notes + WORDS).to(tl.int32))


@triton.jit
def is_live(record: Record, head: tl.tensor, word: tl.tensor) -> tl.tensor:
    return (head <= record.words) & (word > 0) & (word <= record.words) & (head != word)


@triton.jit
def arc_index(record: Record, head: tl.tensor, word: tl.tensor) -> tl.tensor:
    return word * record.nodes + head


@triton.jit
def is_bad(record: Record) -> tl.tensor:
    word = 1 + tl.arange(0, ALL_WORDS)
    return tl.max(tl.load(record.bests + word, word <= record.words, 0.0), 0) == INFINITY

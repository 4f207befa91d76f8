"""Taking from scores all that no tree's probability depends on, exactly, and narrowing masks.

This is the method of `cpu.centring`, on the policy of `kernels.ranges`. Each word's scores are
taken relative to its best. With a single root child, the root's get a further offset of their own.
If even the likely trees have masks in them, each mask is replaced by a much smaller one.

The gap is here that of log Z, which is near enough to that of the best tree.
"""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from .. import ranges
from .compilation import shared_with_cpu
from .reals import INFINITY, NAT, NATS_PER_UNIT, Log, exact_sum, nearest_whole
from .record import CENTRING, Record, arc_index, is_live
from .sheet import Sheet, arcs_of, largest

WIDE_GAP = tl.constexpr(ranges.WIDE_GAP * NAT.value)
WIDEST_GAP = tl.constexpr(ranges.WIDEST_GAP * NAT.value)
_ANY_GAP = tl.constexpr(1e305)  # In large units, this exceeds every finite score.
_MOST_MASKS_ON_A_PART = tl.constexpr(ranges.MOST_MASKS_ON_A_PART)
_mask_room = shared_with_cpu(ranges.mask_room)


class Centring(NamedTuple):
    root_high: tl.tensor  # The root's own offset, or 0.
    root_low: tl.tensor
    mask: tl.tensor  # Its size, or 0 if the scores are not whole numbers of one.
    narrow_mask: tl.tensor
    shrinking: tl.tensor  # 1 if nothing is narrowed.
    tame: tl.tensor


@triton.jit
def save(record: Record, centring: Centring) -> None:
    for i in tl.static_range(len(centring)):
        tl.store(record.notes + CENTRING + i, centring[i])


@triton.jit
def saved(record: Record) -> Centring:
    notes = [tl.load(record.notes + CENTRING + i) for i in (0, 1, 2, 3, 4, 5)]
    return Centring(notes[0], notes[1], notes[2], notes[3], notes[4], notes[5])


@triton.jit
def find_offsets(record: Record, single_root: tl.tensor, width: tl.constexpr) -> tl.tuple:
    """The centring, the word that most prefers the root, and the offsets' sum over any tree."""
    row = tl.arange(0, width)
    best = tl.load(record.bests + row + 1, row < record.words, 0.0)
    root = tl.load(record.tops + arc_index(record, 0, row + 1), row < record.words, -INFINITY)
    zero = tl.full((), 0, tl.float64)
    root_high, root_low, child = zero, zero, -1
    if single_root:
        high, low = exact_sum(root, -best)
        low = tl.where(root > -INFINITY, low, 0.0)
        top = tl.max(high, 0)
        root_low, child = tl.max(tl.where(high == top, low, -INFINITY), 0, return_indices=True)
        root_high = tl.where(top > -INFINITY, top, 0.0)
    of_tree = tl.sum(tl.where((row == child) & (row < record.words), root, best), 0)
    return Centring(root_high, root_low, zero, zero, zero + 1, zero), child, of_tree


@triton.jit
def _masks_and_rest(score: Log, mask: tl.tensor) -> tl.tuple:
    count = tl.where(mask > 0, nearest_whole(score[0] / mask), 0.0)
    return count, exact_sum(score[0] - count * mask, score[1])


@triton.jit
def _rescaled(
    score: Log, mask: tl.tensor, new_mask: tl.tensor, factor: tl.tensor, tame: tl.tensor
) -> Log:
    count, rest = _masks_and_rest(score, mask)
    near = tl.minimum(tl.maximum(rest[0], -tame), tame)
    high, low = exact_sum(count * new_mask + (rest[0] - near) * factor, near)
    return high, low + tl.where(near == rest[0], rest[1], 0.0)


@triton.jit
def centred_top(record: Record, centring: Centring, head: tl.tensor, word: tl.tensor) -> Log:
    """Some arcs' tops, centred and narrowed. What is not allowed gets `(-inf, 0)`."""
    top = tl.load(
        record.tops + arc_index(record, head, word), is_live(record, head, word), -INFINITY
    )
    high, low = exact_sum(top, -tl.load(record.bests + word, word <= record.words, 0.0))
    high, lost = exact_sum(high, tl.where(head == 0, -centring.root_high, 0.0))
    high, low = exact_sum(high, lost + (low - tl.where(head == 0, centring.root_low, 0.0)))
    if centring.shrinking != 1:
        high, low = _rescaled(
            (high, low), centring.mask, centring.narrow_mask, centring.shrinking, centring.tame
        )
    return tl.where(top > -INFINITY, high, -INFINITY), tl.where(top > -INFINITY, low, 0.0)


@triton.jit
def centred(record: Record, centring: Centring, head: tl.tensor, word: tl.tensor) -> Log:
    """The log of some arcs' weights."""
    high, low = centred_top(record, centring, head, word)
    return high, low + tl.load(record.rests + arc_index(record, head, word), high > -INFINITY, 0.0)


@triton.jit
def widened(centring: Centring, log_ratio: Log) -> tl.tensor:
    """The log of a ratio of sums over trees, from what it is with narrowed scores."""
    high, low = exact_sum(log_ratio[0], log_ratio[1])
    if centring.shrinking != 1:
        tame = tl.where(centring.mask > 0, centring.narrow_mask / 2, centring.tame)
        high, low = _rescaled(
            (high, low), centring.narrow_mask, centring.mask, 1 / centring.shrinking, tame
        )
    return high


@triton.jit
def _mask_and_tame(record: Record, sheet: Sheet, centring: Centring, gap: tl.tensor) -> tl.tuple:
    """Three passes find the largest score that can matter, the mask, and the largest rest."""
    most, mask = tl.full((), 0, tl.float64), tl.full((), 0, tl.float64)
    for stage in range(3):
        extreme = tl.full((sheet.rows.shape[0], sheet.columns.shape[1]), -INFINITY, tl.float64)
        for top in range(0, sheet.words, sheet.rows.shape[0]):
            head, word = arcs_of(sheet, top + sheet.rows)
            score = centred_top(record, centring, head, word)
            size, rest = -score[0], tl.abs(_masks_and_rest(score, mask)[1][0])
            is_masked = size * (_MOST_MASKS_ON_A_PART + 0.5) >= most
            figure = tl.where(stage == 1, tl.where(is_masked, -size, -INFINITY), rest)
            extreme = tl.maximum(extreme, tl.where(size <= 1.5 * gap, figure, -INFINITY))
        found = largest(extreme)
        most, mask = tl.where(stage == 1, most, found), tl.where(stage == 1, -found, mask)
    return mask, most


@triton.jit
def _room(record: Record, tame: tl.tensor) -> tl.tensor:
    """A whole number of nats, so that its multiples are exact."""
    return tl.ceil(_mask_room(record.words.to(tl.float64), tame * NATS_PER_UNIT)) * NAT


@triton.jit
def with_any_mask_narrowed(sheet: Sheet, record: Record, centring: Centring) -> Centring:
    """The centring that narrows a mask too large to add exactly, even if likely trees avoid it."""
    mask, tame = _mask_and_tame(record, sheet, centring, tl.full((), _ANY_GAP, tl.float64))
    room, most_masks = _room(record, tame), record.words * _MOST_MASKS_ON_A_PART
    is_masked = (room * most_masks <= WIDEST_GAP) & (mask * most_masks > WIDEST_GAP)
    return Centring(
        centring.root_high,
        centring.root_low,
        tl.where(is_masked, mask, 0.0),
        tl.where(is_masked, room, 0.0),
        tl.where(is_masked, room / mask, 1.0),
        tame,
    )


@triton.jit
def narrowed(sheet: Sheet, record: Record, centring: Centring, gap: tl.tensor) -> Centring:
    """The centring for scores whose log Z is a wide `gap` below 0."""
    mask, tame = _mask_and_tame(record, sheet, centring, gap)
    room = _room(record, tame)
    is_masked = (room < mask) & (gap / mask * room <= WIDEST_GAP)
    shrinking = tl.where(gap > WIDEST_GAP, WIDEST_GAP / 10 / gap, 1.0)
    return Centring(
        centring.root_high,
        centring.root_low,
        tl.where(is_masked, mask, 0.0),
        tl.where(is_masked, room, 0.0),
        tl.where(is_masked, room / mask, shrinking),
        tl.where(is_masked, tame, WIDE_GAP),
    )

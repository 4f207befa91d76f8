"""Taking from scores all that no tree's probability depends on, exactly.

Each column's scores are taken relative to its best. With a single root child, the root's scores
get a further offset of their own, since training leaves it free. Every centred score is then at
most 0, and is kept in two floats, so that a large offset costs no precision.

If even the best tree has masks in it, they are *narrowed*. Say that each score is a whole number of
masks plus something tame. Then only the trees with the fewest masks count, and a much smaller mask
leaves their probabilities as they are. Scores that have no such form are left alone up to the
widest gap that wide numbers can add exactly, and past that their large gaps all shrink by one
factor, which keeps the trees in order.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from .. import ranges
from .parts.base import Chunk, Column, View
from .simd.best import SCORE_UNIT
from .simd.control import Variable, choose, outlined, repeat_while, when
from .simd.exponential import Precise, exact_product, exact_sum, two_sum
from .simd.memory import Pointer
from .simd.records import Cell, Record
from .simd.staging import Staged
from .simd.vector import (
    Vector,
    any_lane,
    folded,
    is_finite,
    lane_numbers,
    maximum,
    minimum,
    total,
    where,
)


class Offsets(Record):
    """In float64."""

    child = Cell()  # The word that most prefers the root to its best other head.
    child_score = Cell()
    root_high = Cell()  # That preference.
    root_low = Cell()
    gap = Cell()  # How far the best tree's centred score is below 0, times SCORE_UNIT.
    mask = Cell()  # Its size, or 0 if the scores are not whole numbers of one.
    narrow_mask = Cell()
    shrinking = Cell()  # 1 if nothing is narrowed.
    tame = Cell()


def _masks_and_rest(scores: Precise, mask: Vector) -> tuple[Vector, Precise]:
    count = where(mask > 0, (scores.high / mask).intrinsic("rint"), 0)
    return count, exact_sum(count.intrinsic("fma", -mask, scores.high), scores.low)


@outlined
def _rescaled(
    scores: Precise, mask: Vector, new_mask: Vector, factor: Vector, tame: Vector
) -> Precise:
    count, rest = _masks_and_rest(scores, mask)
    near = minimum(maximum(rest.high, -tame), tame)
    moved = exact_sum(count * new_mask + (rest.high - near) * factor, near)
    return where(is_finite(scores.high), moved + where(near == rest.high, rest.low, 0), scores)


@dataclasses.dataclass(frozen=True)
class Centring(Staged):
    """One graph's scores with their offsets. `parts.numbers` says what to compute them in."""

    parts: Any
    scores: View
    bests: Pointer
    offsets: Offsets
    single_root: Vector

    def of(self, column: Column, narrowed: bool = True) -> Callable[[Chunk], Precise]:
        """A function that gives the centred scores of a chunk of this column."""
        numbers, offsets, best = self.parts.numbers, self.offsets, -column.load(self.bests)
        root = Precise(offsets.root_high, offsets.root_low).to(numbers.element)

        def centred(chunk: Chunk) -> Precise:
            score = chunk.read(self.scores, -math.inf)
            rough = (
                two_sum(score, best)
                if numbers.can_underflow
                else _never_past_the_range(score, best)
            )
            if chunk.from_root is not False:
                is_root = self.single_root & chunk.from_root
                rough = choose(is_root, lambda: _less_root(rough, root), lambda: rough)
            if hasattr(self.parts, "with_rest"):  # A score that comes in two floats.
                rough = self.parts.with_rest(rough, chunk, self.scores)
            if numbers.can_underflow or not narrowed:
                return rough
            return choose(offsets.shrinking == 1, lambda: rough, lambda: self._narrowed(rough))

        return centred

    def _narrowed(self, scores: Precise) -> Precise:
        offsets = self.offsets
        return _rescaled(scores, offsets.mask, offsets.narrow_mask, offsets.shrinking, offsets.tame)

    def widened(self, log_ratio: Precise) -> Precise:
        """The log of a ratio of sums over trees, from what it is with narrowed scores."""
        if self.parts.numbers.can_underflow:
            return log_ratio
        offsets = self.offsets
        tame = where(offsets.mask > 0, offsets.narrow_mask / 2, offsets.tame)
        arguments = log_ratio, offsets.narrow_mask, offsets.mask, 1 / offsets.shrinking, tame
        return choose(offsets.shrinking == 1, lambda: log_ratio, lambda: _rescaled(*arguments))

    def tempered(self, scores: Precise, factor: Vector, new_mask: Vector) -> Vector:
        """Centred scores times a factor, with their masks replaced."""
        offsets, (count, rest) = self.offsets, self.split(scores)
        # A score that is too low to matter need not be near a whole number of masks.
        near = where(
            count != 0, minimum(maximum(rest.high, -offsets.tame), offsets.tame), rest.high
        )
        masks = count + where(count != 0, (rest.high - near) / offsets.mask, 0)
        return masks * new_mask + (near + where(near == rest.high, rest.low, 0)) * factor

    def masks_in_best_tree(self) -> Vector:
        """As a negative number, like the counts of `split`."""
        offsets = self.offsets
        return where(
            offsets.mask > 0, (-offsets.gap / (offsets.mask * SCORE_UNIT)).intrinsic("rint"), 0
        )

    def split(self, scores: Precise) -> tuple[Vector, Precise]:
        """Centred scores as a number of masks and a rest."""
        count, rest = _masks_and_rest(scores, self.offsets.mask)
        splits = is_finite(scores.high) & (count != 0)
        return where(splits, count, 0), where(splits, rest, scores)

    def true_log_z(self, centred: Precise) -> Vector:
        return _true_log_z(self, centred)


def _never_past_the_range(score: Vector, offset: Vector) -> Precise:
    rough = exact_sum(score, offset)
    return Precise(
        where(score > -math.inf, maximum(rough.high, ranges.LOWEST["float64"]), score), rough.low
    )


@outlined
def _less_root(scores: Precise, root: Precise) -> Precise:
    moved = scores - root
    within_range = Precise(maximum(moved.high, ranges.LOWEST[moved.high.element]), moved.low)
    return where(is_finite(scores.high), within_range, scores)


@outlined
def _true_log_z(centring: Centring, centred: Precise) -> Vector:
    offsets, zero = centring.offsets, centred.high.zero()
    child, summed = offsets.child.to("int64"), Variable(Precise(zero, zero))
    for column in centring.parts.columns():
        is_child = centring.single_root & (lane_numbers(column.lanes) + column.first == child)
        best = where(is_child, offsets.child_score, column.load(centring.bests).to("float64"))
        summed.value += exact_product(total(where(column.live, best, 0)), column.arcs)
    if centring.parts.numbers.can_underflow:
        return (summed.value + centred).high
    masks = centring.masks_in_best_tree()
    # In this order, since the offsets can cancel the masks.
    with_masks = (summed.value + exact_product(masks, offsets.mask)) + (
        centred - masks * offsets.narrow_mask
    )
    is_shrunk = (offsets.shrinking != 1) & (offsets.mask == 0)
    return where(is_shrunk, summed.value.high - offsets.gap / SCORE_UNIT, with_masks.high)


def _favourite(a: tuple[Precise, Vector, Vector], b: tuple[Precise, Vector, Vector]) -> Any:
    """Of two (preference, word, score), the one that is preferred, or else the first word."""
    (x, first, _), (y, second, _) = a, b
    ties = (x.low > y.low) | ((x.low == y.low) & (first < second))
    return where((x.high > y.high) | ((x.high == y.high) & ties), a, b)


def least_score(centring: Centring) -> Vector:
    """The least that is finite, if that is below 0."""
    least = Variable(centring.parts.numbers.floats_of(0))
    for column in centring.parts.columns():
        for chunk in column:
            score = chunk.read(centring.scores)
            least.value = minimum(folded(where(score > -math.inf, score, 0), minimum), least.value)
    return least.value


@outlined
def find_offsets(centring: Centring, floor: Vector | None = None) -> Vector:
    """Fill in the bests and the offsets. Say whether the scores are free of NaN and +inf.

    A column with no arc but a single root's gets the `floor` as its best, or else the least float.
    """
    parts, offsets, numbers = centring.parts, centring.offsets, centring.parts.numbers
    nothing, lanes = numbers.floats_of(-math.inf), parts.column_lanes
    blank = nothing.spread(lanes)
    favourite = Variable((Precise(blank, blank.zero()), lane_numbers(lanes).filled(1), blank))
    is_sound = Variable(True)
    floor = nothing.filled(ranges.LOWEST[numbers.element]) if floor is None else floor
    for column in parts.columns():
        best = Variable(floor.spread(column.chunk_lanes))
        root, bad = Variable(nothing.spread(column.chunk_lanes)), Variable(best.value != best.value)
        for chunk in column:
            score = chunk.read(centring.scores, -math.inf)
            is_root = centring.single_root & chunk.from_root
            bad.value |= ~(score < math.inf)
            best.value = maximum(where(is_root, -math.inf, score), best.value)
            root.value = where(is_root, maximum(score, root.value), root.value)
        top, of_root = (column.combined(each.value, maximum) for each in (best, root))
        column.store(centring.bests, top)
        is_sound.value &= ~any_lane(bad.value)
        preference = exact_sum(of_root, -top)
        preference = Precise(
            minimum(preference.high, -ranges.LOWEST[numbers.element]), preference.low
        )
        candidate = preference, lane_numbers(lanes) + column.first, of_root
        favourite.value = where(
            of_root > -math.inf, _favourite(candidate, favourite.value), favourite.value
        )
    preference, offsets.child, offsets.child_score = folded(favourite.value, _favourite)
    offsets.root_high = where(preference.high > -math.inf, preference.high, 0)
    offsets.root_low, offsets.shrinking, offsets.gap, offsets.mask = preference.low, 1, 0, 0
    offsets.narrow_mask, offsets.tame = 0, 0
    return is_sound.value


@outlined
def _mask_and_tame(centring: Centring, reach: Vector) -> tuple[Vector, Vector]:
    """Read the scores within `reach` of 0 as whole masks and a rest, and give the size of each."""
    # Three passes find the largest score that can matter, the mask, and the largest rest.
    # Only the first is needed if no score is large enough to be a mask.
    found, stages = Variable((reach.zero(), reach.zero())), Variable(0)
    least = ranges.mask_room(centring.parts.arcs_in_tree.to("float64"), 0)
    with repeat_while(
        lambda: (stages.value < 3) & ((stages.value != 1) | (found.value[0] > least))
    ):
        (largest, mask), stage = found.value, stages.value
        stages.value += 1
        extreme = Variable(reach.filled(-math.inf))
        for column in centring.parts.columns():
            centred = centring.of(column, narrowed=False)
            for chunk in column:
                scores = centred(chunk)
                size, rest = -scores.high, abs(_masks_and_rest(scores, mask)[1].high)
                is_masked = size * (ranges.MOST_MASKS_ON_A_PART + 0.5) >= largest
                figure = where(stage == 1, where(is_masked, -size, -math.inf), rest)
                figure = where(size * SCORE_UNIT <= reach, figure, -math.inf)
                extreme.value = maximum(folded(figure, maximum), extreme.value)
        found.value = where(stage == 1, (largest, -extreme.value), (extreme.value, mask))
    tame, mask = found.value
    return mask, tame


@outlined
def narrow(centring: Centring, gap: Vector, wide_gap: float) -> None:
    """Decide how to narrow scores whose best tree is `gap` below 0."""
    offsets, arcs = centring.offsets, centring.parts.arcs_in_tree.to("float64")
    offsets.gap = gap
    with when(gap > wide_gap * SCORE_UNIT):
        mask, tame = _mask_and_tame(centring, 1.5 * gap)
        _choose_narrowing(offsets, tame, mask, arcs)


def narrow_any_mask(centring: Centring) -> None:
    """Narrow a mask that is too large to add exactly, even if the best tree avoids it."""
    offsets, arcs = centring.offsets, centring.parts.arcs_in_tree.to("float64")
    mask, tame = _mask_and_tame(
        centring, offsets.gap.filled(-ranges.LOWEST["float64"] * SCORE_UNIT)
    )
    room = ranges.mask_room(arcs, tame).intrinsic("ceil")
    widest = ranges.WIDEST_GAP / (arcs * ranges.MOST_MASKS_ON_A_PART)
    with when((room <= widest) & (mask > widest)):
        _set_mask(offsets, mask, room, tame)


def _set_mask(offsets: Offsets, mask: Vector, room: Vector, tame: Vector) -> None:
    offsets.mask, offsets.narrow_mask, offsets.shrinking = mask, room, room / mask
    offsets.tame = tame


def _choose_narrowing(offsets: Offsets, tame: Vector, mask: Vector, arcs: Vector) -> None:
    room = ranges.mask_room(arcs, tame).intrinsic("ceil")  # So that its multiples are exact.
    is_masked = (room < mask) & (offsets.gap / mask * room <= ranges.WIDEST_GAP * SCORE_UNIT)
    with when(is_masked):
        _set_mask(offsets, mask, room, tame)
    with when(~is_masked & (offsets.gap > ranges.WIDEST_GAP * SCORE_UNIT)):
        offsets.shrinking = ranges.WIDEST_GAP / 10 * SCORE_UNIT / offsets.gap
        offsets.tame = ranges.WIDE_GAP

"""The gradient of log Z by every weight, with no subtraction, and so right to its own size.

Let a walk go from each word to one of its heads, chosen by weight. Then `gradient[h, d]` is, up to
a factor for each d, the chance that the walk from h meets the root before it meets d. Removing a
word leaves every such chance among the others as it was, and a removed word k is put back by

    gradient[k, d] = sum over h < k of arcs[k, h] * gradient[h, d]

So split the words in two. For each half: remove the other, recurse, and put it back. That takes
about 1.3 n³ multiply-adds, nearly all in matrix products. `plain.gradient` is the same, unblocked.

Word 1 is in every half. It must reach all the others, and then no pivot is zero even where the
root is not counted. Column 0 of the gradient carries a chance that must come out as 1.

Given `seeds`, the same recursion also runs each step's adjoint, and finds the Hessian of log Z by
the weights, times the seeds. Its error is in proportion to the sum of |seeds * gradient|.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..elimination import Removal, Tally, eliminate, panel_width, take_tally, undo
from ..products import Factors, add_dots, add_product
from ..runtime.call import Call
from ..runtime.workspace import Arena, bytes_for
from ..simd.control import Variable, ordered, outlined, repeat_while, span, when
from ..simd.dual import Dual
from ..simd.memory import Box, Matrix, Numbers, Pointer
from ..simd.numbers import Number, NumberType, unbounded
from ..simd.staging import Staged, registers
from ..simd.vector import Vector, as_register, index, lane, lane_numbers, minimum, spread, where

SHARED = 2  # The root and word 1.
LEAST_SIZE = SHARED + 1


@dataclasses.dataclass(frozen=True)
class Problem(Staged):
    """A graph and the room for its results. The last two are None if no adjoint is compiled."""

    arcs: Matrix  # [dependent, head]
    gradient: Matrix  # [head, dependent]
    seeds: Matrix | None  # Like the gradient.
    moved: Matrix | None  # Like the arcs. The Hessian product is added to it.


@dataclasses.dataclass(frozen=True)
class Job(Staged):
    call: Call
    single_root: Vector
    with_seeds: Any  # False if no adjoint is compiled.
    probe: Numbers
    tally: Box


def _half(arena: Arena, numbers: NumberType, graphs: int, size: Vector, with_seeds: Any) -> Problem:
    kept = SHARED + (size - 1) // 2
    arcs, gradient = (arena.matrix(numbers, size, side, graphs) for side in (size, kept))
    if with_seeds is False:
        return Problem(arcs, gradient, None, None)
    rows = where(with_seeds, size, 0)
    seeds, moved = (arena.matrix(numbers, rows, side, graphs) for side in (kept, size))
    return Problem(arcs, gradient, seeds, moved)


def take_room(
    arena: Arena, numbers: NumberType, graphs: int, size: Vector, with_seeds: Any
) -> Pointer:
    """The memory of the recursion, down its largest halves."""
    left, needed = Variable(size), Variable(0)
    if graphs == 1 and numbers.floats == 1:
        needed.value = bytes_for(lambda a: _lanes_room(a, numbers), False)
    with repeat_while(lambda: left.value > LEAST_SIZE):
        needed.value += bytes_for(
            lambda a: _half(a, numbers, graphs, left.value, with_seeds), False
        )
        left.value = SHARED + (left.value - 1) // 2
    return arena.take("int8", needed.value)


def _two_words(many: Number, a: Number, b: Number, c: Number, e: Number) -> tuple[Number, ...]:
    """1 / Z, and its log's derivatives by the weights a: 0→1, b: 0→2, c: 1→2 and e: 2→1."""
    by_a, by_b = (many * b + c).normalised(), (many * a + e).normalised()
    inverse = (a * by_a + b * e).normalised().reciprocal()
    return inverse, by_a * inverse, by_b * inverse, a * inverse, b * inverse


_ARCS = (0, 1), (0, 2), (1, 2), (2, 1)  # Those of `_two_words`, as (head, dependent).


def _solve_two_words(job: Job, problem: Problem, is_first: Vector) -> None:
    arcs, gradient, numbers = problem.arcs, problem.gradient, problem.arcs.type
    zero, one = numbers.of(0), numbers.of(1)
    many, weights = where(job.single_root, zero, one), [arcs[d, h] for h, d in _ARCS]
    inverse, *slopes = _two_words(many, *weights)
    for (h, d), slope in zip(_ARCS, slopes):
        gradient[h, d] = slope
    gradient[1, 1], gradient[2, 2] = zero, zero
    gradient[0, 0], gradient[1, 0], gradient[2, 0] = many, one, one
    with when(is_first):
        job.tally.value += _last_tally(job, unbounded(inverse), weights, slopes)
    if problem.seeds and problem.moved:
        with when(job.with_seeds):
            moving = (Dual(weight, problem.seeds[arc]) for weight, arc in zip(weights, _ARCS))
            for (h, d), slope in zip(_ARCS, _two_words(Dual(many, zero), *moving)[1:]):
                problem.moved[d, h] += slope.tangent


def _last_tally(job: Job, inverse: Number, weights: list[Number], slopes: list[Number]) -> Tally:
    tally = job.tally.value
    if not job.probe.type.can_underflow:
        return Tally(inverse, tally.time, tally.root_growth)
    by_a, by_b, by_c, by_e = (slope.rounded() for slope in slopes)
    first, second = job.probe[1].rounded(), job.probe[2].rounded()
    # With a single root child, what a removed word takes from the root is no chance, and can grow.
    growth = where(job.single_root, 1 + tally.root_growth, 1)
    time = (first * by_a + second * by_b) * growth + (second * by_c + first * by_e)
    return Tally(inverse, time, time.zero())


def _put_back_steps(removal: Removal, descending: bool) -> Iterator[tuple[Vector, ...]]:
    """Each step fills some removed rows from some earlier ones: their starts and counts."""
    width = panel_width(removal.arcs.entries)
    panels = (removal.size - removal.kept + (width - 1)) // width
    for panel in ordered(0, panels, descending):
        start = removal.kept + panel * width
        reach = where(panel > 0, panel & -panel, panels) * width
        first = where(panel > 0, start - reach, 0)
        group = start, minimum(reach, removal.size - start), first, start - first
        for step in ordered(0, minimum(removal.size - start, width), descending):
            yield where(step == 0, group, (start + step, index(1), start, step))


@outlined
def _put_back(removal: Removal, gradient: Matrix) -> None:
    gradient.at(removal.kept, 0).clear(removal.size - removal.kept)
    for k, rows, h, depth in _put_back_steps(removal, descending=False):
        chances, shape = Factors.of(removal.arcs).at(k, h), (rows, removal.kept, depth)
        add_product(removal.call, gradient.at(k, 0), chances, gradient.at(h, 0), shape)


def _pass_seeds_down(removal: Removal, seeds: Matrix) -> None:
    for k, rows, h, depth in _put_back_steps(removal, descending=True):
        chances, shape = Factors.of(removal.arcs, True).at(h, k), (depth, removal.kept, rows)
        add_product(removal.call, seeds.at(h, 0), chances, seeds.at(k, 0), shape)


def _move_chances(removal: Removal, gradient: Matrix, seeds: Matrix, moved: Matrix) -> None:
    for k, rows, h, depth in _put_back_steps(removal, descending=False):
        add_dots(moved.at(k, h), seeds.at(k, 0), gradient.at(h, 0), rows, depth, removal.kept)


@dataclasses.dataclass(frozen=True)
class _Order:
    """A half's nodes: the shared two, then the words from `shift` on, then those before it."""

    shift: Vector
    kept: Vector
    size: Vector

    def rows(self, of_half: Matrix, of_whole: Matrix) -> Iterator[tuple[Numbers, Numbers]]:
        words = self.size - SHARED
        for own in span(self.size):
            moved = own + self.shift
            node = where(own < SHARED, own, where(moved < self.size, moved, moved - words))
            yield of_half[own], of_whole[node]

    def all_columns(self) -> list[tuple[Any, Any, Any]]:
        """Runs of columns: where each starts in the half and in the whole, and its length."""
        wrap = self.size - self.shift
        return [
            (0, 0, SHARED),
            (SHARED, SHARED + self.shift, wrap - SHARED),
            (wrap, SHARED, self.shift),
        ]

    def own_columns(self) -> list[tuple[Any, Any, Any]]:
        """The same for the dependents that the half answers for. The first has the shared two."""
        first = where(self.shift == 0, 0, SHARED)
        return [(first, first + self.shift, self.kept - first)]

    def copy_in(self, half: Matrix, whole: Matrix, columns: Any, neatly: bool = False) -> None:
        """Unless `neatly`, a run may spoil what follows it."""
        for own, row in self.rows(half, whole):
            for start, source, length in columns:
                for i, inside in own.strips(0, length):
                    own.set_strip(start + i, row.strip(source + i), inside if neatly else True)

    def copy_out(self, half: Matrix, whole: Matrix, columns: Any, add: bool = False) -> None:
        for own, row in self.rows(half, whole):
            for start, target, length in columns:
                for i, inside in own.strips(0, length):
                    (row.add_to_strip if add else row.set_strip)(
                        target + i, own.strip(start + i), inside
                    )


def _removal(job: Job, arcs: Matrix, kept: Any, size: Vector) -> Removal:
    return Removal(job.call, arcs, index(kept), size, job.single_root.to("int64"), index(1))


def _solve_half(
    job: Job, whole: Problem, half: Problem, order: _Order, room: Pointer, is_first: Vector
) -> None:
    removal = _removal(job, half.arcs, order.kept, order.size)
    order.copy_in(half.arcs, whole.arcs, order.all_columns())
    eliminate(removal)
    with when(is_first):
        take_tally(removal, job.probe, job.tally)
    if half.seeds and half.moved and whole.seeds:
        with when(job.with_seeds):
            half.seeds.clear(order.size)
            half.moved.clear(order.size)
            order.copy_in(half.seeds, whole.seeds, order.own_columns(), neatly=True)
            _pass_seeds_down(removal, half.seeds)

    solve(job, half, order.kept, room, is_first)
    _put_back(removal, half.gradient)
    order.copy_out(half.gradient, whole.gradient, order.own_columns())
    if half.seeds and half.moved and whole.moved:
        with when(job.with_seeds):
            _move_chances(removal, half.gradient, half.seeds, half.moved)
            undo(removal, half.moved, False)
            order.copy_out(half.moved, whole.moved, order.all_columns(), add=True)


def _spreads_targets(entries: Numbers) -> bool:
    """Whether `_solve_in_lanes` is compiled. Other number types are too rare to wait for it."""
    return entries.graphs == 1 and entries.type.floats == 1


def _lanes_room(arena: Arena, numbers: NumberType) -> tuple[Problem, Numbers]:
    size, lanes = LEAST_SIZE + numbers.lanes, numbers.lanes
    arcs, gradient = (arena.matrix(numbers, size, side, lanes) for side in (size, LEAST_SIZE))
    return Problem(arcs, gradient, None, None), arena.numbers(numbers, size, lanes)


def _solve_in_lanes(
    job: Job, problem: Problem, size: Vector, room: Pointer, is_first: Vector
) -> None:
    """Solve a graph of few words, for which halving would be all overhead, with a lane for each.

    In its lane a word leads only to a new node 2, which has its heads. All else is removed.
    """
    numbers, lanes = problem.arcs.type, problem.arcs.type.lanes
    own, probe = _lanes_room(Arena(room, guarded=False), numbers)
    word = lane_numbers(lanes) + SHARED
    zero, one = numbers.of(0, lanes), numbers.of(1, lanes)
    tally = Box.of(spread(job.tally.value, lanes))

    def moved(node: Vector) -> Vector:
        return node + (node >= SHARED).to("int64")

    for h in span(size):
        of_target = Variable(zero)
        for d in span(1, size):
            weight = problem.arcs[d, h]
            own.arcs[moved(d), moved(h)] = where(word == d, zero, weight)
            of_target.value = where(word == d, weight, of_target.value)
        own.arcs[SHARED, moved(h)] = of_target.value
        own.arcs[moved(h), SHARED] = where(word == h, one, zero)
    own.arcs[SHARED, SHARED] = zero
    job_in_lanes = Job(job.call, job.single_root, False, probe, tally)
    removal = _removal(job_in_lanes, own.arcs, LEAST_SIZE, size + 1)
    eliminate(removal)
    with when(is_first):
        for node in span(size):
            probe[moved(node)] = job.probe[node]
        probe[SHARED], probe[LEAST_SIZE] = job.probe[SHARED], zero
        take_tally(removal, probe, tally)
    _solve_two_words(job_in_lanes, own, is_first)
    job.tally.value = lane(tally.value, 0)
    _put_back(removal, own.gradient)
    for h in span(size):
        found, row = own.gradient[moved(h)], problem.gradient[h]
        row[0], row[1] = lane(found[0], 0), lane(found[1], 0)
        (row.start + SHARED).store_where(word < size, registers(found[SHARED])[0])


@outlined
def solve(job: Job, problem: Problem, size: Vector, room: Pointer, is_first: Vector) -> None:
    """Fill in the gradient. The first half of each first half adds its pivots to the tally."""
    with when(size == LEAST_SIZE):
        _solve_two_words(job, problem, is_first)
    entries, goes_on = problem.arcs.entries, size > LEAST_SIZE
    if _spreads_targets(entries):
        is_small = goes_on & (size <= SHARED + entries.type.lanes) & ~as_register(job.with_seeds)
        goes_on &= ~is_small
        with when(is_small):
            _solve_in_lanes(job, problem, size, room, is_first)
    with when(goes_on):
        arena, split = Arena(room, guarded=False), (size - SHARED) // 2
        half = _half(arena, entries.type, entries.graphs, size, job.with_seeds)
        for second in span(2):
            kept = where(second == 0, SHARED + split, size - split)
            order = _Order(second * split, kept, size)
            _solve_half(job, problem, half, order, arena.rest, is_first & (second == 0))


def shrink(job: Job, arcs: Matrix, size: Vector) -> None:
    """Remove all but two words in place, which leaves log Z as it was but for the tally."""
    removal = _removal(job, arcs, LEAST_SIZE, size)
    eliminate(removal)
    take_tally(removal, job.probe, job.tally)

"""From centred scores to the state of `halving`, and from the ends of its walks to the results.

With the reference r, let a = root[r, d] and e = kept[r, d]. Up to a factor for each word d, the
derivative of log Z by the weight w of the arc h -> d is

    escape[h, d] = root[h, d] * e + reference[h, d] * a

which is e for the root's own arc and a for r's. The marginal p is w * escape over its sum for d.

Every derivative is the gradient of the sum of u * log p, for some u. The covariance with the sum of
x over a tree has u = p * x, and the entropy's gradient is that for minus the centred scores. If
each word's u are first made to sum to 0, by taking away a multiple of p, then it is u plus the
gradient of the sum of u * log escape, which the reverse sweep finds.
"""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from .. import ranges
from . import ENTROPY, LOG_MARGINALS, numbers, reals
from .centring import Centring, centred, widened
from .halving import store_state
from .numbers import Number, gather, load, minus, ones, only, plus, store, times, total, where
from .reals import INFINITY, NAT, NATS_PER_UNIT, Log
from .record import Record, arc_index, is_live
from .sheet import (
    KEPT,
    PIVOTS,
    REFERENCE,
    ROOT,
    WEIGHTS,
    Sheet,
    arcs_of,
    largest,
    place,
    summed,
)

WANTS_LOGS, WANTS_ENTROPY = tl.constexpr(LOG_MARGINALS), tl.constexpr(ENTROPY)
_NEAR_ONE = tl.constexpr(1 - 2 * ranges.ROUNDING["float64"])


class Job(NamedTuple):
    goal: tl.tensor
    seeds: tl.tensor  # Like a record's arcs: x for marginals, and u for their logs.
    moves: tl.tensor  # The same, for the direction of dual numbers.
    least_chance: tl.tensor  # A marginal up to this may be 0 in the dtype of the results.


class Survey(NamedTuple):
    """What the solver needs to know of the arcs. At first it is kept for each row of a strip."""

    mean_high: tl.tensor  # The mean over trees of the sum of x.
    mean_low: tl.tensor
    seed_size: tl.tensor
    exposure: tl.tensor  # That of `kernels.ranges`, for one number that is lost.
    least_slope: tl.tensor  # The least derivative of log Z by an allowed arc's weight.


@triton.jit
def weigh(sheet: Sheet, record: Record, centring: Centring, job: Job) -> None:
    """Store the weights, and the state that `halving` starts from."""
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        row = top + sheet.rows
        head, word = arcs_of(sheet, row)
        score, move = centred(record, centring, head, word), 0.0
        if len(sheet.memory) == 2:
            move = tl.load(job.moves + arc_index(record, head, word), score[0] > -INFINITY, 0.0)
        weights = numbers.exp(score, move, sheet.memory)
        store(sheet.memory, place(sheet, WEIGHTS, row, sheet.columns), weights, row < sheet.words)
        kept = only((sheet.columns != row) & (sheet.columns != sheet.reference), weights)
        reference = gather(weights, tl.where(sheet.reference < 0, row, sheet.reference))
        root = only(sheet.reference >= 0, gather(weights, row))
        store_state(sheet, row, (kept, kept, reference, root))
    tl.debug_barrier()


@triton.jit
def _across(sheet: Sheet, matrix: tl.tensor, row: tl.tensor) -> tl.tensor:
    """The places of some rows of a transpose. The hint spares the barriers of a new layout."""
    return tl.max_contiguous(place(sheet, matrix, sheet.columns, row), (1, 1))


@triton.jit
def _ends(sheet: Sheet, row: tl.tensor) -> tl.tuple:
    """For some words d and all heads h: root[h, d], reference[h, d], e and a."""
    head, one = sheet.columns, ones((1, 1), sheet.memory)
    is_ordinary = (
        (row < sheet.words) & (head < sheet.words) & (head != row) & (head != sheet.reference)
    )
    root = load(sheet.memory, _across(sheet, ROOT, row), is_ordinary)
    reference = load(sheet.memory, _across(sheet, REFERENCE, row), is_ordinary)
    is_pair = (row < sheet.words) & (sheet.reference >= 0) & (row != sheet.reference)
    e = load(sheet.memory, place(sheet, KEPT, sheet.reference, row), is_pair)
    a = load(sheet.memory, place(sheet, ROOT, sheet.reference, row), is_pair)
    return (
        where(head == row, one, root),
        where((head == sheet.reference) & (head != row), one, reference),
        where(is_pair, e, one),
        where(sheet.reference < 0, one, a),
    )


@triton.jit
def _seed(sheet: Sheet, row: tl.tensor, ends: tl.tuple, seeds: Number) -> None:
    """Replace some columns of the state by the gradient, given that by their `escape`."""
    root, reference, e, a = ends
    head, has_a = sheet.columns, row != sheet.reference
    is_reference, is_ordinary = head == sheet.reference, (head != row) & (head != sheet.reference)
    by_e, by_a = total(times(seeds, root), 1), total(times(seeds, reference), 1)
    by_root = where(is_reference & has_a, by_a, only(is_ordinary, times(seeds, e)))
    by_kept, by_reference = only(is_reference & has_a, by_e), only(is_ordinary, times(seeds, a))
    wanted = head < sheet.words
    tl.debug_barrier()
    store(sheet.memory, _across(sheet, KEPT, row), by_kept, wanted)
    store(sheet.memory, _across(sheet, REFERENCE, row), by_reference, wanted)
    store(sheet.memory, _across(sheet, ROOT, row), by_root, wanted)


@triton.jit
def _shares(
    job: Job, index: tl.tensor, score: Log, chances: Number, is_possible: tl.tensor
) -> tl.tuple:
    """u, summing to 0 for each word, and the word's mean of x in two floats."""
    chance = chances[0][0]
    given = tl.load(job.seeds + index, is_possible & (job.goal != WANTS_ENTROPY), 0.0)
    # An arc adds nothing, whatever its x, if its marginal is 0 in the dtype of the results.
    counts = (chance > job.least_chance) | (chance > 0) & (tl.abs(given) < INFINITY)
    x = tl.where(job.goal == WANTS_ENTROPY, score[0] * -NATS_PER_UNIT, given)
    x_low = tl.where(job.goal == WANTS_ENTROPY, score[1] * -NATS_PER_UNIT, 0.0)
    # Taking the mean away first is what makes an offset on x cost nothing.
    mean = tl.sum(tl.where(counts, chance * x, 0.0), 1, keep_dims=True)
    deviation = numbers.constant((tl.where(counts, (x - mean) + x_low, 0.0),), chances)
    u = where(
        job.goal == WANTS_LOGS, numbers.constant((given,), chances), times(chances, deviation)
    )
    excess = total(u, 1)
    return minus(u, times(chances, excess)), mean, excess[0][0]


@triton.jit
def _result(
    job: Job,
    centring: Centring,
    score: Log,
    slopes: Number,
    chance: tl.tensor,
    is_possible: tl.tensor,
) -> tl.tensor:
    result = tl.where(chance > _NEAR_ONE, 1.0, chance)  # Rounding can leave it just off 1.
    if job.goal == WANTS_LOGS:
        high, low = reals.log(slopes[0])
        logs = widened(centring, (score[0] + high, score[1] + low)) * NATS_PER_UNIT
        result = tl.where(is_possible, tl.minimum(logs, 0.0), -INFINITY)
    return result


@triton.jit
def _watched(
    survey: Survey, slopes: Number, bound: Number, is_arc: tl.tensor, is_allowed: tl.tensor
) -> Survey:
    size = tl.where(is_arc, slopes[0][0] + bound[0][0], 0.0)
    exposure = tl.max(tl.where(size < INFINITY, size, INFINITY), 1, keep_dims=True)
    least = tl.min(tl.where(is_allowed, slopes[0][0], INFINITY), 1, keep_dims=True)
    return Survey(
        survey.mean_high,
        survey.mean_low,
        survey.seed_size,
        tl.maximum(survey.exposure, exposure),
        tl.minimum(survey.least_slope, least),
    )


@triton.jit
def _averaged(survey: Survey, u: Number, mean: tl.tensor, excess: tl.tensor) -> Survey:
    high, low = reals.in_steps(mean * NAT, excess * NAT)
    size = survey.seed_size + tl.sum(tl.abs(u[0][0]), 1, keep_dims=True)
    return Survey(
        survey.mean_high + high, survey.mean_low + low, size, survey.exposure, survey.least_slope
    )


@triton.jit
def _finish_strip(
    record: Record,
    sheet: Sheet,
    centring: Centring,
    job: Job,
    row: tl.tensor,
    survey: Survey,
    reverses: tl.constexpr,
) -> Survey:
    head, word = arcs_of(sheet, row)
    live, index = is_live(record, head, word), arc_index(record, head, word)
    own = place(sheet, WEIGHTS, row, sheet.columns)
    score, weights = centred(record, centring, head, word), load(sheet.memory, own, live)
    ends = _ends(sheet, row)
    escape = plus(times(ends[0], ends[2]), times(ends[1], ends[3]))
    mass = total(times(weights, escape), 1)
    store(sheet.memory, place(sheet, PIVOTS, row, 0), mass, row == 0)  # The last pivot of word 0.
    inverse = only(row < sheet.words, numbers.reciprocal(mass))
    slopes = times(escape, inverse)
    chances = numbers.as_plain(times(weights, slopes))
    is_possible = (score[0] > -INFINITY) & ~numbers.is_zero(escape)
    if len(weights[0]) == 1:
        survey = _watched(survey, slopes, plus(inverse, ends[0]), live, score[0] > -INFINITY)

    if reverses:
        u, mean, excess = _shares(job, index, score, chances, is_possible)
        survey = _averaged(survey, u, mean, excess)
        seeds = times(numbers.from_plain(u, escape), numbers.reciprocal(escape))
        _seed(sheet, row, ends, only(is_possible, seeds))
        store(sheet.memory, own, only(is_possible, weights), live)
        tl.store(record.results + index, numbers.derivative(u), live)
    elif job.goal == WANTS_ENTROPY:
        u, mean, excess = _shares(job, index, score, chances, is_possible)
        survey = _averaged(survey, u, mean, excess)
    else:
        result = _result(job, centring, score, slopes, chances[0][0], is_possible)
        tl.store(record.results + index, result, live)
    return survey


@triton.jit
def finish(
    sheet: Sheet, record: Record, centring: Centring, job: Job, reverses: tl.constexpr
) -> Survey:
    """Write the marginals or their logs. Or write u, and the state that `undo` starts from."""
    zero = tl.full(sheet.rows.shape, 0, tl.float64)
    survey = Survey(zero, zero, zero, zero, zero + INFINITY)
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        survey = _finish_strip(record, sheet, centring, job, top + sheet.rows, survey, reverses)
    tl.debug_barrier()
    return Survey(
        summed(survey.mean_high),
        summed(survey.mean_low),
        summed(survey.seed_size),
        largest(survey.exposure),
        -largest(-survey.least_slope),
    )


@triton.jit
def log_partition(sheet: Sheet) -> Log:
    """Z is the product of the pivots on the way to word 0. Its log is not finite if one is 0."""
    step = tl.trans(sheet.columns)
    pivots = reals.load(sheet.memory[0], place(sheet, PIVOTS, step, 0), step < sheet.words)
    high, low = reals.log(reals.where(step < sheet.words, pivots, reals.filled((1, 1), 1, pivots)))
    return summed(high), summed(low)


@triton.jit
def pull_back(sheet: Sheet, record: Record) -> tl.tensor:
    """Add to u the gradient that `undo` left, taken back through `weigh`. Say if all is finite."""
    faults = tl.full((sheet.rows.shape[0], sheet.columns.shape[1]), 0, tl.int32)
    for top in range(0, sheet.words, sheet.rows.shape[0]):
        row, column = top + sheet.rows, sheet.columns
        head, word = arcs_of(sheet, row)
        live, results = is_live(record, head, word), record.results + arc_index(record, head, word)
        kept, reference, root, weights = [
            load(sheet.memory, place(sheet, matrix, row, column), row < sheet.words)
            for matrix in (KEPT, REFERENCE, ROOT, WEIGHTS)
        ]
        by_reference = total(reference, 1)
        by_root = where(sheet.reference < 0, by_reference, total(root, 1))
        slopes = where(column == row, by_root, where(column == sheet.reference, by_reference, kept))
        moved = numbers.derivative(only(~numbers.is_zero(weights), times(weights, slopes)))
        result = tl.load(results, live, 0.0) + moved
        tl.debug_barrier()
        tl.store(results, result, live)
        faults |= tl.where(tl.abs(result) < INFINITY, 0, 1)
    return largest(faults) == 0

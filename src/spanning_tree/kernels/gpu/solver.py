"""The second and third launches: each graph's sums in one number type, with a verdict on them.

All arithmetic is float64. Triton's float32 `exp` and division are approximations on a GPU, so its
interpreter could not vouch for them.

Underflow changes a weight, of the graph or of what is left of it, by less than the least float. The
derivatives of log Z by all weights, even those of 0, bound what that does to any probability.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import triton
import triton.language as tl

from .. import ranges
from . import centring as centrings
from .centring import WIDE_GAP, WIDEST_GAP, Centring, find_offsets, narrowed, with_any_mask_narrowed
from .compilation import kernel
from .halving import halve, undo
from .marginals import (
    WANTS_ENTROPY,
    WANTS_LOGS,
    Job,
    Survey,
    finish,
    log_partition,
    pull_back,
    weigh,
)
from .numbers import Memory, memory_at
from .reals import INFINITY, NATS_PER_UNIT, Log
from .record import (
    BAD_INPUT,
    FOUND,
    LOG_Z,
    NO_TREE,
    RETRY,
    STATUS,
    VALUE,
    Record,
    filled_record,
    is_bad,
)
from .reference import safest_reference
from .sheet import apart, sheet_of

MOST_WORDS_IN_REGISTERS = tl.constexpr(64)
_LOG_LEAST = tl.constexpr(math.log(ranges.LEAST["float64"]))
_LOG_AVERAGED = tl.constexpr(math.log(ranges.AVERAGED.float64))


class Limits(NamedTuple):
    """The logs of what underflow may add to a probability, and to the log of one."""

    log_floor: tl.tensor
    log_error: tl.tensor


@triton.jit
def _is_trusted(
    survey: Survey, words: tl.tensor, job: Job, limits: Limits, reverses: tl.constexpr
) -> tl.tensor:
    log_exposure = tl.log(tl.maximum(survey.exposure * words * words, 1.0))
    log_loss = log_exposure + _LOG_LEAST
    is_trusted = log_loss <= limits.log_floor
    if job.goal == WANTS_LOGS:
        log_least = tl.log(survey.least_slope)
        is_trusted &= log_loss + log_exposure - log_least <= limits.log_error
    if reverses:
        size = survey.seed_size
        is_trusted &= (size == 0) | (log_loss - tl.log(size) <= _LOG_AVERAGED)
    return is_trusted


@triton.jit
def _report(
    record: Record, job: Job, centring: Centring, survey: Survey, log_z: Log, value: tl.tensor
) -> None:
    """`value` is the true log Z."""
    has_tree = value > -INFINITY
    value = tl.where(has_tree, value * NATS_PER_UNIT, -INFINITY)
    if job.goal == WANTS_ENTROPY:
        entropy = (log_z[0] + survey.mean_high) + (log_z[1] + survey.mean_low)
        value = tl.where(has_tree, tl.maximum(entropy * NATS_PER_UNIT, 0.0), float("nan"))
    tl.store(record.notes + VALUE, value)
    tl.store(record.notes + LOG_Z, log_z[0])
    tl.store(record.notes + LOG_Z + 1, log_z[1])
    centrings.save(record, centring)


@triton.jit
def _solve_plain(
    record: Record,
    memory: Memory,
    job: Job,
    single_root: tl.tensor,
    limits: Limits,
    strip: tl.constexpr,
    width: tl.constexpr,
    reverses: tl.constexpr,
) -> tl.tensor:
    """The reference is the word that most prefers the root. A bad one fails the range check."""
    centring, child, offset = find_offsets(record, single_root, width)
    fits: tl.constexpr = width <= MOST_WORDS_IN_REGISTERS and len(memory) == 1
    sheet = sheet_of(memory, record.words, child, strip, width)
    whole = sheet_of(memory, record.words, child, width if fits else strip, width)
    apart(weigh, sheet, (record, centring, job))
    apart(halve, whole, (reverses,))
    survey = apart(finish, sheet, (record, centring, job, reverses))
    log_z = log_partition(sheet)
    _report(record, job, centring, survey, log_z, offset + log_z[1])
    is_settled = (tl.abs(log_z[1]) < INFINITY) & _is_trusted(
        survey, record.words, job, limits, reverses
    )
    if reverses:  # noqa: SIM102 (Only the first is known to the compiler.)
        if is_settled:
            apart(undo, whole, ())
            is_settled = apart(pull_back, sheet, (record,))
    return tl.where(is_settled, FOUND, RETRY)


@triton.jit
def _solve_wide(
    record: Record,
    memory: Memory,
    job: Job,
    single_root: tl.tensor,
    strip: tl.constexpr,
    width: tl.constexpr,
    reverses: tl.constexpr,
) -> tl.tensor:
    """A second turn follows if the first finds a gap to narrow. Nothing underflows in either."""
    centring, reference, value = find_offsets(record, single_root, width)
    if single_root:
        reference = apart(
            safest_reference,
            sheet_of(memory, record.words, reference, strip, width),
            (record, centring),
        )
    sheet, turn = sheet_of(memory, record.words, reference, strip, width), 0
    # Exponents add exactly across any lesser gap, but the entropy also averages over it.
    harmless_gap = tl.where(job.goal == WANTS_ENTROPY, WIDE_GAP, WIDEST_GAP)
    while turn <= (centring.shrinking != 1):
        apart(weigh, sheet, (record, centring, job))
        apart(halve, sheet, (reverses,))
        survey = apart(finish, sheet, (record, centring, job, reverses))
        log_z = log_partition(sheet)
        value = tl.where(turn == 0, (value + log_z[0]) + log_z[1], value)
        _report(record, job, centring, survey, log_z, value)
        may_narrow = (turn == 0) & (value > -INFINITY)
        if reverses:  # noqa: SIM102 (Only the first is known to the compiler.)
            # The gradient of a log-marginal is over the trees with that arc, whatever their masks.
            if may_narrow & (job.goal == WANTS_LOGS):
                centring = apart(with_any_mask_narrowed, sheet, (record, centring))
        if may_narrow & (centring.shrinking == 1) & (-log_z[0] > harmless_gap):
            centring = apart(narrowed, sheet, (record, centring, -log_z[0]))
        turn += 1
        tl.debug_barrier()
    if reverses:
        apart(undo, sheet, ())
        apart(pull_back, sheet, (record,))
    return tl.where(value > -INFINITY, FOUND, NO_TREE)


@kernel
def solve_batch(
    records: tl.tensor,
    record_size: tl.int32,
    nodes: tl.int32,
    single_root: tl.int32,
    count: tl.int32,
    goal: tl.int32,
    seeds: tl.tensor,
    moves: tl.tensor,
    least_chance: tl.float32,
    log_floor: tl.float32,
    log_error: tl.float32,
    space: tl.tensor,
    numbers_each: tl.constexpr,
    strip: tl.constexpr,
    width: tl.constexpr,
    order: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    """In plain numbers, try a `Problem` on every graph. In wide ones, do those left unsettled."""
    floats_each: tl.constexpr = numbers_each * (2 if wide else 1) * (2 if order == 2 else 1)
    start = space + tl.program_id(0).to(tl.int64) * floats_each
    if width > 32:  # Then a thread takes two columns, and a warp still holds whole rows.
        start = tl.multiple_of(start, 16)
    memory, limits = memory_at(start, numbers_each, wide, order == 2), Limits(log_floor, log_error)
    for item in range(tl.program_id(0), count, tl.num_programs(0)):
        record = filled_record(records + tl.cast(item, tl.int64) * record_size, nodes)
        first_arc = tl.cast(item, tl.int64) * nodes * nodes
        job = Job(goal, seeds + first_arc, moves + first_arc, least_chance)
        if wide:
            status = tl.load(record.notes + STATUS).to(tl.int32)
            if status == RETRY:
                status = _solve_wide(record, memory, job, single_root != 0, strip, width, order > 0)
        elif is_bad(record):
            status = tl.full((), BAD_INPUT, tl.int32)
        elif width > MOST_WORDS_IN_REGISTERS and record.words <= MOST_WORDS_IN_REGISTERS:
            status = _solve_plain(
                record,
                memory,
                job,
                single_root != 0,
                limits,
                strip,
                MOST_WORDS_IN_REGISTERS,
                order > 0,
            )
        else:
            status = _solve_plain(
                record, memory, job, single_root != 0, limits, strip, width, order > 0
            )
        tl.debug_barrier()  # The next graph reuses the memory.
        tl.store(record.notes + STATUS, status.to(tl.float64))

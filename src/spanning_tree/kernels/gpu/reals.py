"""Real numbers as tuples of float64 tensors: plain `(value,)` or wide `(mantissa, exponent)`.

A wide number is mantissa × e^exponent, and never underflows or overflows. Its exponent is a
multiple of 128 nats and its mantissa is within e^±64. So exponents add exactly, and of two terms
either has the other's exponent, or is one step from it, or is below the other's rounding.

A tuple's length is known when a kernel is compiled, so the branches on it cost nothing.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import triton
import triton.language as tl

Real: TypeAlias = tl.tuple
Planes: TypeAlias = tl.tuple  # A pointer for each part of a real.
Log: TypeAlias = tl.tuple  # `(high, low)`, whose sum is a score or a logarithm, in large units.

# Scores and exponents are counted in large units, so that sums of float64's minimum stay finite.
NAT, NATS_PER_UNIT = tl.constexpr(2.0**-32), tl.constexpr(2.0**32)
INFINITY = tl.constexpr(math.inf)

_STEP = tl.constexpr(128 * NAT.value)
_UP, _DOWN = tl.constexpr(math.exp(128)), tl.constexpr(math.exp(-128))
_MOST_MANTISSA, _LEAST_MANTISSA = tl.constexpr(math.exp(64)), tl.constexpr(math.exp(-64))
_STEPS_IN_A_FLOAT = tl.constexpr(6)


@triton.jit
def exact_sum(a: tl.tensor, b: tl.tensor) -> Log:
    """a + b, and what rounding took from it (Knuth)."""
    high = a + b
    from_b = high - a
    return high, (a - (high - from_b)) + (b - from_b)


@triton.jit
def nearest_whole(value: tl.tensor) -> tl.tensor:
    return tl.floor(value + 0.5)


@triton.jit
def in_steps(high: tl.tensor, low: tl.tensor) -> Log:
    """The same finite sum, as whole steps, of which any number add exactly, and a small rest."""
    whole = nearest_whole(high * (1 / _STEP)) * _STEP
    return whole, (high - whole) + low


@triton.jit
def exp(power: Log, like: Real) -> Real:
    if len(like) == 1:
        return (tl.exp((power[0] + power[1]) * NATS_PER_UNIT),)
    else:
        whole, rest = in_steps(power[0], power[1])
        # The rest is larger only beside an exponent whose own rounding is larger still.
        rest = tl.minimum(tl.maximum(rest, -_STEP), _STEP)
        return _normalised(tl.where(power[0] > -INFINITY, tl.exp(rest * NATS_PER_UNIT), 0.0), whole)


@triton.jit
def log(a: Real) -> Log:
    if len(a) == 1:
        return tl.full(a[0].shape, 0, tl.float64), tl.log(a[0]) * NAT
    else:
        return a[1], tl.log(a[0]) * NAT


@triton.jit
def _normalised(mantissa: tl.tensor, exponent: tl.tensor) -> Real:
    """Zero gets the exponent -inf, so that it never outweighs a term."""
    size = tl.abs(mantissa)
    is_large, is_small = size > _MOST_MANTISSA, size < _LEAST_MANTISSA
    mantissa = tl.where(is_large, mantissa * _DOWN, tl.where(is_small, mantissa * _UP, mantissa))
    exponent = tl.where(is_large, exponent + _STEP, tl.where(is_small, exponent - _STEP, exponent))
    return mantissa, tl.where(size == 0, -INFINITY, exponent)


@triton.jit
def _aligned(a: Real, exponent: tl.tensor) -> tl.tensor:
    """The mantissa that `a` has under an exponent that is no less than its own."""
    return tl.where(a[1] == exponent, a[0], a[0] * tl.where(a[1] + _STEP == exponent, _DOWN, 0.0))


@triton.jit
def from_float(value: tl.tensor, like: Real) -> Real:
    if len(like) == 1:
        return (value,)
    else:
        exponent = tl.full(value.shape, 0, tl.float64)
        for _ in tl.static_range(_STEPS_IN_A_FLOAT):
            value, exponent = _normalised(value, exponent)
        return value, exponent


@triton.jit
def filled(shape: tl.tuple, value: tl.constexpr, like: Real) -> Real:
    """`value` is 0 or 1."""
    if len(like) == 1:
        return (tl.full(shape, value, tl.float64),)
    else:
        exponent = tl.full(shape, 0 if value else -INFINITY, tl.float64)
        return tl.full(shape, value, tl.float64), exponent


@triton.jit
def rounded(a: Real) -> tl.tensor:
    """The nearest plain float."""
    if len(a) == 1:
        return a[0]
    else:
        half = tl.exp(a[1] * (NATS_PER_UNIT / 2))  # The whole could leave the range by itself.
        return a[0] * half * half


@triton.jit
def plus(a: Real, b: Real) -> Real:
    if len(a) == 1:
        return (a[0] + b[0],)
    else:
        top = tl.maximum(a[1], b[1])
        return _normalised(_aligned(a, top) + _aligned(b, top), top)


@triton.jit
def negated(a: Real) -> Real:
    if len(a) == 1:
        return (-a[0],)
    else:
        return -a[0], a[1]


@triton.jit
def times(a: Real, b: Real) -> Real:
    if len(a) == 1:
        return (a[0] * b[0],)
    else:
        return _normalised(a[0] * b[0], a[1] + b[1])


@triton.jit
def reciprocal(a: Real) -> Real:
    if len(a) == 1:
        return (1 / a[0],)
    else:
        return 1 / a[0], -a[1]


@triton.jit
def total(a: Real, axis: tl.constexpr) -> Real:
    """The sum along an axis, which is kept."""
    if len(a) == 1:
        return (tl.sum(a[0], axis, keep_dims=True),)
    else:
        top = tl.max(a[1], axis, keep_dims=True)
        return _normalised(tl.sum(_aligned(a, top), axis, keep_dims=True), top)


@triton.jit
def where(condition: tl.tensor, a: Real, b: Real) -> Real:
    if len(a) == 1:
        return (tl.where(condition, a[0], b[0]),)
    else:
        return tl.where(condition, a[0], b[0]), tl.where(condition, a[1], b[1])


@triton.jit
def only(wanted: tl.tensor, a: Real) -> Real:
    """`a` where it is wanted, and zero elsewhere."""
    if len(a) == 1:
        return (tl.where(wanted, a[0], 0.0),)
    else:
        return tl.where(wanted, a[0], 0.0), tl.where(wanted, a[1], -INFINITY)


@triton.jit
def gather(a: Real, column: tl.tensor) -> Real:
    return [tl.gather(part, tl.broadcast_to(column, part.shape), 1) for part in a]


@triton.jit
def planes_at(memory: tl.tensor, size: tl.constexpr, wide: tl.constexpr) -> Planes:
    if wide:
        return memory, memory + size
    else:
        return (memory,)


@triton.jit
def load(planes: Planes, index: tl.tensor, wanted: tl.tensor) -> Real:
    first = tl.load(planes[0] + index, wanted, 0.0)
    if len(planes) == 1:
        return (first,)
    else:
        return first, tl.load(planes[1] + index, wanted, -INFINITY)


@triton.jit
def store(planes: Planes, index: tl.tensor, a: Real, wanted: tl.tensor) -> None:
    for part in tl.static_range(len(planes)):
        tl.store(planes[part] + index, a[part], wanted)

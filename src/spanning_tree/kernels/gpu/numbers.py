"""What the recurrence computes with: `(value,)`, or the dual number `(value, tangent)`.

Both parts are reals of one kind, plain or wide. An algorithm run on dual numbers yields its own
directional derivative.
"""

from __future__ import annotations

from typing import TypeAlias

import triton
import triton.language as tl

from . import reals
from .reals import Log

Number: TypeAlias = tl.tuple
Memory: TypeAlias = tl.tuple  # The planes of each part of a number. It can stand as a `like`.


@triton.jit
def zeros(shape: tl.tuple, like: Number) -> Number:
    return [reals.filled(shape, 0, part) for part in like]


@triton.jit
def constant(value: reals.Real, like: Number) -> Number:
    if len(like) == 1:
        return (value,)
    else:
        return value, reals.filled(value[0].shape, 0, value)


@triton.jit
def ones(shape: tl.tuple, like: Number) -> Number:
    return constant(reals.filled(shape, 1, like[0]), like)


@triton.jit
def exp(power: Log, move: tl.tensor, like: Number) -> Number:
    """A dual number's power changes at the rate `move`."""
    value = reals.exp(power, like[0])
    if len(like) == 1:
        return (value,)
    else:
        return value, reals.times(value, reals.from_float(move, value))


@triton.jit
def as_plain(a: Number) -> Number:
    return [(reals.rounded(part),) for part in a]


@triton.jit
def from_plain(a: Number, like: Number) -> Number:
    return [reals.from_float(part[0], like[0]) for part in a]


@triton.jit
def derivative(a: Number) -> tl.tensor:
    """A dual number's tangent, or another's value, as a float."""
    return reals.rounded(a[len(a) - 1])


@triton.jit
def is_zero(a: Number) -> tl.tensor:
    return a[0][0] == 0


@triton.jit
def plus(a: Number, b: Number) -> Number:
    if len(a) == 1:
        return (reals.plus(a[0], b[0]),)
    else:
        return reals.plus(a[0], b[0]), reals.plus(a[1], b[1])


@triton.jit
def minus(a: Number, b: Number) -> Number:
    return plus(a, [reals.negated(part) for part in b])


@triton.jit
def times(a: Number, b: Number) -> Number:
    value = reals.times(a[0], b[0])
    if len(a) == 1:
        return (value,)
    else:
        return value, reals.plus(reals.times(a[0], b[1]), reals.times(a[1], b[0]))


@triton.jit
def reciprocal(a: Number) -> Number:
    inverse = reals.reciprocal(a[0])
    if len(a) == 1:
        return (inverse,)
    else:
        # In this order, because the square of the inverse can overflow.
        return inverse, reals.negated(reals.times(reals.times(a[1], inverse), inverse))


@triton.jit
def total(a: Number, axis: tl.constexpr) -> Number:
    """The sum along an axis, which is kept."""
    return [reals.total(part, axis) for part in a]


@triton.jit
def where(condition: tl.tensor, a: Number, b: Number) -> Number:
    if len(a) == 1:
        return (reals.where(condition, a[0], b[0]),)
    else:
        return reals.where(condition, a[0], b[0]), reals.where(condition, a[1], b[1])


@triton.jit
def only(wanted: tl.tensor, a: Number) -> Number:
    """`a` where it is wanted, and zero elsewhere."""
    return [reals.only(wanted, part) for part in a]


@triton.jit
def gather(a: Number, column: tl.tensor) -> Number:
    """For each entry, the one in this `column` of its row."""
    return [reals.gather(part, column) for part in a]


@triton.jit
def memory_at(
    start: tl.tensor, size: tl.constexpr, wide: tl.constexpr, dual: tl.constexpr
) -> Memory:
    """Room for `size` numbers, which is `(1 + wide) * (1 + dual)` times as many floats."""
    values = reals.planes_at(start, size, wide)
    if dual:
        return values, reals.planes_at(start + len(values) * size, size, wide)
    else:
        return (values,)


@triton.jit
def load(memory: Memory, index: tl.tensor, wanted: tl.tensor) -> Number:
    """The wanted entries, and zero for the others."""
    return [reals.load(planes, index, wanted) for planes in memory]


@triton.jit
def store(memory: Memory, index: tl.tensor, a: Number, wanted: tl.tensor) -> None:
    for part in tl.static_range(len(memory)):
        reals.store(memory[part], index, a[part], wanted)

"""An exponential and a logarithm that vectorise, and sums that lose nothing to rounding."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

from .staging import Staged
from .vector import Vector, is_finite, where


class Format(NamedTuple):
    fraction_bits: int
    bias: int
    degree: int  # Of the Taylor series: its error on [-ln 2 / 2, ln 2 / 2] is below rounding.
    log_terms: int
    ln2: tuple[float, float]  # The first part is short, so its integer multiples are exact.
    limit: float  # exp(-limit) is about the least normal number.


FORMATS = {
    "float32": Format(23, 127, 7, 5, (0.693359375, -2.1219444005469057e-4), 87.3),
    "float64": Format(52, 1023, 13, 11, (0.6931471803691238, 1.9082149292705877e-10), 708.3),
}


@dataclasses.dataclass(frozen=True)
class Precise(Staged):
    """high + low, where `low` is what rounding took from `high`, or 0 if that is not finite."""

    high: Vector
    low: Vector

    def __add__(self, other: Any) -> Precise:
        if not isinstance(other, Precise):
            other = Precise(self.high.filled(other), self.high.zero())
        rough = exact_sum(self.high, other.high)
        return exact_sum(rough.high, rough.low + (self.low + other.low))

    def __neg__(self) -> Precise:
        return Precise(-self.high, -self.low)

    def __sub__(self, other: Any) -> Precise:
        return self + -other

    def to(self, element: str) -> Precise:
        return Precise(self.high.to(element), self.low.to(element))


def two_sum(a: Vector, b: Vector) -> Precise:
    """The rounded sum and what rounding took from it (Knuth), which is NaN past the range."""
    rounded = a + b
    from_b = rounded - a
    return Precise(rounded, (a - (rounded - from_b)) + (b - from_b))


def exact_sum(a: Vector, b: Vector) -> Precise:
    rough = two_sum(a, b)
    return Precise(rough.high, where(is_finite(rough.low), rough.low, 0))


def exact_product(a: Vector, b: Any) -> Precise:
    rounded = a * b
    return Precise(rounded, where(is_finite(rounded), a.intrinsic("fma", b, -rounded), 0))


def series(small: Vector) -> Vector:
    """exp on [-ln 2 / 2, ln 2 / 2]."""
    degree = FORMATS[small.element].degree
    result = small.filled(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        result = result.times_plus(small, 1 / math.factorial(power))
    return result


def exp(high: Vector, low: Any = 0) -> Vector:
    """exp(high + low), where `low` is tiny and the result does not overflow. NaN stays NaN."""
    form = FORMATS[high.element]
    # Adding this rounds to an integer and leaves it, with the bias, in the lowest bits.
    rounder = 1.5 * 2.0**form.fraction_bits + form.bias
    shifted = high.times_plus(math.log2(math.e), rounder)
    twos = shifted - rounder
    rest = twos.times_plus(-form.ln2[0], high) + twos.times_plus(-form.ln2[1], low)
    result = series(rest) * (shifted.reinterpreted() << form.fraction_bits).reinterpreted()
    return where(high < -form.limit, 0, result)


def split_binary(value: Vector) -> tuple[Vector, Vector]:
    """A positive normal number as a mantissa near 1, and the power of two that goes with it."""
    form, bits = FORMATS[value.element], (value * math.sqrt(0.5)).reinterpreted()
    biased = (bits >> form.fraction_bits) + 1
    mantissa = value.reinterpreted() - ((biased - form.bias) << form.fraction_bits)
    # This is `biased` as a float, without a conversion that only AVX-512 has.
    magic = 2.0**form.fraction_bits
    twos = (biased | value.filled(magic).reinterpreted()).reinterpreted() - (magic + form.bias)
    return mantissa.reinterpreted(), twos


def log(value: Vector) -> Vector:
    """The logarithm of a finite number that is not negative."""
    form, (mantissa, twos) = FORMATS[value.element], split_binary(value)
    # The logarithm is twice its inverse hyperbolic tangent.
    ratio = (mantissa - 1) / (mantissa + 1)
    square, result = ratio * ratio, ratio.filled(2 / (2 * form.log_terms - 1))
    for term in reversed(range(form.log_terms - 1)):
        result = result.times_plus(square, 2 / (2 * term + 1))
    result = twos.times_plus(form.ln2[0], twos.times_plus(form.ln2[1], result * ratio))
    return where(value == 0, -math.inf, result)

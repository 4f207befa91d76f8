"""Numbers with a separate exponent: float64 precision that never underflows or overflows."""

from __future__ import annotations

import dataclasses
import math

from .exponential import Precise, exact_sum, log, series
from .staging import Staged
from .vector import Vector, is_finite, maximum, minimum, where

# The exponent is a float, so that exp(-1e30) has one. It is counted in large units, so that sums
# of exponents stay finite even for scores at the float64 minimum.
_BIT = 2.0**-32
_ROUNDER = 1.5 * 2.0**52 * _BIT
_LN2 = (math.log(2), 2.3190468138462996e-17)


def _power_of_two(exponent: Vector) -> Vector:
    """2 to an exponent of at most 1023 bits. Zero if it is far below zero, or NaN."""
    biased = maximum(exponent, -1023 * _BIT) + (_ROUNDER + 1023 * _BIT)
    return (biased.reinterpreted() << 52).reinterpreted()


@dataclasses.dataclass(frozen=True)
class Wide(Staged):
    """mantissa × 2^exponent. Zero has the exponent -inf, so that it never outweighs a term."""

    mantissa: Vector
    exponent: Vector

    @staticmethod
    def of(value: Vector) -> Wide:
        value = value.to("float64")
        return Wide(value, value.zero()).normalised()

    @staticmethod
    def exp(power: Precise) -> Wide:
        """At full precision while the power is within 10^15 of zero."""
        high, allowed = power.high, power.high > -math.inf
        exponent = high.times_plus(math.log2(math.e) * _BIT, _ROUNDER) - _ROUNDER
        rest = exponent.intrinsic("fma", -_LN2[0] / _BIT, high)
        rest = rest + exponent.times_plus(-_LN2[1] / _BIT, power.low)
        mantissa = series(minimum(maximum(rest, -1), 1))
        return Wide(where(allowed, mantissa, 0), where(allowed, exponent, -math.inf))

    def __add__(self, other: Wide) -> Wide:
        top = maximum(self.exponent, other.exponent)
        aligned = self.mantissa * _power_of_two(self.exponent - top)
        return Wide(other.mantissa.times_plus(_power_of_two(other.exponent - top), aligned), top)

    def __neg__(self) -> Wide:
        return Wide(-self.mantissa, self.exponent)

    def __sub__(self, other: Wide) -> Wide:
        return self + -other

    def __mul__(self, other: Wide) -> Wide:
        return Wide(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def zero(self) -> Wide:
        return Wide(self.mantissa.zero(), self.exponent.filled(-math.inf))

    def is_zero(self) -> Vector:
        return self.mantissa == 0

    def times_plus(self, factor: Wide, addend: Wide) -> Wide:
        return self * factor + addend

    def reciprocal(self) -> Wide:
        return Wide(1 / self.mantissa, -self.exponent)

    def normalised(self) -> Wide:
        """The same number with a mantissa near 1. Arithmetic lets it drift until a store."""
        biased = minimum((self.mantissa.reinterpreted() >> 52) & 2047, 2045)
        scale = ((2046 - biased) << 52).reinterpreted()
        # This is `biased` as a float, without a conversion that only AVX-512 has.
        shift = (biased | self.mantissa.filled(_ROUNDER).reinterpreted()).reinterpreted()
        exponent = self.exponent + (shift - (_ROUNDER + 1023 * _BIT))
        return Wide(self.mantissa * scale, where(self.mantissa == 0, -math.inf, exponent))

    def rounded(self) -> Vector:
        return self.mantissa * _power_of_two(minimum(self.exponent, 1023 * _BIT))

    def log(self) -> Precise:
        high = self.exponent * (_LN2[0] / _BIT)
        lost = self.exponent.intrinsic("fma", _LN2[0] / _BIT, -high)
        low = self.exponent.times_plus(_LN2[1] / _BIT, lost) + log(self.mantissa)
        return exact_sum(high, where(is_finite(high), low, 0))

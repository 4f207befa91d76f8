"""Dual numbers. An algorithm run on them yields its own directional derivative.

Their parts may be dual numbers too, and each such nesting gives one more derivative.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from .staging import Staged
from .vector import Vector


@dataclasses.dataclass(frozen=True)
class Dual(Staged):
    """value + tangent × ε with ε² = 0, where both parts are numbers of one type."""

    value: Any
    tangent: Any

    def __add__(self, other: Dual) -> Dual:
        return Dual(self.value + other.value, self.tangent + other.tangent)

    def __neg__(self) -> Dual:
        return Dual(-self.value, -self.tangent)

    def __sub__(self, other: Dual) -> Dual:
        return Dual(self.value - other.value, self.tangent - other.tangent)

    def __mul__(self, other: Dual) -> Dual:
        tangent = self.value.times_plus(other.tangent, self.tangent * other.value)
        return Dual(self.value * other.value, tangent)

    def zero(self) -> Dual:
        return Dual(self.value.zero(), self.tangent.zero())

    def is_zero(self) -> Vector:
        return self.value.is_zero()

    def times_plus(self, factor: Dual, addend: Dual) -> Dual:
        tangent = self.tangent.times_plus(factor.value, addend.tangent)
        tangent = self.value.times_plus(factor.tangent, tangent)
        return Dual(self.value.times_plus(factor.value, addend.value), tangent)

    def reciprocal(self) -> Dual:
        inverse = self.value.reciprocal()
        # In this order, because the square of the inverse can overflow.
        return Dual(inverse, -(self.tangent * inverse) * inverse)

    def normalised(self) -> Dual:
        return Dual(self.value.normalised(), self.tangent.normalised())

    def rounded(self) -> Vector:
        return self.value.rounded()


def value_of(number: Any) -> Any:
    """A number without any of its tangents."""
    return value_of(number.value) if isinstance(number, Dual) else number


def derivative_of(number: Any) -> Any:
    """The derivative along all of a number's directions at once, or itself if it has none."""
    return derivative_of(number.tangent) if isinstance(number, Dual) else number

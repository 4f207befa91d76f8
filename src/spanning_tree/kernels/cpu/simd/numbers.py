"""The choice of a number type, with which an algorithm makes numbers without knowing theirs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

from .best import SCORE_UNIT, Best
from .dual import Dual, value_of
from .exponential import Precise, exp, log
from .vector import Vector, constant, lanes_of
from .wide import Wide

Number = Any  # A Vector, Wide, Best or Dual.


@dataclasses.dataclass(frozen=True)
class NumberType:
    element: str
    form: Literal["plain", "wide", "best"] = "plain"
    order: int = 0  # How many times it is nested in dual numbers.

    @property
    def lanes(self) -> int:
        return lanes_of(self.element)

    @property
    def floats(self) -> int:
        """How many floats one number takes."""
        return (2 if self.form == "wide" else 1) << self.order

    @property
    def can_underflow(self) -> bool:
        return self.form == "plain"

    def of_order(self, order: int) -> NumberType:
        return dataclasses.replace(self, order=order)

    def floats_of(self, value: Any, lanes: int = 1) -> Vector:
        if isinstance(value, Vector):
            return value.to(self.element)
        return constant(value, self.element, lanes)

    def lifted(self, base: Number) -> Number:
        """A number of order 0 as one of this order that has no derivative."""
        for _ in range(self.order):
            base = Dual(base, base.zero())
        return base

    def of(self, value: Any, lanes: int = 1) -> Number:
        """A float, or a vector of them, as a number that has no derivative."""
        if self.form == "plain":
            return self.lifted(self.floats_of(value, lanes))
        if not isinstance(value, Vector) and value in (0, 1):
            exponent = self.floats_of(0.0 if value else float("-inf"), lanes)
            base = Best(exponent) if self.form == "best" else Wide(exponent.filled(value), exponent)
            return self.lifted(base)
        floats = self.floats_of(value, lanes)
        return self.lifted(
            Wide.of(floats) if self.form == "wide" else Best(log(floats) * SCORE_UNIT)
        )

    def exp(self, power: Precise, directions: Sequence[Vector] = ()) -> Number:
        """The exponential of a power of at most 0, which moves along the `directions`."""
        if self.form == "best":
            return Best(power.high * SCORE_UNIT)
        number: Number = Wide.exp(power) if self.form == "wide" else exp(power.high, power.low)
        for order, direction in enumerate(directions):
            number = Dual(number, number * self.of_order(order).of(direction))
        return number

    def moving(self, value: Vector, directions: Sequence[Vector]) -> Number:
        """A float that moves along the `directions`."""
        number = self.of_order(0).of(value)
        for order, direction in enumerate(directions):
            number = Dual(number, self.of_order(order).of(direction))
        return number


FLOAT32, FLOAT64 = NumberType("float32"), NumberType("float64")
WIDE, BEST = NumberType("float64", "wide"), NumberType("float64", "best")


def logarithm(number: Number) -> Precise:
    """The logarithm of a number's value."""
    base = value_of(number)
    return Precise(log(base), base.zero()) if isinstance(base, Vector) else base.log()


def unbounded(number: Number) -> Number:
    """A number's value in a type whose products cannot underflow."""
    base = value_of(number)
    return Wide.of(base) if isinstance(base, Vector) else base

"""Max-plus numbers. A sum over trees computed in them is the score of the best tree."""

from __future__ import annotations

import dataclasses
import math

from .exponential import Precise
from .staging import Staged
from .vector import Vector, maximum

SCORE_UNIT = 2.0**-32  # Scaling by this is exact, and keeps sums of the lowest scores finite.


@dataclasses.dataclass(frozen=True)
class Best(Staged):
    score: Vector  # Times SCORE_UNIT.

    def __add__(self, other: Best) -> Best:
        return Best(maximum(self.score, other.score))

    def __mul__(self, other: Best) -> Best:
        return Best(self.score + other.score)

    def zero(self) -> Best:
        return Best(self.score.filled(-math.inf))

    def is_zero(self) -> Vector:
        return self.score == -math.inf

    def times_plus(self, factor: Best, addend: Best) -> Best:
        return self * factor + addend

    def reciprocal(self) -> Best:
        return Best(-self.score)

    def normalised(self) -> Best:
        return self

    def log(self) -> Precise:
        return Precise(self.score * (1 / SCORE_UNIT), self.score.zero())

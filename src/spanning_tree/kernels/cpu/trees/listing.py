"""Several trees of one graph, in order, before they have labels or are written out."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..runtime.workspace import Arena
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector


@dataclasses.dataclass(frozen=True)
class Listing(Staged):
    """A key is minus the score, times SCORE_UNIT, or else the log of a time in a race."""

    limit: Vector
    size: Vector
    count: Pointer
    trees: Pointer
    keys: Pointer
    log_masses: Pointer

    @staticmethod
    def lay_out(arena: Arena, limit: Vector, size: Vector) -> Listing:
        floats = (arena.take("float64", limit) for _ in range(2))
        return Listing(
            limit, size, arena.take("int64", 1), arena.take("int64", limit * size), *floats
        )

    def tree(self, rank: Any) -> Pointer:
        return self.trees + rank * self.size

    def add(self, key: Any, log_mass: Any) -> None:
        """Count the next tree, which is in its place already."""
        self.keys[self.count[0]], self.log_masses[self.count[0]] = key, log_mass
        self.count[0] += 1

"""A graph's `Arrangement` and `Plan`, as staged code reads them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ... import roles
from ..analysis.arrangement import Arrangement
from ..analysis.plan import ROOM_UNIT, Plan
from ..runtime.call import Call
from ..simd.control import span
from ..simd.memory import Matrix, Numbers, Pointer
from ..simd.vector import Vector


@dataclasses.dataclass(frozen=True)
class _Packed:
    """Each section is an attribute."""

    start: Pointer
    names: tuple[str, ...]

    def __getattr__(self, name: str) -> Pointer:
        return self.start + self.start[self.names.index(name)]


def arrangement_of(call: Call) -> Any:
    return _Packed(Pointer.at(call[roles.GRAPH].address, "int32"), Arrangement._fields)


def plan_of(call: Call) -> Any:
    return _Packed(Pointer.at(call[roles.PLAN].address, "int32"), Plan._fields)


class Front:
    def __init__(self, call: Call, number: Vector) -> None:
        self.call, self.number, plan = call, number, plan_of(call)
        self._plan, self._first_slot = plan, plan.slot_starts[number]
        self.size = plan.slot_starts[number + 1] - self._first_slot
        self.kept = plan.kept_counts[number]

    @property
    def members(self) -> Pointer:
        return self._plan.members + self._first_slot

    @property
    def parent_slots(self) -> Pointer:
        return self._plan.parent_slots + self._first_slot

    @property
    def cell_range(self) -> tuple[Vector, Vector]:
        return self._plan.cell_ranges[2 * self.number], self._plan.cell_ranges[2 * self.number + 1]

    def children(self) -> Iterator[Front]:
        plan = self._plan
        for position in span(plan.child_starts[self.number], plan.child_starts[self.number + 1]):
            yield Front(self.call, plan.children[position])

    def block(self, blocks: Numbers) -> Matrix:
        return Matrix(blocks + self._plan.blocks[self.number] * ROOM_UNIT, self.kept)

    def own_rows(self, factors: Numbers) -> Matrix:
        """The saved rows of its own words, indexed by slot."""
        return Matrix(factors + self._plan.factors[self.number] * ROOM_UNIT, self.size).at(
            -self.kept, 0
        )

    def own_columns(self, factors: Numbers) -> Matrix:
        """For a directed graph, the saved columns of its own words in the kept rows."""
        return Matrix(self.own_rows(factors)[self.size] + -self.kept, self.size - self.kept)

"""What all kinds of parts have in common."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..runtime.call import Scalars
from ..simd.memory import Numbers, Pointer
from ..simd.numbers import Number, NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, folded


@dataclasses.dataclass(frozen=True)
class View(Staged):
    """One batch item of an array that is shaped like the scores."""

    start: Scalars
    strides: tuple[Vector, ...]


@dataclasses.dataclass(frozen=True)
class Chunk:
    numbers: NumberType
    position: tuple[Vector, ...]  # Of its first part, along the axes of the scores.
    live: Any  # A mask of lanes, or True if it is one part.
    from_root: Any
    cell: Any = None
    cell_lanes: int = 1
    may_be_used: Any = True  # False for the parts that no tree of the family has.

    def _place(self, view: View) -> Scalars:
        steps = [step * stride for step, stride in zip(self.position, view.strides)]
        return view.start.moved(sum(steps[1:], steps[0]))

    def read(self, view: View, default: float = 0.0) -> Vector:
        """`default` stands in the lanes that are not live, whose memory is not touched."""
        if self.live is True:
            return self._place(view).load().to(self.numbers.element)
        return self._place(view).load_where(self.live, default, self.numbers.element)

    def write(self, view: View, values: Vector) -> None:
        if self.live is True:
            self._place(view).store(values)
        else:
            self._place(view).store_where(self.live, values)

    def of_cell(self, cells: Numbers) -> Number:
        return (cells + self.cell).load(self.cell_lanes)


@dataclasses.dataclass(frozen=True)
class Column:
    """One column, or with several `lanes` one in each."""

    first: Vector  # Its number, which for directed trees is that of its dependent.
    lanes: int
    live: Any
    chunk_lanes: int
    chunks: Callable[[], Iterator[Chunk]]
    arcs: Any = 1  # How many of its parts a tree has.

    def __iter__(self) -> Iterator[Chunk]:
        return self.chunks()

    def load(self, per_column: Pointer) -> Vector:
        return (per_column + self.first).load(self.lanes)

    def store(self, per_column: Pointer, values: Vector) -> None:
        (per_column + self.first).store(values)

    def combined(self, by_lane: Any, combine: Callable[[Any, Any], Any]) -> Any:
        """The column's value, from what its chunks have gathered in each lane."""
        return by_lane if self.lanes == self.chunk_lanes else folded(by_lane, combine)

    def fill(self, cells: Numbers, number_of: Callable[[Chunk], Number]) -> None:
        """Give each cell the sum of a number over its parts."""
        for chunk in self:
            (cells + chunk.cell).store(number_of(chunk), chunk.cell_lanes)

"""Parts that are labeled arcs: `scores[head, dependent, label]`. A vector holds several labels.

An arc's weight is the sum of its labels' weights, so a solver sees no labels at all.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ... import roles
from ..runtime.call import Call
from ..simd.control import Variable, span, when
from ..simd.memory import Numbers, Pointer
from ..simd.numbers import Number
from ..simd.vector import Vector, lane_numbers, total
from .base import Chunk, Column
from .dense import DenseParts


@dataclasses.dataclass(frozen=True)
class _Dependent(Column):
    parts: Any = None

    def fill(self, cells: Numbers, number_of: Callable[[Chunk], Number]) -> None:
        for h in span(self.parts.nodes):
            with when(h != self.first):
                summed = Variable(cells.type.of(0, self.chunk_lanes))
                for chunk in self.parts.labels(h, self.first):
                    summed.value += number_of(chunk)
                cells[h * self.parts.stride + self.first] = total(summed.value)


class Parts(DenseParts):
    SHARES_CELLS = True

    @staticmethod
    def shape(call: Call, nodes: Vector) -> tuple[Vector, ...]:
        return nodes, nodes, call[roles.SCORES].shape[3]

    def labels(self, head: Vector, word: Vector) -> Iterator[Chunk]:
        count, lanes = self.call[roles.SCORES].shape[3], self.numbers.lanes
        for label in span(0, count, lanes):
            live, cell = lane_numbers(lanes) < count - label, head * self.stride + word
            yield Chunk(self.numbers, (head, word, label), live, head == 0, cell)

    def column(self, word: Vector) -> Column:
        def chunks() -> Iterator[Chunk]:
            for h in span(self.nodes):
                with when(h != word):
                    yield from self.labels(h, word)

        return _Dependent(word, 1, True, self.numbers.lanes, chunks, parts=self)

    def columns(self) -> Iterator[Column]:
        for word in span(1, self.nodes):
            yield self.column(word)

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        return self.arc(tree[word], word, tree[self.nodes + word])

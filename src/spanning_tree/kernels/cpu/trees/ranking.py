"""The k best trees, exactly, by the partitioning of Camerini, Fratta and Maffioli (1980).

The trees not yet listed are split into regions. A region is the set of trees that obey some
constraints, less the best of them, which is listed already. Its second-best tree lacks some arc of
its best. Listing that tree splits the region in two: the arc is forbidden, or it is required.

A family's `Decoder` finds a best tree and the loss of its runner-up, so each tree costs about three
best trees. It names a word's arc in its own way.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from ..graph import Graph
from ..heap import Heap, pop, push
from ..runtime.call import Call, is_stopped
from ..runtime.workspace import Arena
from ..simd.control import Variable, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.records import Cell, Record
from ..simd.staging import Staged
from ..simd.vector import Vector, where
from .listing import Listing


class _Region(Record):
    """Region 2r - 1 forbids, and region 2r requires, the arc that was given up for rank r."""

    split_from = Cell()  # It has that region's constraints too.
    word = Cell()
    arc = Cell()
    best_rank = Cell()
    changed_word = Cell()  # One whose arc differs in the second-best tree.


@dataclasses.dataclass(frozen=True)
class Partitioning(Staged):
    regions: Pointer
    queue: Heap

    @staticmethod
    def lay_out(arena: Arena, call: Call, size: Vector, count: Vector) -> Partitioning:
        return Partitioning(
            arena.take("int64", (2 * count + 1) * _Region.SIZE), Heap.lay_out(arena, count + 1)
        )

    def _region(self, number: Any) -> _Region:
        return _Region(self.regions + number * _Region.SIZE)

    def _constrain(self, graph: Graph, decoder: Any, number: Vector) -> None:
        decoder.load(graph)
        ancestor = Variable(number)
        with repeat_while(lambda: ancestor.value > 0):
            region = self._region(ancestor.value)
            decoder.constrain(graph, region.word, region.arc, ancestor.value % 2 == 0)
            ancestor.value = region.split_from

    def _split_best(self, listing: Listing, first: Vector) -> None:
        number = pop(self.queue)[1]
        parent = self._region(number)
        for child in span(first, first + 2):
            region = self._region(child)
            region.split_from, region.best_rank = number, parent.best_rank
            region.word = parent.changed_word
            region.arc = listing.tree(parent.best_rank)[parent.changed_word]

    def rank(self, graph: Graph, decoder: Any, listing: Listing) -> None:
        """List the best trees of a graph that has one."""
        number, goes_on, self.queue.count[0] = Variable(0), Variable(True), 0
        with repeat_while(lambda: goes_on.value & ~is_stopped(graph.call)):
            region = self._region(number.value)
            is_new = (number.value == 0) | (number.value % 2 == 1)
            self._constrain(graph, decoder, number.value)
            with when(is_new):
                region.best_rank = listing.count[0]
                listing.add(-decoder.solve(graph, listing.tree(region.best_rank))[1], 0.0)
            with when(listing.count[0] < listing.limit):
                loss, region.changed_word = decoder.runner_up(graph, listing.tree(region.best_rank))
                with when(loss < math.inf):
                    push(self.queue, listing.keys[region.best_rank] + loss, number.value)
            has_twin = number.value % 2 == 1
            goes_on.value = (listing.count[0] < listing.limit) & (
                has_twin | (self.queue.count[0] > 0)
            )
            number.value = where(has_twin, number.value + 1, 2 * listing.count[0] - 1)
            with when(goes_on.value & ~has_twin):
                self._split_best(listing, number.value)

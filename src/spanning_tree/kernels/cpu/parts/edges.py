"""Parts that are the edges of a list, one at a time. A graph here is one component of one item.

A tree is an arc of the `Arrangement` for each word. Users give and get the edges alone, without any
from a single root, and the kernels have them grouped by component.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

from ... import roles
from ..runtime.call import Argument, Call
from ..simd.control import Variable, span, when
from ..simd.memory import Pointer
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, index, maximum, where
from ..sparse.structure import arrangement_of
from .base import Chunk, Column, View


@dataclasses.dataclass(frozen=True)
class EdgeParts(Staged):
    call: Call
    item: Vector
    component: Vector
    first_node: Vector
    nodes: Vector
    first_cell: Vector
    cell_count: Vector
    numbers: NumberType

    SHARES_CELLS, column_lanes = False, 1

    @staticmethod
    def unit_count(call: Call) -> Vector:
        return call[roles.SCORES].shape[0] * arrangement_of(call).figures[0]

    @staticmethod
    def component_of(call: Call, unit: Vector) -> Vector:
        return unit % arrangement_of(call).figures[0]

    @classmethod
    def size_of(cls, call: Call, unit: Vector) -> Vector:
        starts = arrangement_of(call).node_starts + cls.component_of(call, unit)
        return starts[1] - starts[0]

    @staticmethod
    def most_cells(call: Call) -> Vector:
        return arrangement_of(call).figures[1]

    @classmethod
    def room(cls, call: Call, nodes: Vector, numbers: NumberType) -> tuple[Vector, Vector]:
        return nodes, cls.most_cells(call)

    @staticmethod
    def count(call: Call, nodes: Vector) -> Vector:
        """For costs. A part here takes as long as a few dozen that fill vectors."""
        graph = arrangement_of(call)
        return 30 * nodes * call[roles.SCORES].shape[1] // graph.node_starts[graph.figures[0]]

    @classmethod
    def of(cls, call: Call, unit: Vector, size: Vector, numbers: NumberType) -> Self:
        graph, component = arrangement_of(call), cls.component_of(call, unit)
        nodes, cells = graph.node_starts + component, graph.cell_starts + component
        ranges = nodes[0], nodes[1] - nodes[0], cells[0], cells[1] - cells[0]
        return cls(call, unit // graph.figures[0], component, *ranges, numbers)

    @property
    def graph(self) -> Any:
        return arrangement_of(self.call)

    @property
    def arc_starts(self) -> Pointer:
        """Indexed by this component's own numbers."""
        return self.graph.arc_starts + self.first_node

    @property
    def arcs_in_tree(self) -> Vector:
        return self.nodes - 1

    def cell_of(self, arc: Vector) -> Vector:
        return (arc >> 1) - self.first_cell

    def chunk(self, edges: Pointer, cell: Vector, from_root: Any = False) -> Chunk:
        return Chunk(self.numbers, (edges[cell],), True, from_root, cell - self.first_cell)

    def columns(self) -> Iterator[Column]:
        raise NotImplementedError

    @staticmethod
    def copy_bytes(call: Call, argument: Argument, nodes: Vector) -> Vector:
        return index(0)

    def copy_if_strided(self, argument: Argument, room: Pointer) -> None:
        pass

    def view(self, argument: Argument, room: Pointer | None = None) -> View:
        return View(argument.floats(self.item), (argument.strides[1],))

    def whole(self) -> Self:
        return self

    def fill_dead(self, result: Argument, value: float) -> None:
        graph = self.graph
        dead = graph.cell_starts + graph.figures[0]
        for cell in span(dead[0], where(self.component == 0, dead[1], 0)):
            result.floats(self.item, graph.edges[cell]).store(value)

    @property
    def tree_range(self) -> tuple[Vector, Vector]:
        """Where this component's edges start in a user's tree, and how many they are."""
        not_listed = 1 + self.graph.figures[2]
        return self.first_node - self.component * not_listed, maximum(self.nodes - not_listed, 0)

    def write_tree(self, result: Argument, number: Any, tree: Pointer | None) -> None:
        graph, (first, count) = self.graph, self.tree_range
        row, is_single = result.integers(self.item, number), graph.figures[2] > 0
        if tree is None:
            for place in span(first, first + count):
                row.moved(place * result.item_bytes).store(-1)
            return
        free, edges, heads = Variable(first), graph.edges, graph.heads
        for word in span(1, self.nodes):
            with when(~(is_single & (heads[tree[word]] == 0)) & (free.value < first + count)):
                row.moved(free.value * result.item_bytes).store(edges[tree[word] >> 1])
                free.value += 1

"""Undirected edges. Only their number is the same in every tree, so they are all one column."""

from __future__ import annotations

from collections.abc import Iterator

from ..simd.control import span, when
from ..simd.memory import Pointer
from ..simd.vector import Vector, index
from .base import Chunk, Column
from .edges import EdgeParts


class Parts(EdgeParts):
    IS_DIRECTED = False

    def _column(self) -> Column:
        def chunks() -> Iterator[Chunk]:
            edges = self.graph.edges
            for cell in span(self.first_cell, self.first_cell + self.cell_count):
                yield self.chunk(edges, cell)

        return Column(index(0), 1, True, 1, chunks, self.arcs_in_tree.to("float64"))

    def columns(self) -> Iterator[Column]:
        with when(self.nodes > 1):
            yield self._column()

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        return self._column(), self.chunk(self.graph.edges, tree[word] >> 1)

"""Directed edges, with a column for each node that they lead to."""

from __future__ import annotations

from collections.abc import Iterator

from ..simd.control import span
from ..simd.memory import Pointer
from ..simd.vector import Vector
from .base import Chunk, Column
from .edges import EdgeParts


class Parts(EdgeParts):
    IS_DIRECTED = True

    def columns(self) -> Iterator[Column]:
        starts, arcs, heads = self.arc_starts, self.graph.arcs, self.graph.arc_heads
        edges = self.graph.edges
        for word in span(1, self.nodes):

            def chunks() -> Iterator[Chunk]:
                for place in span(starts[word], starts[word + 1]):
                    yield self.chunk(edges, arcs[place] >> 1, heads[place] == 0)

            yield Column(word, 1, True, 1, chunks)

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        chunk = self.chunk(self.graph.edges, tree[word] >> 1, self.graph.heads[tree[word]] == 0)
        return Column(word, 1, True, 1, lambda: iter([chunk])), chunk

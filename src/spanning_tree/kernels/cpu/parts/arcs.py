"""Parts that are arcs: `scores[head, dependent]`. A vector holds several dependents."""

from __future__ import annotations

from collections.abc import Iterator

from ..runtime.call import Call
from ..simd.memory import Pointer
from ..simd.vector import Vector
from .base import Chunk, Column
from .dense import DenseParts


class Parts(DenseParts):
    @staticmethod
    def shape(call: Call, nodes: Vector) -> tuple[Vector, ...]:
        return nodes, nodes

    @property
    def column_lanes(self) -> int:
        return self.numbers.lanes

    def columns(self) -> Iterator[Column]:
        return self.strips_of_words()

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        return self.arc(tree[word], word)

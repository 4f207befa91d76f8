"""Parts that are arcs with a sibling: `scores[head, dependent, previous child or head]`.

A vector holds several siblings. Only those from the head up to the dependent are parts, and an
arc's cells begin with the leftmost of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..runtime.call import Call
from ..simd.control import Variable, repeat_while, span
from ..simd.memory import Pointer
from ..simd.numbers import NumberType
from ..simd.vector import Vector, lane_numbers, where
from .base import Chunk, Column
from .dense import DenseParts


class Parts(DenseParts):
    @staticmethod
    def shape(call: Call, nodes: Vector) -> tuple[Vector, ...]:
        return nodes, nodes, nodes

    @classmethod
    def room(cls, call: Call, nodes: Vector, numbers: NumberType) -> tuple[Vector, Vector]:
        return nodes + numbers.lanes, nodes * nodes * cls.stride_for(nodes, numbers)

    def cell(self, head: Any, word: Any) -> Vector:
        return (self.nodes * head + word) * self.stride

    def columns(self) -> Iterator[Column]:
        lanes = self.numbers.lanes
        for word in span(1, self.nodes):

            def chunks() -> Iterator[Chunk]:
                for h in span(self.nodes):
                    leftmost = where(h < word, h, word + 1)
                    count = where(h < word, word - h, h - word)
                    for i in span(0, count, lanes):
                        live, cell = lane_numbers(lanes) < count - i, self.cell(h, word) + i
                        takes_many = (h > 0) | (self.call.program.single_root == 0)
                        usable = takes_many | (lane_numbers(lanes) + i == 0)
                        position = h, word, leftmost + i
                        yield Chunk(self.numbers, position, live, h == 0, cell, lanes, usable)

            yield Column(word, 1, True, lanes, chunks)

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        head = tree[word]
        inward = where(head < word, -1, 1)
        sibling = Variable(word + inward)
        with repeat_while(lambda: (sibling.value != head) & (tree[sibling.value] != head)):
            sibling.value += inward
        return self.arc(head, word, sibling.value)

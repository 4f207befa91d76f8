"""What the parts of dense graphs have in common: their sizes, their arrays and their trees."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

from ... import roles
from ..runtime.call import Argument, Call, Scalars
from ..simd.control import choose, outlined, span, when
from ..simd.memory import Pointer, row_stride
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, index, lane_numbers, maximum, where
from .base import Chunk, Column, View

_LEAST_ROOM = 3  # Solvers pad smaller graphs.


def node_count(call: Call, item: Vector) -> Vector:
    """With the root, or -1 if the item's length is out of range."""
    lengths, width = call[roles.LENGTHS], call[roles.SCORES].shape[1]
    words = choose(lengths.is_present, lambda: lengths.integers(item).load(), lambda: width - 1)
    return where((words >= 0) & (words < width), words + 1, -1)


@outlined
def _copy(target: Pointer, argument: Argument, item: Vector, shape: tuple[Vector, ...]) -> None:
    size, place = argument.item_bytes, index(0)
    to, from_ = Scalars(target, size == 4, "float"), argument.floats(item)
    loops = [span(side) for side in shape]
    for axis, (loop, side) in enumerate(zip(loops, shape)):
        position = next(loop)
        place, from_ = place * side + position, from_.moved(position * argument.strides[axis + 1])
    to.moved(place * size).store(from_.load())
    for loop in reversed(loops):
        next(loop, None)


@dataclasses.dataclass(frozen=True)
class DenseParts(Staged):
    call: Call
    item: Vector
    nodes: Vector
    stride: Vector  # Between the cells of one head and the next.
    numbers: NumberType

    SHARES_CELLS = False  # Whether several parts can have one cell.

    @staticmethod
    def unit_count(call: Call) -> Vector:
        """A unit is a graph that is solved by itself."""
        return call[roles.SCORES].shape[0]

    size_of = staticmethod(node_count)

    @staticmethod
    def stride_for(nodes: Vector, numbers: NumberType) -> Vector:
        return row_stride(maximum(nodes, _LEAST_ROOM), numbers.lanes)

    @classmethod
    def room(cls, call: Call, nodes: Vector, numbers: NumberType) -> tuple[Vector, Vector]:
        """The columns and the cells of a graph of up to these many nodes."""
        rows = (maximum(nodes, _LEAST_ROOM) + (numbers.lanes - 1)) & -numbers.lanes
        return rows, rows * cls.stride_for(nodes, numbers)

    @classmethod
    def of(cls, call: Call, unit: Vector, size: Vector, numbers: NumberType) -> Self:
        """`size` is that of the largest graph that this one is solved beside."""
        return cls(
            call, unit, maximum(node_count(call, unit), 1), cls.stride_for(size, numbers), numbers
        )

    @staticmethod
    def shape(call: Call, nodes: Vector) -> tuple[Vector, ...]:
        """That of the scores that a graph reads."""
        raise NotImplementedError

    @classmethod
    def count(cls, call: Call, nodes: Vector) -> Vector:
        first, *rest = cls.shape(call, nodes)
        for side in rest:
            first *= side
        return first

    def cell(self, head: Any, word: Any) -> Vector:
        """The first cell of an arc."""
        return self.stride * head + word

    def columns(self) -> Iterator[Column]:
        raise NotImplementedError

    def one(self, tree: Pointer, word: Vector) -> tuple[Column, Chunk]:
        """The part of a word in a tree, which is the heads and then any labels."""
        raise NotImplementedError

    def arc(self, head: Vector, word: Vector, *rest: Vector) -> tuple[Column, Chunk]:
        chunk = Chunk(self.numbers, (head, word, *rest), True, head == 0)
        return Column(word, 1, True, 1, lambda: iter([chunk])), chunk

    @property
    def column_lanes(self) -> int:
        return 1

    @property
    def component(self) -> Vector:
        return index(0)

    @property
    def arcs_in_tree(self) -> Vector:
        return self.nodes - 1

    def strips_of_words(self) -> Iterator[Column]:
        """Columns of arcs, side by side."""
        lanes = self.numbers.lanes
        for first in span(0, self.nodes, lanes):
            word = lane_numbers(lanes) + first
            is_word = (word > 0) & (word < self.nodes)

            def chunks() -> Iterator[Chunk]:
                for h in span(self.nodes):
                    live, cell = is_word & (word != h), h * self.stride + first
                    yield Chunk(self.numbers, (h, first), live, h == 0, cell, lanes)

            yield Column(first, lanes, is_word, lanes, chunks)

    @classmethod
    def _is_strided(cls, call: Call, argument: Argument) -> Vector:
        last = len(cls.shape(call, index(0)))
        is_spread = (argument.strides[last] != argument.item_bytes) & (argument.shape[last] > 1)
        return argument.is_present & is_spread

    @classmethod
    def copy_bytes(cls, call: Call, argument: Argument, nodes: Vector) -> Vector:
        """Vectors need the last axis to be contiguous. Otherwise each graph is copied in turn."""
        return where(cls._is_strided(call, argument), 8 * cls.count(call, nodes), 0)

    def copy_if_strided(self, argument: Argument, room: Pointer) -> None:
        with when(self._is_strided(self.call, argument)):
            _copy(room, argument, self.item, self.shape(self.call, self.nodes))

    def view(self, argument: Argument, room: Pointer | None = None) -> View:
        shape, start = self.shape(self.call, self.nodes), argument.floats(self.item)
        outer = [argument.strides[axis] for axis in range(1, len(shape))]
        direct = View(start, (*outer, argument.item_bytes))
        if room is None:
            return direct
        strides = [argument.item_bytes]
        for side in shape[:0:-1]:
            strides.insert(0, strides[0] * side)
        copied = View(Scalars(room, start.is_short, "float"), tuple(strides))
        return where(self._is_strided(self.call, argument), copied, direct)

    def fill_dead(self, result: Argument, value: float) -> None:
        """Give `value` to the item's entries that are not live, and perhaps to the others."""
        start, size = result.floats(self.item), result.strides[0]
        size = where(result.shape[0] > 1, size, result.strides[1] * result.shape[1])
        if value == 0:
            start.start.clear(size)
            return
        count, filler = size // result.item_bytes, self.numbers.floats_of(value, self.numbers.lanes)
        for i in span(0, count, filler.lanes):
            inside = lane_numbers(filler.lanes) < where(
                count - i > filler.lanes, filler.lanes, count - i
            )
            start.moved(i * result.item_bytes).store_where(inside, filler)

    def write_tree(self, result: Argument, number: Any, tree: Pointer | None) -> None:
        """Write a number for each word, such as its head, or -1 for each if there is no `tree`."""
        row = result.integers(self.item, number)
        for node in span(self.call[roles.SCORES].shape[1]):
            is_word = (node > 0) & (node < self.nodes)
            value = index(-1) if tree is None else where(is_word, tree[where(is_word, node, 0)], -1)
            row.moved(node * result.item_bytes).store(value)

    def whole(self) -> Any:
        """These parts with no padding, for an item whose length is not valid."""
        return dataclasses.replace(self, nodes=self.call[roles.SCORES].shape[1])

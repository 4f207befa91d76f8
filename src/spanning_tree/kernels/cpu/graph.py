"""Graphs as a thread works on them: their scores, their weights, and what solvers find out.

A family's `Solver` is given each cell's weight. It finds log Z and, as its `Goal` says, the
gradient of log Z by the weights, and the Hessian times some seeds. Every operation on sums over
trees is a few passes over the parts round that.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .. import ranges, roles
from ..roles import Role
from ..status import BAD_INPUT, FOUND
from .centring import Centring, Offsets, find_offsets, narrow, narrow_any_mask
from .parts.base import Chunk, Column, View
from .runtime.call import Call
from .runtime.workspace import Arena
from .simd.control import outlined, span, when
from .simd.exponential import Precise
from .simd.memory import Numbers, Pointer, row_stride
from .simd.numbers import BEST, Number, NumberType
from .simd.records import Cell, Record
from .simd.staging import Staged
from .simd.vector import Vector, index, where

RETRY = -1  # A status: the graph needs the next number type.


class Notes(Record):
    """In float64."""

    status = Cell()
    reference = Cell()  # A word that can reach all others, if the root has a single child.
    log_z_high = Cell()  # Of the centred and narrowed scores.
    log_z_low = Cell()
    exposure = Cell()
    scale = Cell()  # What the seeds were divided by.
    extra_masks = Cell()  # The mean count of the other scores' masks, less that in their best tree.
    offsets = Cell(Offsets.SIZE)
    other_offsets = Cell(Offsets.SIZE)

    @property
    def log_z(self) -> Precise:
        return Precise(self.log_z_high, self.log_z_low)

    @log_z.setter
    def log_z(self, value: Precise) -> None:
        self.log_z_high, self.log_z_low = value.high, value.low


@dataclasses.dataclass(frozen=True)
class Goal(Staged):
    gradient: Vector
    seeds: Any  # False if the kernel has no code for them.


class Needs(NamedTuple):
    """What a kernel's tasks need of each graph, beside its scores and weights."""

    arrays: tuple[Role, ...] = ()  # Those that are shaped like the scores.
    directions: tuple[Role, ...] = ()  # Those along which the dual numbers move.
    gradient: bool = False
    seeds: bool = False


@dataclasses.dataclass(frozen=True)
class Graph(Staged):
    parts: Any
    slot: Vector  # Its place among the graphs that are solved together.
    notes: Notes
    per_column: tuple[Pointer, Pointer, Pointer]  # The bests, the other scores' bests, and means.
    weights: Numbers
    gradient: Any
    seeds: Any
    copies: tuple[Pointer, ...]
    needs: Needs

    @property
    def call(self) -> Call:
        return self.parts.call

    @property
    def numbers(self) -> NumberType:
        return self.parts.numbers

    def view(self, role: Role) -> View:
        listed = roles.SCORES, *self.needs.arrays
        room = self.copies[listed.index(role)] if role in listed else None
        return self.parts.view(self.call[role], room)

    @property
    def centring(self) -> Centring:
        offsets, single_root = Offsets(self.notes.offsets), self.call.program.single_root != 0
        return Centring(
            self.parts, self.view(roles.SCORES), self.per_column[0], offsets, single_root
        )

    @property
    def other_centring(self) -> Centring:
        offsets = Offsets(self.notes.other_offsets)
        single_root = self.call.program.other_single_root != 0
        return Centring(
            self.parts, self.view(roles.OTHER), self.per_column[1], offsets, single_root
        )

    def as_type(self, numbers: NumberType) -> Graph:
        """The same graph and memory, for a number type that takes no more of it."""
        parts = dataclasses.replace(self.parts, numbers=numbers)
        needs = self.needs._replace(directions=())
        return dataclasses.replace(
            self, parts=parts, weights=self.weights.as_type(numbers), needs=needs
        )

    def columns(self) -> Iterator[Weighed]:
        centring, views = self.centring, [self.view(role) for role in self.needs.directions]
        for column in self.parts.columns():
            yield Weighed(self, column, centring.of(column), views)

    def fail(self, condition: Any, status: Any) -> None:
        with when((self.notes.status == FOUND) & condition):
            self.notes.status = status


@dataclasses.dataclass(frozen=True)
class Weighed:
    """A column with the means to weigh its chunks."""

    graph: Graph
    column: Column
    centred: Callable[[Chunk], Precise]
    directions: list[View]

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self.column)

    def moves(self, chunk: Chunk, centred: Precise) -> list[Vector]:
        return [where(centred.high > -math.inf, chunk.read(view), 0) for view in self.directions]

    def fresh_weight(self, chunk: Chunk) -> Number:
        centred = self.centred(chunk)
        return self.graph.numbers.exp(centred, self.moves(chunk, centred))

    def weight(self, chunk: Chunk) -> Number:
        shared = self.graph.parts.SHARES_CELLS
        return self.fresh_weight(chunk) if shared else chunk.of_cell(self.graph.weights)

    def marginal(self, chunk: Chunk) -> Number:
        return self.weight(chunk) * chunk.of_cell(self.graph.gradient)


@dataclasses.dataclass(frozen=True)
class Room(Staged):
    """A thread's memory for some graphs: that of the first, and the steps to each next."""

    first: tuple[Any, ...]
    steps: tuple[Any, ...]
    needs: Needs

    @staticmethod
    def lay_out(
        arena: Arena,
        parts: Any,
        call: Call,
        size: Vector,
        numbers: NumberType,
        graphs: int,
        needs: Needs,
        seeded: Any,
    ) -> Room:
        columns, cells = parts.room(call, size, numbers)
        cells, arrays = row_stride(cells, numbers.lanes), (roles.SCORES, *needs.arrays)
        copied = [parts.copy_bytes(call, call[role], size) for role in arrays]
        first = (
            arena.take("float64", Notes.SIZE * graphs),
            *[arena.take(numbers.element, columns * graphs) for _ in range(3)],
            arena.numbers(numbers, cells * graphs),
            arena.numbers(numbers, cells * graphs) if needs.gradient else None,
            arena.numbers(numbers, where(seeded, cells * graphs, 0)) if needs.seeds else None,
            *[arena.take("int8", size * graphs) for size in copied],
        )
        return Room(first, (index(Notes.SIZE), *[columns] * 3, *[cells] * 3, *copied), needs)


@dataclasses.dataclass(frozen=True)
class Graphs(Staged):
    """The graphs that are solved together: one, or as many as a vector has lanes."""

    call: Call
    units: Pointer
    count: Any  # 1 itself, if there are never more.
    size: Vector  # That of the largest.
    room: Room
    parts_type: Any
    numbers: NumberType

    def __getitem__(self, slot: Any) -> Graph:
        pieces = [
            piece if piece is None or slot is None else piece + slot * step
            for piece, step in zip(self.room.first, self.room.steps)
        ]
        parts = self.parts_type.of(
            self.call, self.units[0 if slot is None else slot], self.size, self.numbers
        )
        slot = index(0) if slot is None else slot
        notes, per_column, cells = Notes(pieces[0]), tuple(pieces[1:4]), pieces[4:7]
        copies = tuple(pieces[7:])
        fields: Any = parts, slot, notes, per_column, *cells, copies, self.room.needs
        return Graph(*fields)

    def __iter__(self) -> Iterator[Graph]:
        if isinstance(self.count, int):
            yield self.first
        else:
            for slot in span(self.count):
                yield self[slot]

    def with_status(self, status: int = FOUND) -> Iterator[Graph]:
        for graph in self:
            with when(graph.notes.status == status):
                yield graph

    @property
    def first(self) -> Graph:
        return self[None]

    @property
    def stride(self) -> Vector:
        return self.parts_type.stride_for(self.size, self.numbers)

    @property
    def spacing(self) -> Vector:
        """Between the cells of one graph and the next."""
        return self.room.steps[4]


@outlined
def centre(graph: Graph, unit: Vector) -> None:
    """The first step for every graph."""
    for role, room in zip((roles.SCORES, *graph.needs.arrays), graph.copies):
        graph.parts.copy_if_strided(graph.call[role], room)
    is_sound = find_offsets(graph.centring) & (graph.parts.size_of(graph.call, unit) >= 0)
    graph.notes.status, graph.notes.exposure = where(is_sound, FOUND, BAD_INPUT), 0
    graph.notes.reference = graph.centring.offsets.child


def fill_cells(graph: Graph, cells: Numbers, number_of: Callable[[Weighed, Chunk], Number]) -> None:
    if graph.parts.SHARES_CELLS:  # Then not every cell has a part.
        cells.clear(graph.parts.nodes * graph.parts.stride)
    for weighed in graph.columns():
        weighed.column.fill(cells, lambda chunk: number_of(weighed, chunk))


@outlined
def weigh(graph: Graph) -> None:
    fill_cells(graph, graph.weights, Weighed.fresh_weight)


def survey(
    graph: Graph, decoder: Any, wide_gap: float = ranges.WIDE_GAP, any_mask: bool = False
) -> Vector:
    """Learn from the best tree whether there is any, its root child, and the gap that it crosses.

    Returns whether the scores are narrowed from now on. With `any_mask`, so is a huge mask that the
    best tree avoids.
    """
    scored = graph.as_type(BEST)
    weigh(scored)
    status, score, child = decoder.best(scored)
    graph.notes.status, graph.notes.reference = status, child
    narrow(scored.centring, where(status == FOUND, -score, 0), wide_gap)
    if any_mask:
        with when(status == FOUND):
            narrow_any_mask(graph.centring)
    return graph.centring.offsets.shrinking != 1

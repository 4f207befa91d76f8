"""Exact samples of a sparse graph from its factors, by `trees.insertion`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..graph import Graph
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, choose, outlined, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.numbers import Number, NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, index, maximum, minimum, where
from ..trees.insertion import DIRECT, Insertion, Scan
from .link_cut import Forest
from .multifrontal import Factorisation, factoring_cost, factorise
from .structure import Front, plan_of


@dataclasses.dataclass(frozen=True)
class _Factors(Staged):
    """A factorisation as `Insertion` reads it, with nodes named by their positions."""

    work: Factorisation
    graph: Graph
    cells: Pointer  # For each word: the cell of its arc, once that is direct.

    @property
    def numbers(self) -> NumberType:
        return self.work.numbers

    @property
    def single_root(self) -> Vector:
        return self.graph.call.program.single_root != 0

    def place(self, position: Vector) -> Vector:
        parts = self.graph.parts
        return parts.first_node + parts.component * int(self.work.directed) + position

    def home(self, position: Vector) -> tuple[Front, Vector]:
        """A word's own front, and its slot there."""
        front = Front(self.graph.call, plan_of(self.graph.call).fronts[self.place(position)])
        return front, front.kept + position - front.members[front.kept]

    def heads(self, word: Vector) -> Iterator[tuple[Vector, Number]]:
        front, slot = self.home(word)
        members, chances = front.members, front.own_rows(self.work.factors)[slot]
        for head in span(slot):
            yield members[head], chances[head]

    def weight(self, front: Front, dependent: Vector, via: Vector) -> Number:
        """That of an arc to one of a front's own words, as it was when that word was removed."""
        rows = front.own_rows(self.work.factors)
        if not self.work.directed:
            return rows[via, dependent] * rows[via, via].reciprocal()
        row = where(
            dependent < front.kept, front.own_columns(self.work.factors)[dependent], rows[dependent]
        )
        return row[via]

    def draw_detour(self, word: Vector, head: Vector, fraction: Vector) -> Vector:
        return _draw_detour(self, word, head, fraction)


def _slot_of(front: Front, position: Vector) -> Vector:
    """Its slot if it is in the front, and otherwise the last that has a lower position."""
    members, low, left = front.members, Variable(0), Variable(front.size)
    with repeat_while(lambda: left.value > 1):
        half = left.value // 2
        low.value += where(members[low.value + half] <= position, half, 0)
        left.value -= half
    return low.value


def _direct_terms(factors: _Factors, word: Vector, head: Vector) -> Iterator[tuple[Vector, Number]]:
    """The edges between two nodes, each as -2 less its cell."""
    work, graph, plan = factors.work, factors.graph, plan_of(factors.graph.call)
    later = maximum(word, head)
    # The reference word's arcs may have been listed under its own position.
    lists = where(factors.single_root & ((word == 1) | (head == 1)), 2, 1) if work.directed else 1
    for turn in span(lists):
        owner = where(turn == 0, later, work.stand_in(graph)[0]) if work.directed else later
        front, places = factors.home(owner)[0], plan.word_cell_starts + factors.place(owner)
        wanted = (word, head) if work.directed else (later, minimum(word, head))
        for cell, row, column in work.cells(graph, front, (places[0], places[1])):
            with when((front.members[row] == wanted[0]) & (front.members[column] == wanted[1])):
                yield -2 - cell, graph.weights[cell]


def _detours(factors: _Factors, word: Vector, head: Vector) -> Iterator[tuple[Vector, Number]]:
    """Each word that was removed before both, and the weight of the way through it."""
    call, plan, later = factors.graph.call, plan_of(factors.graph.call), maximum(word, head)
    rows = plan.row_starts + factors.place(later)
    fronts = plan.front_starts + factors.graph.parts.component
    is_shared = (later == 1) & factors.work.directed  # Then it is in every front.
    first, stop = where(is_shared, (fronts[0] + 1, fronts[1] - 1), (rows[0], rows[1]))
    for row in span(first - 1, stop + is_shared.to("int64")):
        is_home = (row < first) & ~is_shared
        number = choose(
            is_shared,
            lambda: row,
            lambda: where(is_home, factors.home(later)[0].number, plan.row_fronts[row]),
        )
        front = Front(call, number)
        slots = [_slot_of(front, node) for node in (word, head)]
        with when((front.members[slots[0]] == word) & (front.members[slots[1]] == head)):
            chances = front.own_rows(factors.work.factors)
            for via in span(maximum(front.kept, maximum(*slots) + 1), front.size):
                yield (
                    front.members[via],
                    factors.weight(front, slots[0], via) * chances[via, slots[1]],
                )


@outlined
def _draw_detour(factors: _Factors, word: Vector, head: Vector, fraction: Vector) -> Vector:
    front, slot = factors.home(maximum(word, head))
    other, rows = _slot_of(front, minimum(word, head)), front.own_rows(factors.work.factors)
    whole = choose(
        head < word,
        lambda: rows[slot, other] * rows[slot, slot].reciprocal(),
        lambda: factors.weight(front, other, slot),
    )
    scan = Scan(fraction, whole)
    for terms in (_direct_terms, _detours):
        with when(scan.left.value >= 0):
            for option, weight in terms(factors, word, head):
                scan.consider(option, weight)
    factors.cells[word] = -2 - scan.choice.value
    return maximum(scan.choice.value, DIRECT)


@dataclasses.dataclass(frozen=True)
class Sampler(Staged):
    work: Factorisation

    DIRECTED = False

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector, count: Vector) -> Vector:
        return factoring_cost(call, unit) + nodes * count * 1000.0

    @classmethod
    def lay_out(cls, arena: Arena, call: Call, nodes: Vector, numbers: NumberType) -> Sampler:
        return cls(Factorisation.lay_out(arena, call, numbers, cls.DIRECTED, True))

    def prepare(self, graph: Graph, count: Vector) -> Vector:
        factorise(self.work, graph, as_register(True))
        return graph.parts.nodes * 1000.0

    def lay_out_draws(self, arena: Arena, graph: Graph) -> tuple[Any, ...]:
        count = graph.parts.nodes + 1
        return (
            Insertion.lay_out(arena, count),
            Forest.lay_out(arena, count),
            arena.take("int64", count),
            arena.take("int64", count),
        )

    def draw(self, graph: Graph, room: tuple[Any, ...], stream: Pointer) -> Pointer:
        (insertion, forest, cells, tree), parts = room, graph.parts
        count = parts.nodes + int(self.DIRECTED)
        positions = plan_of(graph.call).positions + parts.first_node
        forest.clear(count)
        insertion.draw(_Factors(self.work, graph, cells), forest, count, (stream, stream))
        moved = self.work.stand_in(graph)[0] if self.DIRECTED else index(1)
        for word in span(1, parts.nodes):
            tree[word] = 2 * (
                parts.first_cell + cells[where(positions[word] == moved, 1, positions[word])]
            )
        return tree

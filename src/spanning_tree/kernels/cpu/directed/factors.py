"""One whole elimination of a dense graph, as the samplers read it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..elimination import Removal, Tally, eliminate, take_tally
from ..graph import Graph
from ..products import transpose
from ..runtime.workspace import Arena
from ..simd.control import choose, outlined, span, when
from ..simd.memory import Box, Matrix, Numbers
from ..simd.numbers import Number, NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, index, maximum, where
from ..trees.insertion import DIRECT, pick
from .solver import swap_with_first_word


@dataclasses.dataclass(frozen=True)
class Factors(Staged):
    """Word 1 and the graph's reference word have changed places in `arcs`."""

    arcs: Matrix
    weights: Matrix  # As the graph has them.
    nodes: Vector
    reference: Vector
    single_root: Vector

    @staticmethod
    def lay_out(arena: Arena, nodes: Vector, numbers: NumberType) -> tuple[Matrix, Numbers]:
        return arena.matrix(
            numbers, (nodes + (numbers.lanes - 1)) & -numbers.lanes, nodes
        ), arena.numbers(numbers, nodes)

    @staticmethod
    def of(graph: Graph, room: tuple[Matrix, Numbers]) -> Factors:
        weights = Matrix(graph.weights, graph.parts.stride)
        single_root = graph.call.program.single_root != 0
        return Factors(
            room[0], weights, graph.parts.nodes, graph.notes.reference.to("int64"), single_root
        )

    @property
    def numbers(self) -> NumberType:
        return self.arcs.type

    def swapped(self, node: Vector) -> Vector:
        return where(node == 1, self.reference, where(node == self.reference, 1, node))

    def heads(self, word: Vector) -> Iterator[tuple[Vector, Number]]:
        for head in span(word):
            yield head, self.arcs[word, head]

    def draw_detour(self, word: Vector, head: Vector, fraction: Vector) -> Vector:
        return _draw_detour(self, word, head, fraction)


@outlined
def _draw_detour(factors: Factors, word: Vector, head: Vector, fraction: Vector) -> Vector:
    arcs, direct = factors.arcs, factors.weights[factors.swapped(head), factors.swapped(word)]
    whole = where(head < word, arcs[word, head] * arcs[word, word].reciprocal(), arcs[word, head])
    share = (direct * whole.normalised().reciprocal()).rounded()

    def detours() -> Iterator[tuple[Vector, Any]]:
        for via in span(maximum(word, head) + 1, factors.nodes):
            yield via, arcs[word, via] * arcs[via, head]

    return choose(
        fraction < share,
        lambda: DIRECT,
        lambda: pick(detours, factors.numbers, fraction - share, whole),
    )


@outlined
def factorise(graph: Graph, room: tuple[Matrix, Numbers]) -> None:
    """Fill in the factors, and note their exposure."""
    factors, probe, tally = Factors.of(graph, room), room[1], Box.of(Tally.empty(graph.numbers))
    arcs, nodes, single_root = factors.arcs, factors.nodes, factors.single_root
    with when(nodes > 1):
        transpose(arcs, factors.weights, nodes)
        swap_with_first_word(arcs, index(0), factors.reference, nodes)
        for node in span(nodes):
            probe[node] = graph.numbers.of(1)
        for last in span(2):  # The root is counted for the word that is removed last.
            kept, size, first_head = 2 - last, where(last == 0, nodes, 2), single_root & (last == 0)
            removal = Removal(graph.call, arcs, kept, size, first_head.to("int64"), index(1))
            eliminate(removal)
            take_tally(removal, probe, tally)
    growth = where(single_root, 1 + tally.value.root_growth, 1)
    graph.notes.exposure = tally.value.time * growth * (nodes * nodes)

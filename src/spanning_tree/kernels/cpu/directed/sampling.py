"""Exact independent samples of a dense graph: by `trees.walk` if that is quick, else by insertion.

A single root child is drawn first, and is kept across that switch, since how long the walk takes
depends on it.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ..graph import Graph
from ..randomness import bisect, uniform
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, repeat_while, span, when
from ..simd.memory import Matrix, Numbers, Pointer, stack_cells
from ..simd.numbers import FLOAT64, NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, where
from ..trees.insertion import Insertion, root_child
from ..trees.walk import UNDECIDED, walk
from .factors import Factors, factorise

_ROOT_STREAM = 0x5BD1E995


@dataclasses.dataclass(frozen=True)
class _Forest:
    """Trees are shallow beside the n steps that each word costs anyway, so just climb them."""

    heads: Pointer

    def link(self, word: Vector, head: Vector) -> None:
        pass

    def cut(self, word: Vector) -> None:
        pass

    def is_below(self, node: Vector, word: Vector) -> Vector:
        ancestor = Variable(node)
        with repeat_while(lambda: (ancestor.value != word) & (ancestor.value != 0)):
            ancestor.value = self.heads[ancestor.value]
        return ancestor.value == word


@dataclasses.dataclass(frozen=True)
class Sampler(Staged):
    room: tuple[Matrix, Numbers]
    sums: Matrix  # [head, dependent]: the running sums of each word's weights.
    steps: Pointer  # The walk's budget.

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector, count: Vector) -> Vector:
        return nodes * (nodes * (nodes + 100.0) / 60 + count * (nodes + 30.0))

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector, numbers: NumberType) -> Sampler:
        sums = arena.matrix(FLOAT64, nodes * numbers.can_underflow, nodes)
        return Sampler(Factors.lay_out(arena, nodes, numbers), sums, arena.take("int64", 1))

    def prepare(self, graph: Graph, count: Vector) -> Vector:
        """Returns the rough cost of a sample."""
        factorise(graph, self.room)
        factors, nodes = Factors.of(graph, self.room), graph.parts.nodes
        self.steps[0] = 0
        if graph.numbers.can_underflow:  # A walk would get stuck where plain floats fail.
            with when(count > 1):
                self.steps[0] = nodes * (4 + nodes // 8)
                for first in span(0, nodes, FLOAT64.lanes):
                    running = Variable(
                        where(factors.single_root, 0, factors.weights[0].strip(first))
                    )
                    self.sums[0].set_strip(first, running.value)
                    for head in span(1, nodes):
                        running.value += factors.weights[head].strip(first)
                        self.sums[head].set_strip(first, running.value)
        return nodes * (nodes + 30.0)

    def lay_out_draws(self, arena: Arena, graph: Graph) -> tuple[Any, ...]:
        nodes = graph.parts.nodes + 1
        return (
            Insertion.lay_out(arena, nodes),
            arena.take("int64", nodes),
            arena.take("int64", nodes),
        )

    def _walk(
        self,
        call: Call,
        factors: Factors,
        room: tuple[Any, ...],
        stream: Pointer,
        root_stream: Pointer,
    ) -> Vector:
        (_, tree, trail), nodes, sums = room, factors.nodes, self.sums
        tree.fill(nodes, UNDECIDED)
        with when(factors.single_root & (nodes > 1)):
            tree[factors.swapped(root_child(factors, root_stream))] = 0

        def step(word: Vector) -> Vector:
            return bisect(sums.entries.start + word, sums.stride, nodes, uniform(stream))

        return walk(call, (tree, trail), nodes, self.steps[0], step, lambda head: head)[0]

    def draw(self, graph: Graph, room: tuple[Any, ...], stream: Pointer) -> Pointer:
        (insertion, tree, _), factors = room, Factors.of(graph, self.room)
        root_streams, is_drawn = stack_cells("int64", 2), Variable(as_register(False))
        root_streams.fill(2, stream[0] ^ _ROOT_STREAM)
        if graph.numbers.can_underflow:
            with when(self.steps[0] > 0):
                is_drawn.value = self._walk(graph.call, factors, room, stream, root_streams)
        with when(~is_drawn.value):
            insertion.draw(
                factors, _Forest(insertion.heads), factors.nodes, (stream, root_streams + 1)
            )
            for word in span(1, factors.nodes):
                tree[factors.swapped(word)] = factors.swapped(insertion.heads[word])
        return tree

"""The best tree of an undirected graph, by Borůvka's algorithm, which sorts nothing.

Each round joins every group of nodes to another by its best edge.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from ...status import FOUND, NO_TREE
from ..analysis.connection import find
from ..graph import Graph
from ..parts.edges import EdgeParts
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.bridge import routine
from ..simd.control import Variable, span
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector, index, where


@dataclasses.dataclass(frozen=True)
class Decoder(Staged):
    live: Pointer  # Triples: a cell whose edge joins two groups, and those groups.
    bests: Pointer  # For each group: where its best edge is among the live ones, and its score.
    leaders: Pointer
    numbers: Pointer
    tops: Pointer
    tree: Pointer

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return EdgeParts.count(call, nodes) * 1.0

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector) -> Decoder:
        live = arena.take("int32", 3 * EdgeParts.most_cells(call) + 3)
        tops = arena.take("float64", nodes)
        bests, leaders, numbers = (arena.take("int32", nodes) for _ in range(3))
        return Decoder(live, bests, leaders, numbers, tops, arena.take("int64", nodes))

    def best(self, graph: Graph) -> tuple[Vector, Vector, Vector]:
        parts, scores, count, score = graph.parts, graph.weights.start, Variable(0), Variable(0.0)
        ends = parts.graph.heads + 2 * parts.first_cell
        for cell in span(parts.cell_count):
            triple = self.live + 3 * count.value
            triple[0], triple[1], triple[2] = cell, ends[2 * cell], ends[2 * cell + 1]
            count.value += (scores[cell] > -math.inf).to("int64")
        found = _join(self, scores, count.value, parts.nodes)
        for word in span(1, found):
            score.value += scores[self.tree[word]]
            self.tree[word] = 2 * (self.tree[word] + parts.first_cell)
        return where(found == parts.nodes, FOUND, NO_TREE), score.value, index(1)

    def best_tree(self, graph: Graph) -> Pointer:
        return self.tree


@routine
def _join(work: Decoder, scores: Pointer, count: Any, groups: Any) -> Any:
    """Put the chosen cells in `tree`, from 1, and return where they end."""
    live, bests, leaders, numbers = work.live, work.bests, work.leaders, work.numbers
    tops, found = work.tops, 1
    while count:
        for group in range(groups):
            bests[group], tops[group], leaders[group] = -1, -math.inf, group
        for i in range(0, 3 * count, 3):
            score = scores[live[i]]
            for end in (live[i + 1], live[i + 2]):  # A tie goes to the earlier edge.
                bests[end] = i if score > tops[end] else bests[end]
                tops[end] = max(score, tops[end])
        for group in range(groups):
            i = bests[group]
            if i >= 0:
                a, b = find(leaders, live[i + 1]), find(leaders, live[i + 2])
                if a != b:
                    leaders[max(a, b)], work.tree[found], found = min(a, b), live[i], found + 1
        merged, kept = 0, 0
        for group in range(groups):
            leader = leaders[group]
            numbers[group] = merged if leader == group else numbers[leader]
            merged += leader == group and bests[group] >= 0
        for i in range(0, 3 * count, 3):
            a, b = numbers[live[i + 1]], numbers[live[i + 2]]
            live[3 * kept], live[3 * kept + 1], live[3 * kept + 2] = live[i], a, b
            kept += a != b
        count, groups = kept, merged
    return found

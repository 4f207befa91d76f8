"""Which edges of a directed graph that has a tree are in none.

An arc is in no tree just when every path from the root to its head passes its dependent. Those
dominators come from the semi-NCA form of Lengauer and Tarjan's (1979) algorithm. A single root
child must reach every word, and so must reach the reference word.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from ... import roles
from ..graph import Graph
from ..parts.edges import EdgeParts
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.bridge import routine
from ..simd.control import span
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector, where
from ..trees.expansion import Descent


@dataclasses.dataclass(frozen=True)
class Dominators(Staged):
    heads: Pointer  # For each place among the arcs: its head, or -1 if the arc is forbidden.
    dependents: Pointer
    next_out: Pointer  # Lists of the arcs out of each node.
    first_out: Pointer
    numbers: Pointer  # Each node's, in a depth-first search. The next five are indexed by them.
    visited: Pointer
    parents: Pointer
    semis: Pointer
    labels: Pointer
    ancestors: Pointer
    stack: Pointer
    dominators: Pointer  # Each node's nearest.
    descent: Descent

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector) -> Dominators:
        sizes = [EdgeParts.most_cells(call)] * 3 + [nodes] * 9
        pieces: list[Any] = [arena.take("int32", size) for size in sizes]
        pieces.append(Descent.lay_out(arena, nodes))
        return Dominators(*pieces)

    def possible_cells(self, graph: Graph) -> Iterator[tuple[Vector, Vector]]:
        """Each cell, and whether its edge is in some tree."""
        parts, scores = graph.parts, graph.view(roles.SCORES)
        starts, arcs, first = parts.arc_starts, parts.graph.arcs, parts.arc_starts[0]
        for word in span(parts.nodes):
            for place in span(starts[word], starts[word + 1]):
                is_allowed = (
                    parts.chunk(parts.graph.edges, arcs[place] >> 1).read(scores) > -math.inf
                )
                self.heads[place - first] = where(is_allowed, parts.graph.arc_heads[place], -1)
                self.dependents[place - first] = word
        reference = where(graph.call.program.single_root != 0, graph.notes.reference.to("int64"), 0)
        _bar_root_arcs(self, starts, parts.nodes, reference)
        _search(self, parts.cell_count, parts.nodes)
        _dominate(self, starts, parts.nodes)
        self.descent.number(self.dominators, parts.nodes)
        for place in span(parts.cell_count):
            head = self.heads[place]
            closes_cycle = self.descent.is_below(
                self.descent.order[where(head < 0, 0, head)], self.dependents[place]
            )
            yield parts.cell_of(arcs[first + place]), (head >= 0) & ~closes_cycle


@routine
def _bar_root_arcs(work: Dominators, starts: Pointer, nodes: Any, reference: Any) -> None:
    heads, reaches, stack, height = work.heads, work.numbers, work.stack, 1
    for node in range(nodes):
        reaches[node] = 1 if node == reference or reference == 0 else 0
    stack[0] = reference
    while height:
        height -= 1
        node = stack[height]
        for place in range(starts[node] - starts[0], starts[node + 1] - starts[0]):
            if heads[place] > 0 and not reaches[heads[place]]:
                reaches[heads[place]], stack[height], height = 1, heads[place], height + 1
    for place in range(starts[nodes] - starts[0]):
        if heads[place] == 0 and not reaches[work.dependents[place]]:
            heads[place] = -1


@routine
def _search(work: Dominators, arcs: Any, nodes: Any) -> None:
    first_out, numbers, visited, parents = work.first_out, work.numbers, work.visited, work.parents
    for node in range(nodes):
        first_out[node], numbers[node], visited[node], parents[node] = -1, -1, 0, 0
        work.dominators[node] = 0
    for place in range(arcs):
        head = work.heads[place]
        if head >= 0:
            work.next_out[place], first_out[head] = first_out[head], place
    node, count, numbers[0] = 0, 1, 0
    while node or first_out[0] >= 0:
        place = first_out[node]
        if place < 0:
            node = visited[parents[numbers[node]]]
        else:
            first_out[node], ahead = work.next_out[place], work.dependents[place]
            if numbers[ahead] < 0:
                numbers[ahead], visited[count], parents[count] = count, ahead, numbers[node]
                node, count = ahead, count + 1


@routine
def _least_above(work: Dominators, number: Any, done_from: Any) -> Any:
    """The least semidominator on the way up from a node, among the nodes that are done."""
    labels, ancestors, stack, height = work.labels, work.ancestors, work.stack, 0
    while ancestors[number] >= done_from:
        stack[height], height, number = number, height + 1, ancestors[number]
    while height:
        height -= 1
        below = stack[height]
        labels[below] = min(labels[below], labels[number])
        ancestors[below], number = ancestors[number], below
    return labels[number]


@routine
def _dominate(work: Dominators, starts: Pointer, nodes: Any) -> None:
    semis, parents, visited = work.semis, work.parents, work.visited
    for number in range(nodes):
        work.labels[number], work.ancestors[number] = number, parents[number]
    for number in range(nodes - 1, 0, -1):
        node, semi = visited[number], parents[number]
        for place in range(starts[node] - starts[0], starts[node + 1] - starts[0]):
            if work.heads[place] >= 0 and work.numbers[work.heads[place]] >= 0:
                semi = min(semi, _least_above(work, work.numbers[work.heads[place]], number + 1))
        semis[number], work.labels[number] = semi, semi
    for number in range(1, nodes):
        while parents[number] > semis[number]:
            parents[number] = parents[parents[number]]
        work.dominators[visited[number]] = visited[parents[number]]

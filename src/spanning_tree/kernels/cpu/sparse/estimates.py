"""Estimates of the marginals from samples, with far less variance than counting would have.

Given every other word's head, a word takes one of the heads that do not descend from it, by weight.
So an arc's chance given the rest of a sample is known, and its mean over samples is the marginal.
An undirected edge is two arcs. Each lane of a vector has a sample.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ... import ranges, roles
from ...families import Family
from ..graph import RETRY, Graph, Needs, weigh
from ..parts.edges import EdgeParts
from ..runtime.parallel import in_parallel
from ..runtime.workspace import Arena, workspace
from ..simd.control import Variable, span, when
from ..simd.memory import Numbers, Pointer
from ..simd.numbers import FLOAT64, WIDE, Number
from ..simd.staging import Staged
from ..simd.vector import Vector, any_lane, lane_numbers, maximum, minimum, spread, total, where
from ..sums.kernel import Sum, Work, tree_count
from ..task import Rung, Size
from ..trees.expansion import Descent

_LANES = FLOAT64.lanes
_BLOCK = 256  # The words or cells in a thread's turn.


@dataclasses.dataclass(frozen=True)
class _Samples(Staged):
    """Each sample's nodes are numbered so that a subtree is a range."""

    graph: Graph
    by_sample: Pointer  # [sample, node, start or stop]
    by_node: Pointer  # [node, start or stop, sample]
    inverses: Numbers  # For each word: 1 over the weight of the arcs that it could take.
    moments: Pointer  # For each cell: the sum of its chances, and of their squares.

    @staticmethod
    def lay_out(arena: Arena, graph: Graph) -> _Samples:
        nodes, cells = graph.parts.nodes, graph.parts.cell_count
        ranges = [arena.take("int32", 2 * _LANES * nodes) for _ in range(2)]
        inverses = arena.numbers(graph.numbers, nodes, _LANES)
        return _Samples(graph, ranges[0], ranges[1], inverses, arena.take("float64", 2 * cells))

    def _range(self, node: Vector) -> tuple[Vector, Vector]:
        row = self.by_node + 2 * _LANES * node
        return row.load(_LANES), (row + _LANES).load(_LANES)

    def weight_if_open(self, cell: Vector, head: Vector, word: Vector) -> Number:
        """With a single root child, the root is open only to the word that is numbered first."""
        place, (start, stop) = self._range(head)[0], self._range(word)
        is_taken = (self.graph.call.program.single_root != 0) & (head == 0)
        weight = spread(self.graph.weights[cell], _LANES)
        is_open = ((place < start) | (place >= stop)) & ((start == 1) | ~is_taken)
        return where(is_open, weight, weight.zero())


def _number(lane: Vector, memory: tuple[Any, ...], samples: _Samples, first: Vector) -> None:
    """A sampler lists each word's edge in turn, and leaves out a single root's."""
    (descent, heads), parts = memory, samples.graph.parts
    given, graph = parts.call[roles.GIVEN_TREE], parts.graph
    row = given.integers(parts.item, minimum(first + lane, given.shape[1] - 1))
    start, count = parts.tree_range
    heads.clear(parts.nodes)
    for place in span(count):
        arc = 2 * graph.cells[maximum(row.moved((start + place) * given.strides[2]).load(), 0)]
        tail, tip = graph.heads[arc], graph.heads[arc + 1]
        word = tip if parts.IS_DIRECTED else place + 1
        with when((parts.cell_of(arc) >= 0) & (parts.cell_of(arc) < parts.cell_count)):
            heads[word] = where(tip == word, tail, tip)
    descent.number(heads, parts.nodes)
    ranges = samples.by_sample + 2 * parts.nodes * lane
    for node in span(parts.nodes):
        ranges[2 * node] = descent.order[node]
        ranges[2 * node + 1] = descent.order[node] + descent.sizes[node]


def _lay_out_numbering(arena: Arena, samples: _Samples, first: Vector) -> tuple[Any, ...]:
    nodes = samples.graph.parts.nodes
    return Descent.lay_out(arena, nodes), arena.take("int32", nodes)


def _in_block(block: Vector, count: Vector, first: int = 0) -> Any:
    return span(maximum(block * _BLOCK, first), minimum((block + 1) * _BLOCK, count))


def _interleave(block: Vector, _: None, samples: _Samples, first: Vector) -> None:
    figures = 2 * samples.graph.parts.nodes
    for figure in _in_block(block, figures):
        for lane in span(_LANES):
            samples.by_node[figure * _LANES + lane] = samples.by_sample[lane * figures + figure]


def _weigh_words(block: Vector, _: None, samples: _Samples, first: Vector) -> None:
    graph, parts = samples.graph, samples.graph.parts
    for word in _in_block(block, parts.nodes, first=1):
        weight = Variable(graph.numbers.of(0, _LANES))
        for place in span(parts.arc_starts[word], parts.arc_starts[word + 1]):
            cell, head = parts.cell_of(parts.graph.arcs[place]), parts.graph.arc_heads[place]
            weight.value += samples.weight_if_open(cell, head, word)
        samples.inverses[word] = weight.value.normalised().reciprocal()
        if graph.numbers.can_underflow:
            graph.fail(
                any_lane(weight.value * ranges.ABSOLUTE.float64 < ranges.LEAST["float64"]), RETRY
            )


def _add_chances(block: Vector, _: None, samples: _Samples, first: Vector) -> None:
    parts = samples.graph.parts
    is_sample = lane_numbers(_LANES) < tree_count(parts.call) - first
    for cell in _in_block(block, parts.cell_count):
        ends = [parts.graph.heads[2 * (parts.first_cell + cell) + end] for end in range(2)]
        arcs = [ends] if parts.IS_DIRECTED else [ends, ends[::-1]]
        chances = [
            samples.weight_if_open(cell, head, word) * samples.inverses[word] for head, word in arcs
        ]
        chance = where(is_sample, sum(chances[1:], chances[0]).rounded(), 0)
        samples.moments[2 * cell] += total(chance)
        samples.moments[2 * cell + 1] += total(chance * chance)


class Estimates(Sum):
    """The mean and the variance of each part's chance, over trees that come from a sampler."""

    USES_SOLVER = False
    needs = Needs()

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return Rung(FLOAT64), Rung(WIDE)

    def run(self, work: Work) -> None:
        call = work.call
        for graph in work.graphs.with_status():
            weigh(graph)
            with workspace(call, lambda arena: _Samples.lay_out(arena, graph)) as samples:
                self._gather(samples)
                self._write(samples)

    def _gather(self, samples: _Samples) -> None:
        call, nodes = samples.graph.call, samples.graph.parts.nodes
        cells = samples.graph.parts.cell_count
        samples.moments.clear(2 * cells)
        samples.inverses[0] = samples.graph.numbers.of(0)
        passes = (_interleave, 2 * nodes), (_weigh_words, nodes), (_add_chances, cells)
        for first in span(0, tree_count(call), _LANES):
            in_parallel(
                call, _LANES, nodes * (_LANES * 30.0), _number, (samples, first), _lay_out_numbering
            )
            for turn, count in passes:
                in_parallel(call, count // _BLOCK + 1, cells * 5.0, turn, (samples, first))

    def _write(self, samples: _Samples) -> None:
        parts: EdgeParts = samples.graph.parts
        results = [parts.call[role] for role in (roles.PER_PART, roles.VARIANCE)]
        count = tree_count(parts.call)
        for cell in span(parts.cell_count):
            mean, square = (samples.moments[2 * cell + i] / count for i in range(2))
            for result, value in zip(results, (mean, maximum(square - mean * mean, 0))):
                result.floats(parts.item, parts.graph.edges[parts.first_cell + cell]).store(value)
        for result in results:
            parts.fill_dead(result, 0)

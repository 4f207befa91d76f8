"""The gradient of a directed graph's log Z, as the adjoint of its elimination.

That subtracts, so a marginal is right to a rounding of 1 and not of itself. `outside` has no such
fault but costs several times as much. Which edges are in no tree is decided exactly.
"""

from __future__ import annotations

from typing import Any

from ... import ranges
from ..elimination import undo
from ..graph import Graph
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, outlined, span, when
from ..simd.dual import value_of
from ..simd.staging import registers
from ..simd.vector import Vector, where
from .dominators import Dominators
from .multifrontal import Factorisation, Scratch, copy_rows, hand_down, square
from .solver import SparseSolver
from .structure import Front

_DOUBTFUL = 1e-9  # A marginal below this could be nothing but rounding.


@outlined
def _restore(
    work: Factorisation, graph: Graph, number: Vector, scratch: Scratch, _: Vector
) -> None:
    front = Front(graph.call, number)
    arcs, slopes = square(scratch[0], front), square(scratch[1], front)
    kept, size = front.kept, front.size
    copy_rows(
        arcs.at(0, kept),
        front.own_columns(work.factors).at(0, kept),
        (0, kept),
        lambda _: size - kept,
    )
    copy_rows(arcs, front.own_rows(work.factors), (kept, size), lambda _: size)
    slopes.clear(size)
    for row in span(1, kept):
        for column, inside in slopes[row].strips(0, kept):
            slopes[row].add_to_strip(column, front.block(work.blocks)[row].strip(column), inside)
    undo(work.removal(graph, front, arcs), slopes, True)
    hand_down(work, front, slopes)
    for cell, row, column in work.cells(graph, front):
        work.set_gradient(graph, cell, slopes[row, column])


class Solver(SparseSolver):
    DIRECTED = True

    @staticmethod
    def lay_out_more(arena: Arena, call: Call, nodes: Vector) -> Dominators:
        return Dominators.lay_out(arena, call, nodes)

    @staticmethod
    def restore(*arguments: Any) -> None:
        _restore(*arguments)

    def finish(self, graph: Graph) -> None:
        """Make the gradient 0 for the edges that are in no tree, and positive for the others."""
        numbers, is_doubtful = graph.numbers, Variable(False)
        for weighed in graph.columns():
            for chunk in weighed:
                is_small = weighed.marginal(chunk).rounded() < _DOUBTFUL
                is_doubtful.value |= is_small & (weighed.centred(chunk).high > -float("inf"))
        with when(is_doubtful.value):
            for cell, is_possible in self.more.possible_cells(graph):
                slope = graph.gradient[cell]
                is_positive = registers(value_of(slope))[0] > 0
                least = numbers.of(ranges.LEAST["float64"] ** 0.5)
                graph.gradient[cell] = where(
                    is_possible, where(is_positive, slope, least), slope.zero()
                )

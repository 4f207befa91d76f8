"""The gradient of an undirected graph's log Z, which is the resistance across each edge.

Put word k back, with pivot D and with p its chances of each head:

    x = p R,        R[k, :] = 1 / D + x - (x · p) / 2

Resistance is a metric, so that subtraction loses at most a factor of k's degree, and each result is
right to its own size. It needs R only among k's heads, which share its front.
`plain.resistances` is the same for a dense graph, unblocked.
"""

from __future__ import annotations

from typing import Any

from ..graph import Graph
from ..products import Factors, add_dots, add_product, as_entry
from ..simd.control import Variable, outlined, span, when
from ..simd.memory import Matrix
from ..simd.vector import Vector, index, minimum, where
from .multifrontal import Factorisation, Scratch, copy_rows, hand_down, square
from .solver import SparseSolver
from .structure import Front

_PANEL = 16


def _put_back(graph: Graph, resistances: Matrix, chances: Matrix, start: Vector, k: Vector) -> None:
    """Finish row k, whose x has its terms from before its panel's `start`."""
    numbers, row = resistances.type, resistances[k]
    left = Factors.of(chances).at(k, start)
    add_product(
        graph.call, resistances.at(k, 0), left, resistances.at(start, 0), (1, start, k - start)
    )
    with when(k > start):
        add_dots(
            resistances.at(k, start), chances.at(k, 0), resistances.at(start, 0), 1, k - start, k
        )
    mean = Variable(numbers.of(0, numbers.lanes))
    for h, inside in row.strips(0, k):
        mean.value += where(inside, chances[k].strip(h) * row.strip(h), mean.value.zero())
    shift = chances[k, k] - as_entry(row, mean.value) * numbers.of(0.5)
    for h, inside in row.strips(0, k):
        row.add_to_strip(h, shift, inside)
    for h in span(start, k):
        resistances[h, k] = row[h]


@outlined
def _restore(
    work: Factorisation, graph: Graph, number: Vector, scratch: Scratch, _: Vector
) -> None:
    front = Front(graph.call, number)
    resistances, chances, kept = square(scratch[0], front), front.own_rows(work.factors), front.kept
    copy_rows(resistances, front.block(work.blocks), (0, kept), lambda _: kept)
    resistances[index(0), 0] = work.numbers.of(0)  # The last front has been handed nothing.
    resistances.at(kept, 0).clear(front.size - kept)
    for start in span(kept, front.size, _PANEL):
        stop = minimum(start + _PANEL, front.size)
        left = Factors.of(chances).at(start, 0)
        add_product(
            graph.call, resistances.at(start, 0), left, resistances, (stop - start, start, start)
        )
        for k in span(start, stop):
            _put_back(graph, resistances, chances, start, k)
        for h in span(start):
            for k in span(start, stop):
                resistances[h, k] = resistances[k, h]
    hand_down(work, front, resistances)
    for cell, row, column in work.cells(graph, front):
        work.set_gradient(graph, cell, resistances[row, column])


class Solver(SparseSolver):
    @staticmethod
    def restore(*arguments: Any) -> None:
        _restore(*arguments)

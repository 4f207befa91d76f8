"""Sums over non-projective trees: from each graph's weights to `halving`, and back.

Small graphs leave most lanes of a vector idle, and spend their time moving numbers between lanes.
So when there are several, each gets a lane, and the same code runs on all of them at once.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from ...ranges import DRIFT
from ..elimination import Tally
from ..graph import Goal, Graph, Graphs
from ..products import transpose, transpose_square
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, span, when
from ..simd.memory import Box, Matrix, Numbers, Pointer, row_stride
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, any_lane, as_register, index, lane, maximum, where
from . import halving
from .halving import LEAST_SIZE, Job, Problem

_WORTH_SCANNING, _NOT_TINY = 500, 1e-15


def swap_with_first_word(matrix: Matrix, slot: Vector, word: Vector, size: Vector) -> None:
    entries, stride = matrix.entries.in_lane(slot), matrix.stride
    with when(word != 1):
        for along, across in ((1, stride), (stride, 1)):
            for node in span(size):
                a, b = (entries + (node * along + each * across) for each in (1, word))
                first, second = a.load(1), b.load(1)
                a.store(second, 1)
                b.store(first, 1)


def _pad(graph: Graph, cells: Numbers, size: Vector) -> None:
    """Zero what a graph lacks of `size` nodes."""
    matrix, nodes, lanes = Matrix(cells, graph.parts.stride), graph.parts.nodes, cells.type.lanes
    with when(nodes < size):
        for h in span(size):
            for d in span(where(h < nodes, (nodes + (lanes - 1)) & -lanes, 0), size, lanes):
                matrix[h].set_strip(d, cells.type.of(0))


def _underflows_per_word(graph: Graph) -> Vector:
    """A bound on the losses among one word's weights that can matter.

    Weights only grow. So if none starts tiny, what underflows is below their rounding.
    """
    nodes, numbers = graph.parts.nodes, graph.numbers
    count = Variable(nodes * nodes)
    if numbers.element == "float32":
        with when(nodes > _WORTH_SCANNING):
            has_tiny = Variable(False)
            for column in graph.parts.strips_of_words():
                for chunk in column:
                    has_tiny.value |= any_lane(
                        chunk.live & (chunk.of_cell(graph.weights) < _NOT_TINY)
                    )
            count.value = where(has_tiny.value, count.value, 1)
    return count.value


def _normalise(graph: Graph) -> Vector:
    """Make each word's marginals sum to 1, and return whether rounding had moved a sum far."""
    numbers, nodes = graph.numbers, graph.parts.nodes
    weights, gradient = (
        Matrix(cells, graph.parts.stride) for cells in (graph.weights, graph.gradient)
    )
    drifted = Variable(False)
    for column in graph.parts.strips_of_words():
        mass, root = Variable(numbers.of(0, numbers.lanes)), column.first == 0
        lost = Variable(numbers.floats_of(0, numbers.lanes))
        for h in span(nodes):
            chances = gradient[h].strip(column.first)
            mass.value = weights[h].strip(column.first).times_plus(chances, mass.value)
            if numbers.element == "float32":
                lost.value = maximum(where(h > 0, abs(chances.rounded() - 1), 0), lost.value)
        factor = where(column.live, mass.value.normalised().reciprocal(), numbers.of(0))
        for h in span(nodes):
            gradient[h].set_strip(column.first, gradient[h].strip(column.first) * factor)
        if numbers.can_underflow:  # A pivot of 0 in a later half shows only here, as NaN.
            drift = DRIFT[numbers.element]
            drifted.value |= any_lane(column.live & ~(abs(mass.value.rounded() - 1) <= drift))
            drifted.value |= root & (lost.value[0] > drift)
    return drifted.value


@dataclasses.dataclass(frozen=True)
class Solver(Staged):
    arcs: Numbers
    moved: Numbers | None
    gradient: Numbers | None  # Only for graphs in lanes. A graph alone uses its own.
    seeds: Numbers | None
    probe: Numbers
    room: Pointer

    TAKES_LANES = TAKES_FLOAT32 = True

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return nodes * nodes * (nodes + 60.0) / 50 + 100

    @staticmethod
    def lay_out(
        arena: Arena, call: Call, nodes: Vector, numbers: NumberType, graphs: int, goal: Goal
    ) -> Solver:
        size, lanes = maximum(nodes, LEAST_SIZE), numbers.lanes
        area = ((size + (lanes - 1)) & -lanes) * row_stride(size, lanes // graphs) + lanes
        seeded = None if goal.seeds is False else where(goal.seeds, area, 0)
        areas = area, seeded, *((area, seeded) if graphs > 1 else (None, None))
        matrices: Any = [None if a is None else arena.numbers(numbers, a, graphs) for a in areas]
        room = halving.take_room(arena, numbers, graphs, size, goal.seeds)
        matrices += arena.numbers(numbers, size, graphs), room
        return Solver(*matrices)

    def _exchange(
        self, graphs: Graphs, own: Matrix, cells: Numbers, by_dependent: bool, inward: bool
    ) -> None:
        """Copy between our matrix and the graphs' `cells`, which are indexed by head."""
        size, lanes = maximum(graphs.size, LEAST_SIZE), cells.type.lanes
        theirs = Matrix(cells, graphs.stride)
        if own.entries.graphs == 1:
            if by_dependent:
                transpose(*((own, theirs) if inward else (theirs, own)), size)
            return
        for h in span(size):
            for d in span(0, size, lanes):
                corner, step = (own.at(d, h), own.stride) if by_dependent else (own.at(h, d), 1)
                sides = (corner.entries, step * lanes), (theirs[h] + d, graphs.spacing)
                transpose_square(*sides[not inward], *sides[inward])

    def _problem(self, graphs: Graphs, size: Vector) -> Problem:
        stride = row_stride(size, self.arcs.strip_width)
        own = (
            self.arcs,
            self.gradient or graphs.first.gradient,
            self.seeds or graphs.first.seeds,
            self.moved,
        )
        matrices: Any = [entries and Matrix(entries, stride) for entries in own]
        return Problem(*matrices)

    def _load(self, graphs: Graphs, problem: Problem, size: Vector, goal: Goal) -> None:
        one = problem.arcs.type.of(1)
        for graph in graphs:
            _pad(graph, graph.weights, size)
        self._exchange(graphs, problem.arcs, graphs.first.weights, True, inward=True)
        for graph in graphs:
            swap_with_first_word(problem.arcs, graph.slot, graph.notes.reference.to("int64"), size)
            for word in span(graph.parts.nodes, size):  # These hang by a weight of 1.
                (problem.arcs[word] + (word > 1).to("int64")).in_lane(graph.slot).store(one, 1)
        for node in span(size):
            self.probe[node] = one
        if problem.seeds and problem.moved:
            with when(goal.seeds):
                for graph in graphs:
                    _pad(graph, graph.seeds, size)
                self._exchange(graphs, problem.seeds, graphs.first.seeds, False, inward=True)
                self._swap(graphs, problem.seeds, size)
                problem.moved.clear(size)

    def _swap(self, graphs: Graphs, matrix: Matrix, size: Vector) -> None:
        for graph in graphs:
            swap_with_first_word(matrix, graph.slot, graph.notes.reference.to("int64"), size)

    def solve(self, graphs: Graphs, goal: Goal) -> None:
        size, numbers = maximum(graphs.size, LEAST_SIZE), self.arcs.type
        problem, tally = self._problem(graphs, size), Box.of(Tally.empty(numbers, self.arcs.graphs))
        job = Job(graphs.call, graphs.call.program.single_root != 0, goal.seeds, self.probe, tally)
        self._load(graphs, problem, size, goal)
        with when(~goal.gradient):
            halving.shrink(job, problem.arcs, size)
        halving.solve(
            job,
            problem,
            where(goal.gradient, size, index(LEAST_SIZE)),
            self.room,
            as_register(True),
        )

        with when(goal.gradient):
            self._swap(graphs, problem.gradient, size)
            self._exchange(graphs, problem.gradient, graphs.first.gradient, False, inward=False)
        if problem.moved:
            with when(goal.seeds):
                self._swap(graphs, problem.moved, size)
                self._exchange(graphs, problem.moved, graphs.first.seeds, True, inward=False)
        log_z, time = tally.value.log_product(), tally.value.time
        for graph in graphs:
            graph.notes.log_z = lane(log_z, graph.slot)
            graph.notes.exposure = time[graph.slot].to("float64") * _underflows_per_word(graph)
            with when(goal.gradient), when(_normalise(graph)):
                graph.notes.exposure = math.inf

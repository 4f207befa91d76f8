"""The gradient of a directed graph's log Z with no subtraction, for its log-marginals.

The plan is one of pairs: each front has two children, or else is a leaf with arcs. A front's block
is all that is inside it, rerouted to its border. Its *outside* is all the rest, rerouted there too,
and comes from its parent's outside and its sibling's block. A leaf with its outside is a small
dense graph that stands for the whole, and `directed.halving` solves that.

Given seeds, the adjoints of all these steps follow, in the opposite order.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..analysis import plan as figures
from ..directed import halving
from ..elimination import Removal, eliminate, undo
from ..graph import Goal, Graph, Graphs
from ..runtime.call import Call, is_stopped
from ..runtime.workspace import Arena
from ..simd.control import Variable, ordered, outlined, span, when
from ..simd.memory import Matrix, Numbers, Pointer
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, index, where
from .multifrontal import Factorisation, factoring_cost, factorise, square, take_scratch
from .structure import Front, plan_of

Slots = Callable[[Vector], Vector]


def _same(slot: Vector) -> Vector:
    return slot


def _exchange(
    matrix: Matrix, slots: Slots, front: Front, blocks: Numbers, into_matrix: bool
) -> None:
    """Add a front's block into a matrix, or the other way. Row 0 holds no arcs."""
    block = front.block(blocks)
    for row in span(1, front.kept):
        line = matrix[slots(row)]
        for column in span(front.kept):
            if into_matrix:
                line[slots(column)] += block[row, column]
            else:
                block[row, column] += line[slots(column)]


@dataclasses.dataclass(frozen=True)
class Solver(Staged):
    work: Factorisation
    outsides: Numbers
    adjoints: Any  # Of the blocks and of the outsides.
    leaf_matrices: tuple[Numbers, Numbers]
    room: Pointer
    order: Pointer

    TAKES_LANES = TAKES_FLOAT32 = False

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return 6 * factoring_cost(call, unit)

    @staticmethod
    def lay_out(
        arena: Arena, call: Call, nodes: Vector, numbers: NumberType, graphs: int, goal: Goal
    ) -> Solver:
        sizes = plan_of(call).figures
        work = Factorisation.lay_out(arena, call, numbers, True, False)
        entries = sizes[figures.BLOCK_ROOM] * figures.ROOM_UNIT
        outsides, adjoints = arena.numbers(numbers, entries), None
        if goal.seeds is not False:
            adjoints = tuple(
                arena.numbers(numbers, where(goal.seeds, entries, 0)) for _ in range(2)
            )
        matrices = take_scratch(arena, call, numbers, figures.LARGEST_WITH_ARCS)
        room = halving.take_room(arena, numbers, 1, sizes[figures.LARGEST_WITH_ARCS], goal.seeds)
        return Solver(
            work,
            outsides,
            adjoints,
            matrices,
            room,
            arena.take("int64", sizes[figures.LARGEST_FRONT]),
        )

    def _fronts(self, graph: Graph, downward: bool) -> Iterator[Front]:
        starts = plan_of(graph.call).front_starts + graph.parts.component
        for number in ordered(starts[0], starts[1], downward):
            with when(~is_stopped(graph.call)):
                yield Front(graph.call, number)

    def _clear(self, graph: Graph, blocks: Numbers) -> None:
        for front in self._fronts(graph, False):
            front.block(blocks).clear(front.kept)

    def solve(self, graphs: Graphs, goal: Goal) -> None:
        for graph in graphs.with_status():
            factorise(self.work, graph, as_register(False))
            self._clear(graph, self.outsides)
            for blocks in self.adjoints or ():
                with when(goal.seeds):
                    self._clear(graph, blocks)
            for front in self._fronts(graph, downward=True):
                for child in front.children():
                    _pass_outside(self, graph, front.number, child.number, False)
                with when(front.cell_range[1] > front.cell_range[0]):
                    self._solve_leaf(graph, front, goal)
            if self.adjoints:
                with when(goal.seeds):
                    for front in self._fronts(graph, downward=False):
                        for child in front.children():
                            _pass_outside(self, graph, front.number, child.number, True)
                    for front in self._fronts(graph, downward=True):
                        self._undo_block(graph, front)

    def _solve_leaf(self, graph: Graph, front: Front, goal: Goal) -> None:
        work = self.work
        arcs, moved, gradient, seeds = (
            square(entries, front) for entries in (*work.scratch, *self.leaf_matrices)
        )
        arcs.clear(front.size)
        _exchange(arcs, _same, front, self.outsides, into_matrix=True)
        work.hang_stand_in(graph, front, arcs, 1, _same)
        for cell, row, column in work.cells(graph, front):
            arcs[row, column] += graph.weights[cell]
        if self.adjoints:
            with when(goal.seeds):
                seeds.clear(front.size)
                moved.clear(front.size)
                for cell, row, column in work.cells(graph, front):
                    seeds[column, row] += graph.seeds[cell]
        job = halving.Job(
            graph.call, graph.call.program.single_root != 0, goal.seeds, arcs[0], work.tally(0)
        )
        problem = halving.Problem(
            arcs, gradient, *((seeds, moved) if self.adjoints else (None, None))
        )
        halving.solve(job, problem, front.size, self.room, as_register(False))
        for cell, row, column in work.cells(graph, front):
            graph.gradient[cell] = gradient[column, row]
        if self.adjoints:
            with when(goal.seeds):
                _exchange(moved, _same, front, self.adjoints[1], into_matrix=False)
                for cell, row, column in work.cells(graph, front):
                    graph.seeds[cell] = moved[row, column]

    def _undo_block(self, graph: Graph, front: Front) -> None:
        work = self.work
        arcs, moved = (square(entries, front) for entries in work.scratch)
        work.assemble(graph, front, arcs)
        eliminate(work.removal(graph, front, arcs))
        moved.clear(front.size)
        _exchange(moved, _same, front, self.adjoints[0], into_matrix=True)
        undo(work.removal(graph, front, arcs), moved, False)
        for child in front.children():
            _exchange(
                moved, child.parent_slots.__getitem__, child, self.adjoints[0], into_matrix=False
            )
        for cell, row, column in work.cells(graph, front):
            graph.seeds[cell] += moved[row, column]


@outlined
def _pass_outside(
    solver: Solver, graph: Graph, number: Vector, child_number: Vector, is_adjoint: bool
) -> None:
    """Find a child's outside, or else pass the adjoint of that to what it was made of."""
    front, child = Front(graph.call, number), Front(graph.call, child_number)
    work, order = solver.work, solver.order
    arcs, moved = (square(entries, front) for entries in work.scratch)
    order.fill(front.size, -1)  # The child's border comes first.
    for slot in span(child.kept):
        order[child.parent_slots[slot]] = slot
    free = Variable(child.kept)
    for slot in span(front.size):
        with when(order[slot] < 0):
            order[slot], free.value = free.value, free.value + 1

    def exchange_sources(
        matrix: Matrix, outsides: Numbers, blocks: Numbers, into_matrix: bool
    ) -> None:
        _exchange(matrix, order.__getitem__, front, outsides, into_matrix)
        for sibling in front.children():
            with when(sibling.number != child_number):
                _exchange(
                    matrix,
                    lambda slot: order[sibling.parent_slots[slot]],
                    sibling,
                    blocks,
                    into_matrix,
                )

    arcs.clear(front.size)
    exchange_sources(arcs, solver.outsides, work.blocks, into_matrix=True)
    work.hang_stand_in(graph, front, arcs, child.kept, order.__getitem__)
    removal = Removal(
        graph.call, arcs, child.kept, front.size, graph.call.program.single_root, index(1)
    )
    eliminate(removal)
    if not is_adjoint:
        _exchange(arcs, _same, child, solver.outsides, into_matrix=False)
        return
    moved.clear(front.size)
    _exchange(moved, _same, child, solver.adjoints[1], into_matrix=True)
    undo(removal, moved, False)
    exchange_sources(moved, solver.adjoints[1], solver.adjoints[0], into_matrix=False)

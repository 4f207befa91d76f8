"""Sparse elimination as a tree of dense ones, with the kernel that dense graphs use.

Each front's matrix gets its own arcs and its children's blocks. Removing its own words leaves its
block. Subtrees that share no front go to different threads. An undirected graph's matrices are
symmetric, so only their lower triangles are used. In a directed graph's, row 0 is the probe of
`elimination.take_tally`, and slot 1 is the reference word, whose own position gets a stand-in.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..analysis import plan as figures
from ..analysis.plan import COST_UNIT, ROOM_UNIT
from ..elimination import Removal, Tally, eliminate, take_tally
from ..graph import Graph
from ..parts.edges import EdgeParts
from ..runtime.call import Call, is_stopped
from ..runtime.parallel import in_parallel
from ..runtime.workspace import Arena
from ..simd.control import ordered, outlined, span, when
from ..simd.dual import Dual
from ..simd.memory import Box, Matrix, Numbers, Pointer, row_stride
from ..simd.numbers import Number, NumberType
from ..simd.staging import Kind, Staged
from ..simd.vector import Vector, index, maximum, minimum, where
from .structure import Front, plan_of

_TALLY_BYTES = 64
Scratch = tuple[Numbers, Numbers]  # Two matrices as large as a front.


def factoring_cost(call: Call, unit: Vector) -> Vector:
    return plan_of(call).costs[EdgeParts.component_of(call, unit)] * (COST_UNIT / 40)


def take_scratch(arena: Arena, call: Call, numbers: NumberType, figure: int) -> Scratch:
    size = plan_of(call).figures[figure]
    area = size * row_stride(size, numbers.lanes)
    return arena.numbers(numbers, area), arena.numbers(numbers, area)


def square(entries: Numbers, front: Front) -> Matrix:
    return Matrix(entries, row_stride(front.size, entries.type.lanes))


def copy_rows(
    target: Matrix, source: Matrix, rows: tuple[Any, Any], width: Callable[[Vector], Any]
) -> None:
    """Each row may spoil a little of what follows it."""
    for row in span(*rows):
        for column in span(0, width(row), source.entries.strip_width):
            target[row].set_strip(column, source[row].strip(column))


@dataclasses.dataclass(frozen=True)
class Factorisation(Staged):
    """If its numbers have one more order than the graph's, the seeds are the weights' tangents."""

    directed: bool
    blocks: Numbers
    factors: Numbers
    scratch: Scratch
    tallies: Pointer

    @staticmethod
    def lay_out(
        arena: Arena, call: Call, numbers: NumberType, directed: bool, keeps_factors: Any
    ) -> Factorisation:
        sizes = plan_of(call).figures
        blocks = arena.numbers(numbers, sizes[figures.BLOCK_ROOM] * ROOM_UNIT)
        factors = arena.numbers(
            numbers, where(keeps_factors, sizes[figures.FACTOR_ROOM] * ROOM_UNIT, 0)
        )
        scratch = take_scratch(arena, call, numbers, figures.LARGEST_FRONT)
        tallies = arena.take("int8", (sizes[figures.MOST_TASKS] + 1) * _TALLY_BYTES)
        return Factorisation(directed, blocks, factors, scratch, tallies)

    @property
    def numbers(self) -> NumberType:
        return self.blocks.type

    def as_type(self, numbers: NumberType) -> Factorisation:
        blocks, factors, *scratch = (
            each.as_type(numbers) for each in (self.blocks, self.factors, *self.scratch)
        )
        return Factorisation(self.directed, blocks, factors, (scratch[0], scratch[1]), self.tallies)

    def weight(self, graph: Graph, cell: Vector) -> Number:
        is_seeded = self.numbers.order > graph.numbers.order
        return Dual(graph.weights[cell], graph.seeds[cell]) if is_seeded else graph.weights[cell]

    def set_gradient(self, graph: Graph, cell: Vector, slope: Number) -> None:
        if self.numbers.order > graph.numbers.order:
            graph.seeds[cell], slope = slope.tangent, slope.value
        graph.gradient[cell] = slope

    def stand_in(self, graph: Graph) -> tuple[Vector, Vector]:
        """The position that has no arcs, and the one from which it hangs by a weight of 1."""
        is_single, parts = graph.call.program.single_root != 0, graph.parts
        node = parts.first_node + minimum(graph.notes.reference.to("int64"), parts.nodes - 1)
        return where(is_single, plan_of(graph.call).positions[node], 1), is_single.to("int64")

    def cells(
        self, graph: Graph, front: Front, places: Any = None
    ) -> Iterator[tuple[Vector, Vector, Vector]]:
        """A front's cells, or those at some of its `places`, each with its row and column."""
        plan, members = plan_of(graph.call), front.members
        moved = self.stand_in(graph)[0] if self.directed else None
        cells, slots = plan.cells, plan.cell_slots
        for place in span(*(places or front.cell_range)):
            cell = cells[place] - graph.parts.first_cell
            ends = (slots[2 * place + 1], slots[2 * place])
            if self.directed:
                row, column = (where(members[slot] == moved, 1, slot) for slot in ends)
                yield cell, row, column
            else:
                yield cell, maximum(*ends), minimum(*ends)

    def hang_stand_in(
        self,
        graph: Graph,
        front: Front,
        arcs: Matrix,
        first: Any,
        moved: Callable[[Vector], Vector],
    ) -> None:
        """Give the stand-in its arc, if it is in a row from `first` on."""
        position, head = self.stand_in(graph)
        for slot in span(1, front.size):
            with when((front.members[slot] == position) & (moved(slot) >= first)):
                arcs[moved(slot), head] += self.numbers.of(1)

    def width(self, row: Vector, size: Vector) -> Vector:
        """The columns of a row that are used."""
        return size if self.directed else row

    def assemble(self, graph: Graph, front: Front, arcs: Matrix) -> None:
        for row in span(front.size):
            arcs[row].clear(self.width(row, front.size))
        for cell, row, column in self.cells(graph, front):
            arcs[row, column] += self.weight(graph, cell)
        for child in front.children():
            block, slots = child.block(self.blocks), child.parent_slots
            for row in span(child.kept):
                target, source = arcs[slots[row]], block[row]
                for column in span(self.width(row, child.kept)):
                    target[slots[column]] += source[column]
        if self.directed:
            self.hang_stand_in(graph, front, arcs, front.kept, lambda slot: slot)
            for word in span(front.kept, front.size):
                arcs[0, word] += self.numbers.of(1)

    def removal(
        self, graph: Graph, front: Front, arcs: Matrix, undivided: Matrix | None = None
    ) -> Removal:
        # Not for the last word.
        first_head = (graph.call.program.single_root != 0) & (front.kept > 1)
        return Removal(
            graph.call, arcs, front.kept, front.size, first_head.to("int64"), index(1), undivided
        )

    def tally(self, number: Any) -> Box:
        return Box(self.tallies + number * _TALLY_BYTES, Kind.of(Tally.empty(self.numbers)))


def each_front(
    work: Factorisation, graph: Graph, visit: Callable[..., None], downward: bool, *more: Any
) -> None:
    """Call `visit(work, graph, front, scratch, task, *more)` on each front, children first.

    Task 0 is the fronts that the calling thread takes last. `downward` reverses the order.
    """
    plan, component, call = plan_of(graph.call), graph.parts.component, graph.call

    def run_task(
        number: Vector, scratch: Scratch, work: Factorisation, graph: Graph, *more: Any
    ) -> None:
        plan = plan_of(graph.call)
        task = plan.tasks + 2 * (plan.task_starts[graph.parts.component] + number)
        for front in ordered(task[0], task[1], downward):
            visit(work, graph, front, scratch, number + 1, *more)

    def lay_out(arena: Arena, work: Factorisation, graph: Graph, *more: Any) -> Scratch:
        return take_scratch(arena, graph.call, work.numbers, figures.LARGEST_IN_TASK)

    def run_tasks() -> None:
        tasks = plan.task_starts[component + 1] - plan.task_starts[component]
        with when(tasks > 0):
            in_parallel(
                call,
                tasks,
                factoring_cost(call, component),
                run_task,
                (work, graph, *more),
                lay_out,
            )

    if not downward:
        run_tasks()
    for place in ordered(plan.top_starts[component], plan.top_starts[component + 1], downward):
        with when(~is_stopped(call)):
            visit(work, graph, plan.tops[place], work.scratch, index(0), *more)
    if downward:
        run_tasks()


@outlined
def _reduce(
    work: Factorisation,
    graph: Graph,
    number: Vector,
    scratch: Scratch,
    task: Vector,
    keeps_factors: Vector,
) -> None:
    front = Front(graph.call, number)
    arcs, kept, size = square(scratch[0], front), front.kept, front.size
    work.assemble(graph, front, arcs)
    removal = work.removal(graph, front, arcs, None if work.directed else square(scratch[1], front))
    eliminate(removal)
    take_tally(removal, arcs[0] if work.directed else None, work.tally(task))
    copy_rows(front.block(work.blocks), arcs, (0, kept), lambda row: work.width(row, kept))
    with when(keeps_factors):
        copy_rows(
            front.own_rows(work.factors), arcs, (kept, size), lambda row: work.width(row + 1, size)
        )
        if work.directed:
            columns = front.own_columns(work.factors).at(0, kept)
            copy_rows(columns, arcs.at(0, kept), (0, kept), lambda _: size - kept)


@outlined
def factorise(work: Factorisation, graph: Graph, keeps_factors: Vector) -> None:
    """Remove every word, and note log Z and the exposure."""
    plan, component, nodes = plan_of(graph.call), graph.parts.component, graph.parts.nodes
    tasks, tally = plan.task_starts[component + 1] - plan.task_starts[component], work.tally(0)
    for task in span(tasks + 1):
        work.tally(task).value = Tally.empty(work.numbers)
    each_front(work, graph, _reduce, False, keeps_factors)
    for task in span(1, tasks + 1):
        tally.value += work.tally(task).value
    growth = where(graph.call.program.single_root != 0, 1 + tally.value.root_growth, 1)
    graph.notes.log_z = tally.value.log_product()
    graph.notes.exposure = tally.value.time * growth * (nodes * nodes + graph.parts.cell_count)


def hand_down(work: Factorisation, front: Front, matrix: Matrix) -> None:
    """Copy into each child's block its part of a front's matrix."""
    for child in front.children():
        block, slots = child.block(work.blocks), child.parent_slots
        for row in span(child.kept):
            source, target = matrix[slots[row]], block[row]
            for column in span(child.kept):
                target[column] = source[slots[column]]

"""The kernel of every sum over trees: weigh some graphs, run a task, and judge its results."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from ... import ranges, roles
from ...families import Family
from ...operations import Request
from ...roles import Role
from ...status import BAD_INPUT, FOUND
from ..graph import RETRY, Goal, Graph, Graphs, Needs, Room, centre, survey, weigh
from ..ladder import climb, record_progress
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import outlined, span, when
from ..simd.memory import Pointer
from ..simd.numbers import FLOAT32, FLOAT64, WIDE
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, maximum, where
from ..task import Rung, Size, Task, algorithms_of, parts_of


@dataclasses.dataclass(frozen=True)
class Work(Staged):
    """What a task is given."""

    graphs: Graphs
    solver: Any
    tree: Pointer  # Room for `Given`.
    family: Family

    @property
    def call(self) -> Call:
        return self.graphs.call

    def solve(self, floor: Any, gradient: Any = True, seeds: Any = False) -> Iterator[Graph]:
        """Run the solver, and go through the graphs whose results are within the `floor`."""
        seeds = as_register(seeds) if self.graphs.room.needs.seeds else False
        by_dtype = where(self.call[roles.SCORES].item_bytes == 4, *floor)
        _solve(self, Goal(as_register(gradient), seeds), by_dtype)
        return self.graphs.with_status()


@outlined
def _solve(work: Work, goal: Goal, floor: Vector) -> None:
    work.solver.solve(work.graphs, goal)
    numbers = work.graphs.numbers
    if numbers.can_underflow:
        for graph in work.graphs:
            is_trusted = graph.notes.exposure * ranges.LEAST[numbers.element] <= floor
            graph.fail(~is_trusted | ~(abs(graph.notes.log_z.high) < math.inf), RETRY)


@dataclasses.dataclass(frozen=True)
class Sum(Task):
    """A task whose first result is a value for each graph, unless a subclass says otherwise."""

    directions: int = 0
    is_value: bool = False  # Whether it is the value, not its gradient, that has those directions.

    NO_TREE_VALUE: ClassVar[float] = -math.inf
    USES_SOLVER: ClassVar[bool] = True

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.directions, request.form == "value" and request.directions > 0)

    @property
    def own_directions(self) -> tuple[Role, ...]:
        """The directions of the gradient. A value's last direction is only multiplied with that."""
        return roles.DIRECTIONS[: self.directions - self.is_value]

    @property
    def needs(self) -> Needs:
        raise NotImplementedError

    @property
    def always_differentiates(self) -> bool:
        """Whether even its value needs the gradient of log Z."""
        return True

    def run(self, work: Work) -> None:
        raise NotImplementedError

    def survey(self, graph: Graph, decoder: Any) -> None:
        survey(graph, decoder)

    def solver_of(self, algorithms: Any) -> Any:
        return algorithms.Solver

    def failure(self, is_bad: Vector) -> tuple[Any, Any, float]:
        """The value, the live parts and the dead parts of a graph with bad scores or no tree."""
        value = where(is_bad, math.nan, 0.0 if self.is_value else self.NO_TREE_VALUE)
        return value, where(is_bad, math.nan, 0.0), 0.0

    @property
    def bundle(self) -> tuple[Task, ...]:
        from .bundles import BUNDLES

        return next((bundle for bundle in BUNDLES if self in bundle), (self,))

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        solver, order = algorithms_of(family).Solver, len(self.needs.directions)
        starts_short = element == "float32" and solver.TAKES_FLOAT32 and not (order or size.is_huge)
        in_lanes = size.is_crowd and solver.TAKES_LANES
        layouts = [True] * in_lanes + [False] * (not (in_lanes and size.is_small))
        plain = [numbers.of_order(order) for numbers in [FLOAT32] * starts_short + [FLOAT64]]
        quick = [Rung(numbers, layout) for numbers in plain for layout in layouts]
        return *quick, Rung(WIDE.of_order(order))

    @staticmethod
    def kernel(bundle: Any, family: Family, rung: Rung, address: Vector) -> None:
        setup = _Setup(bundle, family, rung)
        call = Call(Pointer.at(address, "int64"))
        climb(call, parts_of(family), rung, setup.cost, setup.lay_out, setup.work)


@dataclasses.dataclass(frozen=True)
class _Setup:
    bundle: tuple[Sum, ...]
    family: Family
    rung: Rung

    @functools.cached_property
    def needs(self) -> Needs:
        each = [task.needs for task in self.bundle]
        arrays = tuple({role: None for needs in each for role in needs.arrays})
        return Needs(
            arrays, each[0].directions, any(n.gradient for n in each), any(n.seeds for n in each)
        )

    def cost(self, call: Call, unit: Vector, size: Vector) -> Vector:
        numbers, cost = self.rung.numbers, parts_of(self.family).count(call, size) * 0.5
        if self.bundle[0].USES_SOLVER:
            cost += algorithms_of(self.family).Solver.cost(call, unit, size)
        by_type = (16 / numbers.lanes) * numbers.floats**1.5 * (1 if self.rung.in_lanes else 1.5)
        return cost * where(self._is_seeded(call), 3 * by_type, by_type)

    def _is_seeded(self, call: Call) -> Any:
        numbers = sum(1 << number for number, task in enumerate(self.bundle) if task.needs.seeds)
        return bool(numbers) and (as_register(numbers) >> call.program.task) & 1 != 0

    def _may_need_gradient(self, call: Call) -> Vector:
        numbers = sum(1 << n for n, task in enumerate(self.bundle) if task.always_differentiates)
        is_always = (as_register(numbers) >> call.program.task) & 1 != 0
        return is_always | call[roles.PER_PART].is_present

    def lay_out(self, arena: Arena, call: Call, size: Vector) -> tuple[Any, ...]:
        numbers, algorithms = self.rung.numbers, algorithms_of(self.family)
        parts = parts_of(self.family)
        graphs, seeded = numbers.lanes if self.rung.in_lanes else 1, self._is_seeded(call)
        room = Room.lay_out(arena, parts, call, size, numbers, graphs, self.needs, seeded)
        solver = decoder = None
        if self.bundle[0].USES_SOLVER:
            goal = Goal(self._may_need_gradient(call), seeded)
            kind = self.bundle[0].solver_of(algorithms)
            solver = kind.lay_out(arena, call, size, numbers, graphs, goal)
        if not numbers.can_underflow:
            decoder = algorithms.Decoder.lay_out(arena, call, size)
        return room, solver, decoder, arena.take("int64", 3 * size)

    def work(self, call: Call, memory: tuple[Any, ...], units: Pointer, count: Any) -> None:
        (room, solver, decoder, tree), parts = memory, parts_of(self.family)
        numbers = self.rung.numbers
        graphs = Graphs(
            call, units, count, maximum(parts.size_of(call, units[0]), 1), room, parts, numbers
        )
        for graph in graphs:
            centre(graph, units[graph.slot])
            if decoder is not None:
                with when(graph.notes.status == FOUND):
                    self.bundle[0].survey(graph, decoder)
            if solver is not None:
                weigh(graph)
        for number, task in enumerate(self.bundle):
            with when(call.program.task == number):
                outlined(task.run)(Work(graphs, solver, tree, self.family))
        for graph in graphs:
            status = graph.notes.status
            for number, task in enumerate(self.bundle):
                with when((call.program.task == number) & (status != FOUND) & (status != RETRY)):
                    value, live, dead = task.failure(status == BAD_INPUT)
                    _write_failure(graph, units[graph.slot], value, live, dead)
            record_progress(call, self.rung, units[graph.slot], status != RETRY)


@outlined
def _write_failure(graph: Graph, unit: Vector, value: Vector, live: Vector, dead: float) -> None:
    call, parts = graph.call, graph.parts
    for tree in span(tree_count(call)):
        with when(call[roles.VALUE].is_present):
            value_at(graph, roles.VALUE, tree).store(value)
    with when(call[roles.SUMMARY].is_present):
        for figure in range(3):
            summary_at(graph, roles.SUMMARY, figure).store(
                where(value == 0, -math.inf, value) if figure == 0 else 0.0
            )
    with when(call[roles.PER_PART].is_present):
        parts = where(parts.size_of(call, unit) < 0, parts.whole(), parts)
        parts.fill_dead(call[roles.PER_PART], dead)
        result = parts.view(call[roles.PER_PART])
        for column in parts.columns():
            for chunk in column:
                chunk.write(result, live.to(graph.numbers.element))


def tree_count(call: Call) -> Vector:
    """The trees that are given for each graph, or 1 if there are none."""
    trees = call[roles.GIVEN_TREE]
    return where(trees.is_present & (trees.rank > 2), trees.shape[1], 1)


def value_at(graph: Graph, role: Role, tree: Any = 0) -> Any:
    """A graph's place in the value, or in a cotangent that is shaped like it."""
    argument, parts, trees = graph.call[role], graph.parts, graph.call[roles.GIVEN_TREE]
    has_tree_axis = trees.is_present & (trees.rank > 2)
    step = where(has_tree_axis, argument.strides[2], argument.strides[1])
    return argument.floats(parts.item, tree).moved(parts.component * step)


def summary_at(graph: Graph, role: Role, figure: int) -> Any:
    argument, parts = graph.call[role], graph.parts
    step = argument.strides[argument.rank - 1]
    return argument.floats(parts.item, parts.component).moved(figure * step)

"""Sums over projective trees.

The chart has no division but the last, so running it on dual numbers gives a Hessian product whose
error is in proportion to the expected size of the direction.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, ClassVar

from ..graph import Goal, Graph, Graphs
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, when
from ..simd.exponential import exact_product, exp, log
from ..simd.memory import Numbers
from ..simd.numbers import NumberType, unbounded
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, is_finite, minimum, where
from .chart import Chart, Grammar, Range, fill_inside, fill_outside, take_items, whole_with_floor
from .grammar import Rule

_LOG_TREES_PER_WORD = math.log(7)
_MOST_LOG_EXPOSURE = 600
_FLOOR, _MOST_GROWTH = 1e-150, 1e30


def solve_chart(chart: Chart, outside: Numbers, with_gradient: Vector) -> None:
    """Fill in the chart, log Z and the exposure, and if asked the gradient."""
    graph, words = chart.graph, (chart.nodes - 1).to("float64")
    fill_inside(chart)
    whole = chart.items[chart.whole]
    graph.notes.log_z = log_z = unbounded(whole).log()
    is_lost = Variable(False)
    if chart.items.type.can_underflow:
        graph.notes.log_z = log_z = log_z - _log_power(chart.range.scale, words)
        # Weights are at most 1, and n words have under 7^n trees, so no derivative exceeds this.
        log_exposure = _LOG_TREES_PER_WORD * words - log_z.high
        graph.notes.exposure = exp(minimum(log_exposure, _MOST_LOG_EXPOSURE))
        is_lost.value = whole.is_zero() | ~is_finite(whole.rounded())
        is_unbounded = ~(log_exposure < _MOST_LOG_EXPOSURE) | (chart.range.scale < 1)
        with when(is_unbounded & ~is_lost.value):
            # The outside pass cannot see a tree that has lost two numbers. Z is a polynomial with
            # positive terms, so this bounds such trees by (least float / floor)² times the growth.
            raised = whole_with_floor(dataclasses.replace(chart, items=outside), _FLOOR)
            is_lost.value = ~(raised <= whole.rounded() * _MOST_GROWTH)
        with_gradient |= is_unbounded
    with when(with_gradient & ~is_lost.value):
        graph.notes.exposure = fill_outside(chart, outside) * (words * words * words)
    graph.notes.exposure = where(is_lost.value, math.inf, graph.notes.exposure)


def _log_power(power_of_two: Vector, count: Vector) -> Any:
    twos = (log(power_of_two) / math.log(2)).intrinsic("rint") * count
    return exact_product(twos, math.log(2)) + twos * 2.3190468138462996e-17


@dataclasses.dataclass(frozen=True)
class Solver(Staged):
    inside: Numbers
    outside: Numbers
    range: Range

    RULES: ClassVar[tuple[Rule, ...]]
    TAKES_LANES = TAKES_FLOAT32 = False

    @classmethod
    def cost(cls, call: Call, unit: Vector, nodes: Vector) -> Vector:
        return nodes * nodes * (nodes + 30.0) * (len(cls.RULES) ** 2 / 400)

    @classmethod
    def lay_out(
        cls,
        arena: Arena,
        call: Call,
        nodes: Vector,
        numbers: NumberType,
        graphs: int,
        goal: Goal,
    ) -> Solver:
        numbers = numbers.of_order(numbers.order + (goal.seeds is not False))
        return cls(
            take_items(arena, numbers, nodes),
            take_items(arena, numbers, nodes),
            Range.lay_out(arena),
        )

    def _solve(self, graph: Graph, numbers: NumberType, with_gradient: Vector) -> None:
        inside, outside = self.inside.as_type(numbers), self.outside.as_type(numbers)
        solve_chart(Chart(Grammar(self.RULES), graph, inside, self.range), outside, with_gradient)

    def solve(self, graphs: Graphs, goal: Goal) -> None:
        for graph in graphs.with_status():
            with when(~as_register(goal.seeds)):
                self._solve(graph, graph.numbers, goal.gradient)
            if goal.seeds is not False:
                with when(goal.seeds):
                    self._solve(graph, self.inside.type, as_register(True))

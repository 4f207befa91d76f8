"""Sums over the trees of a sparse graph: one pass up the fronts for log Z, and one back down.

A Hessian product is the same two passes on dual numbers.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ..graph import Goal, Graph, Graphs
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import when
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register
from .multifrontal import Factorisation, each_front, factoring_cost, factorise


@dataclasses.dataclass(frozen=True)
class SparseSolver(Staged):
    work: Factorisation
    more: Any

    TAKES_LANES = TAKES_FLOAT32 = False
    DIRECTED = False

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return factoring_cost(call, unit)

    @classmethod
    def lay_out(
        cls, arena: Arena, call: Call, nodes: Vector, numbers: NumberType, graphs: int, goal: Goal
    ) -> Any:
        numbers = numbers.of_order(numbers.order + (goal.seeds is not False))
        return cls(
            Factorisation.lay_out(arena, call, numbers, cls.DIRECTED, goal.gradient),
            cls.lay_out_more(arena, call, nodes),
        )

    @staticmethod
    def lay_out_more(arena: Arena, call: Call, nodes: Vector) -> Any:
        return None

    @staticmethod
    def restore(*arguments: Any) -> None:
        """Given a front's block of the gradient, find that of its cells and of its children."""
        raise NotImplementedError

    def finish(self, graph: Graph) -> None:
        pass

    def _solve(self, graph: Graph, work: Factorisation, with_gradient: Vector) -> None:
        factorise(work, graph, with_gradient)
        with when(with_gradient):
            each_front(work, graph, type(self).restore, True)

    def solve(self, graphs: Graphs, goal: Goal) -> None:
        for graph in graphs.with_status():
            with when(~as_register(goal.seeds)):
                self._solve(graph, self.work.as_type(graph.numbers), goal.gradient)
            if goal.seeds is not False:
                with when(goal.seeds):
                    self._solve(graph, self.work, as_register(True))
            with when(goal.gradient):
                self.finish(graph)

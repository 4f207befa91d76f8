"""Operations that give a score or a logarithm for each part, with -inf for what is in no tree."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Self

from ... import ranges, roles
from ...families import Family
from ...operations import Request
from ..graph import RETRY, Graph, Needs, Weighed, fill_cells, survey
from ..parts.base import Chunk
from ..simd.control import Variable, span, when
from ..simd.dual import derivative_of
from ..simd.exponential import Precise
from ..simd.memory import Numbers
from ..simd.numbers import BEST, Number, logarithm
from ..simd.vector import Vector, any_lane, as_register, maximum, minimum, total, where
from ..task import Rung, Size
from .gradients import report
from .kernel import Sum, Work


def _write(graph: Graph, value_of: Any, dead: float = -math.inf) -> None:
    graph.parts.fill_dead(graph.call[roles.PER_PART], dead)
    result = graph.view(roles.PER_PART)
    for weighed in graph.columns():
        for chunk in weighed:
            chunk.write(result, value_of(weighed, chunk))


def _log_marginal(weighed: Weighed, chunk: Chunk) -> Precise:
    centred, slope = weighed.centred(chunk), logarithm(chunk.of_cell(weighed.graph.gradient))
    return (
        centred + slope
        if not weighed.graph.numbers.can_underflow
        else Precise(centred.high + slope.high, centred.low)
    )


@dataclasses.dataclass(frozen=True)
class LogMarginals(Sum):
    """The log of a part's weight, which is its centred score, plus the log of the gradient.

    So a mask, whose weight underflows, needs no wider number type.
    """

    HAS_WEIGHT = True

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.directions, request.form == "value")

    @property
    def needs(self) -> Needs:
        directions = roles.DIRECTIONS[: self.directions]
        arrays = directions if self.is_value else (roles.COTANGENT, *directions)
        return Needs(arrays, directions, True, not self.is_value)

    def survey(self, graph: Graph, decoder: Any) -> None:
        # Narrowing a lesser gap would move the logs of parts that are far below.
        # The derivatives of a log that needs a mask are tame, so any mask is narrowed for them.
        survey(graph, decoder, ranges.WIDEST_GAP, any_mask=graph.numbers.form == "wide")

    def solver_of(self, algorithms: Any) -> Any:
        return getattr(algorithms, "RelativeSolver", algorithms.Solver)

    def failure(self, is_bad: Vector) -> tuple[Any, Any, float]:
        dead = -math.inf if self.is_value and not self.directions else 0.0
        return as_register(0.0), where(is_bad, math.nan, dead), dead

    def _log(self, weighed: Weighed, chunk: Chunk) -> Vector:
        return minimum(weighed.graph.centring.widened(_log_marginal(weighed, chunk)).high, 0)

    def _derivative(self, weighed: Weighed, chunk: Chunk) -> Vector:
        gradient = chunk.of_cell(weighed.graph.gradient)
        slope = derivative_of(gradient.tangent * gradient.value.reciprocal()).rounded()
        return (
            slope + chunk.read(weighed.directions[0])
            if self.directions == 1 and self.HAS_WEIGHT
            else slope
        )

    def _combine(self, graph: Graph, cells: Numbers, is_adjoint: bool = False) -> None:
        """A linear step from the solver's gradient to the one whose logs are taken."""

    def run(self, work: Work) -> None:
        for graph in work.solve(ranges.AVERAGED):
            self._combine(graph, graph.gradient)
            watch = _Watch(graph, self.HAS_WEIGHT)
            if self.is_value:
                value, dead = (self._derivative, 0.0) if self.directions else (self._log, -math.inf)
                _write(graph, lambda w, c: where(watch.is_possible(w, c), value(w, c), dead), dead)
            else:
                _seed(graph, watch)
                self._combine(graph, graph.seeds, is_adjoint=True)
            watch.judge()
        for graph in () if self.is_value else work.solve(ranges.AVERAGED, seeds=True):
            self._combine(graph, graph.gradient)
            self._pull_back(graph)

    def _pull_back(self, graph: Graph) -> None:
        watch, cotangents = _Watch(graph, self.HAS_WEIGHT), graph.view(roles.COTANGENT)
        inverse = (1 / graph.notes.scale).to(graph.numbers.element)

        def gradient(weighed: Weighed, chunk: Chunk) -> Vector:
            moved = derivative_of(weighed.weight(chunk) * chunk.of_cell(graph.seeds)).rounded()
            if self.HAS_WEIGHT and not self.directions:
                moved += chunk.read(cotangents) * inverse
            return where(watch.is_possible(weighed, chunk), moved, 0)

        report(self, graph, gradient, graph.notes.scale)


class _Watch:
    """Tells which parts have a finite logarithm, and notes those for which underflow may decide."""

    def __init__(self, graph: Graph, has_weight: bool) -> None:
        self._graph, self._has_weight, self._doubt = graph, has_weight, Variable(False)
        element, is_short = graph.numbers.element, graph.call[roles.SCORES].item_bytes == 4
        error = where(is_short, ranges.LOG_ERROR["float32"], ranges.LOG_ERROR["float64"])
        exposure = maximum(graph.notes.exposure, 1)
        self._least = (exposure * ranges.LEAST[element] / error * exposure).to(element)
        self._scores = graph.view(roles.SCORES)

    def is_possible(self, weighed: Weighed, chunk: Chunk) -> Any:
        is_allowed = (
            chunk.read(self._scores, -math.inf) > -math.inf if self._has_weight else chunk.live
        )
        gradient = chunk.of_cell(self._graph.gradient)
        if self._graph.numbers.can_underflow:
            is_sure = (gradient.rounded() >= self._least) & (gradient.rounded() < math.inf)
            self._doubt.value |= any_lane(is_allowed & ~is_sure & chunk.may_be_used)
        return is_allowed & ~gradient.is_zero()

    def judge(self) -> None:
        self._graph.fail(self._doubt.value, RETRY)


def _seed(graph: Graph, watch: _Watch) -> None:
    numbers, cotangents, size = graph.numbers, graph.view(roles.COTANGENT), Variable(0.0)

    def cotangent(weighed: Weighed, chunk: Chunk) -> Vector:
        return where(watch.is_possible(weighed, chunk), chunk.read(cotangents), 0)

    for weighed in graph.columns():
        for chunk in weighed:
            size.value += total(abs(cotangent(weighed, chunk))).to("float64")
    most = ranges.MOST_SCALE[numbers.element]
    graph.notes.scale = where(size.value > 1e-30, minimum(size.value, most), 1)
    inverse = (1 / graph.notes.scale).to(numbers.element)

    def seed(weighed: Weighed, chunk: Chunk) -> Number:
        weight = cotangent(weighed, chunk)
        seeded = numbers.of(weight * inverse) * chunk.of_cell(graph.gradient).reciprocal()
        return where(weight != 0, seeded, seeded.zero())

    fill_cells(graph, graph.seeds, seed)


class LogEdgeMarginals(LogMarginals):
    """For symmetric scores. An entry above the diagonal is for its arc and the reverse together.

    Adding them from their rounded logs would lose their shares, which the derivatives need.
    """

    def _combine(self, graph: Graph, cells: Numbers, is_adjoint: bool = False) -> None:
        parts, centring, plain = graph.parts, graph.centring, graph.numbers.of_order(0)
        for a in span(1, parts.nodes):
            for b in span(a + 1, parts.nodes):
                arcs = parts.arc(a, b), parts.arc(b, a)
                own, reverse = (centring.of(column)(chunk) for column, chunk in arcs)
                lead = reverse - own
                ratio = plain.exp(where(lead.high > 0, -lead, lead))
                ratio = graph.numbers.lifted(where(lead.high > 0, ratio.reciprocal(), ratio))
                target, source = (parts.cell(a, b), parts.cell(b, a))[:: -1 if is_adjoint else 1]
                with when(own.high > -math.inf):
                    cells[target] += cells[source] * ratio


class Resistances(LogMarginals):
    """The log of the derivative of log Z by each weight, even one of 0."""

    HAS_WEIGHT = False

    def _log(self, weighed: Weighed, chunk: Chunk) -> Vector:
        centring, slope = weighed.graph.centring, logarithm(chunk.of_cell(weighed.graph.gradient))
        return (centring.widened(slope) - weighed.column.load(centring.bests)).high


class MaxMarginals(LogMarginals):
    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return (Rung(BEST),)

    def run(self, work: Work) -> None:
        for graph in work.solve(ranges.AVERAGED):
            best = graph.centring.true_log_z(graph.notes.log_z)
            _write(graph, lambda *part: self._log(*part) + best)


class Tempered(Sum):
    """Centred scores, narrowed if need be, times a factor.

    Narrowed masks are scaled as if they had not been, if that leaves them tame.
    """

    USES_SOLVER = False
    needs = Needs()

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return (Rung(BEST),)

    def failure(self, is_bad: Vector) -> tuple[Any, Any, float]:
        return as_register(0.0), where(is_bad, math.nan, -math.inf), 0.0

    def run(self, work: Work) -> None:
        is_short = work.call[roles.SCORES].item_bytes == 4
        lowest = where(is_short, ranges.LOWEST["float32"], ranges.LOWEST["float64"])
        for graph in work.graphs.with_status():
            factor = work.call[roles.FACTOR].floats(graph.parts.item).load()
            centring = graph.centring
            offsets = centring.offsets
            room = ranges.mask_room(
                graph.parts.arcs_in_tree.to("float64"), offsets.tame * factor + 20
            )
            new_mask = where(offsets.mask * factor < room, offsets.mask * factor, room)

            def tempered(weighed: Weighed, chunk: Chunk) -> Vector:
                centred = centring.of(weighed.column, narrowed=False)(chunk)
                value = maximum(centring.tempered(centred, factor, new_mask), lowest)
                return where(centred.high > -math.inf, value, -math.inf)

            _write(graph, tempered, 0.0)

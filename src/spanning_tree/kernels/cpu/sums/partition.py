"""log Z and its derivatives, and the scores and log-probabilities of given trees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ... import ranges, roles
from ...families import Family
from ...status import BAD_INPUT, FOUND, NO_TREE
from ..graph import Graph, Needs, Weighed
from ..parts.base import Chunk
from ..runtime.call import Call
from ..simd.control import Variable, outlined, span, when
from ..simd.exponential import Precise
from ..simd.memory import Pointer
from ..simd.numbers import FLOAT64
from ..simd.vector import Vector, as_register, minimum, where
from ..task import Rung, Size, algorithms_of
from .gradients import Covariance, cotangent_of, marginal, report
from .kernel import Sum, Work, summary_at, tree_count, value_at


class LogPartition(Sum):
    """The gradient's first direction is a seed. Only the others need dual numbers."""

    @property
    def needs(self) -> Needs:
        own = self.own_directions
        return Needs(roles.DIRECTIONS[: self.directions], own[1:], True, bool(own))

    @property
    def always_differentiates(self) -> bool:
        return self.directions > 0

    def _floor(self, call: Call) -> Any:
        is_log_z = call[roles.VALUE].is_present & (not self.is_value)
        return [where(is_log_z, *pair) for pair in zip(ranges.ABSOLUTE, ranges.RELATIVE)]

    def _solved(self, work: Work) -> Iterator[tuple[Graph, Any, Any]]:
        """Each graph, with the gradient of its log Z over some scale, and that scale."""
        call = work.call
        if not self.own_directions:
            has_gradient = call[roles.PER_PART].is_present | self.always_differentiates
            for graph in work.solve(self._floor(call), has_gradient):
                yield graph, marginal, as_register(1.0)
            return

        def covariance(graph: Graph) -> Covariance:
            view = graph.view(roles.DIRECTIONS[0])

            def x_of(weighed: Weighed, chunk: Chunk) -> tuple[Precise, list[Vector]]:
                x = chunk.read(view)
                return Precise(x, x.zero()), [x.zero()] * graph.numbers.order

            return Covariance(graph, x_of)

        for graph in work.solve(ranges.RELATIVE):
            covariance(graph).take_means()
            covariance(graph).seed()
        for graph in work.solve(ranges.RELATIVE, seeds=True):
            yield graph, covariance(graph).of, graph.notes.scale

    def _write_value(self, graph: Graph) -> None:
        value_at(graph, roles.VALUE).store(graph.centring.true_log_z(graph.notes.log_z))

    def run(self, work: Work) -> None:
        for graph, gradient, scale in self._solved(work):
            with when(work.call[roles.PER_PART].is_present | self.is_value):
                product = report(self, graph, gradient, scale * cotangent_of(graph))
                if self.is_value:
                    value_at(graph, roles.VALUE).store(product)
            if not self.directions:
                with when(work.call[roles.VALUE].is_present):
                    self._write_value(graph)


class Normaliser(LogPartition):
    """It is solved just as a likelihood is, so that KL between equal distributions is exactly 0."""

    NO_TREE_VALUE = 0.0
    always_differentiates = True

    def _floor(self, call: Call) -> Any:
        return ranges.AVERAGED

    def _write_value(self, graph: Graph) -> None:
        centring, log_z = graph.centring, graph.notes.log_z
        if not graph.numbers.can_underflow:
            offsets = centring.offsets
            without_masks = log_z - centring.masks_in_best_tree() * offsets.narrow_mask
            log_z = where(offsets.mask > 0, without_masks, centring.widened(log_z))
        is_short = graph.call[roles.SCORES].item_bytes == 4
        high = where(is_short, log_z.high.to("float32").to("float64"), log_z.high)
        for figure, value in enumerate((high, (log_z - high).high, centring.offsets.gap)):
            summary_at(graph, roles.SUMMARY, figure).store(value)
        value_at(graph, roles.VALUE).store(0.0)  # Only its derivatives are used.


@outlined
def _given(
    family: Family, graph: Graph, number: Vector, tree: Pointer
) -> tuple[Vector, Precise, Vector]:
    """Read a tree. Returns its status, its centred score, and its score as it is.

    The status is NO_TREE if it has a forbidden part, since a sum of masks can be -inf too.
    """
    centring, parts = graph.centring, graph.parts
    status = algorithms_of(family).read_tree(graph.parts, number, tree)
    zero = as_register(0.0)
    centred, raw, is_allowed = Variable(Precise(zero, zero)), Variable(zero), Variable(True)
    with when(status == FOUND):
        for word in span(1, parts.arcs_in_tree + 1):
            column, chunk = parts.one(tree, word)
            part = centring.of(column)(chunk).to("float64")
            centred.value += Precise(part.high, where(part.high > -math.inf, part.low, 0))
            score = chunk.read(centring.scores).to("float64")
            raw.value, is_allowed.value = raw.value + score, is_allowed.value & (score > -math.inf)
    return where(is_allowed.value, status, NO_TREE), centred.value, raw.value


class Score(Sum):
    USES_SOLVER = False

    @property
    def needs(self) -> Needs:
        return Needs(roles.DIRECTIONS[: self.directions])

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return (Rung(FLOAT64),)

    def _value(self, graph: Graph, centred: Precise, raw: Vector) -> Vector:
        return raw

    def _trees(self, work: Work, graph: Graph) -> Iterator[tuple[Vector, Vector, Vector]]:
        """Each given tree's number, its value, and whether it counts in a gradient: 1, 0 or NaN."""
        for number in span(tree_count(work.call)):
            status, centred, raw = _given(work.family, graph, number, work.tree)
            is_possible = status == FOUND
            value = where(is_possible, self._value(graph, centred, raw), -math.inf)
            share = where(status == BAD_INPUT, math.nan, is_possible.to("float64"))
            yield number, where(status == BAD_INPUT, math.nan, value), share

    def _over_tree(self, work: Work, graph: Graph, share: Vector) -> Iterator[Chunk]:
        with when(share == 1):
            for word in span(1, graph.parts.arcs_in_tree + 1):
                yield graph.parts.one(work.tree, word)[1]

    def _finish(self, work: Work, graph: Graph, log_z_gradient: Any, scale: Vector) -> None:
        """Write the values and the gradient of the trees' scores less a multiple of log Z."""
        call, weight, result = work.call, Variable(0.0), graph.view(roles.PER_PART)
        for number, value, share in self._trees(work, graph):
            weight.value += where(share == 0, 0, share * cotangent_of(graph, number))
            if not self.directions:
                with when(call[roles.VALUE].is_present):
                    value_at(graph, roles.VALUE, number).store(value)
        product = Variable(0.0)
        with when(call[roles.PER_PART].is_present | self.is_value):
            factor = as_register(1.0) if self.is_value else weight.value
            product.value = report(self, graph, log_z_gradient, -scale * factor)
        if self.is_value:
            direction = graph.view(roles.DIRECTIONS[0])
            for number, _, share in self._trees(work, graph):
                along = Variable(product.value)
                for chunk in self._over_tree(work, graph, share) if self.directions == 1 else ():
                    along.value += chunk.read(direction).to("float64")
                value_at(graph, roles.VALUE, number).store(
                    where(share == 0, 0, share * along.value)
                )
        elif not self.directions:
            with when(call[roles.PER_PART].is_present):
                for number, _, share in self._trees(work, graph):
                    for chunk in self._over_tree(work, graph, share):
                        chunk.write(result, chunk.read(result) + cotangent_of(graph, number))

    def run(self, work: Work) -> None:
        def nothing(weighed: Weighed, chunk: Chunk) -> Vector:
            return weighed.graph.numbers.floats_of(0, weighed.column.chunk_lanes)

        for graph in work.graphs.with_status():
            self._finish(work, graph, nothing, as_register(-1.0))


class LogProb(LogPartition, Score):
    USES_SOLVER = True
    rungs = Sum.rungs

    def _value(self, graph: Graph, centred: Precise, raw: Vector) -> Vector:
        # Only rounding could put a tree's score above log Z.
        value = minimum(graph.centring.widened(centred - graph.notes.log_z).high, 0)
        return where(centred.high > -math.inf, value, -math.inf)

    def run(self, work: Work) -> None:
        for graph, gradient, scale in self._solved(work):
            self._finish(work, graph, gradient, scale)

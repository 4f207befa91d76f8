"""Entropy, cross-entropy and KL: means of centred scores, less their log Z."""

from __future__ import annotations

import math
from typing import Any

from ... import ranges, roles
from ...status import BAD_INPUT
from ..centring import find_offsets, narrow
from ..graph import RETRY, Graph, Needs, Weighed
from ..parts.base import Chunk
from ..simd.control import Variable, when
from ..simd.exponential import Precise
from ..simd.vector import Vector, as_register, is_finite, maximum, minimum, total, where
from .gradients import Covariance, any_part, cotangent_of, marginal, report
from .kernel import Sum, Work, summary_at, value_at

_MISCOUNT = 1e-11  # A mean number of masks that is this near the fewest is the fewest.


def _mean(graph: Graph, term: Any) -> Vector:
    """The mean over trees of the sum of a term that each part has."""
    summed = Variable(0.0)
    for weighed in graph.columns():
        part = Variable(graph.numbers.floats_of(0, weighed.column.chunk_lanes))
        for chunk in weighed:
            chance = marginal(weighed, chunk)
            part.value += where((chance != 0) & chunk.live, chance * term(weighed, chunk), 0)
        summed.value += total(part.value).to("float64")
    return summed.value


class Entropy(Sum):
    NO_TREE_VALUE = math.nan

    @property
    def needs(self) -> Needs:
        return Needs(roles.DIRECTIONS[: self.directions], self.own_directions, True, True)

    def _covariance(self, graph: Graph) -> Covariance:
        def surprise(weighed: Weighed, chunk: Chunk) -> tuple[Precise, list[Vector]]:
            centred = weighed.centred(chunk)
            moves = [-move for move in weighed.moves(chunk, centred)]
            return where(centred.high > -math.inf, -centred, centred), moves

        return Covariance(graph, surprise, self._is_centred(graph))

    def _is_centred(self, graph: Any) -> bool:
        """Plain floats never cross a gap so wide that the column means need taking away."""
        return graph.numbers.can_underflow

    def _prepare(self, graph: Graph) -> None:
        pass

    def _value(self, graph: Graph, mean: Precise) -> Vector:
        return maximum((mean + graph.notes.log_z).high, 0)

    def _write_value(self, graph: Graph, means: Precise) -> None:
        covariance = self._covariance(graph)
        rest = _mean(graph, lambda *part: covariance.x(*part).rounded()) * covariance.scale
        if graph.numbers.can_underflow:
            graph.fail(~is_finite(means.high + rest), RETRY)
        value_at(graph, roles.VALUE).store(self._value(graph, means + rest))

    def run(self, work: Work) -> None:
        call, zero = work.call, as_register(0.0)
        has_gradient = call[roles.PER_PART].is_present | self.is_value
        has_value = call[roles.VALUE].is_present & (not self.directions)
        at_once = self._is_centred(work.graphs)
        for graph in work.graphs.with_status() if at_once else work.solve(ranges.AVERAGED):
            if not at_once:
                self._prepare(graph)
                means = self._covariance(graph).take_means()
                with when(has_value):
                    self._write_value(graph, means)
            with when(has_gradient):
                self._covariance(graph).seed()
        with when(has_gradient | at_once):
            for graph in work.solve(ranges.AVERAGED, seeds=has_gradient):
                if at_once:
                    with when(has_value):
                        self._write_value(graph, Precise(zero, zero))
                with when(has_gradient):
                    covariance = self._covariance(graph)
                    product = report(
                        self, graph, covariance.of, cotangent_of(graph) * covariance.scale
                    )
                    if self.is_value:
                        value_at(graph, roles.VALUE).store(product)


class Likelihood(Entropy):
    """The mean of the other distribution's log-probability."""

    LESS_OWN = False

    @property
    def needs(self) -> Needs:
        own = super().needs
        return own._replace(arrays=(roles.OTHER, *own.arrays))

    def _is_centred(self, graph: Any) -> bool:
        return False

    def _prepare(self, graph: Graph) -> None:
        """Centre the other scores just as `Normaliser` did, and count their masks."""
        other, gap = graph.other_centring, summary_at(graph, roles.OTHER_SUMMARY, 2).load()
        graph.fail(~find_offsets(other), BAD_INPUT)
        if graph.numbers.can_underflow:
            graph.fail(gap != 0, RETRY)
            return
        narrow(other, gap, ranges.WIDE_GAP)

        def masks(weighed: Weighed, chunk: Chunk) -> Vector:
            return other.split(other.of(weighed.column, narrowed=False)(chunk))[0]

        excess = _mean(graph, masks) - other.masks_in_best_tree()
        graph.notes.extra_masks = where(abs(excess) > _MISCOUNT, excess, 0)

    def _covariance(self, graph: Graph) -> Covariance:
        other = graph.other_centring

        def gain(weighed: Weighed, chunk: Chunk) -> tuple[Precise, list[Vector]]:
            x, own = other.of(weighed.column, narrowed=False)(chunk), weighed.centred(chunk)
            if not graph.numbers.can_underflow:
                x = where(graph.notes.extra_masks == 0, other.split(x)[1], x)
            moves = [-move if self.LESS_OWN else move.zero() for move in weighed.moves(chunk, own)]
            zero = Precise(x.high.zero(), x.high.zero())
            x = x - own if self.LESS_OWN else x
            return where((x.high > -math.inf) & (own.high > -math.inf), x, zero), moves

        return Covariance(graph, gain)

    def _leaves_support(self, graph: Graph) -> Vector:
        """Whether some tree has a part that the other scores forbid."""
        other, own = graph.view(roles.OTHER), graph.view(roles.SCORES)

        def is_forbidden(weighed: Weighed, chunk: Chunk) -> Vector:
            return (chunk.read(other) == -math.inf) & (chunk.read(own) > -math.inf)

        leaves = Variable(False)
        with when(any_part(graph, is_forbidden)):
            leaves.value = any_part(
                graph, lambda w, c: is_forbidden(w, c) & ~w.marginal(c).is_zero()
            )
            if graph.numbers.can_underflow:  # A marginal of 0 may have underflowed.
                graph.fail(~leaves.value, RETRY)
        return leaves.value

    def _value(self, graph: Graph, mean: Precise) -> Vector:
        high, low = (summary_at(graph, roles.OTHER_SUMMARY, figure).load() for figure in range(2))
        log_z = graph.notes.log_z
        if self.LESS_OWN:  # Rounded as the other's was, so that equal ones cancel.
            is_short = graph.call[roles.SCORES].item_bytes == 4
            rounded = log_z.high.to("float32").to("float64")
            short = Precise(rounded, (log_z - rounded).high.to("float32").to("float64"))
            mean += where(is_short, short, log_z)
        value = (mean - Precise(high, low)).high
        if not graph.numbers.can_underflow:  # The other's log Z came without its masks.
            other = graph.other_centring
            value -= where(
                graph.notes.extra_masks == 0, 0, other.masks_in_best_tree() * other.offsets.mask
            )
        is_infinite = self._leaves_support(graph) | (high == -math.inf) | (value != value)
        return where(high != high, math.nan, where(is_infinite, -math.inf, minimum(value, 0)))


class LikelihoodRatio(Likelihood):
    """The same less this distribution's own log-probability."""

    LESS_OWN = True

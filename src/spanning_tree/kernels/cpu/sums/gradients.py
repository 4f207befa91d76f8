"""The gradients that several operations share: marginals, and covariances with a sum over parts.

Let w be a part's weight and G the derivative of log Z by it. Its marginal is w G. Its covariance
with the sum of x over a tree is w (x G + M), where M is the Hessian of log Z by the weights, times
the seeds x w.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ... import ranges, roles
from ..graph import RETRY, Graph, Weighed, fill_cells
from ..parts.base import Chunk
from ..simd.control import Variable, choose, when
from ..simd.dual import derivative_of
from ..simd.exponential import Precise, exact_product
from ..simd.numbers import Number
from ..simd.vector import Vector, any_lane, is_finite, maximum, minimum, total, where
from .kernel import Sum, value_at

PerChunk = Callable[[Weighed, Chunk], Any]


def cotangent_of(graph: Graph, tree: Any = 0) -> Vector:
    is_given = graph.call[roles.COTANGENT].is_present
    return choose(is_given, lambda: value_at(graph, roles.COTANGENT, tree).load(), lambda: 1.0)


def probability(number: Number) -> Vector:
    """Rounding can leave a certain part just off 1, on either side."""
    chance = number.rounded()
    return where(chance > 1 - 2 * ranges.ROUNDING[chance.element], 1, chance)


def report(task: Sum, graph: Graph, gradient_of: PerChunk, scale: Vector) -> Vector:
    """Write `scale` times a gradient, or else return its product with the task's last direction."""
    numbers, result = graph.numbers, graph.call[roles.PER_PART]
    is_wanted, product = result.is_present, Variable(0.0)
    view = graph.view(roles.DIRECTIONS[task.directions - 1] if task.is_value else roles.PER_PART)
    with when(is_wanted):
        graph.parts.fill_dead(result, 0)
    for weighed in graph.columns():
        summed = Variable(numbers.floats_of(0, weighed.column.chunk_lanes))
        for chunk in weighed:
            gradient = where(chunk.live, gradient_of(weighed, chunk), 0)
            if task.is_value:
                summed.value += where(gradient != 0, gradient * chunk.read(view), 0)
            else:
                summed.value += gradient
                with when(is_wanted):
                    chunk.write(view, gradient * scale.to(numbers.element))
        product.value += total(summed.value).to("float64")
    if numbers.can_underflow:
        graph.fail(
            is_wanted & ~is_finite(product.value)
            | task.is_value & (product.value != product.value),
            RETRY,
        )
    return product.value * scale


def marginal(weighed: Weighed, chunk: Chunk) -> Vector:
    return probability(weighed.marginal(chunk))


class Covariance:
    """The covariance of each part of one graph with the sum of some x over a tree.

    `x_of` gives x as two floats, and the rates at which it moves along the directions.
    """

    def __init__(self, graph: Graph, x_of: PerChunk, is_centred: bool = False) -> None:
        """Where x `is_centred`, it is small on likely parts, and no solution is needed to seed."""
        self._graph, self._x_of, self._is_centred = graph, x_of, is_centred
        self._least = where(graph.call[roles.SCORES].item_bytes == 4, ranges.LEAST["float32"], 0.0)

    def _usable(self, weighed: Weighed, chunk: Chunk, x: Precise) -> Any:
        """A part adds nothing, whatever its x, if its marginal is 0 in the result's dtype."""
        if self._is_centred:
            return x.high > -math.inf
        chance = weighed.marginal(chunk)
        is_seen = is_finite(x.high) | (chance.rounded() > self._least)
        return ~chance.is_zero() & is_seen & chunk.live

    def take_means(self) -> Precise:
        """Find each column's mean, which is taken from its x so that an offset costs nothing.

        Returns the sum of the means over a tree.
        """
        graph, numbers = self._graph, self._graph.numbers
        zero, size = numbers.floats_of(0.0).to("float64"), Variable(0.0)
        summed = Variable(Precise(zero, zero))
        for weighed in graph.columns():
            column = weighed.column
            mean, extent = (Variable(numbers.floats_of(0, column.chunk_lanes)) for _ in range(2))
            for chunk in weighed:
                x = self._x_of(weighed, chunk)[0]
                share = where(self._usable(weighed, chunk, x), marginal(weighed, chunk) * x.high, 0)
                mean.value, extent.value = mean.value + share, extent.value + abs(share)
            means = column.combined(mean.value, Vector.__add__) / column.arcs
            column.store(graph.per_column[2], means)
            size.value += total(extent.value).to("float64")
            summed.value += total(exact_product(means.to("float64"), column.arcs))
        # Seeds of about 1 neither underflow nor overflow.
        least = where(self._least == 0, 1e-290, 1e-30)
        is_usual = (size.value > least) & ((size.value < math.inf) | (self._least == 0))
        most = ranges.MOST_SCALE[numbers.element]
        graph.notes.scale = minimum(where(is_usual, size.value, 1), most)
        return summed.value

    def x(self, weighed: Weighed, chunk: Chunk) -> Number:
        """x less its column's mean, over the scale."""
        (x, moves), numbers = self._x_of(weighed, chunk), self._graph.numbers
        value, usable = x.high + x.low, self._usable(weighed, chunk, x)
        if not self._is_centred:
            inverse = (1 / self._graph.notes.scale).to(numbers.element)
            value = ((x.high - weighed.column.load(self._graph.per_column[2])) + x.low) * inverse
            if not numbers.can_underflow:  # A part with the least score has a weight, and an x.
                most = -ranges.LOWEST["float64"]
                value = where(is_finite(x.high), minimum(maximum(value, -most), most), value)
            moves = [move * inverse for move in moves]
        return numbers.moving(where(usable, value, 0), [where(usable, move, 0) for move in moves])

    @property
    def scale(self) -> Any:
        return 1.0 if self._is_centred else self._graph.notes.scale

    def seed(self) -> None:
        graph = self._graph
        fill_cells(
            graph,
            graph.seeds,
            lambda weighed, chunk: weighed.weight(chunk) * self.x(weighed, chunk),
        )

    def of(self, weighed: Weighed, chunk: Chunk) -> Vector:
        """The covariance over the scale, once the solver has been through the seeds."""
        gradient, moved = chunk.of_cell(self._graph.gradient), chunk.of_cell(self._graph.seeds)
        number = weighed.weight(chunk) * self.x(weighed, chunk).times_plus(gradient, moved)
        return where(gradient.is_zero(), 0, derivative_of(number).rounded())


def any_part(graph: Graph, holds: PerChunk) -> Vector:
    found = Variable(False)
    for weighed in graph.columns():
        for chunk in weighed:
            found.value |= any_lane(holds(weighed, chunk) & chunk.live)
    return found.value

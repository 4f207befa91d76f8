"""Gaussian elimination without subtraction, and its adjoint, for any number type.

`arcs[d, h]` is the weight with which word d takes head h, and column 0 is the root. Words are
removed from the last, and every arc into the removed word k is rerouted through k's own heads:

    pivot[k]    = sum of arcs[k, h] over the counted heads h < k
    arcs[k, h] /= pivot[k]                      for h < k
    arcs[d, h] += arcs[d, k] * arcs[k, h]       for d, h < k

Z is the product of the pivots. This is the elimination of Grassmann, Taksar and Heyman (1985)
applied to the Laplacian of the matrix-tree theorem. Summing the row, instead of updating a
diagonal, is what avoids cancellation. With a single root child, the root is not counted. The
diagonal is free, and receives 1 / pivot. `plain.eliminate` is the same in five lines.

Words go a panel at a time. What a group of panels owes the others is paid in matrix products,
split as in a recursive LU factorisation, so large graphs stay in cache.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from .products import Factors, add_dots, add_product, as_entry
from .runtime.call import Call
from .simd.control import Variable, ordered, outlined, span, when
from .simd.exponential import Precise
from .simd.memory import Box, Matrix, Numbers, stack_cells
from .simd.numbers import Number, NumberType, unbounded
from .simd.staging import Staged
from .simd.vector import Vector, index, lane_numbers, maximum, minimum, where

Range = tuple[Any, Any]
_WORTH_DEFERRING = 24  # Rows.
_STRIPS_IN_A_SUM = 8  # Summing in parts keeps many small weights from being rounded away.


def panel_width(entries: Numbers) -> int:
    return max(entries.strip_width, 4)


@dataclasses.dataclass(frozen=True)
class Removal(Staged):
    """The removal of the words from `kept` to `size`."""

    call: Call
    arcs: Matrix
    kept: Vector
    size: Vector
    first_head: Vector  # The first that is counted.
    first_row: Vector
    # For an undirected graph, room for the rows before they are divided. They are its columns too,
    # so only the lower triangle is used.
    undivided: Matrix | None = None

    def _multipliers(self) -> Factors:
        return Factors.of(self.undivided, True) if self.undivided else Factors.of(self.arcs)

    def _reroute(self, rows: Range, heads: Range, via: Range, adjoint: Matrix | None) -> None:
        (d, d_stop), (h, h_stop), (k, k_stop), arcs = rows, heads, via, self.arcs
        shape = d_stop - d, h_stop - h, k_stop - k
        if adjoint is None:
            lead = d - h if self.undivided else None
            left = self._multipliers().at(d, k)
            add_product(self.call, arcs.at(d, h), left, arcs.at(k, h), shape, lead)
            return
        with when((shape[0] > 0) & (shape[1] > 0) & (shape[2] > 0)):
            add_dots(
                adjoint.at(d, k), adjoint.at(d, h), arcs.at(k, h), shape[0], shape[2], shape[1]
            )
            left = Factors.of(arcs, transpose=True).at(k, d)
            add_product(self.call, adjoint.at(k, h), left, adjoint.at(d, h), shape[::-1])

    def _reroute_within_panel(self, k: Vector, edge: Vector, first_row: Vector) -> None:
        """`_reroute` through one word, which is too little work to be worth a call."""
        multipliers = self._multipliers()
        for h, inside in self.arcs.entries.strips(edge, k):
            chances = self.arcs[k].strip(h)
            chances = where(inside, chances, chances.zero())
            for d in span(first_row, k):
                row, multiplier = self.arcs[d], multipliers.at(d, k).entries[0]
                row.set_strip(h, chances.times_plus(multiplier, row.strip(h)))

    def _defers_rows(self) -> bool:
        """Whether the rows before a panel wait for all its words. It must be one strip wide."""
        entries = self.arcs.entries
        return entries.strip_width >= 4 and entries.type.floats == 1 and not self.undivided

    def _reroute_deferred_rows(self, edge: Vector, first: Vector, stop: Vector) -> None:
        """All `_reroute_within_panel` at once, by where each word's walk goes within the panel."""
        numbers, width = self.arcs.type, self.arcs.entries.strip_width
        passing = Matrix(
            Numbers(stack_cells(numbers.element, width * width), None, numbers), index(width)
        )
        for k in span(first, stop):
            chances = self.arcs[k].strip(edge)
            onward = Variable(where(lane_numbers(width) < k - edge, chances, chances.zero()))
            for j in span(first, k):
                onward.value = passing[j - first].strip(0).times_plus(self.arcs[k, j], onward.value)
            passing[k - first].set_strip(0, onward.value)
        target = self.arcs.at(self.first_row, edge)
        left = Factors.of(self.arcs).at(self.first_row, first)
        add_product(
            self.call, target, left, passing, (edge - self.first_row, stop - edge, stop - first)
        )

    def _counted(self, h: Vector, inside: Any) -> Any:
        lanes = lane_numbers(self.arcs.entries.strip_width)
        return (lanes >= self.first_head - h) & inside

    def _divide(self, k: Vector) -> None:
        row, zero = self.arcs[k], self.arcs.type.of(0, self.arcs.type.lanes)
        weight, step = Variable(zero), _STRIPS_IN_A_SUM * row.strip_width
        for start in span(0, k, step):
            part = Variable(zero)
            for h, inside in row.strips(start, minimum(start + step, k)):
                part.value += where(self._counted(h, inside), row.strip(h), zero)
            weight.value += part.value
        inverse = as_entry(row, weight.value).normalised().reciprocal()
        for h, inside in row.strips(0, k):
            strip = row.strip(h)
            if self.undivided:
                self.undivided[k].set_strip(h, strip)
            row.set_strip(h, strip * where(inside, inverse, self.arcs.type.of(1)))
        row[k] = inverse

    def _divide_adjoint(self, k: Vector, adjoint: Matrix, by_pivot: bool) -> None:
        chances, row, numbers = self.arcs[k], adjoint[k], self.arcs.type
        zero, mean = numbers.of(0, numbers.lanes), Variable(numbers.of(0, numbers.lanes))
        for h, inside in row.strips(0, k):
            mean.value += where(inside, chances.strip(h) * row.strip(h), zero)
        shift = as_entry(row, mean.value) - numbers.of(int(by_pivot))
        for h, inside in row.strips(0, k):
            moved = row.strip(h) - where(self._counted(h, inside), shift, zero)
            row.set_strip(h, moved * chances[k], inside)

    def _sweep(self, adjoint: Matrix | None, by_pivot: bool = False) -> None:
        """Every step, or with an `adjoint` the adjoint of every step in the opposite order."""
        width, forward = panel_width(self.arcs.entries), adjoint is None
        base = self.kept - self.kept % self.arcs.entries.strip_width
        panels = where(self.size > self.kept, (self.size - base + (width - 1)) // width, 0)

        def edge(panel: Vector) -> Vector:
            return minimum(base + panel * width, self.size)

        def pay(panel: Vector) -> None:
            reach = where(panel > 0, panel & -panel, panels)
            start = maximum(edge(panel), self.kept)
            due, owed = (start, edge(panel + reach)), where(panel > 0, edge(panel - reach), 0)
            first = where(panel > 0, maximum(owed, self.kept), self.first_row)
            if self.undivided:  # Its panel's rows below `kept` are left with the other kept rows.
                self._reroute((first, start), (0, edge(panel)), due, adjoint)
                with when((panel > 0) & (owed < self.kept)):
                    self._reroute((owed, self.kept), (owed, self.kept), due, adjoint)
                return
            self._reroute((self.first_row, start), (owed, edge(panel)), due, adjoint)
            self._reroute((first, start), (0, owed), due, adjoint)

        for panel in ordered(0, panels, descending=forward):
            if not forward:
                pay(panel)
            start, stop = edge(panel), edge(panel + 1)
            is_deferred = self._defers_rows() and start - self.first_row >= _WORTH_DEFERRING
            first_row = start if self.undivided else where(is_deferred, start, self.first_row)
            for k in ordered(maximum(start, self.kept), stop, descending=forward):
                catch_up = (k, k + 1), (0, start), (k + 1, stop)
                if adjoint is None:
                    self._reroute(*catch_up, None)
                    self._divide(k)
                    self._reroute_within_panel(k, start, first_row)
                else:
                    self._reroute((self.first_row, k), (start, k), (k, k + 1), adjoint)
                    self._divide_adjoint(k, adjoint, by_pivot)
                    self._reroute(*catch_up, adjoint)
            if forward and self._defers_rows():
                with when(is_deferred):
                    self._reroute_deferred_rows(start, maximum(start, self.kept), stop)
            if forward:
                pay(panel)


@outlined
def eliminate(removal: Removal) -> None:
    removal._sweep(None)


@outlined
def undo(removal: Removal, adjoint: Matrix, by_pivot: bool) -> None:
    """Turn a gradient by what `eliminate` left into the gradient by the arcs that it was given.

    With `by_pivot`, the function also has the log of each pivot as a term.
    """
    removal._sweep(adjoint, by_pivot)


@dataclasses.dataclass(frozen=True)
class Tally(Staged):
    """What the pivots so far say about log Z and about the exposure of `kernels.ranges`."""

    inverse_product: Number
    time: Vector  # Its sum over all words is the derivative of log Z by a weight on every root arc.
    root_growth: Vector

    @staticmethod
    def empty(numbers: NumberType, lanes: int = 1) -> Tally:
        zero = numbers.floats_of(0, lanes)
        return Tally(unbounded(numbers.of(1, lanes)), zero, zero)

    def __add__(self, other: Tally) -> Tally:
        product = (self.inverse_product * other.inverse_product).normalised()
        return Tally(product, self.time + other.time, self.root_growth + other.root_growth)

    def log_product(self) -> Precise:
        return -self.inverse_product.log()


@outlined
def take_tally(removal: Removal, probe: Numbers | None, tally: Box) -> None:
    """Count the pivots of a finished removal.

    The `probe` is a head that starts with weight 1 for every word and is never counted. An
    undirected graph needs none: no resistance exceeds the sum of the inverse pivots.
    """
    arcs, size, numbers = removal.arcs, removal.size, removal.arcs.type
    so_far = Variable(tally.value)
    if probe is not None:
        column, row = Matrix(probe, index(1)), Matrix(probe, index(0))
    for k in ordered(removal.kept, size, descending=True):
        time = root = numbers.floats_of(0, arcs.entries.graphs)
        if numbers.can_underflow:
            time, root = arcs[k, k].rounded(), arcs[k, 0].rounded()
        if numbers.can_underflow and probe is not None:
            add_dots(column.at(k, 0), arcs.at(k, k + 1), row.at(0, k + 1), 1, 1, size - k - 1)
            probe[k] *= arcs[k, k]
            time = probe[k].rounded()
        so_far.value += Tally(unbounded(arcs[k, k]), time, root)
    if numbers.can_underflow and probe is not None:
        kept = removal.kept
        add_dots(column.at(1, 0), arcs.at(1, kept), row.at(0, kept), kept - 1, 1, size - kept)
    tally.value = so_far.value

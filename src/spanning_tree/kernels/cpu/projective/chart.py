"""A grammar's chart over any number type: sums, maxima or tangents, and no subtraction.

Items of one table and width lie side by side, so each step works on a vector of starts. The inside
pass builds items from narrower ones. The outside pass finds the derivative of Z by each item, and
so by each weight. `plain.projective_weight` is the inside pass, written out.

An item of width w has about w arcs. So in plain floats all weights are multiplied by a `scale`,
which keeps wide items in range and changes no probability.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Iterator
from typing import Any

from ..graph import Graph
from ..runtime.call import is_stopped
from ..runtime.workspace import Arena
from ..simd.control import Variable, ordered, outlined, repeat_while, span, when
from ..simd.dual import Dual
from ..simd.exponential import split_binary
from ..simd.memory import Numbers, row_stride
from ..simd.numbers import Number, NumberType
from ..simd.records import Cell, Record
from ..simd.staging import Staged
from ..simd.vector import Vector, folded, lane_numbers, maximum, minimum, where
from .grammar import LEFT_ARC, LEFTWARD, RIGHT_ARC, RIGHTWARD, TABLES, Item, Rule

_AIM = 350  # The widest items are kept near 2 to this power, so that tiny shares of them survive.
_STRAY, _WIDTHS_BETWEEN_CHECKS, _MOST_SCALE = 150, 16, 2.0**40
OUTSIDE_UNIT = 2.0**600  # The whole tree's derivative, times Z, for the same reason.


def take_items(arena: Arena, numbers: NumberType, nodes: Vector, wanted: Any = True) -> Numbers:
    return arena.numbers(numbers, where(wanted, TABLES * nodes * _row(nodes, numbers), 0))


def _row(nodes: Vector, numbers: NumberType) -> Vector:
    return row_stride(nodes + numbers.lanes, numbers.lanes)


class Range(Record):
    """In float64."""

    scale = Cell()
    floor = Cell()

    @staticmethod
    def lay_out(arena: Arena) -> Range:
        return Range(arena.take("float64", Range.SIZE))


@dataclasses.dataclass(frozen=True)
class Grammar:
    rules: tuple[Rule, ...]


@dataclasses.dataclass(frozen=True)
class Chart(Staged):
    """If its numbers have one more order than the graph's, the seeds are the weights' tangents."""

    grammar: Grammar
    graph: Graph
    items: Numbers
    range: Range

    @property
    def nodes(self) -> Vector:
        return self.graph.parts.nodes

    @property
    def is_seeded(self) -> bool:
        return self.items.type.order > self.graph.numbers.order

    def place(self, table: Any, width: Any) -> Vector:
        """Where the item of this table and width that starts at node 0 is."""
        return (width * TABLES + table) * _row(self.nodes, self.items.type)

    def piece(self, item: Item, start: Vector) -> Vector:
        return self.place(item.table, item.width) + start + item.shift

    @property
    def whole(self) -> Vector:
        return self.place(RIGHTWARD, self.nodes - 1)

    def cell(self, rule: Rule, width: Vector, split: Vector, start: Any) -> Vector:
        ends = start, start + width
        return self.graph.parts.cell(
            *(ends if rule.table == RIGHT_ARC else ends[::-1])
        ) + rule.part(width, split)

    def applies(self, rule: Rule, width: Vector, starts: Vector) -> Vector:
        is_barred = (self.graph.call.program.single_root != 0) & rule.adds_root_child(
            width, self.nodes - 1
        )
        return (starts < self.nodes - width) & (
            starts >= (is_barred | (rule.table == LEFT_ARC)).to("int64")
        )

    def _weight(self, cell: Vector, live: Vector) -> Number:
        graph, step = self.graph, self.graph.parts.cell(1, 1)
        weight = (graph.weights + cell).gather(step, live)
        if self.is_seeded:
            weight = Dual(weight, (graph.seeds + cell).gather(step, live))
        return self.scaled(self.floored(weight))

    def floored(self, number: Number) -> Number:
        numbers = self.items.type
        return number + numbers.of(self.range.floor) if numbers.can_underflow else number

    def scaled(self, number: Number, factor: float = 1.0) -> Number:
        return (
            number * self.items.type.of(self.range.scale * factor)
            if self.items.type.can_underflow
            else number
        )

    def strips(self, width: Vector) -> Iterator[tuple[Vector, Vector]]:
        lanes = self.items.type.lanes
        for start in span(0, self.nodes - width, lanes):
            yield start, lane_numbers(lanes) + start

    def factors(
        self, rule: Rule, width: Vector, split: Vector, start: Vector, live: Vector
    ) -> list[Number]:
        """What one way to build a strip of items multiplies: its pieces, and then any weight."""
        factors = [self.items.strip(self.piece(item, start)) for item in rule.pieces(width, split)]
        if rule.table in (RIGHT_ARC, LEFT_ARC):
            factors.append(self._weight(self.cell(rule, width, split, start), live))
        return factors


def _product(factors: list[Number]) -> Number:
    return functools.reduce(operator.mul, factors)


def _fill_width(chart: Chart, width: Vector) -> None:
    items, zero = chart.items, chart.items.type.of(0, chart.items.type.lanes)
    for table in range(TABLES):
        # Wider items read a little past this row's end.
        items.set_strip(chart.place(table, width) + chart.nodes - width, zero)
        for start, starts in chart.strips(width):
            summed = zero
            for rule in (rule for rule in chart.grammar.rules if rule.table == table):
                live, ways = chart.applies(rule, width, starts), Variable(chart.floored(zero))
                for split in span(*rule.splits(width)):
                    *first, last = chart.factors(rule, width, split, start, live)
                    ways.value = _product(first).times_plus(last, ways.value)
                summed += where(live, ways.value, zero)
            items.set_strip(chart.place(table, width) + start, summed)


def _largest(chart: Chart, items: Numbers, width: Vector) -> Vector:
    top = Variable(items.type.floats_of(0, items.type.lanes))
    for table in span(TABLES):
        for start, _ in chart.strips(width):
            top.value = maximum(items.strip(chart.place(table, width) + start).rounded(), top.value)
    return top.value


def _power_of_two(exponent: Vector) -> Vector:
    return ((exponent.to("int64") + 1023) << 52).reinterpreted()


def _rescale_if_astray(chart: Chart, width: Vector) -> Vector:
    top = folded(_largest(chart, chart.items, width), maximum)
    excess = split_binary(top)[1] - _AIM * width.to("float64") / chart.nodes
    is_astray = (top > 0) & (abs(excess) > _STRAY)
    step = _power_of_two((-excess / width).intrinsic("rint"))
    chart.range.scale = where(
        is_astray, minimum(step * chart.range.scale, _MOST_SCALE), chart.range.scale
    )
    return is_astray


@outlined
def _fill_widths(chart: Chart, checked: Vector) -> Vector:
    """Returns a width past `checked` at which the scale had to change, or 0 when it is done."""
    width, astray = Variable(1), Variable(0)
    with repeat_while(lambda: (width.value < chart.nodes) & (astray.value == 0)):
        with when(~is_stopped(chart.graph.call)):
            _fill_width(chart, width.value)
        if chart.items.type.can_underflow:
            with when((width.value % _WIDTHS_BETWEEN_CHECKS == 0) & (width.value > checked)):
                astray.value = where(_rescale_if_astray(chart, width.value), width.value, 0)
        width.value += 1
    return astray.value


def _start(chart: Chart, floor: float) -> None:
    numbers, nodes, chart.range.floor = chart.items.type, chart.nodes, floor
    for table in (RIGHTWARD, LEFTWARD):
        for start in span(0, nodes + 1, numbers.lanes):
            chart.items.set_strip(chart.place(table, 0) + start, numbers.of(1))
        chart.items.set_strip(chart.place(table, 0) + nodes, numbers.of(1))


def fill_inside(chart: Chart) -> None:
    """Starts again at each change of scale, which would magnify what had underflowed."""
    per_word = (_AIM / maximum(chart.nodes, 32).to("float64")).intrinsic("floor")
    chart.range.scale = _power_of_two(minimum(per_word, 8)) if chart.items.type.can_underflow else 1
    _start(chart, 0.0)
    checked = Variable(1)
    with repeat_while(lambda: checked.value > 0):
        checked.value = _fill_widths(chart, checked.value + checked.value // 2)


def whole_with_floor(chart: Chart, floor: float) -> Vector:
    """What Z would be at the present scale, were this added to every weight and every item."""
    _start(chart, floor)
    _fill_widths(chart, chart.nodes)
    chart.range.floor = 0.0
    return chart.items[chart.whole].rounded()


def _pass_down(chart: Chart, outside: Numbers, rule: Rule, width: Vector, top: Variable) -> None:
    graph, numbers = chart.graph, chart.items.type
    for start, starts in chart.strips(width):
        live = chart.applies(rule, width, starts)
        above = where(live, outside.strip(chart.place(rule.table, width) + start), numbers.of(0))
        for split in span(*rule.splits(width)):
            factors = chart.factors(rule, width, split, start, live)
            pieces = rule.pieces(width, split)
            for i, item in enumerate(pieces):
                place, others = chart.piece(item, start), _product(factors[:i] + factors[i + 1 :])
                outside.set_strip(place, others.times_plus(above, outside.strip(place)))
            if len(factors) > len(pieces):
                slope = chart.scaled(_product([above, *factors[:-1]]), 1 / OUTSIDE_UNIT)
                cell, step = chart.cell(rule, width, split, start), graph.parts.cell(1, 1)
                inside = starts < chart.nodes - width
                if graph.gradient is not None:
                    (graph.gradient + cell).scatter(
                        step, inside, slope.value if chart.is_seeded else slope
                    )
                if chart.is_seeded:
                    (graph.seeds + cell).scatter(step, inside, slope.tangent)
                if numbers.can_underflow:
                    top.value = maximum(slope.rounded(), top.value)


@outlined
def fill_outside(chart: Chart, outside: Numbers) -> Vector:
    """Fill in the graph's gradient. Returns how much any number that underflowed is magnified."""
    numbers, nodes = chart.items.type, chart.nodes
    top = Variable(numbers.floats_of(0, numbers.lanes))
    for width in span(nodes):
        for table in span(TABLES):
            (outside + chart.place(table, width)).clear(nodes - width + numbers.lanes)
    unit = numbers.of(OUTSIDE_UNIT if numbers.can_underflow else 1)
    outside[chart.whole] = unit * chart.items[chart.whole].reciprocal()
    for width in ordered(1, nodes, descending=True):
        with when(~is_stopped(chart.graph.call)):
            for rule in reversed(chart.grammar.rules):
                _pass_down(chart, outside, rule, width, top)
        if numbers.can_underflow:
            largest = _largest(chart, chart.items, width) + _largest(chart, outside, width)
            top.value = maximum(largest * (1 / OUTSIDE_UNIT), top.value)
    return folded(top.value, maximum)

"""Projective trees read off the chart, by deciding from the top down how each item is built.

On a chart of maxima that ranks the trees, and on the logarithms of a chart of sums it samples them.
Either way a tree costs O(n²) once the chart is filled.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, ClassVar

from ...status import FOUND, NO_TREE
from ..graph import Graph, weigh
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.best import SCORE_UNIT, Best
from ..simd.control import Variable, choose, repeat_while, span, when
from ..simd.memory import Numbers, Pointer
from ..simd.numbers import BEST, NumberType, logarithm
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, index, where
from ..trees.decisions import Chooser, Search, drawing_from, take_best, take_options
from ..trees.listing import Listing
from .chart import Chart, Grammar, Range, fill_inside, take_items
from .grammar import LEFT_ARC, RIGHT_ARC, RIGHTWARD, TABLES, Rule
from .solver import solve_chart


@dataclasses.dataclass(frozen=True)
class _Builder(Staged):
    options: Pointer
    stack: Pointer  # The table, width and start of each item that is still to be built.

    @staticmethod
    def lay_out(arena: Arena, nodes: Vector) -> _Builder:
        return _Builder(take_options(arena, nodes + 1), arena.take("int64", 6 * nodes + 6))

    def _fill_options(
        self, chart: Chart, table: Vector, width: Vector, start: Vector, unit: float
    ) -> None:
        """The rules of a table number their splits apart, so a split names an option."""
        self.options.fill(width + 1, -math.inf)
        for rule in chart.grammar.rules:
            with when((table == rule.table) & chart.applies(rule, width, start)):
                for split in span(*rule.splits(width)):
                    scores = [
                        chart.items[chart.piece(item, start)].score
                        for item in rule.pieces(width, split)
                    ]
                    if rule.table in (RIGHT_ARC, LEFT_ARC):
                        scores.append(
                            chart.graph.weights[chart.cell(rule, width, split, start)].score
                        )
                    self.options[split] = sum(scores[1:], scores[0]) * unit

    def build(self, chart: Chart, heads: Pointer, unit: float, decide: Chooser) -> None:
        height = Variable(0)

        def push(table: Any, width: Any, start: Any) -> None:
            for i, field in enumerate((table, width, start)):
                self.stack[height.value + i] = field
            height.value += where(index(width) > 0, 3, 0)

        push(RIGHTWARD, chart.nodes - 1, 0)
        with repeat_while(lambda: height.value > 0):
            height.value -= 3
            table, width, start = (self.stack[height.value + i] for i in range(3))
            with when((table == RIGHT_ARC) | (table == LEFT_ARC)):
                is_right = table == RIGHT_ARC
                heads[where(is_right, start + width, start)] = where(is_right, start, start + width)
            ranges = [
                (table == rule.table, *map(index, rule.splits(width)))
                for rule in chart.grammar.rules
            ]
            count = sum(
                (where(applies, stop - first, 0) for applies, first, stop in ranges), index(0)
            )
            only = sum(
                (where(applies & (stop > first), first, 0) for applies, first, stop in ranges),
                index(0),
            )

            def fill(table: Vector = table, width: Vector = width, start: Vector = start) -> None:
                self._fill_options(chart, table, width, start, unit)

            split = choose(count > 1, lambda: decide(self.options, width + 1, fill), lambda: only)
            for rule, (applies, first, stop) in zip(chart.grammar.rules, ranges):
                with when(applies & (split >= first) & (split < stop)):
                    for item in rule.pieces(width, split):
                        push(item.table, item.width, start + item.shift)


@dataclasses.dataclass(frozen=True)
class _Charted(Staged):
    RULES: ClassVar[tuple[Rule, ...]]

    def _chart(self, graph: Graph, items: Numbers, own: Range) -> Chart:
        return Chart(Grammar(self.RULES), graph, items, own)


@dataclasses.dataclass(frozen=True)
class Decoder(_Charted):
    items: Numbers
    range: Range
    builder: _Builder
    tree: Pointer

    @classmethod
    def cost(cls, call: Call, unit: Vector, nodes: Vector) -> Vector:
        return nodes * nodes * (nodes + 30.0) * (len(cls.RULES) ** 2 / 500)

    @classmethod
    def lay_out(cls, arena: Arena, call: Call, nodes: Vector) -> Decoder:
        items, own = take_items(arena, BEST, nodes), Range.lay_out(arena)
        return cls(items, own, _Builder.lay_out(arena, nodes), arena.take("int64", nodes))

    def chart(self, graph: Graph) -> Chart:
        return self._chart(graph, self.items, self.range)

    def best(self, graph: Graph) -> tuple[Vector, Vector, Vector]:
        chart = self.chart(graph)
        fill_inside(chart)
        score = chart.items[chart.whole].score
        return where(score > -math.inf, FOUND, NO_TREE), score, index(1)

    def best_tree(self, graph: Graph) -> Pointer:
        self.builder.build(self.chart(graph), self.tree, 1, take_best)
        return self.tree


def _list(
    search: Search, builder: _Builder, chart: Chart, listing: Listing, first_key: Any
) -> None:
    search.add_only_source()
    for rank in search.results(chart.graph.call):
        builder.build(
            chart, listing.tree(rank), 1 / SCORE_UNIT if search.is_race else 1, search.decide
        )
        listing.add(search.standing[0] + first_key, search.standing[1])


@dataclasses.dataclass(frozen=True)
class Ranker(_Charted):
    search: Search

    @classmethod
    def lay_out(cls, arena: Arena, call: Call, nodes: Vector, count: Vector) -> Ranker:
        return cls(Search.lay_out(arena, False, count, 3 * nodes))

    def rank(self, graph: Graph, decoder: Decoder, listing: Listing) -> None:
        chart = decoder.chart(graph)
        with when(graph.centring.offsets.shrinking != 1):
            fill_inside(chart)
        self.search.start(None)
        _list(self.search, decoder.builder, chart, listing, -chart.items[chart.whole].score)


def _take_charts(
    arena: Arena, nodes: Vector, numbers: NumberType
) -> tuple[Numbers, Numbers, Range]:
    inside = take_items(arena, numbers, nodes)
    outside = take_items(arena, numbers, nodes, numbers.can_underflow)
    return inside, outside, Range.lay_out(arena)


@dataclasses.dataclass(frozen=True)
class Sampler(_Charted):
    inside: Numbers
    outside: Numbers  # To bound the exposure, where that is not plainly small.
    range: Range

    @classmethod
    def cost(cls, call: Call, unit: Vector, nodes: Vector, count: Vector) -> Vector:
        return nodes * (nodes * (nodes + 30.0) * (len(cls.RULES) ** 2 / 400) + 150.0 * count)

    @classmethod
    def lay_out(cls, arena: Arena, call: Call, nodes: Vector, numbers: NumberType) -> Any:
        return cls(*_take_charts(arena, nodes, numbers))

    def _logarithms(self, graph: Graph) -> Chart:
        return self._chart(graph.as_type(BEST), self.inside.as_type(BEST), self.range)

    def prepare(self, graph: Graph, count: Any) -> Vector:
        """Fill the chart and take its logarithms. Returns the rough cost of a sample."""
        chart, logs = self._chart(graph, self.inside, self.range), self._logarithms(graph)
        solve_chart(chart, self.outside, as_register(False))
        for width in span(chart.nodes):
            for table in span(TABLES):
                for start, _ in chart.strips(width):
                    place = chart.place(table, width) + start
                    logs.items.set_strip(
                        place, Best(logarithm(chart.items.strip(place)).high * SCORE_UNIT)
                    )
        weigh(logs.graph)
        return chart.nodes * 150.0

    def lay_out_draws(self, arena: Arena, graph: Graph) -> tuple[_Builder, Pointer]:
        return _Builder.lay_out(arena, graph.parts.nodes), arena.take("int64", graph.parts.nodes)

    def draw(self, graph: Graph, room: tuple[_Builder, Pointer], stream: Pointer) -> Pointer:
        builder, tree = room
        builder.build(self._logarithms(graph), tree, 1 / SCORE_UNIT, drawing_from(stream))
        return tree


@dataclasses.dataclass(frozen=True)
class Racer(Sampler):
    builder: _Builder
    search: Search

    @classmethod
    def lay_out(
        cls, arena: Arena, call: Call, nodes: Vector, numbers: NumberType, count: Any = 1
    ) -> Any:
        search = Search.lay_out(arena, True, count, 3 * nodes)
        return cls(*_take_charts(arena, nodes, numbers), _Builder.lay_out(arena, nodes), search)

    def race(self, graph: Graph, stream: Pointer, listing: Listing) -> None:
        self.prepare(graph, None)
        self.search.start(stream)
        with when(graph.notes.exposure < math.inf):
            _list(self.search, self.builder, self._logarithms(graph), listing, 0.0)

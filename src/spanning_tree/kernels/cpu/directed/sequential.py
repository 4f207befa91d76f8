"""Exact samples without replacement: choose heads one word at a time, each given those before.

Let every undecided word step to a random head in proportion to its weights, and every decided one
to its head. Then word d takes head h in proportion to

    weight[h, d] * (the chance that the walk from h meets the root before it meets d).

To know those chances, each node has a *watcher*: a row that starts as a step to that node, and is
rerouted with the others as words are removed. Remove the later half of the words and decide the
earlier half, recursively. Then give each decided word its head's watcher for a row, remove those,
and decide the later half. That is O(n³) for a tree, with no subtraction.

With a single root child, that child is the first decision.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ..elimination import Removal, eliminate
from ..graph import Graph
from ..runtime.call import Call
from ..runtime.workspace import Arena, bytes_for
from ..simd.control import Variable, outlined, repeat_while, span, when
from ..simd.memory import Matrix, Numbers, Pointer
from ..simd.numbers import NumberType, logarithm
from ..simd.staging import Staged
from ..simd.vector import Vector, index, maximum, where
from ..trees.decisions import Search, take_options
from ..trees.listing import Listing
from .factors import Factors, factorise

# The columns are a probe, as in `elimination.take_tally`, then the root, then the words at hand.
# The rows before the first word's are the watchers, in reverse.
_PROBE, _ROOT, _FIRST = range(3)


def _level(arena: Arena, numbers: NumberType, nodes: Vector, words: Vector) -> Matrix:
    return arena.matrix(numbers, nodes + words, _FIRST + words).at(nodes - _FIRST, 0)


def _watcher(level: Matrix, node: Vector) -> Numbers:
    return level[_FIRST - 1 - node]


@dataclasses.dataclass(frozen=True)
class Racer(Staged):
    search: Search
    factors: tuple[Matrix, Numbers]
    root_masses: Numbers
    masses: Numbers
    options: Pointer
    room: Pointer

    @staticmethod
    def lay_out(
        arena: Arena, call: Call, nodes: Vector, numbers: NumberType, count: Vector
    ) -> Racer:
        words = Variable(nodes - 1)
        needed = Variable(bytes_for(lambda a: _level(a, numbers, nodes, nodes), False))
        with repeat_while(lambda: words.value > 1):
            needed.value += bytes_for(lambda a: _level(a, numbers, nodes, words.value), False)
            words.value = (words.value + 1) // 2
        search = Search.lay_out(arena, True, count, nodes)
        factors = Factors.lay_out(arena, nodes, numbers)
        masses = arena.numbers(numbers, nodes), arena.numbers(numbers, nodes)
        return Racer(
            search, factors, *masses, take_options(arena, nodes), arena.take("int8", needed.value)
        )

    def decide(self, masses: Numbers, nodes: Vector, fill: Any = lambda: None) -> Vector:
        def fill_options() -> None:
            fill()
            for first in span(0, nodes, masses.strip_width):
                (self.options + first).store(logarithm(masses.strip(first).normalised()).high)

        return self.search.decide(self.options, nodes, fill_options)

    def _weigh_root_children(self, graph: Graph) -> None:
        """Each word's root weight, times the weight of the trees that hang from it."""
        factorise(graph, self.factors)
        factors, hanging, numbers = Factors.of(graph, self.factors), self.masses, graph.numbers
        self.root_masses[0] = numbers.of(0)
        for word in span(1, factors.nodes):
            inflow = Variable(numbers.of(0))
            for earlier in span(1, word):
                inflow.value += hanging[earlier] * factors.arcs[earlier, word]
            hanging[word] = where(word == 1, numbers.of(1), inflow.value * factors.arcs[word, word])
            self.root_masses[factors.swapped(word)] = (
                hanging[word] * factors.weights[0, factors.swapped(word)]
            )

    def _load(self, graph: Graph, level: Matrix, child: Vector) -> None:
        nodes, one = graph.parts.nodes, graph.numbers.of(1)
        weights = Matrix(graph.weights, graph.parts.stride)
        level.at(_FIRST - nodes, 0).clear(2 * nodes - 1)
        for node in span(nodes):
            _watcher(level, node)[_ROOT + node] = one
        for word in span(1, nodes):
            row = level[_ROOT + word]
            row[_PROBE], row[_ROOT] = one, where(word == child, one, row[_ROOT])
            for head in span((child > 0).to("int64"), where(word == child, 0, nodes)):
                row[_ROOT + head] = weights[head, word]

    def race(self, graph: Graph, stream: Pointer, listing: Listing) -> None:
        nodes, arena = graph.parts.nodes, Arena(self.room, guarded=False)
        has_child = (graph.call.program.single_root != 0) & (nodes > 1)
        level = _level(arena, graph.numbers, nodes, nodes - 1)
        with when(has_child):
            self._weigh_root_children(graph)
        self.search.start(stream)
        self.search.add_only_source()
        for rank in self.search.results(graph.call):
            child = Variable(0)
            with when(has_child):
                child.value = self.decide(self.root_masses, nodes)
            self._load(graph, level, child.value)
            _decide_words(
                self,
                graph,
                level,
                (index(1), nodes - 1, child.value),
                listing.tree(rank),
                arena.rest,
            )
            listing.add(self.search.standing[0], self.search.standing[1])


def _decide_word(racer: Racer, graph: Graph, level: Matrix, word: Vector, child: Vector) -> Vector:
    nodes, weights = graph.parts.nodes, Matrix(graph.weights, graph.parts.stride)

    def weigh_heads() -> None:
        for head in span(nodes):
            mass = weights[head, word] * _watcher(level, head)[_ROOT]
            racer.masses[head] = where((head == 0) & (child > 0), mass.zero(), mass)
        if graph.numbers.can_underflow:
            time = level[_FIRST, _PROBE] / level[_FIRST, _ROOT] * (nodes * nodes)
            graph.notes.exposure += time

    return racer.decide(racer.masses, nodes, weigh_heads)


@outlined
def _decide_words(
    racer: Racer,
    graph: Graph,
    level: Matrix,
    words: tuple[Vector, ...],
    tree: Pointer,
    room: Pointer,
) -> None:
    """`words` is the first of those at hand, their count, and the root's single child or 0."""
    (first, count, child), nodes = words, graph.parts.nodes
    with when(count == 1):
        tree[first] = 0
        with when(first != child):
            tree[first] = _decide_word(racer, graph, level, first, child)
    with when(count > 1):
        arena, split = Arena(room, guarded=False), count // 2
        half = _level(arena, graph.numbers, nodes, count)
        for second in span(2):
            shift, kept = second * split, where(second == 0, split, count - split)
            for row in span(_FIRST - nodes, _FIRST + count):
                decided = row - _FIRST - kept
                is_decided = (second == 1) & (decided >= 0)
                head = tree[first + maximum(decided, 0) * second]
                source = level[
                    where(is_decided, _FIRST - 1 - head, where(row < _FIRST, row, row + shift))
                ]
                runs = (
                    (0, 0, _FIRST),
                    (_FIRST, _FIRST + shift, count - shift),
                    (_FIRST + count - shift, _FIRST, shift),
                )
                for start, origin, length in runs:
                    for i in span(0, length, source.strip_width):
                        half[row].set_strip(start + i, source.strip(origin + i))
            eliminate(
                Removal(
                    graph.call, half, _FIRST + kept, _FIRST + count, index(_ROOT), _FIRST - nodes
                )
            )
            _decide_words(racer, graph, half, (first + shift, kept, child), tree, arena.rest)

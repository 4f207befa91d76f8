"""Exact samples of a sparse graph by `trees.walk`, which needs no plan.

For a single root child, the root's arcs are weakened, and halved again after each walk in which the
root takes two children (Propp and Wilson, 1998). A tree that is kept has its due probability,
whatever their factor was.
"""

from __future__ import annotations

import dataclasses

from ... import ranges, roles
from ...status import TOO_SLOW
from ..graph import Graph
from ..parts.edges import EdgeParts
from ..randomness import bisect, uniform
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, choose, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.numbers import NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, maximum, minimum, where
from ..trees.walk import UNDECIDED, walk

_USUAL_COST = 200.0  # Nanoseconds for each node of a sample.
_LEAST_NODES = 30  # A budget is at least this many nodes' worth.


@dataclasses.dataclass(frozen=True)
class Walker(Staged):
    """An arc is named by its place among the arcs into the words."""

    sums: Pointer  # The running sums of each word's weights. A single root's is left by itself.

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector, count: Vector) -> Vector:
        return nodes * (count * _USUAL_COST + 10 * call[roles.FACTOR].floats().load())

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector, numbers: NumberType) -> Walker:
        return Walker(arena.take("float64", 2 * EdgeParts.most_cells(call)))

    def prepare(self, graph: Graph, count: Vector) -> Vector:
        parts, single_root = graph.parts, graph.call.program.single_root != 0
        starts, arcs, sums = parts.arc_starts, parts.graph.arcs, self.sums + -parts.arc_starts[0]
        for word in span(1, parts.nodes):
            running = Variable(0.0)
            for place in span(starts[word], starts[word + 1]):
                weight = graph.weights[parts.cell_of(arcs[place])]
                running.value += weight
                sums[place] = where(
                    single_root & (place + 1 == starts[word + 1]), weight, running.value
                )
            graph.fail(running.value * ranges.ABSOLUTE.float64 < ranges.LEAST["float64"], TOO_SLOW)
        return parts.nodes * _USUAL_COST

    def lay_out_draws(self, arena: Arena, graph: Graph) -> tuple[Pointer, Pointer]:
        return arena.take("int64", graph.parts.nodes), arena.take("int32", graph.parts.nodes)

    def _step(self, graph: Graph, word: Vector, stream: Pointer, root_factor: Vector) -> Vector:
        starts, is_single = graph.parts.arc_starts, graph.call.program.single_root != 0
        first = starts[word]
        sums = self.sums + (first - starts[0])
        count = starts[word + 1] - first - is_single.to("int64")

        def takes_root() -> Vector:
            root, others = sums[count] * root_factor, sums[maximum(count - 1, 0)]
            return (count == 0) | (uniform(stream) * (root + others) >= others)

        def among_others() -> Vector:
            """Try first what equal weights would give: the processor can follow it at once."""
            fraction = uniform(stream)
            target = fraction * sums[count - 1]
            guess = minimum((fraction * count).to("int64"), count - 1)
            before = where(guess > 0, sums[maximum(guess - 1, 0)], 0)
            is_right = (before <= target) & (target < sums[guess])
            return choose(is_right, lambda: guess, lambda: bisect(sums, 1, count, fraction))

        return first + choose(
            choose(is_single, takes_root, lambda: False), lambda: count, among_others
        )

    def draw(self, graph: Graph, room: tuple[Pointer, Pointer], stream: Pointer) -> Pointer:
        tree, parts, call = room[0], graph.parts, graph.call
        budget = call[roles.FACTOR].floats(parts.item).load() * (parts.nodes + _LEAST_NODES)
        left = Variable(where(graph.notes.status == TOO_SLOW, 0, budget.to("int64")))
        is_drawn, root_factor = Variable(False), Variable(4.0 / parts.nodes)
        root_children = where(call.program.single_root != 0, 1, parts.nodes)
        with repeat_while(lambda: ~is_drawn.value & (left.value > 0)):
            tree.fill(parts.nodes, UNDECIDED)
            is_drawn.value, steps = walk(
                call,
                room,
                parts.nodes,
                left.value,
                lambda word: self._step(graph, word, stream, root_factor.value),
                parts.graph.arc_heads.__getitem__,
                root_children,
            )
            left.value, root_factor.value = steps - parts.nodes // 8, root_factor.value / 2
        with when(~is_drawn.value):
            graph.notes.status = TOO_SLOW
        for word in span(1, parts.nodes):
            tree[word] = parts.graph.arcs[where(is_drawn.value, tree[word], parts.arc_starts[word])]
        return tree

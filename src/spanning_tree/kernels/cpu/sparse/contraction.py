"""The best tree of a sparse directed graph in O(m log n), by Tarjan's (1977) contraction.

This is the path-growing algorithm of `directed.contraction`, with each component's arcs in a skew
heap instead of a vector. A whole heap is shifted by marking its top. Here an arc is its *place*
among the arcs into the graph's words.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from ...status import FOUND, NO_TREE
from ..analysis.connection import find
from ..graph import Graph
from ..parts.edges import EdgeParts
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.bridge import routine, staged
from ..simd.control import Variable, span, when
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector, where
from ..trees.expansion import Contracted, Descent

_UNSEEN, _ON_PATH, _FINISHED = range(3)


@dataclasses.dataclass(frozen=True)
class _Heaps(Staged):
    gains: Pointer
    pending: Pointer  # Still to be added to the gains below an arc.
    left: Pointer
    right: Pointer


@dataclasses.dataclass(frozen=True)
class _Arcs(Staged):
    """By place."""

    arcs: Pointer
    heads: Pointer
    ends: Pointer  # The `Arrangement`'s heads.


@dataclasses.dataclass(frozen=True)
class Decoder(Staged):
    scores: Pointer
    heaps: _Heaps
    stack: Pointer
    # For each component. With a single root child, root arcs are a last reserve.
    tops: Pointer
    reserves: Pointer
    leaders: Pointer
    states: Pointer
    path: Pointer
    taken: Pointer
    contracted: Contracted
    descent: Descent
    tree: Pointer

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return EdgeParts.count(call, nodes) * 3.0

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector) -> Decoder:
        arcs = 2 * EdgeParts.most_cells(call)
        heaps = _Heaps(*(arena.take(element, arcs) for element in ["float64"] * 2 + ["int32"] * 2))
        pieces: list[Any] = [arena.take("float64", arcs), heaps, arena.take("int32", arcs + 2)]
        pieces += [arena.take(element, 2 * nodes) for element in ["int32"] * 5 + ["float64"]]
        pieces += Contracted.lay_out(arena, nodes), Descent.lay_out(arena, nodes)
        pieces.append(arena.take("int64", nodes))
        return Decoder(*pieces)

    def _arcs(self, graph: Graph) -> _Arcs:
        first, arrangement = graph.parts.arc_starts[0], graph.parts.graph
        return _Arcs(arrangement.arcs + first, arrangement.arc_heads + first, arrangement.heads)

    def load(self, graph: Graph) -> None:
        parts, arcs = graph.parts, self._arcs(graph).arcs
        for place in span(parts.arc_starts[parts.nodes] - parts.arc_starts[0]):
            self.scores[place] = graph.weights[parts.cell_of(arcs[place])].score

    def constrain(self, graph: Graph, word: Vector, arc: Vector, is_required: Vector) -> None:
        starts, arcs = graph.parts.arc_starts, self._arcs(graph).arcs
        for place in span(starts[word] - starts[0], starts[word + 1] - starts[0]):
            self.scores[place] = where(
                (arcs[place] == arc) ^ is_required, -math.inf, self.scores[place]
            )

    def _contract(self, graph: Graph, best: Pointer, is_given: bool) -> Any:
        parts, root_children = graph.parts, graph.parts.graph.figures[2]
        _fill_heaps(self, self._arcs(graph), parts.arc_starts, parts.nodes, root_children > 0)
        return _contract(self, self._arcs(graph), parts.nodes, root_children, best, is_given)

    def solve(self, graph: Graph, tree: Pointer) -> tuple[Vector, Vector, Vector]:
        """Put the best of the loaded trees in `tree`. Returns its status, score and root child."""
        components, parts = self._contract(graph, tree, False)[0], graph.parts
        score, child = Variable(0.0), Variable(1)
        with when(components > 0):
            self.contracted.expand(components, tree)
            for word in span(1, parts.nodes):
                score.value += graph.weights[parts.cell_of(tree[word])].score
                child.value = where(parts.graph.heads[tree[word]] == 0, word, child.value)
        return where(components > 0, FOUND, NO_TREE), score.value, child.value

    def best(self, graph: Graph) -> tuple[Vector, Vector, Vector]:
        self.load(graph)
        return self.solve(graph, self.tree)

    def best_tree(self, graph: Graph) -> Pointer:
        return self.tree

    def runner_up(self, graph: Graph, tree: Pointer) -> tuple[Vector, Vector]:
        nodes = graph.parts.nodes
        self.descent.number(tree, nodes, graph.parts.graph.heads.__getitem__)
        components, loss, changed = self._contract(graph, tree, True)
        return self.contracted.unless_tied(components, nodes, tree, self.tree, loss, changed)


@routine
def _shift(heaps: _Heaps, top: Any, amount: Any) -> None:
    if top >= 0:
        heaps.gains[top] += amount
        heaps.pending[top] += amount


@routine
def _settle(heaps: _Heaps, arc: Any) -> None:
    _shift(heaps, heaps.left[arc], heaps.pending[arc])
    _shift(heaps, heaps.right[arc], heaps.pending[arc])
    heaps.pending[arc] = 0.0


@routine
def _meld(heaps: _Heaps, a: Any, b: Any) -> Any:
    top = above = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and heaps.gains[b] > heaps.gains[a]):
            a, b = b, a
        if above < 0:
            top = a
        else:
            heaps.left[above] = a
        if b < 0:
            break
        _settle(heaps, a)
        above, a = a, heaps.right[a]
        heaps.right[above] = heaps.left[above]
    return top


@routine
def _fill_heaps(work: Decoder, arcs: _Arcs, starts: Pointer, nodes: Any, single_root: Any) -> None:
    heaps = work.heaps
    for component in range(2 * nodes):
        work.leaders[component] = component
        work.states[component] = _UNSEEN if component else _FINISHED
        work.tops[component], work.reserves[component] = -1, -1
    for word in range(1, nodes):
        for place in range(starts[word] - starts[0], starts[word + 1] - starts[0]):
            heaps.gains[place], heaps.pending[place] = work.scores[place], 0.0
            heaps.left[place], heaps.right[place] = -1, -1
            pile = work.reserves if single_root and arcs.heads[place] == 0 else work.tops
            if work.scores[place] > -math.inf:
                pile[word] = _meld(heaps, pile[word], place)


@routine
def _merge_cycle(work: Decoder, first: Any, depth: Any, merged: Any) -> Any:
    """Replace the end of the path, from the component `first` on. Returns the new depth."""
    joining = -1
    while joining != first:
        depth -= 1
        joining = work.path[depth]
        work.leaders[joining], work.contracted.parents[joining] = merged, merged
        for pile in (work.tops, work.reserves):
            _shift(work.heaps, pile[joining], -work.taken[joining])
            pile[merged] = _meld(work.heaps, pile[merged], pile[joining])
    return depth


@staged
def _is_below(descent: Descent, node: Vector, word: Vector) -> Vector:
    return descent.is_below(descent.order[node], word)


@routine
def _exchange_loss(work: Decoder, arcs: _Arcs, top: Any, word: Any, taken: Any, least: Any) -> Any:
    """The least lost by taking another arc of a heap without closing a cycle, if below `least`."""
    heaps, stack, height = work.heaps, work.stack, 1
    stack[0] = top
    while height:
        height -= 1
        place = stack[height]
        if place >= 0 and taken - heaps.gains[place] < least:
            if _is_below(work.descent, arcs.heads[place], word):
                _settle(heaps, place)
                stack[height], stack[height + 1] = heaps.left[place], heaps.right[place]
                height = height + 2
            else:
                least = taken - heaps.gains[place]
    return least


@routine
def _contract(
    work: Decoder, arcs: _Arcs, nodes: Any, root_children: Any, best: Pointer, is_given: Any
) -> Any:
    """Choose an arc into every component, and return their number, or 0 if there is no tree.

    If the `best` tree is given, also return the second-best tree's loss and a word that it changes.
    """
    heaps, states, components, least_loss, changed = work.heaps, work.states, nodes, math.inf, 0
    for start in range(1, nodes):
        current, depth = find(work.leaders, start), 0
        while states[current] != _FINISHED:
            if states[current] == _ON_PATH:
                depth = _merge_cycle(work, current, depth, components)
                current, components = components, components + 1
            work.path[depth], states[current], depth = current, _ON_PATH, depth + 1
            source, place, pile = current, -1, work.tops
            while source == current:
                if pile[current] < 0:
                    pile, root_children = work.reserves, root_children - 1
                place = pile[current]
                if place < 0 or root_children < 0:
                    return 0, least_loss, 0
                _settle(heaps, place)
                pile[current] = _meld(heaps, heaps.left[place], heaps.right[place])
                source = find(work.leaders, arcs.heads[place])
            arc, work.taken[current] = arcs.arcs[place], heaps.gains[place]
            word = arcs.ends[arc ^ 1]
            work.contracted.arcs[current], work.contracted.dependents[current] = arc, word
            if is_given and best[word] == arc:
                loss = _exchange_loss(
                    work, arcs, pile[current], word, heaps.gains[place], least_loss
                )
                least_loss, changed = loss, word if loss < least_loss else changed
            current = source
        for i in range(depth):
            states[work.path[i]] = _FINISHED
    return components, least_loss, changed

"""The Chu-Liu-Edmonds algorithm in its path-growing form: O(n²) and without recursion.

Start from a word and follow best heads. When the path meets itself, merge the cycle into one
component, whose arcs in are scored by what they gain over the arc that they would displace. When
it meets the finished part, all of it is finished.

For a single root child, a component looks at root arcs only when it has no other way in. That is
an infinite penalty on each root arc, which a mask cannot outweigh as it can a large constant.

The same pass can find the second-best tree (Camerini, Fratta and Maffioli, 1980): that tree
differs from the best by one exchange of arcs into one component.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from ...status import FOUND, NO_TREE
from ..graph import Graph
from ..products import transpose
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.control import Variable, outlined, repeat_while, span, when
from ..simd.memory import Matrix, Pointer, row_stride
from ..simd.numbers import FLOAT64
from ..simd.staging import Staged
from ..simd.vector import Vector, folded, lane_numbers, maximum, minimum, where
from ..trees.expansion import Contracted, Descent

_UNSEEN, _FINISHED = -1.0, -2.0
_LANES = FLOAT64.lanes


@dataclasses.dataclass(frozen=True)
class Decoder(Staged):
    incoming: Matrix  # The scores, as [dependent, head].
    # For each place on the path, and each head: the gain of its best arc into the component there,
    # that arc's dependent, and its lead over the head's next best arc.
    gains: Matrix
    targets: Matrix
    leads: Matrix
    places: Pointer  # For each node: its component's place on the path, or unseen or finished.
    taken: Pointer  # For each place: the gain of the chosen arc, and the component's number.
    component: Pointer
    contracted: Contracted
    descent: Descent
    tree: Pointer

    @staticmethod
    def cost(call: Call, unit: Vector, nodes: Vector) -> Vector:
        return nodes * (nodes + 50.0)

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector) -> Decoder:
        padded = (nodes + (_LANES - 1)) & -_LANES
        matrices: Any = [arena.matrix(FLOAT64, padded, nodes) for _ in range(4)]
        vectors = (
            arena.take("float64", padded),
            arena.take("float64", nodes),
            arena.take("int64", nodes),
        )
        forest = Contracted.lay_out(arena, nodes), Descent.lay_out(arena, padded)
        pieces: Any = *matrices, *vectors, *forest, arena.take("int64", nodes)
        return Decoder(*pieces)

    def _fitted(self, nodes: Vector) -> Decoder:
        """With rows no longer than this graph's, so that it takes less of the cache."""
        names, stride = ("incoming", "gains", "targets", "leads"), row_stride(nodes, _LANES)
        matrices: Any = {name: Matrix(getattr(self, name).entries, stride) for name in names}
        return dataclasses.replace(self, **matrices)

    def load(self, graph: Graph) -> None:
        nodes = graph.parts.nodes
        transpose(
            self._fitted(nodes).incoming,
            Matrix(graph.weights.as_type(FLOAT64), graph.parts.stride),
            nodes,
        )

    def constrain(self, graph: Graph, word: Vector, head: Vector, is_required: Vector) -> None:
        row = self._fitted(graph.parts.nodes).incoming[word]
        for first, heads in _strips(graph.parts.nodes):
            row.set_strip(first, where((heads == head) ^ is_required, -math.inf, row.strip(first)))

    def solve(self, graph: Graph, tree: Pointer) -> tuple[Vector, Vector, Vector]:
        """Put the best of the loaded trees in `tree`. Returns its status, score and root child."""
        nodes = graph.parts.nodes
        return _solve(self._fitted(nodes), nodes, graph.call.program.single_root != 0, tree)

    def best(self, graph: Graph) -> tuple[Vector, Vector, Vector]:
        self.load(graph)
        status, score, child = self.solve(graph, self.tree)
        return status, score, where(graph.call.program.single_root != 0, child, 1)

    def best_tree(self, graph: Graph) -> Pointer:
        return self.tree

    def runner_up(self, graph: Graph, tree: Pointer) -> tuple[Vector, Vector]:
        """How far the next of the loaded trees is behind the best, and a word that it changes."""
        nodes, single_root = graph.parts.nodes, graph.call.program.single_root != 0
        self.descent.number(tree, nodes)
        _, components, loss, changed = _contract(self._fitted(nodes), nodes, single_root, tree)
        return self.contracted.unless_tied(components, nodes, tree, self.tree, loss, changed)


def _strips(nodes: Vector) -> Iterator[tuple[Vector, Vector]]:
    for first in span(0, nodes, _LANES):
        yield first, lane_numbers(_LANES) + first


def _enter(work: Decoder, word: Vector, place: Vector, nodes: Vector, with_leads: bool) -> None:
    for first, heads in _strips(nodes):
        gain = where(heads < nodes, work.incoming[word].strip(first), -math.inf)
        work.gains[place].set_strip(first, gain)
        work.targets[place].set_strip(first, gain.filled(word))
        if with_leads:
            work.leads[place].set_strip(first, gain.filled(math.inf))
        # A selection would become a masked store, which stalls the load that soon follows.
        places = work.places + first
        places.store(places.load(_LANES) + where(heads == word, gain.filled(place - _UNSEEN), 0))
    work.component[place] = word


def _merge(
    work: Decoder, start: Vector, last: Vector, merged: Vector, nodes: Vector, with_leads: bool
) -> None:
    """Replace the cycle at the places from `start` to `last` with the component `merged`."""
    for first, _ in _strips(nodes):
        gain = Variable(work.gains[start].strip(first) - work.taken[start])
        target, lead = (
            Variable(matrix[start].strip(first)) for matrix in (work.targets, work.leads)
        )
        for place in span(start + 1, last + 1):
            rival = work.gains[place].strip(first) - work.taken[place]
            better = rival > gain.value
            if with_leads:  # Kept as a difference: a mask added to both gains would erase it.
                kept = where(better, work.leads[place].strip(first), lead.value)
                lead.value = minimum(abs(rival - gain.value), kept)
            target.value = where(better, work.targets[place].strip(first), target.value)
            gain.value = maximum(rival, gain.value)
        work.gains[start].set_strip(first, gain.value)
        work.targets[start].set_strip(first, target.value)
        if with_leads:
            work.leads[start].set_strip(first, lead.value)
        places = (work.places + first).load(_LANES)
        (work.places + first).store(places - maximum(places - start, 0))
    for place in span(start, last + 1):
        work.contracted.parents[work.component[place]] = merged
    work.component[start] = merged


def _best_head(
    work: Decoder, place: Vector, first_head: Vector, nodes: Vector
) -> tuple[Vector, Vector]:
    """The lowest-numbered best head from outside the component at `place`, and its gain."""
    best, choice = Variable(FLOAT64.floats_of(-math.inf, _LANES)), Variable(lane_numbers(_LANES))
    for first, heads in _strips(nodes):
        gain = work.gains[place].strip(first)
        better = (
            (gain > best.value)
            & ((work.places + first).load(_LANES) != place)
            & (heads >= first_head)
        )
        best.value = where(better, gain, best.value)
        choice.value = where(better, heads, choice.value)
    top = folded(best.value, maximum)
    return folded(where(best.value == top, choice.value, nodes), minimum), top


def _exchange_loss(
    work: Decoder, place: Vector, word: Vector, head: Vector, first_head: Vector, nodes: Vector
) -> Vector:
    """The least lost by entering the component at `place` another way, without closing a cycle."""
    best = Variable(FLOAT64.floats_of(-math.inf, _LANES))
    for first, heads in _strips(nodes):
        is_below = work.descent.is_below((work.descent.order + first).load(_LANES), word)
        allowed = ~is_below & (heads != head) & (heads >= first_head)
        best.value = where(allowed, maximum(work.gains[place].strip(first), best.value), best.value)
    return minimum(work.taken[place] - folded(best.value, maximum), work.leads[place, head])


@outlined
def _contract(
    work: Decoder, nodes: Vector, single_root: Vector, tree: Pointer | None
) -> tuple[Vector, ...]:
    """Choose an arc into every component. Returns the status and the number of components.

    Given the best `tree`, it also returns the second-best tree's loss, and a word that it changes.
    """
    first_head, components, root_children = single_root.to("int64"), Variable(nodes), Variable(0)
    least_loss, changed_word, head = Variable(math.inf), Variable(0), Variable(0)
    place = Variable(0)
    for first, heads in _strips(nodes):
        (work.places + first).store(where(heads == 0, _FINISHED, FLOAT64.floats_of(_UNSEEN)))

    for start in span(1, nodes):
        head.value, place.value = start, -1
        with repeat_while(lambda: work.places[head.value] != _FINISHED):
            met = work.places[head.value].to("int64")
            with when(met < 0):
                place.value += 1
                _enter(work, head.value, place.value, nodes, tree is not None)
            with when(met >= 0):
                _merge(work, met, place.value, components.value, nodes, tree is not None)
                place.value, components.value = met, components.value + 1

            head.value, gain = _best_head(work, place.value, first_head, nodes)
            work.taken[place.value] = gain
            with when(gain == -math.inf):
                head.value, work.taken[place.value] = 0, work.gains[place.value, 0]
                root_children.value += where(work.gains[place.value, 0] == -math.inf, 2, 1)
            word = work.targets[place.value, head.value].to("int64")
            work.contracted.choose(work.component[place.value], word, head.value)
            if tree is not None:
                with when(tree[word] == head.value):
                    loss = _exchange_loss(work, place.value, word, head.value, first_head, nodes)
                    changed_word.value = where(loss < least_loss.value, word, changed_word.value)
                    least_loss.value = minimum(loss, least_loss.value)
        with when(place.value >= 0):
            for first, _ in _strips(nodes):
                places = (work.places + first).load(_LANES)
                (work.places + first).store(places - where(places >= 0, places - _FINISHED, 0))
    return (
        where(root_children.value > 1, NO_TREE, FOUND),
        components.value,
        least_loss.value,
        changed_word.value,
    )


@outlined
def _solve(
    work: Decoder, nodes: Vector, single_root: Vector, tree: Pointer
) -> tuple[Vector, Vector, Vector]:
    status, components, _, _ = _contract(work, nodes, single_root, None)
    work.contracted.expand(components, tree)
    score, child = Variable(0.0), Variable(1)
    for word in span(1, nodes):
        score.value += work.incoming[word, tree[word]]
        child.value = where(tree[word] == 0, word, child.value)
    return status, score.value, child.value

"""Trees that come from the user as edges: reading them, and whether they are trees."""

from __future__ import annotations

from typing import Any

from ... import roles
from ...status import BAD_INPUT, FOUND, NO_TREE
from ..analysis.connection import find
from ..simd.control import Variable, span, when
from ..simd.memory import Pointer
from ..simd.vector import Vector, where


def read_tree(parts: Any, number: Vector, tree: Pointer) -> Vector:
    """Put a given tree's arcs in `tree`, which has room for three rows, and return its status.

    An undirected tree's are in no order, since nothing that is done with them needs one.
    """
    given, graph, leaders = parts.call[roles.GIVEN_TREE], parts.graph, tree + parts.nodes
    (first, count), row = parts.tree_range, given.integers(parts.item, number)
    step = given.strides[given.rank - 1]
    is_wrong, is_tree, missing = Variable(False), Variable(True), Variable(0)
    for node in span(parts.nodes):
        tree[node], leaders[node] = -1, node
    for place in span(count):
        edge = row.moved((first + place) * step).load()
        is_edge = (edge >= 0) & (edge < parts.call[roles.SCORES].shape[1])
        is_wrong.value = is_wrong.value | ~is_edge & (edge != -1)
        missing.value = missing.value + (edge == -1).to("int64")
        joins = Variable(False)
        with when(is_edge):
            arc = 2 * graph.cells[edge]
            with when((parts.cell_of(arc) >= 0) & (parts.cell_of(arc) < parts.cell_count)):
                a, b = (find(leaders, graph.heads[end]) for end in (arc, arc + 1))
                word = graph.heads[arc + 1] if parts.IS_DIRECTED else place + 1
                joins.value, leaders[b] = (a != b) & (tree[word] < 0), a
                tree[word] = arc
        is_tree.value &= joins.value
    if parts.IS_DIRECTED:
        for word in span(1, where(is_tree.value & (graph.figures[2] > 0), parts.nodes, 0)):
            with when(tree[word] < 0):  # The root's arcs are listed last.
                tree[word] = graph.arcs[parts.arc_starts[word + 1] - 1]
    is_bad = is_wrong.value | (missing.value > 0) & (missing.value < count)
    return where(is_bad, BAD_INPUT, where(is_tree.value, FOUND, NO_TREE))

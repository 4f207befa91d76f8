"""A list of edges, sorted by component and by node.

The nodes of a component are numbered together, from its root. Each edge that can be in a tree has a
*cell*. Arc 2c is the edge of cell c as it was given, and arc 2c + 1 is its reverse.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..runtime.compilation import from_python
from ..simd.bridge import routine
from .packing import Indices, as_int, blank, filled, numbered, pack


class Arrangement(NamedTuple):
    figures: Indices  # The components, the most cells in one, and the children of a single root.
    node_starts: Indices  # For each component.
    cell_starts: Indices  # For each component, and then for the edges that are in no tree.
    edges: Indices  # For each cell.
    cells: Indices  # For each edge.
    heads: Indices  # For each arc, as a number within its component. `arc ^ 1` has the other end.
    arc_starts: Indices  # For each node: where the arcs into it are in the next two.
    arcs: Indices
    arc_heads: Indices


IN_GRAPH = numbered(Arrangement)


@routine
def sort_by(keys: Indices, count: int) -> tuple[Indices, Indices]:
    """`starts` and `order`, such that `order[starts[k] : starts[k + 1]]` are where the key is k."""
    starts, order = filled(count + 2, 0), blank(len(keys))
    for key in keys:
        starts[key + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    for position in range(len(keys)):
        order[starts[keys[position] + 1]] = position
        starts[keys[position] + 1] += 1
    return starts[: count + 1], order


@routine
def arcs_by_dependent(node_starts: Indices, cell_starts: Indices, heads: Indices, step: int) -> Any:
    """`arc_starts`, `arcs` and `arc_heads`, for every `step`th arc."""
    components = len(node_starts) - 1
    dependents = blank(2 * cell_starts[components] // step)
    for component in range(components):
        for arc in range(2 * cell_starts[component], 2 * cell_starts[component + 1], step):
            dependents[arc // step] = node_starts[component] + heads[arc ^ 1]
    starts, arcs = sort_by(dependents, as_int(node_starts[components]))
    arc_heads = dependents
    for position in range(len(arcs)):
        arcs[position] *= step
        arc_heads[position] = heads[arcs[position]]
    return starts, arcs, arc_heads


@routine
def _chosen_roots(ends: Indices, components: Indices, count: int) -> Indices:
    """Walks end soonest at a node with the most edges. Of those, take one from the middle."""
    degrees, best = filled(len(components), 0), np.zeros(count, np.int64)
    roots = blank(count)
    for edge in range(len(ends)):
        degrees[ends[edge, 0]] += 1
        degrees[ends[edge, 1]] += 1
    # In a grid that is numbered by rows, the middle number may be on the rim, so go half a row on.
    side = int(len(components) ** 0.5)
    middle = len(components) // 2 + (side // 2 if side % 2 == 0 else 0)
    for node in range(len(components)):
        merit = (degrees[node] + 2) * 2**32 - abs(node - middle)
        if merit > best[components[node]]:
            best[components[node]], roots[components[node]] = merit, node
    return roots


@routine
def _numbers_within(components: Indices, roots: Indices) -> tuple[Indices, Indices]:
    """`node_starts`, and each node's number within its component."""
    node_starts, order = sort_by(components, len(roots))
    numbers = blank(len(components))
    for position in range(len(order)):
        node = order[position]
        root, first = roots[components[node]], node_starts[components[node]]
        numbers[node] = 0 if node == root else position - first + (node < root)
    return node_starts, numbers


@from_python
def arrange(
    ends: Indices, components: Indices, roots: Indices, directed: bool, root_children: int
) -> Indices:
    """A packed `Arrangement`. The roots of an undirected graph are chosen here."""
    count, edge_count = len(roots), len(ends)
    if not directed:
        roots = _chosen_roots(ends, components, count)
    node_starts, numbers = _numbers_within(components, roots)
    keys = blank(edge_count)
    for edge in range(edge_count):
        tail, tip = ends[edge, 0], ends[edge, 1]
        keys[edge] = count if tail == tip or (directed and numbers[tip] == 0) else components[tip]
    cell_starts, edges = sort_by(keys, count + 1)
    cells, heads, most = keys, blank(2 * edge_count), 0
    for cell in range(edge_count):
        cells[edges[cell]] = cell
        heads[2 * cell] = numbers[ends[edges[cell], 0]]
        heads[2 * cell + 1] = numbers[ends[edges[cell], 1]]
    for component in range(count):
        most = max(most, cell_starts[component + 1] - cell_starts[component])
    figures = blank(3)
    figures[0], figures[1], figures[2] = count, most, root_children
    by_node = arcs_by_dependent(node_starts, cell_starts, heads, 2 if directed else 1)
    return pack((figures, node_starts, cell_starts, edges, cells, heads) + by_node)  # noqa: RUF005

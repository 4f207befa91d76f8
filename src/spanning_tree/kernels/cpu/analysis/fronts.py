"""From an order of elimination to a tree of *fronts*, each of which is one dense matrix.

A front removes its own words, and hands what is left among its *border* to its parent (Duff and
Reid, 1983). Nodes get *positions* within their component: 0 for the root, and then the reverse of
the order of removal. In a directed graph position 1 is kept for the word that is removed last,
which is chosen only when the scores are known.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..runtime.compilation import from_python
from ..simd.bridge import routine
from .arrangement import IN_GRAPH, arcs_by_dependent, sort_by
from .ordering import minimum_degree
from .packing import Indices, as_int, blank, filled, numbered, pack, section

# What a front costs beside its arithmetic, and what each entry handed up costs, in multiply-adds.
FRONT_COST, ENTRY_COST = 3000, 12


class FrontTree(NamedTuple):
    """Fronts come after their descendants. Every edge is listed as an arc into both its ends."""

    front_starts: Indices  # For each component.
    parents: Indices
    first_words: Indices  # The least position of each front's own words.
    own_counts: Indices
    positions: Indices  # For each node.
    fronts: Indices
    arc_starts: Indices
    arcs: Indices
    arc_heads: Indices


IN_TREE = numbered(FrontTree)


class Forecast(NamedTuple):
    """The least that an elimination takes. Nodes that were not ordered can add to it."""

    byte_count: float
    multiply_adds: float


@routine
def _order(node_starts: Indices, arc_starts: Indices, arc_heads: Indices, most_dense: int) -> Any:
    count = node_starts[len(node_starts) - 1]
    neighbours, is_left_out = blank(len(arc_heads)), np.empty(count, np.bool_)
    for component in range(len(node_starts) - 1):
        first, stop = node_starts[component], node_starts[component + 1]
        for position in range(arc_starts[first], arc_starts[stop]):
            neighbours[position] = first + arc_heads[position]
        for node in range(first, stop):  # A hub would be scanned whenever a neighbour is removed.
            is_left_out[node] = (
                node == first
                or arc_starts[node + 1] - arc_starts[node] > 16 + 10 * (stop - first) ** 0.5
            )
    return minimum_degree(arc_starts, neighbours, is_left_out, most_dense)


@routine
def _merge_small_steps(parents: Indices, own: Indices, borders: Indices, tops: int) -> Indices:
    """Let a step take in a child where that costs less than it saves. Returns each step's taker."""
    takers = blank(len(parents))
    for step in range(len(parents)):
        parent, takers[step] = parents[step], step
        if 0 <= parent < tops:  # A top's border is not known, so nothing joins it.
            apart = float(own[step] + borders[step])
            joined = float(own[step] + own[parent] + borders[parent])
            if (
                own[step] * (joined**2 - apart**2)
                <= FRONT_COST + ENTRY_COST * float(borders[step]) ** 2
            ):
                own[parent], takers[step] = own[parent] + own[step], parent
    for step in range(len(parents) - 1, -1, -1):
        takers[step] = takers[takers[step]]
    return takers


@routine
def _postorder(parents: Indices, takers: Indices) -> Indices:
    """Number the steps that are their own takers, each just after its subtree."""
    sizes, numbers = filled(len(parents), 1), blank(len(parents))
    free = 0
    for step in range(len(parents)):
        if takers[step] == step and parents[step] >= 0:
            sizes[takers[parents[step]]] += sizes[step]
        free += takers[step] == step
    free_below = blank(len(parents))
    for step in range(len(parents) - 1, -1, -1):
        if takers[step] == step:
            if parents[step] < 0:
                numbers[step], free = free - 1, free - sizes[step]
            else:
                parent = takers[parents[step]]
                numbers[step] = free_below[parent] - 1
                free_below[parent] = free_below[parent] - sizes[step]
            free_below[step] = numbers[step]
    return numbers


@routine
def _with_tops(node_starts: Indices, ordered: Any, shared: int) -> Any:
    """Add steps that end each component: one for all that is left, and one for any position 1."""
    (steps, step_parents, step_borders), components = ordered, len(node_starts) - 1
    count = len(step_parents)
    parents = filled(count + shared * components, -1)
    own, borders = filled(len(parents), 0), filled(len(parents), 0)
    for component in range(components):
        top = count + shared * component
        if shared == 2:
            parents[top], own[top + 1] = top + 1, 1
        for node in range(node_starts[component] + 1, node_starts[component + 1]):
            if steps[node] < 0:
                steps[node] = top
            step = steps[node]
            own[step] += 1
            if step < count:
                parents[step] = top if step_parents[step] < 0 else step_parents[step]
                borders[step] = step_borders[step]
    return steps, parents, own, borders, count


@routine
def _fronts_of(node_starts: Indices, ordered: Any, shared: int) -> Any:
    """`front_starts`; each front's parent, own words and border; and each node's front."""
    steps, step_parents, step_own, step_borders, first_top = _with_tops(
        node_starts, ordered, shared
    )
    takers = _merge_small_steps(step_parents, step_own, step_borders, first_top)
    numbers, front_starts = _postorder(step_parents, takers), filled(len(node_starts), 0)
    for component in range(1, len(node_starts)):
        front_starts[component] = numbers[first_top + shared * component - 1] + 1
    count = as_int(front_starts[len(node_starts) - 1])
    parents, own, borders = filled(count, 0), filled(count, 0), filled(count, 0)
    for step in range(len(takers)):
        if takers[step] == step:
            front, parent = numbers[step], step_parents[step]
            parents[front] = numbers[takers[parent]] if parent >= 0 else -1
            own[front], borders[front] = step_own[step], step_borders[step]
    for node in range(len(steps)):
        steps[node] = numbers[takers[steps[node]]] if steps[node] >= 0 else -1
    return front_starts, parents, own, borders, steps


@routine
def _forecast(own: Indices, borders: Indices, shared: int) -> tuple[float, float]:
    factors = largest = work = 0.0
    for front in range(len(own)):
        size, border = float(own[front] + borders[front]), float(borders[front])
        factors, largest = factors + own[front] * size, max(largest, size)
        work += FRONT_COST + ENTRY_COST * size**2 + (size**3 - border**3) / 6
    return 8 * (factors + 2 * largest**2), shared * work


@from_python
def grow_fronts(graph: Indices, shared: int, most_dense: int) -> tuple[Indices, float, float]:
    """A packed `FrontTree`, and its `Forecast`. `shared` positions are in every front."""
    node_starts = section(graph, IN_GRAPH.node_starts)
    arc_starts = section(graph, IN_GRAPH.arc_starts)
    by_node = arc_starts, section(graph, IN_GRAPH.arcs), section(graph, IN_GRAPH.arc_heads)
    if shared == 2:
        cell_starts, heads = section(graph, IN_GRAPH.cell_starts), section(graph, IN_GRAPH.heads)
        by_node = arcs_by_dependent(node_starts, cell_starts, heads, 1)
    ordered = _order(node_starts, by_node[0], by_node[2], most_dense)
    front_starts, parents, own, borders, fronts = _fronts_of(node_starts, ordered, shared)
    first_words, free = filled(len(own), 0), filled(len(own), 0)
    positions = filled(len(fronts), 0)
    for component in range(len(node_starts) - 1):
        position = 1
        for front in range(front_starts[component + 1] - 1, front_starts[component] - 1, -1):
            first_words[front], free[front], position = position, position, position + own[front]
        for node in range(node_starts[component] + 1, node_starts[component + 1]):
            positions[node] = free[fronts[node]]
            free[fronts[node]] += 1
    tree = pack((front_starts, parents, first_words, own, positions, fronts) + by_node)  # noqa: RUF005
    byte_count, work = _forecast(own, borders, shared)
    return tree, byte_count, work


@from_python
def in_pairs(front_starts: Indices, parents: Indices) -> Any:
    """A tree in which no front has more than two children, and only leaves have arcs.

    Returns its `front_starts` and `parents`, and for each old front its new number and its leaf.
    """
    count = len(parents)
    child_starts, children = sort_by(parents + np.int32(1), count + 1)
    new_starts, new_parents = filled(len(front_starts), 0), filled(3 * count, -1)
    numbers, leaves, queue, free = blank(count), blank(count), blank(2 * count + 2), 0
    for component in range(len(front_starts) - 1):
        for front in range(front_starts[component], front_starts[component + 1]):
            first, stop = 0, 0
            for position in range(child_starts[front + 1], child_starts[front + 2]):
                queue[stop], stop = numbers[children[position]], stop + 1
            leaves[front], queue[stop], stop, free = free, free, stop + 1, free + 1
            while stop - first > 1:
                new_parents[queue[first]] = new_parents[queue[first + 1]] = queue[stop] = free
                first, stop, free = first + 2, stop + 1, free + 1
            numbers[front] = free - 1
        new_starts[component + 1] = free
    return new_starts, new_parents[:free], numbers, leaves

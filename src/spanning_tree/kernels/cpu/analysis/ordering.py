"""An order of elimination that makes few new arcs: approximate minimum degree.

This is the method of Amestoy, Davis and Duff (1996). Removing a node makes a clique of its
neighbours, which is kept as one list, an *element*, so the graph never grows. A node that is left,
a *variable*, lists its elements and then its remaining neighbours. Its degree is bounded from what
each of its elements has outside the newest one. Variables with the same lists merge. Trees and
chains have the least degrees, and so are peeled off first.

Hubs, and all that is left once the graph has filled in, are not ordered: they are removed last.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..simd.bridge import routine
from .packing import Indices, as_int, blank, borrowed, filled

# A node's fields, side by side so that they share a cache line. An element keeps its size as its
# degree. A variable's weight is the nodes that it stands for, and is negated in the new element.
_BEGIN, _LENGTH, _ELEMENTS, _WEIGHT, _DEGREE, _STAMP, _NEXT, _PREVIOUS = range(8)
_PATIENCE = 150  # Steps for each arc. Meshes take about a tenth of this.
_FLOPS_PER_STEP = 300
_FEW = 48  # It is quicker to remove this many nodes as one dense matrix than to order them.


@routine
def _load(starts: Indices, neighbours: Indices, is_left_out: Indices) -> Any:
    """Number the nodes breadth first, which keeps neighbours close in memory, and list them."""
    count = len(is_left_out)
    nodes = filled(8 * count, 0).reshape(count, 8)
    lists = blank(3 * len(neighbours) + 2 * count)
    originals, numbers = blank(count), filled(count, 0)
    found, done, free = 0, 0, 0
    for start in range(count):
        if numbers[start] == 0 and not is_left_out[start]:
            originals[found], numbers[start], found = start, found + 1, found + 1
        while done < found:
            node, first = originals[done], free
            for position in range(starts[node], starts[node + 1]):
                other = neighbours[position]
                if numbers[other] == 0 and not is_left_out[other]:
                    originals[found], numbers[other], found = other, found + 1, found + 1
                number = numbers[other] - 1
                if number >= 0 and nodes[number, _NEXT] != done + 1:  # Parallel edges count once.
                    lists[free], nodes[number, _NEXT], free = number, done + 1, free + 1
            nodes[done, _BEGIN], nodes[done, _LENGTH] = first, free - first
            nodes[done, _DEGREE] = free - first
            nodes[done, _WEIGHT], nodes[done, _STAMP], done = 1, 1, done + 1
    return nodes[:found], lists, originals, free


@routine
def _enlist(nodes: Indices, firsts: Indices, variable: int) -> None:
    following = firsts[nodes[variable, _DEGREE]]
    nodes[variable, _NEXT], nodes[variable, _PREVIOUS] = following, -1
    firsts[nodes[variable, _DEGREE]] = variable
    if following >= 0:
        nodes[following, _PREVIOUS] = variable


@routine
def _take(nodes: Indices, firsts: Indices, variable: int) -> None:
    """Take a variable off the list of its degree, and mark it."""
    following, previous = nodes[variable, _NEXT], nodes[variable, _PREVIOUS]
    if following >= 0:
        nodes[following, _PREVIOUS] = previous
    if previous >= 0:
        nodes[previous, _NEXT] = following
    else:
        firsts[nodes[variable, _DEGREE]] = following
    nodes[variable, _WEIGHT] = -nodes[variable, _WEIGHT]


@routine
def _make_element(
    nodes: Indices, lists: Indices, firsts: Indices, parents: Indices, pivot: int, free: int
) -> int:
    """List the pivot's neighbours from `free` on, and return where they end."""
    begin, elements = nodes[pivot, _BEGIN], nodes[pivot, _ELEMENTS]
    for i in range(elements + 1):
        first, stop = begin + elements, begin + nodes[pivot, _LENGTH]
        if i < elements:
            element = lists[begin + i]
            first = nodes[element, _BEGIN]
            stop = first + nodes[element, _LENGTH]
            parents[element], nodes[element, _STAMP] = pivot, 0
        for position in range(first, stop):
            variable = lists[position]
            if nodes[variable, _WEIGHT] > 0:
                _take(nodes, firsts, as_int(variable))
                lists[free], free = variable, free + 1
    return free


@routine
def _measure_elements(nodes: Indices, lists: Indices, first: int, stop: int, now: int) -> None:
    """Stamp each element that meets the new one with `now` plus its size outside that."""
    for i in range(first, stop):
        variable = lists[i]
        begin, weight = nodes[variable, _BEGIN], nodes[variable, _WEIGHT]
        for position in range(begin, begin + nodes[variable, _ELEMENTS]):
            element = lists[position]
            stamp = nodes[element, _STAMP]
            fresh = nodes[element, _DEGREE] + now if stamp < now else stamp
            nodes[element, _STAMP] = fresh + weight if stamp else 0


@routine
def _prune(
    nodes: Indices, lists: Indices, parents: Indices, variable: int, pivot: int, now: int
) -> int:
    """Drop what the new element covers, and bound the degree outside it. Returns a hash, or -1."""
    begin, elements = as_int(nodes[variable, _BEGIN]), nodes[variable, _ELEMENTS]
    free, degree, digest = begin, 0, 0
    for position in range(begin, begin + elements):
        element = lists[position]
        stamp = nodes[element, _STAMP]
        if stamp > now:
            lists[free], free, degree = element, free + 1, degree + stamp - now
            digest = digest + element
        elif stamp:
            parents[element], nodes[element, _STAMP] = pivot, 0
    middle = free
    for position in range(begin + elements, begin + nodes[variable, _LENGTH]):
        other = lists[position]
        weight = max(nodes[other, _WEIGHT], 0)
        lists[free] = other
        free, degree, digest = free + (weight > 0), degree + weight, digest + other * (weight > 0)
    if free == begin:
        return -1
    lists[free] = lists[middle]
    lists[middle] = pivot
    nodes[variable, _ELEMENTS], nodes[variable, _LENGTH] = middle + 1 - begin, free + 1 - begin
    nodes[variable, _DEGREE] = min(nodes[variable, _DEGREE], degree)
    return digest


@routine
def _is_twin(nodes: Indices, lists: Indices, marks: Indices, a: int, b: int) -> bool:
    length = nodes[a, _LENGTH]
    if nodes[b, _LENGTH] != length or nodes[b, _ELEMENTS] != nodes[a, _ELEMENTS]:
        return False
    for position in range(nodes[a, _BEGIN], nodes[a, _BEGIN] + length):
        marks[lists[position]] = a
    is_twin = True
    for position in range(nodes[b, _BEGIN], nodes[b, _BEGIN] + length):
        is_twin &= marks[lists[position]] == a
    for position in range(nodes[a, _BEGIN], nodes[a, _BEGIN] + length):
        marks[lists[position]] = -1
    return is_twin


@routine
def _update(
    nodes: Indices, lists: Indices, tables: Any, pivot: int, span: tuple[int, int], now: int
) -> int:
    """Prune the new element's variables. Merge twins, and into the pivot those with nothing else.

    Returns the steps that this took.
    """
    (parents, merged, buckets, marks), steps = tables, 0
    mask = min(len(buckets), 1 << (3 + int(np.log2(span[1] - span[0] + 1)))) - 1
    for i in range(span[0], span[1]):
        variable = as_int(lists[i])
        steps += nodes[variable, _LENGTH]
        digest, twin = _prune(nodes, lists, parents, variable, pivot, now), pivot
        if digest >= 0:
            twin = as_int(buckets[digest & mask])
            while twin >= 0 and not (
                nodes[twin, _PREVIOUS] == digest & 0x7FFFFFFF
                and _is_twin(nodes, lists, marks, twin, variable)
            ):
                twin = as_int(nodes[twin, _NEXT])
        if twin >= 0:
            nodes[twin, _WEIGHT] += nodes[variable, _WEIGHT]
            nodes[variable, _WEIGHT], merged[variable] = 0, twin
        else:
            nodes[variable, _NEXT] = buckets[digest & mask]
            nodes[variable, _PREVIOUS] = digest & 0x7FFFFFFF
            buckets[digest & mask] = variable
    for bucket in range(mask + 1):
        buckets[bucket] = -1
    return steps


@routine
def _relist(
    nodes: Indices, lists: Indices, firsts: Indices, pivot: int, span: tuple[int, int], left: int
) -> int:
    """Finish the new element, and give its variables their degrees. Returns the least of those."""
    free, size, least = span[0], 0, left
    for i in range(span[0], span[1]):
        variable = lists[i]
        lists[free] = variable
        free, size = free + (nodes[variable, _WEIGHT] < 0), size - nodes[variable, _WEIGHT]
    for i in range(span[0], free):
        variable = as_int(lists[i])
        nodes[variable, _WEIGHT] = weight = -nodes[variable, _WEIGHT]
        nodes[variable, _DEGREE] = degree = min(nodes[variable, _DEGREE] + size, left) - weight
        _enlist(nodes, firsts, variable)
        least = min(least, degree)
    nodes[pivot, _BEGIN], nodes[pivot, _LENGTH] = span[0], free - span[0]
    nodes[pivot, _DEGREE], nodes[pivot, _WEIGHT] = size, 0
    return least


@routine
def _compact(nodes: Indices, lists: Indices, pivots: Indices, free: int) -> int:
    """Close the gaps that absorbed elements have left, and forget the stamps."""
    for element in pivots:
        if nodes[element, _STAMP]:
            begin, nodes[element, _BEGIN], nodes[element, _STAMP] = nodes[element, _BEGIN], free, 1
            for position in range(begin, begin + nodes[element, _LENGTH]):
                lists[free], free = lists[position], free + 1
    return free


@routine
def _choose_pivots(owned: Any, first_free: int, most_dense: int) -> int:
    """Remove a variable of the least degree, while that pays. Returns the number of pivots."""
    nodes, lists, firsts = borrowed(owned[0]), borrowed(owned[1]), borrowed(owned[2])
    pivots, parents = borrowed(owned[3]), borrowed(owned[4])
    tables = parents, borrowed(owned[5]), borrowed(owned[6]), borrowed(owned[7])
    count = left = len(nodes)
    for variable in range(count):
        _enlist(nodes, firsts, variable)
    free, least, now, done, steps, largest = first_free, 0, 2, 0, 0, 0
    while left > _FEW and (
        steps < _PATIENCE * (first_free + 1000)
        or (left <= most_dense and steps * _FLOPS_PER_STEP < float(left) ** 3)
    ):
        while firsts[least] < 0:
            least += 1
        if free + left > len(lists) or now > 2**31 - 2 * count - 4:
            free, now = _compact(nodes, lists, pivots[:done], first_free), 2
        pivot = as_int(firsts[least])
        _take(nodes, firsts, pivot)
        span = free, _make_element(nodes, lists, firsts, parents, pivot, free)
        _measure_elements(nodes, lists, span[0], span[1], now)
        steps += _update(nodes, lists, tables, pivot, span, now)
        left += nodes[pivot, _WEIGHT]
        least = min(least, _relist(nodes, lists, firsts, pivot, span, left))
        largest = max(largest, nodes[pivot, _DEGREE])
        pivots[done], done, free = pivot, done + 1, free + nodes[pivot, _LENGTH]
        now = now + largest + 1
    return done


@routine
def minimum_degree(
    starts: Indices, neighbours: Indices, is_left_out: Indices, most_dense: int
) -> Any:
    """Order a graph, less some nodes. More than `most_dense` nodes cannot be one dense matrix.

    Returns each node's step, or -1 if it is not ordered. For each step, returns the step that takes
    in its element or -1, and that element's size.
    """
    nodes, lists, originals, first_free = _load(starts, neighbours, is_left_out)
    count = len(nodes)
    firsts, pivots, buckets = filled(count + 1, -1), blank(count), filled(1 << 12, -1)
    parents, merged, marks = filled(count, -1), filled(count, -1), filled(count, -1)
    owned = nodes, lists, firsts, pivots, parents, merged, buckets, marks
    done = _choose_pivots(owned, first_free, most_dense)
    return _by_step(nodes, pivots[:done], parents, merged, originals, len(is_left_out))


@routine
def _by_step(
    nodes: Indices,
    pivots: Indices,
    parents: Indices,
    merged: Indices,
    originals: Indices,
    total: int,
) -> Any:
    own_steps, steps = filled(len(nodes), -1), filled(total, -1)
    for step in range(len(pivots)):
        own_steps[pivots[step]] = step
    for node in range(len(nodes)):
        principal = node
        while merged[principal] >= 0:
            principal = as_int(merged[principal])
        steps[originals[node]], link = own_steps[principal], node
        while merged[link] >= 0:
            merged[link], link = principal, as_int(merged[link])
    step_parents, sizes = blank(len(pivots)), blank(len(pivots))
    for step in range(len(pivots)):
        parent = parents[pivots[step]]
        step_parents[step] = own_steps[parent] if parent >= 0 else -1
        sizes[step] = nodes[pivots[step], _DEGREE]
    return steps, step_parents, sizes

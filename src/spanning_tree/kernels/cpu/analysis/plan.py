"""All that the sparse solvers need to know of an elimination before doing any of it.

A front's *slots* are the shared positions, then its border, then its own words, all in ascending
order. Those before its own words are *kept*, and its *block* is the matrix among them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..runtime.compilation import from_python
from ..simd.bridge import routine
from .arrangement import IN_GRAPH, sort_by
from .fronts import ENTRY_COST, FRONT_COST, IN_TREE, in_pairs
from .packing import Indices, as_int, blank, filled, pack, section

ROOM_UNIT = 16  # Places in memory are counted in this many entries, so that int32 reaches them all.
COST_UNIT = 1000  # And costs in this many multiply-adds.
_TASKS, _LEAST_TASK = 32, 1e6
LARGEST_FRONT, LARGEST_IN_TASK, LARGEST_WITH_ARCS, BLOCK_ROOM, FACTOR_ROOM, MOST_TASKS = range(6)


class Plan(NamedTuple):
    figures: Indices  # The largest of each of the six above, over all components.
    front_starts: Indices  # For each component.
    costs: Indices
    task_starts: Indices
    top_starts: Indices
    tasks: Indices  # Pairs: the ranges of fronts that depend on no others.
    tops: Indices  # The fronts that are in no task.
    blocks: Indices  # For each front: where its block and its factors are kept.
    factors: Indices
    child_starts: Indices
    children: Indices
    kept_counts: Indices
    slot_starts: Indices
    members: Indices  # For each slot: its position, and if it is kept its slot in the parent.
    parent_slots: Indices
    cell_ranges: Indices  # For each front: a pair, the range of its cells in the next two.
    cells: Indices
    cell_slots: Indices  # Pairs: the slots of the head and the dependent.
    positions: Indices  # For each node.
    # For each position of each component: its front, its cells, and the borders that it is in.
    fronts: Indices
    word_cell_starts: Indices
    row_starts: Indices
    row_fronts: Indices


@routine
def _list_arcs(node_starts: Indices, tree: Any, leaves: Indices, shared: int) -> Any:
    """By position: each node's arcs with the fronts that get them, and the cells that it owns."""
    positions, fronts = section(tree, IN_TREE.positions), section(tree, IN_TREE.fronts)
    arc_starts, arcs = section(tree, IN_TREE.arc_starts), section(tree, IN_TREE.arcs)
    arc_heads = section(tree, IN_TREE.arc_heads)
    count = len(positions) + (shared - 1) * (len(node_starts) - 1)
    nodes, starts = filled(count, -1), filled(count + 1, 0)
    cell_starts = filled(count + 1, 0)
    listed, cells, free = blank(2 * len(arcs)).reshape(len(arcs), 2), blank(len(arcs) // 2), 0
    owned = 0
    for component in range(len(node_starts) - 1):
        first, stop = node_starts[component], node_starts[component + 1]
        base = first + (shared - 1) * component
        for node in range(first, stop):
            nodes[base + positions[node]] = node
        for place in range(base, base + stop - first + shared - 1):
            node = nodes[place]
            for i in range(arc_starts[node], arc_starts[node + 1] if node >= 0 else 0):
                other = first + arc_heads[i]
                is_owner = positions[other] < place - base
                listed[free, 0] = arcs[i] ^ 1
                listed[free, 1] = leaves[fronts[node if is_owner else other]]
                free = free + 1
                if is_owner:
                    cells[owned], owned = arcs[i] >> 1, owned + 1
            starts[place + 1], cell_starts[place + 1] = free, owned
    return starts, listed, cell_starts, cells


@routine
def _count_borders(parents: Indices, homes: Indices, starts: Indices, listed: Indices) -> Indices:
    """A word is in each border on the way up from its arcs' fronts to its own."""
    counts, last_seen = filled(len(parents), 0), filled(len(parents), -1)
    for place in range(len(homes)):
        for i in range(starts[place], starts[place + 1] if homes[place] >= 0 else 0):
            front = listed[i, 1]
            while front != homes[place] and last_seen[front] != place:
                counts[front], last_seen[front], front = counts[front] + 1, place, parents[front]
    return counts


@routine
def _fill_slots(
    shape: Any, homes: Indices, local: Indices, starts: Indices, listed: Indices, shared: int
) -> Any:
    """The same climb again, which now notes each word's slots."""
    parents, first_words, kept, slot_starts = shape
    total = slot_starts[len(parents)]
    members, parent_slots = blank(total), filled(total, 0)
    end_slots = filled(len(listed), 0)
    row_starts, row_fronts = filled(len(homes) + 1, 0), blank(total)
    used, last_seen, rows = filled(len(parents), shared), filled(len(parents), -1), 0
    for front in range(len(parents)):
        for slot in range(slot_starts[front + 1] - slot_starts[front]):
            members[slot_starts[front] + slot] = (
                slot if slot < kept[front] else first_words[front] + slot - kept[front]
            )
            parent_slots[slot_starts[front] + slot] = slot
    for place in range(len(homes)):
        home = homes[place]
        for i in range(starts[place], starts[place + 1] if home >= 0 else 0):
            front, below = listed[i, 1], -1
            while True:
                is_new = front != home and last_seen[front] != place
                if is_new:
                    members[slot_starts[front] + used[front]] = local[place]
                    last_seen[front] = place
                    row_fronts[rows], rows = front, rows + 1
                    used[front] += 1
                slot = (
                    kept[home] + local[place] - first_words[home]
                    if front == home
                    else used[front] - 1
                )
                if below < 0:
                    end_slots[listed[i, 0]] = slot
                else:
                    parent_slots[below] = slot
                if not is_new:
                    break
                front, below = parents[front], slot_starts[front] + slot
        row_starts[place + 1] = rows
    return members, parent_slots, end_slots, (row_starts, row_fronts[:rows])


@routine
def _room(entries: int) -> int:
    return entries // ROOM_UNIT + 2  # With room for a strip that starts at the last.


@routine
def _stack(fronts: Indices, parents: Indices, kept: Indices, blocks: Indices, base: int) -> int:
    """Each block replaces those of its children among these `fronts`. Returns the highest end."""
    top = peak = base
    for front in fronts:
        if blocks[front] < 0:
            blocks[front] = top
        top = blocks[front] + _room(as_int(kept[front]) * kept[front])
        peak, parent = max(peak, top), parents[front]
        if 0 <= parent <= fronts[len(fronts) - 1] and blocks[parent] < 0:
            blocks[parent] = blocks[front]
    return peak


@routine
def _schedule(front_starts: Indices, shape: Any, shared: int, is_paired: bool) -> Any:
    """Share out the fronts among tasks, and the memory among the fronts."""
    parents, _, kept, slot_starts = shape
    count, components = len(parents), len(front_starts) - 1
    figures, costs = np.zeros(6, np.int64), blank(components)
    subtree_costs = np.zeros(count)
    task_starts, top_starts = filled(components + 1, 0), filled(components + 1, 0)
    tasks, tops, numbers = blank(2 * count), blank(count), blank(count)
    blocks, factors, task_count, top_count = filled(count, -1), blank(count), 0, 0
    for component in range(components):
        first, stop = front_starts[component], front_starts[component + 1]
        factor_room, block_room = 0, 0
        for front in range(first, stop):
            size = as_int(slot_starts[front + 1] - slot_starts[front])
            border = as_int(kept[front])
            subtree_costs[front] += FRONT_COST + shared * (
                ENTRY_COST * size**2 + (float(size) ** 3 - float(border) ** 3) / 6
            )
            if parents[front] >= 0:
                subtree_costs[parents[front]] += subtree_costs[front]
            numbers[front], factors[front] = front, factor_room
            figures[LARGEST_FRONT] = max(figures[LARGEST_FRONT], size)
            factor_room += _room((size - border) * (size + border * (shared - 1)))
            if is_paired:  # Every block is kept.
                blocks[front], block_room = block_room, block_room + _room(border * border)
        whole = subtree_costs[stop - 1]
        share = max(whole / _TASKS, _LEAST_TASK) * (whole > 2 * _LEAST_TASK and not is_paired)
        start, held = first, 0.0
        for front in range(first, stop):
            is_top = subtree_costs[front] > share
            if not is_top:
                figures[LARGEST_IN_TASK] = max(
                    figures[LARGEST_IN_TASK], slot_starts[front + 1] - slot_starts[front]
                )
                held += subtree_costs[front] * (subtree_costs[parents[front]] > share)
            end = front if is_top else front + 1
            if end > start and (is_top or held > share / 2):
                tasks[2 * task_count], tasks[2 * task_count + 1] = start, end
                task_count = task_count + 1
                block_room = _stack(numbers[start:end], parents, kept, blocks, block_room)
                start, held = end, 0.0
            if is_top:
                tops[top_count], top_count, start = front, top_count + 1, front + 1
        if not is_paired:
            block_room = _stack(
                tops[top_starts[component] : top_count], parents, kept, blocks, block_room
            )
        task_starts[component + 1], top_starts[component + 1] = task_count, top_count
        costs[component] = min(whole / COST_UNIT + 1, 2e9)
        figures[BLOCK_ROOM], figures[FACTOR_ROOM] = (
            max(figures[BLOCK_ROOM], block_room),
            max(figures[FACTOR_ROOM], factor_room),
        )
        figures[MOST_TASKS] = max(figures[MOST_TASKS], task_count - task_starts[component])
    tasks, tops = tasks[: 2 * task_count], tops[:top_count]
    return figures, (costs, task_starts, top_starts, tasks, tops, blocks, factors)


@routine
def _place_words(
    node_starts: Indices, tree: Indices, renamed: Any, cell_starts: Indices, shared: int
) -> Any:
    """Each front's first word, words and cells, and each word's front and position."""
    (_, parents, numbers, leaves), old_starts = renamed, section(tree, IN_TREE.front_starts)
    old_firsts, old_own = section(tree, IN_TREE.first_words), section(tree, IN_TREE.own_counts)
    first_words, own = filled(len(parents), 0), filled(len(parents), 0)
    homes, positions = filled(len(cell_starts) - 1, -1), filled(len(cell_starts) - 1, 0)
    cell_ranges = filled(2 * len(parents), 0)
    for component in range(len(old_starts) - 1):
        base = node_starts[component] + (shared - 1) * component
        for old in range(old_starts[component], old_starts[component + 1]):
            first, front, leaf = base + old_firsts[old], numbers[old], leaves[old]
            first_words[front], own[front] = old_firsts[old], old_own[old]
            cell_ranges[2 * leaf] = cell_starts[first]
            cell_ranges[2 * leaf + 1] = cell_starts[first + own[front]]
            for place in range(first, first + own[front]):
                homes[place], positions[place] = front, place - base
    return first_words, own, cell_ranges, homes, positions


@routine
def _slot_starts(parents: Indices, kept: Indices, own: Indices, shared: int) -> Indices:
    """Also adds the shared positions to `kept`."""
    starts, total = filled(len(parents) + 1, 0), 0
    for front in range(len(parents)):
        kept[front] += shared if parents[front] >= 0 else 1
        starts[front + 1] = total = total + kept[front] + own[front]
    if total >= 2**28:
        raise MemoryError
    return starts


@from_python
def _make(graph: Indices, tree: Indices, renamed: Any, shared: int, is_paired: bool) -> Indices:
    (front_starts, parents, _, leaves), node_starts = renamed, section(graph, IN_GRAPH.node_starts)
    starts, listed, word_cells, cells = _list_arcs(node_starts, tree, leaves, shared)
    placed = _place_words(node_starts, tree, renamed, word_cells, shared)
    first_words, own, cell_ranges, homes, local = placed
    kept = _count_borders(parents, homes, starts, listed)
    slot_starts = _slot_starts(parents, kept, own, shared)
    shape = parents, first_words, kept, slot_starts
    members, parent_slots, end_slots, rows = _fill_slots(
        shape, homes, local, starts, listed, shared
    )
    cell_slots = blank(2 * len(cells))
    for i in range(len(cell_slots)):
        cell_slots[i] = end_slots[2 * cells[i >> 1] + (i & 1)]
    figures, schedule = _schedule(front_starts, shape, shared, is_paired)
    for front in range(len(parents)):
        if cell_ranges[2 * front + 1] > cell_ranges[2 * front]:
            figures[LARGEST_WITH_ARCS] = max(figures[LARGEST_WITH_ARCS], kept[front] + own[front])
    if max(figures[BLOCK_ROOM], figures[FACTOR_ROOM]) >= 2**31:
        raise MemoryError
    child_starts, children = sort_by(parents + np.int32(1), len(parents) + 1)
    by_front = child_starts[1:], children, kept, slot_starts, members, parent_slots, cell_ranges
    by_word = cells, cell_slots, section(tree, IN_TREE.positions), homes, word_cells
    return pack((figures.astype(np.int32), front_starts) + schedule + by_front + by_word + rows)  # noqa: RUF005


def make_plan(graph: Indices, tree: Indices, shared: int, is_paired: bool) -> Indices:
    """A packed `Plan`. With `is_paired`, it is for the tree of `in_pairs`."""
    starts, parents = tree[tree[0] : tree[1]], tree[tree[1] : tree[2]]
    same = np.arange(len(parents), dtype=np.int32)
    renamed = in_pairs(starts, parents) if is_paired else (starts, parents, same, same)
    return _make(graph, tree, renamed, shared, is_paired)

"""Undirected graphs are often published with each edge listed from both of its ends."""

from __future__ import annotations

import numpy as np

from .cells import Floats, Integers, Mask
from .request import Request
from .table import Table


def without_mirrors(edges: Integers, scores: Floats, table: Table, request: Request) -> Integers:
    """The rows to keep, which of an edge and its mirror image is the earlier."""
    sources, targets = edges.T
    pairs = np.minimum(sources, targets) * (edges.max() + 1) + np.maximum(sources, targets)
    forward, rows = sources < targets, np.arange(len(edges))
    if request.mirrored == "parallel" or not (opposed := _opposed(pairs, forward)):
        return rows
    earlier, later = _twins(pairs, forward, scores)
    single = sources != targets
    single[earlier] = single[later] = False
    if clash := _opposed(pairs, forward, single):
        raise table.fault(
            clash[1],
            f"it reverses {table.place(clash[0])} but has another value, so the two cannot be "
            "merged. Pass --mirrored parallel to keep both as edges.",
        )
    if request.mirrored is None:
        if single.any():
            raise table.fault(
                opposed[1],
                f"it reverses {table.place(opposed[0])}, but {table.place(single.argmax())} has "
                "no reverse. Pass --mirrored merge to read each such pair as one edge, or "
                "--mirrored parallel to keep both.",
            )
        request.notes.append(
            f"every edge also appears reversed, so {len(later):,} pairs are read as one edge "
            "each. --mirrored parallel would keep both."
        )
    return np.delete(rows, later)


def _opposed(pairs: Integers, forward: Mask, among: Mask | bool = True) -> list[int]:
    """Two rows that join the same nodes in opposite directions, if there are any."""
    sides = np.sort((2 * pairs + forward)[np.broadcast_to(among, pairs.shape)])
    shared = sides[1:][(sides[1:] ^ sides[:-1]) == 1] // 2
    if not len(shared):
        return []
    same = among & (pairs == shared[0])
    return sorted(int(np.argmax(same & side)) for side in (forward, ~forward))


def _twins(pairs: Integers, forward: Mask, scores: Floats) -> tuple[Integers, Integers]:
    """Match rows one to one with rows of the same pair and score but the other direction."""
    order = np.lexsort((forward, scores, pairs))
    pairs, scores, forward = pairs[order], scores[order], forward[order]
    opens = np.append(True, (pairs[1:] != pairs[:-1]) | (scores[1:] != scores[:-1]))
    starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    # Each group has its backward rows first, so a forward row's twin is that many places back.
    backward = np.bincount(group[~forward], minlength=len(starts))[group]
    place = np.arange(len(order))
    matched = place[forward & (place - starts[group] < 2 * backward)]
    one, other = order[matched], order[matched - backward[matched]]
    return np.minimum(one, other), np.maximum(one, other)

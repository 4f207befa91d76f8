"""Why a graph has no tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

Indices = np.ndarray[Any, Any]
_MOST_NAMED = 12


class NoTreeError(ValueError):
    """A tree was asked of a graph that has none.

    `item` is the graph's index in the batch, and `nodes` lists the nodes at fault.

    >>> try:
    ...     SparseTrees([[0, 1]], [0], directed=True, root=0, num_nodes=3).argmax()
    ... except NoTreeError as error:
    ...     print(error.nodes)
    [2]
    """

    def __init__(self, message: str, item: tuple[int, ...] = (), nodes: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.item, self.nodes = item, list(nodes)


class _Arcs:
    def __init__(self, tails: Indices, tips: Indices, nodes: int) -> None:
        order = np.argsort(tails, kind="stable")
        self.tips, self.starts = tips[order], np.searchsorted(tails[order], np.arange(nodes + 1))

    def mark_reachable(self, start: int, seen: Indices) -> Indices:
        """Mark what `start` reaches without passing a node that is marked already."""
        stack, seen[start] = [start], True
        while stack:
            node = stack.pop()
            ahead = self.tips[self.starts[node] : self.starts[node + 1]]
            ahead = ahead[~seen[ahead]]
            seen[ahead] = True
            stack += ahead.tolist()
        return seen


def unreachable(heads: Indices, dependents: Indices, nodes: int, roots: list[int]) -> Indices:
    arcs, reached = _Arcs(heads, dependents, nodes), np.zeros(nodes, bool)
    for root in roots:
        arcs.mark_reachable(root, reached)
    return np.flatnonzero(~reached)


def sources(heads: Indices, dependents: Indices, nodes: int) -> Indices:
    """One node from each group that no arc enters from outside."""
    arcs = _Arcs(heads, dependents, nodes)
    candidates: Sequence[int] = range(nodes)
    # A search's start can be reached only from later starts, so the second pass goes backwards.
    for _ in range(2):
        seen, starts = np.zeros(nodes, bool), []
        for node in candidates:
            if not seen[node]:
                arcs.mark_reachable(node, seen)
                starts.append(node)
        candidates = starts[::-1]
    return np.sort(candidates)


def listed(nodes: Sequence[Any]) -> str:
    named = ", ".join(map(repr, nodes[:_MOST_NAMED]))
    more = f" and {len(nodes) - _MOST_NAMED} more" if len(nodes) > _MOST_NAMED else ""
    return f"node{'s' * (len(nodes) > 1)} {named}{more}"


def subject(item: tuple[int, ...]) -> str:
    return f"Batch item {item[0] if len(item) == 1 else item}" if item else "The graph"


def explain(allowed: Indices, single_root: bool, item: tuple[int, ...], root: str) -> NoTreeError:
    """The error for a graph whose arc h -> d exists where `allowed[h, d]`."""
    heads, dependents = np.nonzero(allowed)
    among_words = (heads > 0) & (dependents > 0)
    if faulty := unreachable(heads, dependents, len(allowed), [0]).tolist():
        cause = f"{root} cannot reach {listed(faulty)} through scores above -inf"
    else:
        faulty = sources(heads[among_words], dependents[among_words], len(allowed))[1:].tolist()
        cause = (
            f"only the root can head {listed(faulty)}, or the groups of words that they stand "
            "for, but single_root=True allows it one child"
        )
        if not single_root or len(faulty) < 2:
            faulty, cause = [], "every tree that its scores allow has crossing arcs"
    return NoTreeError(f"{subject(item)} has no tree: {cause}.", item, faulty)

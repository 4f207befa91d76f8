"""The distribution of `matrix_tree_theorem` by enumeration. It shares no code with the kernels.

>>> round(float(np.exp(brute_force(np.zeros((3, 3)), np.zeros(3)).lnz)))
9
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

Arcs = frozenset[tuple[int, int]]

MOST_WORDS = 8  # There are n^(n-1) trees: 2 million for 8 words, and 43 million for 9.


def is_arborescence(edges: Iterable[tuple[Hashable, Hashable]]) -> bool:
    """Whether these (head, dependent) pairs form one tree, directed away from its root.

    >>> is_arborescence([(0, 1), (1, 2)]), is_arborescence([(0, 1), (2, 1)])
    (True, False)
    """
    arcs = list(edges)
    head_of = {dependent: head for head, dependent in arcs}
    roots = {head for head, _ in arcs} - head_of.keys()
    if len(head_of) < len(arcs) or len(roots) != min(len(arcs), 1):
        return False
    attached = set(roots)
    for node in head_of:
        path = set()
        while node not in attached:
            if node in path:
                return False
            path.add(node)
            node = head_of[node]
        attached |= path
    return True


def enumerate_dtrees(n: int) -> Iterator[tuple[int, Arcs]]:
    """Every directed tree on the words 0 to n - 1, as its root and its (head, dependent) arcs.

    >>> sum(1 for _ in enumerate_dtrees(4))
    64
    """
    if not 0 <= n <= MOST_WORDS:
        raise ValueError(
            f"Enumeration takes from 0 to {MOST_WORDS} words, not {n}: n words have n^(n-1) trees. "
            "Use matrix_tree_theorem."
        )
    return (
        (_decode(code, n) for code in itertools.product(range(n), repeat=n - 1)) if n else iter(())
    )


def _decode(code: tuple[int, ...], n: int) -> tuple[int, Arcs]:
    """The tree of a Prüfer code, which lists the head of the lowest leaf as leaves are removed."""
    left, arcs = list(range(n)), []
    for position, head in enumerate(code):
        leaf = next(node for node in left if node not in code[position:])
        left.remove(leaf)
        arcs.append((head, leaf))
    return left[0], frozenset(arcs)


class brute_force:
    """All that `matrix_tree_theorem(A, r)` computes, and each tree's score and probability.

    Attributes:
        lnz: log Z.
        R: Each word's probability of being the root's child.
        M: Each arc's probability, as `M[head, dependent]`.
        P: Each tree's probability, by `(root, tree)`.
        scores: Each tree's score, by `(root, tree)`.

    >>> brute_force(np.zeros((2, 2)), np.log([3, 1])).R
    array([0.75, 0.25])
    """

    def __init__(self, A: Any, r: Any) -> None:
        self.A, self.r = np.array(A, dtype=float), np.array(r, dtype=float)
        if self.r.ndim != 1 or not self.r.size or self.A.shape != self.r.shape * 2:
            raise ValueError(
                f"A has shape {self.A.shape} and r has shape {self.r.shape}, "
                "but they must have shapes (n, n) and (n,) with n at least 1."
            )
        self.scores = {tree: self.score(*tree) for tree in self.domain()}
        best = float(np.max(list(self.scores.values())))
        shift = best if best != -math.inf else 0.0
        weights = {tree: math.exp(score - shift) for tree, score in self.scores.items()}
        total = math.fsum(weights.values())
        self.lnz = shift + math.log(total) if total else -math.inf
        self.P = {tree: weight / total if total else 0.0 for tree, weight in weights.items()}
        self.R, self.M = np.zeros_like(self.r), np.zeros_like(self.A)
        for (root, arcs), probability in self.P.items():
            self.R[root] += probability
            for arc in arcs:
                self.M[arc] += probability

    def domain(self) -> Iterator[tuple[int, Arcs]]:
        """Every `(root, tree)`."""
        return enumerate_dtrees(len(self.r))

    def score(self, root: int, tree: Iterable[tuple[int, int]]) -> float:
        return sum((float(self.A[arc]) for arc in sorted(tree)), float(self.r[root]))

    def lprob(self, root: int, tree: Iterable[tuple[int, int]]) -> float:
        score = self.score(root, tree)
        return score if score == -math.inf else score - self.lnz

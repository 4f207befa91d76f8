"""Projective trees in which each arc is scored with its neighbouring sibling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..backends.interface import Array
from .annotations import ArrayT, Integers, Lists, Scores
from .dense import DenseTrees
from .heads import node_numbers


class SiblingTrees(DenseTrees[ArrayT, ArrayT]):
    """Second-order projective trees (McDonald and Pereira, 2006).

    Args:
        scores: Of shape `(..., n+1, n+1, n+1)`. `scores[..., h, d, s]` scores d as the child of h
            that comes next after s, going outward from h on d's side. For the first child on a
            side, s is h. No other entry is read.
        single_root: Whether the root has exactly one child.
        lengths: The words in each graph, without the root.

    A tree is `heads`, as for `ProjectiveTrees`. Each word has one such part, so `marginals()`
    summed over its last axis gives the arcs' probabilities. Sums and the best tree cost O(n³).

    >>> scores = np.zeros((4, 4, 4))
    >>> scores[1, 3, 2] = 5  # Word 3 likes to follow word 2 as a child of word 1.
    >>> SiblingTrees(scores, single_root=True).argmax()
    array([-1,  0,  1,  1])
    """

    __slots__ = ()
    _PART_AXES = 3
    _SHAPE = "(..., n+1, n+1, n+1), with node 0 the root"

    def __init__(
        self, scores: Scores[ArrayT] | Lists, *, single_root: bool, lengths: Integers | None = None
    ) -> None:
        self._initialise(scores, "sibling", single_root, lengths)

    def _is_square(self, sides: Sequence[int]) -> bool:
        return sides[0] == sides[1] == sides[2] != 0

    def _live(self) -> Array:
        sibling = node_numbers(self._backend, self._nodes, self._scores)
        head, word = sibling[:, None, None], sibling[:, None]
        return super()._live() & (
            (head <= sibling) & (sibling < word) | (word < sibling) & (sibling <= head)
        )

    def _gains(self, marginals: Array) -> Array:
        return self._backend.xp.sum(marginals, axis=-1, keepdims=True)

    def _aligned(self, other: Any) -> Array:
        scores = other._scores if other._PART_AXES == 3 else other._scores[..., None]
        return self._backend.xp.broadcast_to(scores, self._scores.shape)

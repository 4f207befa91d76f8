"""Directed trees over a root and n words, with or without crossing arcs."""

from __future__ import annotations

from .annotations import ArrayT, Integers, Lists, Scores
from .dense import DenseTrees


class DirectedTrees(DenseTrees[ArrayT, ArrayT]):
    """All directed trees over a root and n words: non-projective dependency trees.

    Args:
        scores: Of shape `(..., n+1, n+1)`. `scores[..., h, d]` is the log-weight of the arc from
            head h to dependent d, and -inf forbids it. Node 0 is the root. The diagonal, column 0
            and padding are never read.
        single_root: Whether the root has exactly one child.
        lengths: The words in each graph, without the root. It broadcasts against `...`.

    A tree is an integer array `heads` of shape `(..., n+1)`, with -1 in slot 0 and in padding.
    Sums over trees cost O(n³), and the best tree O(n²).

    >>> trees = DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True)
    >>> round(float(np.exp(trees.log_prob(trees.argmax()))), 3)
    0.731
    """

    __slots__ = ()

    def __init__(
        self, scores: Scores[ArrayT] | Lists, *, single_root: bool, lengths: Integers | None = None
    ) -> None:
        self._initialise(scores, "directed", single_root, lengths)


class ProjectiveTrees(DenseTrees[ArrayT, ArrayT]):
    """The directed trees in which no arcs cross, with the root before the first word.

    The arguments are those of `DirectedTrees`. Sums over trees and the best tree cost O(n³).

    >>> round(float(np.exp(ProjectiveTrees(np.zeros((4, 4)), single_root=True).log_count())))
    7
    """

    __slots__ = ()

    def __init__(
        self, scores: Scores[ArrayT] | Lists, *, single_root: bool, lengths: Integers | None = None
    ) -> None:
        self._initialise(scores, "projective", single_root, lengths)

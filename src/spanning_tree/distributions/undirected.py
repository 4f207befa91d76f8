"""Undirected trees as directed ones.

Hanging a tree from node 0 gives each edge a direction, and that is a bijection with the directed
trees whose root is node 0 and may have many children. An edge is used if either of its arcs is.
"""

from __future__ import annotations

import math

import numpy as np

from ..backends.interface import Array
from . import arguments
from .annotations import ArrayT, Integers, Lists, Rng, Scores
from .base import formula
from .dense import DenseTrees
from .heads import node_numbers


class UndirectedTrees(DenseTrees[ArrayT, ArrayT]):
    """All spanning trees of an undirected graph on n nodes.

    Args:
        scores: Symmetric, of shape `(..., n, n)`. -inf means that there is no edge.
        lengths: The nodes in each graph. It broadcasts against `...`.

    An edge counts once, with the mean of its two entries, in scores and in any `f`. So the gradient
    of log Z by each entry is half the edge's probability. A tree is an array `heads` of shape
    `(..., n)`: each node's neighbour on the way to node 0.

    >>> UndirectedTrees(np.zeros((3, 3))).marginals().round(3)
    array([[0.   , 0.667, 0.667],
           [0.667, 0.   , 0.667],
           [0.667, 0.667, 0.   ]])
    """

    __slots__ = ()
    _SHAPE, _ROOT_NAME, _UNIT = "(..., n, n)", "node 0", "nodes"

    def __init__(self, scores: Scores[ArrayT] | Lists, *, lengths: Integers | None = None) -> None:
        self._initialise(scores, "directed", False, lengths)
        self._scores = self._symmetrised(arguments.rounding_of(self._backend, scores, self._scores))

    def _as_words(self, lengths: Array) -> Array:
        return self._backend.xp.where(lengths == 0, 0, lengths - 1)

    @formula
    def _symmetrised(self, rounding: tuple[float, float]) -> Array:
        backend, xp = self._backend, self._backend.xp
        scores, mean = backend.constant(self._scores), self._to_parts(self._scores)
        exact = backend.values(xp.all(scores == scores.mT))
        if exact is not None and exact:
            return mean

        # A sum of products rounds in proportion to its terms, for which a node's best edge stands.
        live = self._live() & xp.isfinite(scores)
        best = xp.max(xp.where(live, scores, -math.inf), axis=-2, keepdims=True)
        best = xp.where(xp.isfinite(best), xp.abs(best), 0.0)
        largest = xp.max(xp.where(live, xp.abs(scores), 0.0), axis=(-2, -1), keepdims=True)
        terms = xp.maximum(best, best.mT) + largest.clip(max=1)
        uneven = self._live() & arguments.differ(xp, scores, scores.mT, terms, rounding)
        seen = backend.values(uneven)
        if seen is not None and seen.any():
            *item, i, j = np.argwhere(seen | seen.swapaxes(-1, -2))[0].tolist()
            first, second = [*item, i, j], [*item, j, i]
            raise ValueError(
                f"scores{first} is {float(scores[tuple(first)])} but scores{second} is "
                f"{float(scores[tuple(second)])}. Undirected scores must be symmetric: pass "
                "(scores + scores.mT) / 2, or use DirectedTrees."
            )
        return self._marked(mean, uneven, math.nan)

    def _to_parts(self, values: Array) -> Array:
        half = self._backend.halved(values)  # First, so that two of the dtype's minimum can add.
        return half + half.mT

    @formula
    def _from_parts(self, values: Array, combine: str = "add") -> Array:
        constant, xp = self._backend.constant, self._backend.xp
        if combine == "maxima":
            return xp.maximum(values, values.mT)
        total = values + values.mT
        if combine == "add":
            return total
        return total - (constant(total).clip(min=1) - 1)  # Rounding alone can take a sum past 1.

    def _from_above(self, values: Array) -> Array:
        node = node_numbers(self._backend, self._nodes, self._scores)
        return self._backend.xp.where(node[:, None] < node, values, values.mT)

    def _log_marginals(self) -> Array:
        return self._from_above(self._call("log_edges")[0])

    def _gumbel_noise(self, rng: Rng) -> Array:
        return self._from_above(super()._gumbel_noise(rng))

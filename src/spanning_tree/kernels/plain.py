"""The recurrences that the kernels tune, in plain NumPy. The tests hold the kernels to these.

`weights[h, d]` is the weight of the arc from h to d, and node 0 is the root, which may have many
children. None of this guards against underflow.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]


def eliminate(weights: Floats, kept: int = 1) -> tuple[Floats, Floats]:
    """Remove the words from the last down to `kept`. Z is the product of all the pivots.

    Returns the pivots and the weights, in which a removed word's column is its chance of each head.
    """
    weights, pivots = weights.copy(), np.ones(len(weights))
    for k in range(len(weights) - 1, kept - 1, -1):
        pivots[k] = weights[:k, k].sum()
        weights[:k, k] /= pivots[k]
        weights[:k, :k] += np.outer(weights[:k, k], weights[k, :k])
    return pivots, weights


def gradient(weights: Floats) -> Floats:
    """The derivative of log Z by each weight, with no subtraction. Times the weight, a marginal."""
    nodes, result = len(weights), np.zeros_like(weights)
    if nodes == 2:
        result[0, 1] = 1 / weights[0, 1]
        return result
    halves = np.array_split(np.arange(1, nodes), 2)
    for half, others in (halves, halves[::-1]):
        order, kept = np.concatenate([[0], half, others]), 1 + len(half)
        reduced = eliminate(weights[np.ix_(order, order)], kept)[1]
        slopes = np.zeros((nodes, kept))
        slopes[:kept] = gradient(reduced[:kept, :kept])
        for k in range(kept, nodes):
            slopes[k] = reduced[:k, k] @ slopes[:k]
        result[np.ix_(order, half)] = slopes[:, 1:]
    return result


def resistances(weights: Floats) -> Floats:
    """Between all nodes of a graph with symmetric weights. Times the weight, an edge's marginal."""
    (pivots, chances), result = eliminate(weights), np.zeros_like(weights)
    for k in range(1, len(weights)):
        mean = chances[:k, k] @ result[:k, :k]
        result[k, :k] = result[:k, k] = 1 / pivots[k] + mean - mean @ chances[:k, k] / 2
    return result


def projective_weight(weights: Floats) -> Any:
    """Z of the projective trees. Both tables are indexed by a head and the other end of a span."""
    nodes = len(weights)
    complete, arc = np.eye(nodes, dtype=weights.dtype), np.zeros_like(weights)
    for width in range(1, nodes):
        for left, right in zip(range(nodes), range(width, nodes)):
            facing = complete[left, left:right] @ complete[right, left + 1 : right + 1]
            arc[left, right] = facing * weights[left, right]
            arc[right, left] = facing * weights[right, left]
            inner = slice(left + 1, right + 1)
            complete[left, right] = arc[left, inner] @ complete[inner, right]
            complete[right, left] = arc[right, left:right] @ complete[left:right, left]
    return complete[0, -1]

"""Resistances between any nodes, as the derivatives of log Z by edges that are added there."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...backends import Backend
from ...backends.interface import Array
from .edge_list import EdgeList

_OPEN = 2000.0  # A score this far from 0 is a break or a short circuit, whatever the dtype.
_MOST_SOURCES = 2000  # Each node that has added edges can widen every front by one.


def _groups(graph: EdgeList, pairs: Array) -> Iterator[Array]:
    """The pairs to take together. Those that are edges already cost nothing."""
    keys, known = (np.sort(each, axis=1) @ [graph.nodes, 1] for each in (pairs, graph.edges))
    counts = np.bincount(pairs.ravel(), minlength=graph.nodes)[pairs]
    sources = np.where(counts[:, 0] >= counts[:, 1], pairs[:, 0], pairs[:, 1])
    ranks = np.unique(np.where(np.isin(keys, known), -1, sources), return_inverse=True)[1]
    for group in range(ranks.max(initial=0) // _MOST_SOURCES + 1):
        yield np.flatnonzero(ranks // _MOST_SOURCES == group)


def resistances(
    backend: Backend, graph: EdgeList, scores: Array, pairs: Array, solve: Callable[..., Array]
) -> Array:
    """`solve(graph, scores)` gives the log of the resistance across each edge."""
    xp, device, edges = backend.xp, backend.device_of(scores), graph.edges

    def adopted(array: Array) -> Any:
        return backend.adopt(array, scores)

    is_required = adopted(np.isin(np.arange(len(edges)), graph.required))
    scores = xp.where(is_required, _OPEN, scores.clip(-_OPEN, _OPEN))
    if graph.mirrors is not None:
        edges = np.where((graph.kept_rows == np.arange(len(edges)))[:, None], edges, edges[:, :1])
    is_apart = graph.components[pairs[:, 0]] != graph.components[pairs[:, 1]]
    pairs = np.where(is_apart[:, None], pairs[:, :1], pairs)  # A loop's resistance is 0.
    logs, groups = [], list(_groups(graph, pairs))
    for group in groups:
        probed = EdgeList(np.vstack([edges, pairs[group]]), graph.nodes, False, True)
        probed.finish(None, False)
        probes = xp.full(
            (*scores.shape[:-1], len(group)), -_OPEN, dtype=scores.dtype, device=device
        )
        logs.append(solve(probed, xp.concat([scores, probes], axis=-1))[..., len(edges) :])
    joined = xp.concat(logs, axis=-1)[..., adopted(np.argsort(np.concatenate(groups)))]
    is_infinite = adopted(is_apart) | (joined > math.log(xp.finfo(scores.dtype).max))
    return xp.where(is_infinite, math.inf, xp.exp(xp.where(is_infinite, 0.0, joined)))

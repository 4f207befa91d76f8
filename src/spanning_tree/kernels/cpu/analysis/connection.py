"""What can be told about a list of edges before it is arranged."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..runtime.compilation import from_python
from ..simd.bridge import routine
from .packing import Indices, blank


@routine
def find(leaders: Any, node: int) -> int:
    """The representative of a node's set, halving the path to it on the way."""
    while leaders[node] != node:
        leaders[node] = leaders[leaders[node]]
        node = leaders[node]
    return node


@from_python
def connect(ends: Indices, nodes: int) -> tuple[Indices, Indices]:
    """Each node's component, in order of their least nodes, and whether each edge joined two."""
    leaders, joins, count = blank(nodes), np.empty(len(ends), np.bool_), 0
    for node in range(nodes):
        leaders[node] = node
    for edge in range(len(ends)):
        a, b = find(leaders, ends[edge, 0]), find(leaders, ends[edge, 1])
        leaders[max(a, b)], joins[edge] = min(a, b), a != b
    for node in range(nodes):
        is_least = leaders[node] == node
        leaders[node], count = count if is_least else leaders[leaders[node]], count + is_least
    return leaders, joins


@from_python
def glance(ends: Indices) -> tuple[int, int, bool]:
    """The least and the largest node, and False unless every edge may also appear reversed."""
    least, most, balance, links = 0, -1, 0, 0
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        least, most, links = min(least, min(a, b)), max(most, max(a, b)), links + (a != b)
        # An edge's reverse cancels it.
        balance += (a - b) * ((a + b) * 0x1E3779B97F4A7C15 >> 20 | 1)
    return least, most, balance == 0 and links > 0

"""The families of trees, as the kernels and backends see them.

A tree's score is the sum of the scores of its *parts*, one for each word: an arc, a labeled arc, an
arc with its neighbouring sibling, or an edge of a list.
"""

from __future__ import annotations

from typing import NamedTuple


class Family(NamedTuple):
    part_axes: int  # The trailing axes of the scores, which pick one part.
    parts: str  # The module of `cpu.parts` that walks over them.
    cpu: str  # The module of `cpu` that has its `Solver` and `Decoder`.
    gpu: str | None = None  # The module of `gpu` that has its kernels.
    labeled: bool = False  # Whether a tree is a pair of arrays.


FAMILIES = {
    "directed": Family(2, "arcs", "directed"),
    "labeled": Family(3, "labels", "directed", labeled=True),
    "projective": Family(2, "arcs", "projective.first_order"),
    "labeled projective": Family(3, "labels", "projective.first_order", labeled=True),
    "sibling": Family(3, "siblings", "projective.second_order"),
    "sparse directed": Family(1, "directed_edges", "sparse.directed"),
    "sparse undirected": Family(1, "undirected_edges", "sparse.undirected"),
}

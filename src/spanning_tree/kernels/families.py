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
    gpu: str | None = None  # The kernels of `gpu` that can sum over its trees.
    labeled: bool = False  # Whether a tree is a pair of arrays.
    summed: str | None = None  # The family of its arcs, each with its labels summed.


FAMILIES = {
    "directed": Family(2, "arcs", "directed", "directed"),
    "labeled": Family(3, "labels", "directed", "directed", labeled=True, summed="summed"),
    "summed": Family(2, "summed_labels", "directed", "directed"),
    "projective": Family(2, "arcs", "projective.first_order"),
    "labeled projective": Family(
        3, "labels", "projective.first_order", labeled=True, summed="summed projective"
    ),
    "summed projective": Family(2, "summed_labels", "projective.first_order"),
    "sibling": Family(3, "siblings", "projective.second_order"),
    "sparse directed": Family(1, "directed_edges", "sparse.directed"),
    "sparse undirected": Family(1, "undirected_edges", "sparse.undirected"),
}

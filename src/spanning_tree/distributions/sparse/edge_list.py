"""What a list of edges means: its components, its roots, its mirrored pairs and any conditions.

The kernels see the same edges under the same numbers. Directed trees with no fixed root get a new
root in each component, which has a single child and an arc to every node. Those arcs come last.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...backends import NUMPY, backend_of
from ...backends.interface import Array
from ...kernels.caching import cached_property
from ...kernels.cpu.analysis.connection import connect, glance
from ...kernels.cpu.analysis.skeleton import Skeleton
from ...kernels.cpu.runtime.capacity import require_memory
from .. import arguments

_NONE = np.empty(0, np.int64)
_MOST_NODES_AND_EDGES = 2**27


def on_host(name: str, value: Any) -> Array:
    """Integers of any library as a NumPy array. They describe the graph, so they must be known."""
    if (backend := backend_of(value)) is not NUMPY:
        value = backend.values(value, wait=True)
        if value is None:
            raise TypeError(
                f"{name} is being traced, but must be concrete. Build the SparseTrees outside the "
                "transform, and call with_scores inside it."
            )
    is_unordered = isinstance(value, (set, frozenset))
    return arguments.index_array(NUMPY, name, sorted(value) if is_unordered else value, None)


def check_indices(name: str, indices: Array, count: int, unit: str) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        first = np.argmax((indices < 0) | (indices >= count))
        raise ValueError(
            f"{arguments.position(name, first, indices.shape)} is {indices.flat[first]}, but the "
            f"{unit} are numbered from 0 to {count - 1}."
        )


class EdgeList:
    """It is hashed by identity, so that it can be static under `jit`."""

    names: Sequence[Hashable] | None = None
    source: Any = None  # The networkx graph that it came from.
    roots: Array | None = None  # For each component, if directed trees have fixed ones.
    mirrors: Array | None = None  # For each edge: its reverse, if a pair is one edge.
    required: Array = _NONE
    ruled_out: Array | None = None  # Booleans for the kernels' edges.

    def __init__(self, edges: Any, nodes: Any, directed: bool, forest: bool) -> None:
        edges = on_host("edges", edges)
        if edges.shape[1:] != (2,) and edges.shape != (0,):
            hint = " Pass edge_index.T." if edges.shape[:1] == (2,) else ""
            raise ValueError(f"edges has shape {edges.shape}, but must have shape (m, 2).{hint}")
        self.edges = edges = edges.reshape(-1, 2).copy()
        least, most, self.may_be_mirrored = glance(edges)
        self.nodes = arguments.count("The number of nodes", most + 1 if nodes is None else nodes, 1)
        if least < 0 or most >= self.nodes:
            check_indices("edges", edges, self.nodes, "nodes")
        require_memory(200 * self.nodes)
        if self.nodes + len(edges) > _MOST_NODES_AND_EDGES:
            raise ValueError(f"A graph can have at most {_MOST_NODES_AND_EDGES:,} nodes and edges.")
        self.directed, self.forest = directed, forest

    def changed(self, **attributes: Any) -> EdgeList:
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def name_of(self, node: Any) -> Hashable:
        return int(node) if self.names is None else self.names[node]

    @cached_property
    def components(self) -> Array:
        """Each node's, numbered in the order of their least nodes."""
        return connect(self.edges, self.nodes)[0]

    @property
    def component_count(self) -> int:
        """As the kernels see it. Without `forest`, a graph in pieces is one that has no tree."""
        return len(self.skeleton.roots)

    @property
    def tree_size(self) -> int:
        return self.nodes - self.component_count

    @property
    def is_rootless(self) -> bool:
        return self.directed and self.roots is None

    @cached_property
    def kept_rows(self) -> Array:
        """For each edge: the row that stands for it, which is the first of a mirrored pair."""
        rows = np.arange(len(self.edges))
        return rows if self.mirrors is None else np.minimum(rows, self.mirrors)

    def finish(self, root: Any, mirrored: bool | None) -> None:
        """The rest of the constructor, whose errors can use the `names`."""
        if mirrored and self.directed:
            raise ValueError("mirrored=True is for undirected graphs, but directed is True.")
        if mirrored or (mirrored is None and self.may_be_mirrored and not self.directed):
            self._pair_edges(is_asked=bool(mirrored))
        components = self.components if self.forest else np.zeros(self.nodes, np.int32)
        roots = np.zeros(1, np.int32)
        if self.forest:
            roots = np.unique(components, return_index=True)[1].astype(np.int32)
        if root is not None:
            self._fix_roots(on_host("root", root), components, roots)
        ends = self.edges
        if self.mirrors is not None:  # The second of a pair becomes a loop, which is in no tree.
            ends = np.where((self.kept_rows == np.arange(len(ends)))[:, None], ends, ends[:, :1])
        if self.is_rootless:
            root_arcs = np.stack([self.nodes + components, np.arange(self.nodes)], axis=1)
            added = np.arange(len(roots), dtype=np.int32)
            ends, roots = np.concatenate([ends, root_arcs]), added + np.int32(self.nodes)
            components = np.concatenate([components, added])
        self.skeleton = Skeleton(ends, components, roots, self.directed, int(self.is_rootless))

    def _fix_roots(self, given: Array, components: Array, roots: Array) -> None:
        check_indices("root", given, self.nodes, "nodes")
        if not self.directed:
            return
        given = np.unique(given)
        counts = np.bincount(components[given], minlength=len(roots))
        if (wrong := (counts > 1) | (counts == 0) & (np.bincount(components) > 1)).any():
            component = np.argmax(wrong)
            place = f" in the component of node {self.name_of(roots[component])!r}" * self.forest
            advice = "one in each component" if self.forest else "one, or pass forest=True"
            raise ValueError(f"root names {counts[component]} nodes{place}. Name {advice}.")
        roots[components[given]] = given
        self.roots = roots

    def _pair_edges(self, is_asked: bool) -> None:
        """Among parallel edges, the first one way goes with the first the other way, and so on."""
        tails, tips = self.edges.T
        keys = tails * self.nodes + tips, tips * self.nodes + tails
        forward, backward = (np.argsort(key, kind="stable") for key in keys)
        ours, theirs = keys[0][forward], keys[1][backward]
        if (differs := ours != theirs).any():
            place = np.argmax(differs)
            edge = (forward if ours[place] < theirs[place] else backward)[place]
            if is_asked:
                raise ValueError(
                    f"mirrored is True, but edge {edge}, {self.edges[edge].tolist()}, "
                    "has no reverse."
                )
        elif not is_asked:
            raise ValueError(
                "Every edge also appears reversed. Pass mirrored=True if such a pair is one edge, "
                "as in PyTorch Geometric, SNAP and STRING, or mirrored=False if it is two."
            )
        else:
            self.mirrors = np.empty_like(forward)
            self.mirrors[forward] = backward

    def has_same_trees(self, other: EdgeList) -> bool:
        """Whether the two differ in their conditions at most."""
        names = "nodes", "directed", "component_count", "edges", "roots", "mirrors"
        pairs = [(getattr(self, name), getattr(other, name)) for name in names]
        return all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in pairs)

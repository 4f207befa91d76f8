"""Lists of edges for the tests of `SparseTrees`, and their trees by enumeration."""

import itertools

import numpy as np
from libraries import require

from spanning_tree import SparseTrees

KINDS = {
    "undirected": {"directed": False, "root": None},
    "rooted": {"directed": True, "root": 2},
    "rootless": {"directed": True, "root": None},
}


def all_forests(edges, nodes, directed, root, count=1):
    """Every forest of `count` trees, as rows of edge indices."""
    nx = require("networkx")

    def is_forest(chosen):
        pairs, sets = edges[list(chosen)].tolist(), nx.utils.UnionFind()
        for u, v in pairs:
            if sets[u] == sets[v]:
                return False
            sets.union(u, v)
        entered = [v for _, v in pairs] + ([] if root is None else np.ravel(root).tolist())
        return not directed or len(set(entered)) == len(entered)

    found = list(filter(is_forest, itertools.combinations(range(len(edges)), nodes - count)))
    return np.array(found, int).reshape(len(found), nodes - count)


def indicators(trees, edges):
    return (trees[:, :, None] == np.arange(len(edges))).any(axis=1).astype(float)


def grid(*sides):
    node = np.arange(np.prod(sides)).reshape(sides)
    rows = [np.moveaxis(node, axis, 0) for axis in range(len(sides))]
    return np.concatenate([np.c_[row[:-1].ravel(), row[1:].ravel()] for row in rows])


def ring_with_chords(rng, nodes, chords, directed):
    ring = np.c_[np.arange(nodes), np.roll(np.arange(nodes), 1)]
    edges = np.r_[ring, rng.integers(0, nodes, (chords, 2))]
    return np.unique(edges if directed else np.sort(edges), axis=0)


def complete_graph(scores, root=0):
    edges = np.argwhere(~np.eye(len(scores), dtype=bool))
    return SparseTrees(edges, scores[tuple(edges.T)], directed=True, root=root), edges

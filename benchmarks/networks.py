"""Undirected graphs to time, each as its name and its edges."""

import numpy as np
import scipy.spatial

rng = np.random.default_rng(0)


def grid(*sides):
    node = np.arange(np.prod(sides)).reshape(sides)
    rows = [np.moveaxis(node, axis, 0) for axis in range(len(sides))]
    edges = np.concatenate([np.c_[row[:-1].ravel(), row[1:].ravel()] for row in rows])
    return f"{'×'.join(map(str, sides))} grid", edges


def triangulation(nodes):
    corners = np.sort(scipy.spatial.Delaunay(rng.random((nodes, 2))).simplices).astype(int)
    sides = np.r_[corners[:, :2], corners[:, 1:], corners[:, ::2]]
    return f"Delaunay, {nodes:,} nodes", np.c_[np.divmod(np.unique(sides @ [nodes, 1]), nodes)]


def social(nodes, friends=3):
    """Each node joins a few earlier ones, chosen by their degree."""
    ends = [0, 1]
    for node, fractions in enumerate(rng.random((nodes - 2, friends)).tolist(), start=2):
        for other in {ends[int(fraction * len(ends))] for fraction in fractions}:
            ends += [other, node]
    return f"Social, {nodes:,} nodes", np.reshape(ends, (-1, 2))

"""Where to draw a graph's nodes, in inches."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..extras import import_extra
from .canvas import Floats

_SPREADING_ROUNDS = 200


def layout(edges: NDArray[np.int64], room: Floats) -> Floats:
    """A point for each node, such that boxes of the sizes in `room` round them do not overlap."""
    networkx = import_extra("networkx", "plot")
    graph = networkx.empty_graph(len(room))
    graph.add_edges_from(edges[edges[:, 0] != edges[:, 1]].tolist())
    parts = sorted(map(sorted, networkx.connected_components(graph)), key=len, reverse=True)
    shapes = [_component(networkx.to_numpy_array(graph, part), room[part]) for part in parts]
    points = np.empty((len(room), 2))
    points[np.concatenate(parts)] = np.concatenate(_shelved(shapes, room.max(axis=0) + 0.2))
    return points


def _component(adjacency: Floats, room: Floats) -> Floats:
    if len(adjacency) == 1:
        return np.zeros((1, 2))
    points = _least_stress(_distances(adjacency))
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # The long way lies across.
    reach = 1.8 * points.std(axis=0) + 1e-9
    points = reach * np.tanh(points / reach)  # A few outliers would leave the corners empty.
    extent = np.ptp(points, axis=0)
    area = 5 * room.prod(axis=1).sum()
    points *= np.sqrt(area / (extent[0] * max(extent[1], extent[0] / 3)))
    return _spread(points, room)


def _distances(adjacency: Floats) -> Floats:
    """Shortest paths, with edges longer at nodes that have many, so that dense parts open out."""
    degrees = adjacency.sum(axis=0)
    lengths = adjacency * (degrees[:, None] + degrees - adjacency @ adjacency) ** 0.35
    return import_extra("scipy.sparse.csgraph", "plot").shortest_path(lengths, directed=False)


def _least_stress(distances: Floats) -> Floats:
    """Kamada and Kawai's layout. From classical scaling it ends sooner, and with fewer folds."""
    networkx = import_extra("networkx", "plot")
    squares = distances**2 - (distances**2).mean(axis=0)
    values, vectors = np.linalg.eigh(squares.mean(axis=1)[:, None] - squares)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]) / 2)
    start += np.random.default_rng(0).normal(0, 0.1, start.shape)  # Twins start at one point.
    by_node: dict[int, Any] = {u: dict(enumerate(row)) for u, row in enumerate(distances.tolist())}
    found = networkx.kamada_kawai_layout(
        networkx.empty_graph(len(start)), by_node, dict(enumerate(start))
    )
    return np.array(list(found.values()))


def _spread(points: Floats, room: Floats) -> Floats:
    """Push apart the nodes whose boxes overlap."""
    first, second = np.triu_indices(len(points), 1)
    near = (abs(points[first] - points[second]) < 5 * room.max(axis=0)).all(axis=1)
    first, second = first[near], second[near]
    needed = (room[first] + room[second]) / 2
    for _ in range(_SPREADING_ROUNDS):
        gaps = (points[first] - points[second]) / needed
        distances = np.linalg.norm(gaps, 4, axis=1, keepdims=True) + 1e-9  # A rounded box.
        pushes = 0.3 * needed * gaps * np.maximum(1 / distances - 1, 0)
        np.add.at(points, first, pushes)
        np.add.at(points, second, -pushes)
    return points


def _shelved(shapes: list[Floats], margin: Floats) -> list[Floats]:
    """The components side by side, in rows that make a figure a little wider than it is tall."""
    sizes = np.array([np.ptp(shape, axis=0) + margin for shape in shapes])
    width = max(sizes[:, 0].max(), 1.1 * np.sqrt(sizes.prod(axis=1).sum()))
    placed, left, top, height = [], 0.0, 0.0, 0.0
    for shape, size in zip(shapes, sizes):
        if left + size[0] > width:
            left, top, height = 0.0, top - height, 0.0
        placed.append(shape + np.array([left - shape[:, 0].min(), top - shape[:, 1].max()]))
        left, height = left + size[0], max(height, size[1])
    return placed

"""A picture of a sparse graph's marginals."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import SparseTrees
from . import labels
from .canvas import Floats, axes, on_host, patches, pyplot, shade
from .layout import layout

MOST_EDGES, MOST_NODES = 5000, 1000
_MOST_NAMES = 100
_ACCENT = "#d95f02"
_LARGEST_SIDE = 18  # Inches.


def require_drawable(trees: SparseTrees) -> None:
    """Raise if a graph is too large to draw.

    >>> require_drawable(SparseTrees([[0, 1]], [0], directed=False))
    """
    if len(trees.nodes) > MOST_NODES or len(trees.edges) > MOST_EDGES:
        raise ValueError(
            f"A picture holds at most {MOST_NODES} nodes and {MOST_EDGES} edges, but this graph "
            f"has {len(trees.nodes)} and {len(trees.edges)}."
        )


def graph(
    trees: SparseTrees,
    *,
    tree: Any = None,
    positions: Mapping[Hashable, Sequence[float]] | None = None,
    ax: Any = None,
) -> Any:
    """A graph whose edges are as dark and thick as they are probable, with `tree` picked out.

    `positions` gives each node's (x, y) by name.

    >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], [2, 1, 0], directed=False)
    >>> ax = graph(triangle, tree=triangle.argmax())
    """
    require_drawable(trees)
    edges, marginals, chosen = on_host(trees.edges), _marginals(trees), _chosen(trees, tree)
    names = list(map(labels.shortened, trees.nodes)) if len(trees.nodes) <= _MOST_NAMES else []
    font_size = 11 if len(names) <= 30 else 9
    room = np.full((len(trees.nodes), 2), 0.17)
    if names:
        room = labels.measure(names, font_size) / 72 * (0.9, 1) + (0.1, 0.17)
    if positions is None:
        points = layout(edges, room)
    else:
        points = np.array([positions[name] for name in trees.nodes], float)
    ax = axes(ax, *_figure_size(points, room, to_scale=positions is None))
    scale = 1 if len(trees.nodes) <= 30 else 0.7 if names else 0.5
    _draw_edges(ax, points, edges, marginals, chosen, trees.directed, scale)
    ax.scatter(*points.T, s=50 * scale**2, color="0.15", edgecolors="w", linewidths=0.6, zorder=3)
    ax.margins(0.03 if len(trees.nodes) > 30 else 0.08)
    ax.set_axis_off()
    _add_key(ax, tree is not None)
    if names:
        labels.write_names(ax, names, points, edges, marginals, font_size)
    return ax


def _marginals(trees: SparseTrees) -> Floats:
    marginals = on_host(trees.marginals())
    if marginals.ndim != 1:
        raise ValueError(
            f"The scores have shape {marginals.shape}, but a picture shows one row of them. "
            "Index the batch."
        )
    return marginals


def _chosen(trees: SparseTrees, tree: Any) -> NDArray[np.bool_]:
    indices = np.empty(0, int) if tree is None else on_host(tree)
    if indices.ndim != 1:
        raise ValueError(f"tree has shape {indices.shape}. Draw one tree at a time.")
    return np.isin(np.arange(len(trees.edges)), indices)


def _figure_size(points: Floats, room: Floats, to_scale: bool) -> tuple[float, float]:
    """Inches that fit the graph's own shape, with a strip below for the key."""
    size = np.ptp(points, axis=0) + 1e-9
    if not to_scale:
        size = np.maximum(size / size.max(), 0.25)
        size *= np.sqrt(8 * room.prod(axis=1).sum() / size.prod())
    size *= min(1, _LARGEST_SIDE / size.max())
    width, height = size + room.max(axis=0) + (0.5, 1)
    return max(width, 5), max(height, 3)


def _draw_edges(
    ax: Any,
    points: Floats,
    edges: NDArray[np.int64],
    marginals: Floats,
    chosen: NDArray[np.bool_],
    directed: bool,
    scale: float,
) -> None:
    twins: collections.Counter[frozenset[int]] = collections.Counter()
    for (u, v), chance, in_tree in zip(edges.tolist(), marginals, chosen):
        if u == v:
            continue
        count = twins[frozenset((u, v))] = twins[frozenset((u, v))] + 1
        bend = 0.2 * (count // 2) * (-1) ** count * (1 if u < v else -1)
        arrow = patches.FancyArrowPatch(
            *points[[u, v]],
            arrowstyle="-|>" if directed else "-",
            connectionstyle=f"arc3,rad={bend}",
            mutation_scale=14 * scale,
            shrinkB=5 * scale if directed else 2,
            color=_ACCENT if in_tree else shade(chance),
            linewidth=(0.8 + 3.2 * chance) * scale,
            zorder=1 + (chance + in_tree) / 2,  # Likely edges lie on top.
        )
        ax.add_artist(arrow)


def _add_key(ax: Any, has_tree: bool) -> None:
    shades = pyplot.matplotlib.colors.ListedColormap([shade(p) for p in np.linspace(0, 1, 64)])
    ax.figure.colorbar(
        pyplot.cm.ScalarMappable(cmap=shades),
        ax=ax,
        location="bottom",
        label="probability (the tree is in orange)" if has_tree else "probability",
        shrink=min(3 / (ax.bbox.width / ax.figure.dpi), 0.8),
        aspect=30,
        pad=0.04,
    )

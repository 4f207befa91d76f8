"""Names beside their nodes, each on the side where it hides least. Lengths are in points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..extras import import_extra
from .canvas import PLAIN_TEXT, Floats

_LONGEST = 30
_GAP = 5
_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)], float)
_ALONG_EDGE = np.linspace(0, 1, 40)[:, None, None]
_NAME_COST, _NODE_COST = 1000, 500  # Of covering one, against 1 for each point of a sure edge.


def shortened(name: object) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 9]}…{text[-8:]}"


def measure(names: Sequence[str], font_size: float) -> Floats:
    """Each name's width and height."""
    ruler = import_extra("matplotlib.textpath", "plot").text_to_path
    font = import_extra("matplotlib.font_manager", "plot").FontProperties(size=font_size)
    widths = [ruler.get_text_width_height_descent(name, font, False)[0] for name in names]
    return np.array([(width + 2, 1.2 * font_size) for width in widths])


def write_names(
    ax: Any,
    names: Sequence[str],
    points: Floats,
    edges: NDArray[np.int64],
    marginals: Floats,
    font_size: float,
) -> None:
    halo = import_extra("matplotlib.patheffects", "plot").withStroke(linewidth=2.5, foreground="w")
    style = {"ha": "center", "va": "center", "size": font_size, "path_effects": [halo], "zorder": 4}
    texts = [
        ax.annotate(name, point, (0, 0), textcoords="offset points", **style, **PLAIN_TEXT)
        for name, point in zip(names, points)
    ]
    sizes = measure(names, font_size)
    for _ in range(2):  # The axes shrink to make room for the names at the rim.
        ax.figure.draw_without_rendering()
        on_page = ax.transData.transform(points) * 72 / ax.figure.dpi
        for text, offset in zip(texts, _offsets(on_page, sizes, edges, marginals)):
            text.xyann = offset


def _offsets(points: Floats, sizes: Floats, edges: NDArray[np.int64], marginals: Floats) -> Floats:
    """From each node to the centre of its name."""
    gaps = _GAP * _SIDES / np.linalg.norm(_SIDES, axis=1, keepdims=True)
    choices = _SIDES * sizes[:, None] / 2 + gaps
    centres = points[:, None] + choices
    sources, targets = points[edges.T]
    ink = (sources + _ALONG_EDGE * (targets - sources)).reshape(-1, 2)
    worth = np.linalg.norm(targets - sources, axis=1) * (0.1 + marginals)
    amounts = np.tile(worth / len(_ALONG_EDGE), len(_ALONG_EDGE))
    fixed = [
        _within(around, ink, size / 2) @ amounts
        + _NODE_COST * _within(around, points, size / 2 + _GAP / 2).sum(axis=1)
        for around, size in zip(centres, sizes)
    ]
    chosen = np.argmin(fixed, axis=1)
    nodes = np.arange(len(points))
    for node in np.tile(nodes, 4):  # Later rounds let early names make way.
        covered = _within(centres[node], centres[nodes, chosen], (sizes + sizes[node]) / 2)
        chosen[node] = np.argmin(fixed[node] + _NAME_COST * covered[:, nodes != node].sum(axis=1))
    return choices[nodes, chosen]


def _within(centres: Floats, others: Floats, reach: Floats) -> NDArray[np.bool_]:
    """For each centre and each other point, whether it lies in the box of this reach."""
    return np.asarray((abs(centres[:, None] - others) < reach).all(axis=2))

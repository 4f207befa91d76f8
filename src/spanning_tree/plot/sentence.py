"""Pictures of one sentence's marginals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .canvas import COLOURS, PLAIN_TEXT, axes, on_host, patches, shade

MOST_WORDS = 300


def _sentence(marginals: Any, words: Sequence[str] | None) -> tuple[NDArray[Any], list[str]]:
    """One sentence's marginals without padding, and a label for each node."""
    matrix = on_host(marginals)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 2:
        raise ValueError(
            f"marginals has shape {matrix.shape}, but must be one sentence's, (n+1, n+1). "
            "Index the batch, and sum over any labels."
        )
    labels = ["ROOT", *map(str, range(1, len(matrix)) if words is None else words)]
    if len(labels) > min(len(matrix), MOST_WORDS + 1):
        most = min(len(matrix) - 1, MOST_WORDS)
        raise ValueError(f"There are {len(labels) - 1} words, but room for at most {most}.")
    if matrix[:, len(labels) :].any():
        raise ValueError(f"There are {len(labels) - 1} words, but the marginals are for more.")
    return matrix[: len(labels), : len(labels)], labels


def arcs(
    marginals: Any, words: Sequence[str] | None = None, *, threshold: float = 0.02, ax: Any = None
) -> Any:
    """An arc diagram, in which arcs of probability above `threshold` are shaded by it.

    `words` leaves out the root. Arcs that are in doubt are marked with their probability.

    >>> ax = arcs(DirectedTrees(np.zeros((3, 3)), single_root=True).marginals(), ["Birds", "sing"])
    """
    matrix, labels = _sentence(marginals, words)
    widths = np.array([max(len(label), 4) + 2.0 for label in labels])
    centres = np.cumsum(widths) - widths / 2
    shown = sorted(np.argwhere(matrix > threshold).tolist(), key=lambda arc: matrix[tuple(arc)])
    tallest = max((abs(head - word) for head, word in shown), default=1) ** 0.8
    ax = axes(ax, min(0.12 * widths.sum(), 100), 0.9 + 0.45 * tallest)
    for head, word in shown:
        chance, height = matrix[head, word], abs(head - word) ** 0.8
        # Arcs leave from beside a word's centre and arrive at it, so their ends stay apart.
        start, end = centres[head] + np.sign(word - head) * 0.9, centres[word]
        path = patches.Path(
            [(start, 0), (start, 4 / 3 * height), (end, 4 / 3 * height), (end, 0)], [1, 4, 4, 4]
        )
        style = {"color": shade(chance), "linewidth": 0.7 + 1.8 * chance, "mutation_scale": 12}
        ax.add_patch(patches.FancyArrowPatch(path=path, arrowstyle="-|>", **style))
        if chance < 0.995:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(
                (start + end) / 2,
                height,
                f"{chance:.2f}",
                size=8,
                ha="center",
                va="center",
                bbox=box,
            )
    for centre, label in zip(centres, labels):
        ax.text(centre, -0.15, label, size=12, ha="center", va="top", **PLAIN_TEXT)
    ax.set(xlim=(0, widths.sum()), ylim=(-0.8, tallest + 0.4))
    ax.set_axis_off()
    return ax


def heatmap(marginals: Any, words: Sequence[str] | None = None, *, ax: Any = None) -> Any:
    """The marginals as a grid, with a row for each head and a column for each dependent.

    >>> ax = heatmap(DirectedTrees(np.zeros((3, 3)), single_root=True).marginals())
    """
    matrix, labels = _sentence(marginals, words)
    side = min(2.5 + 0.25 * len(labels), 40)
    ax = axes(ax, side + 1, side)
    image = ax.imshow(matrix[:, 1:], cmap=COLOURS, vmin=0, vmax=1)
    ax.set_xticks(range(len(labels) - 1), labels[1:], rotation=90, **PLAIN_TEXT)
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set(xlabel="dependent", ylabel="head")
    ax.figure.colorbar(image, ax=ax, label="probability", shrink=0.8)
    return ax

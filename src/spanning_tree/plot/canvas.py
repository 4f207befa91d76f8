"""What the pictures share: figures, colours and saving."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends import backend_of
from ..extras import import_extra

pyplot = import_extra("matplotlib.pyplot", "plot")
patches = import_extra("matplotlib.patches", "plot")

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$5" is not mathematics.
COLOURS = "Blues"
Floats = NDArray[np.float64]


def axes(ax: Any, width: float, height: float) -> Any:
    return ax or pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def shade(probability: float) -> Any:
    return pyplot.get_cmap(COLOURS)(0.25 + 0.75 * float(probability))


def on_host(array: Any) -> NDArray[Any]:
    backend = backend_of(array)
    return np.asarray(backend.values(backend.constant(array), wait=True))


def save(ax: Any, path: Path | str) -> None:
    """Write the axes' figure, in the format that the file's extension names, and close it.

    >>> import tempfile
    >>> from spanning_tree.plot import heatmap
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(heatmap(np.eye(3, k=1)), f"{folder}/chain.png")
    """
    try:
        ax.figure.savefig(path, dpi=150)
    finally:
        pyplot.close(ax.figure)

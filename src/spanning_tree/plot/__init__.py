"""Pictures of marginals. Each function draws on `ax`, or on a new figure, and returns the axes."""

from .canvas import save
from .network import MOST_EDGES, MOST_NODES, graph, require_drawable
from .sentence import MOST_WORDS, arcs, heatmap

__all__ = [
    "MOST_EDGES",
    "MOST_NODES",
    "MOST_WORDS",
    "arcs",
    "graph",
    "heatmap",
    "require_drawable",
    "save",
]

"""Undirected trees of a sparse graph."""

from .best_forest import Decoder
from .given_trees import read_tree
from .ranking import Ranker
from .resistances import Solver
from .sampling import Sampler
from .walker import Walker

__all__ = ["Decoder", "Ranker", "Sampler", "Solver", "Walker", "read_tree"]

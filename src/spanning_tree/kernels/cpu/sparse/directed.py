"""Directed trees of a sparse graph."""

from ..trees.ranking import Partitioning as Ranker
from . import sampling
from .contraction import Decoder
from .given_trees import read_tree
from .outside import Solver as RelativeSolver
from .reverse_sweep import Solver
from .walker import Walker


class Sampler(sampling.Sampler):
    DIRECTED = True


__all__ = ["Decoder", "Ranker", "RelativeSolver", "Sampler", "Solver", "Walker", "read_tree"]

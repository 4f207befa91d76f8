"""Exact, fast probability distributions over spanning trees, for NumPy, PyTorch and JAX."""

from . import brute_force
from .distributions.directed import DirectedTrees, ProjectiveTrees
from .distributions.heads import is_projective, is_tree, to_adjacency
from .distributions.labeled import LabeledTree, LabeledTrees
from .distributions.no_tree import NoTreeError
from .distributions.siblings import SiblingTrees
from .distributions.sparse.trees import SparseTrees
from .distributions.undirected import UndirectedTrees
from .kernels.cpu.runtime.process import set_num_threads
from .matrix_tree import matrix_tree_theorem

__all__ = [
    "DirectedTrees",
    "LabeledTree",
    "LabeledTrees",
    "NoTreeError",
    "ProjectiveTrees",
    "SiblingTrees",
    "SparseTrees",
    "UndirectedTrees",
    "brute_force",
    "is_projective",
    "is_tree",
    "matrix_tree_theorem",
    "set_num_threads",
    "to_adjacency",
]

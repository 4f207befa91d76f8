"""Non-projective directed trees."""

import functools

from ..trees.checks import read_heads
from ..trees.ranking import Partitioning as Ranker
from .contraction import Decoder
from .sampling import Sampler
from .sequential import Racer
from .solver import Solver

IS_PROJECTIVE = False
read_tree = functools.partial(read_heads, projective=IS_PROJECTIVE)

__all__ = ["IS_PROJECTIVE", "Decoder", "Racer", "Ranker", "Sampler", "Solver", "read_tree"]

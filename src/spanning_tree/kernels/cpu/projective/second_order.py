"""McDonald and Pereira's (2006) grammar, in which a part is an arc with its previous sibling.

A head's first child has all between them under it. A later child faces the child before it.
"""

from .family import IS_PROJECTIVE, classes_for, read_tree
from .grammar import (
    COMPLETE_LEFT,
    COMPLETE_RIGHT,
    FACE,
    FACING,
    LEFT_ARC,
    LEFTWARD,
    RIGHT_ARC,
    RIGHTWARD,
    Item,
    Rule,
)

RULES = (
    FACE,
    Rule(RIGHT_ARC, lambda w: (0, 1), lambda w, s: (Item(LEFTWARD, w - 1, 1),)),
    Rule(
        RIGHT_ARC,
        lambda w: (1, w),
        lambda w, s: (Item(RIGHT_ARC, s), Item(FACING, w - s, s)),
        part=lambda w, s: s,
        adds_root_child=lambda w, words: True,
    ),
    Rule(
        LEFT_ARC, lambda w: (0, 1), lambda w, s: (Item(RIGHTWARD, w - 1),), part=lambda w, s: w - 1
    ),
    Rule(
        LEFT_ARC,
        lambda w: (1, w),
        lambda w, s: (Item(FACING, s), Item(LEFT_ARC, w - s, s)),
        part=lambda w, s: s - 1,
    ),
    COMPLETE_RIGHT,
    COMPLETE_LEFT,
)
Solver, Decoder, Ranker, Racer, Sampler = classes_for(RULES)

__all__ = ["IS_PROJECTIVE", "Decoder", "Racer", "Ranker", "Sampler", "Solver", "read_tree"]

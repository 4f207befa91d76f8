"""Eisner's (1996) grammar, in which a part is an arc."""

from .family import IS_PROJECTIVE, classes_for, read_tree
from .grammar import COMPLETE_LEFT, COMPLETE_RIGHT, FACE, FACING, LEFT_ARC, RIGHT_ARC, Item, Rule

RULES = (
    FACE,
    Rule(RIGHT_ARC, lambda w: (0, 1), lambda w, s: (Item(FACING, w),)),
    Rule(LEFT_ARC, lambda w: (0, 1), lambda w, s: (Item(FACING, w),)),
    # A root that is complete before the sentence ends would go on to a second child.
    COMPLETE_RIGHT._replace(adds_root_child=lambda w, words: w < words),
    COMPLETE_LEFT,
)
Solver, Decoder, Ranker, Racer, Sampler = classes_for(RULES)

__all__ = ["IS_PROJECTIVE", "Decoder", "Racer", "Ranker", "Sampler", "Solver", "read_tree"]

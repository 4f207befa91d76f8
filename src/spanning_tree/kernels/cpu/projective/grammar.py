"""The terms in which a family of projective trees states its chart.

An item covers the nodes from `start` to `start + width`. A complete item is a head at one end with
all its descendants on that side. An arc item is an arc between the two ends with all that is under
it. FACING is two complete items that face each other. The root is node 0, at the left, so no arc
may cross the root's own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

FACING, RIGHT_ARC, LEFT_ARC, RIGHTWARD, LEFTWARD, TABLES = range(6)  # In the order of filling.


class Item(NamedTuple):
    table: int
    width: Any
    shift: Any = 0  # How much later it starts than the item that it is a piece of.


class Rule(NamedTuple):
    """Some ways to build the items of one table, numbered by a `split`.

    A rule for an arc item also multiplies by the weight of a part of that arc.
    """

    table: int
    splits: Callable[[Any], tuple[Any, Any]]  # Their range, given the width.
    pieces: Callable[[Any, Any], tuple[Item, ...]]  # Given the width and the split.
    part: Callable[[Any, Any], Any] = lambda width, split: 0  # Its place among the arc's cells.
    # Whether it would give a single root a second child, given the width and the number of words.
    adds_root_child: Callable[[Any, Any], Any] = lambda width, words: False


FACE = Rule(
    FACING, lambda w: (0, w), lambda w, s: (Item(RIGHTWARD, s), Item(LEFTWARD, w - 1 - s, s + 1))
)
COMPLETE_RIGHT = Rule(
    RIGHTWARD, lambda w: (1, w + 1), lambda w, s: (Item(RIGHT_ARC, s), Item(RIGHTWARD, w - s, s))
)
COMPLETE_LEFT = Rule(
    LEFTWARD, lambda w: (0, w), lambda w, s: (Item(LEFTWARD, s), Item(LEFT_ARC, w - s, s))
)

"""Exact samples by Wilson's loop-erased walk (1996), with a budget of steps.

The walk is quickest, but circles a strong cycle for exponentially long. The tree that it ends with
is independent of how many steps it took. So a walk that runs out of steps can be thrown away, and
the sample drawn afresh by `insertion`, with no bias.

A single root child is drawn first, and is kept across that switch: how long the walk takes does
depend on it.
"""

from __future__ import annotations

from collections.abc import Callable

from ..randomness import uniform
from ..simd.control import Variable, repeat_while, span
from ..simd.memory import Pointer
from ..simd.vector import Vector

UNDECIDED = -1


def walk(
    tree: Pointer,
    trail: Pointer,
    nodes: Vector,
    steps: Vector,
    stream: Pointer,
    arc_at: Callable[[Vector, Vector], Vector],
    head_of: Callable[[Vector], Vector],
) -> Vector:
    """Give an arc to each word that is UNDECIDED, and say whether that took at most `steps`.

    `arc_at(word, fraction)` is the arc that lies this far through the word's weights.
    """
    left, node = Variable(steps), Variable(0)
    tree[0] = 0

    def goes_on() -> Vector:
        return (tree[node.value] == UNDECIDED) & (left.value > 0)

    for start in span(1, nodes):
        node.value = start
        with repeat_while(goes_on):
            # Overwriting a word's way out, when the walk comes back to it, erases the loop.
            trail[node.value] = arc = arc_at(node.value, uniform(stream))
            node.value, left.value = head_of(arc), left.value - 1
        node.value = start
        with repeat_while(goes_on):
            tree[node.value] = arc = trail[node.value]
            node.value = head_of(arc)
    return left.value > 0

"""Exact samples by Wilson's loop-erased walk (1996), with a budget of steps.

The walk is quickest, but circles a strong cycle for exponentially long. The tree that it ends with
is independent of how many steps it took. So a walk that runs out of steps can be thrown away, and
the sample drawn afresh by `insertion`, with no bias.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..runtime.call import Call, is_stopped
from ..simd.control import Variable, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.vector import Vector

UNDECIDED = -1
_STEPS_BETWEEN_LOOKS = 1 << 20


def walk(
    call: Call,
    room: tuple[Pointer, Pointer],
    nodes: Vector,
    steps: Vector,
    step: Callable[[Vector], Vector],
    head_of: Callable[[Vector], Vector],
    root_children: Any = None,
) -> tuple[Vector, Vector]:
    """Give an arc to each word of the tree that is UNDECIDED. `room` is that tree and a trail.

    `step(word)` draws one of a word's arcs by weight. Returns whether the tree is done and the
    steps that are left. It is not done if those ran out, or the root got too many children.
    """
    (tree, trail), left, node = room, Variable(steps), Variable(0)
    tree[0], places = 0, Variable(nodes if root_children is None else root_children)

    def goes_on() -> Vector:
        return (tree[node.value] == UNDECIDED) & (left.value > 0) & (places.value >= 0)

    for start in span(1, nodes):
        node.value = start
        with repeat_while(goes_on):
            # Overwriting a word's way out, when the walk comes back to it, erases the loop.
            trail[node.value] = arc = step(node.value)
            node.value, left.value = head_of(arc), left.value - 1
            with when(left.value % _STEPS_BETWEEN_LOOKS == 0), when(is_stopped(call)):
                left.value = 0
        node.value = start
        with repeat_while(goes_on):
            tree[node.value] = arc = trail[node.value]
            node.value = head_of(arc)
            places.value -= (node.value == 0).to("int64")
    return (left.value > 0) & (places.value >= 0), left.value

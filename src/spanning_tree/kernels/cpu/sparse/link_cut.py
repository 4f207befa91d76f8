"""A forest in which arcs come and go, and which says who descends from whom in O(log n).

These are the link-cut trees of Sleator and Tarjan (1983). Each path of the forest is a splay tree
whose leftmost node is the highest, and whose top points to the node that the path hangs from.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ..runtime.workspace import Arena
from ..simd.bridge import routine
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector

_LEFT, _RIGHT, _UP, _FIELDS = 0, 1, 2, 4
_NONE = -1


@dataclasses.dataclass(frozen=True)
class Forest(Staged):
    nodes: Pointer

    @staticmethod
    def lay_out(arena: Arena, count: Vector) -> Forest:
        return Forest(arena.take("int32", _FIELDS * count))

    def clear(self, count: Vector) -> None:
        self.nodes.fill(_FIELDS * count, _NONE)

    def link(self, word: Vector, head: Vector) -> None:
        """The word has no head, so it is the highest of its path."""
        _splay(self.nodes, word)
        self.nodes[_FIELDS * word + _UP] = head

    def cut(self, word: Vector) -> None:
        _cut(self.nodes, word)

    def is_below(self, node: Vector, word: Vector) -> Vector:
        """The word has no head."""
        return _highest(self.nodes, node) == word


@routine
def _side(nodes: Pointer, node: Any) -> Any:
    """Which child of its splay parent a node is, or _NONE if it is a top."""
    up = nodes[_FIELDS * node + _UP]
    if up == _NONE:
        return _NONE
    return (
        _LEFT
        if nodes[_FIELDS * up + _LEFT] == node
        else _RIGHT
        if nodes[_FIELDS * up + _RIGHT] == node
        else _NONE
    )


@routine
def _rotate(nodes: Pointer, node: Any, side: Any) -> None:
    up = nodes[_FIELDS * node + _UP]
    above, up_side = nodes[_FIELDS * up + _UP], _side(nodes, up)
    inner = nodes[_FIELDS * node + 1 - side]
    if up_side != _NONE:
        nodes[_FIELDS * above + up_side] = node
    if inner != _NONE:
        nodes[_FIELDS * inner + _UP] = up
    nodes[_FIELDS * up + side], nodes[_FIELDS * up + _UP] = inner, node
    nodes[_FIELDS * node + 1 - side], nodes[_FIELDS * node + _UP] = up, above


@routine
def _splay(nodes: Pointer, node: Any) -> None:
    side = _side(nodes, node)
    while side != _NONE:
        up = nodes[_FIELDS * node + _UP]
        up_side = _side(nodes, up)
        if up_side != _NONE:
            _rotate(nodes, up if up_side == side else node, side)
        _rotate(nodes, node, side if up_side == _NONE else up_side)
        side = _side(nodes, node)


@routine
def _expose(nodes: Pointer, node: Any) -> None:
    """Make one path of all from the node's root down to the node, with the node at its top."""
    below, current = _NONE, node
    while current != _NONE:
        _splay(nodes, current)
        nodes[_FIELDS * current + _RIGHT] = below
        below, current = current, nodes[_FIELDS * current + _UP]
    _splay(nodes, node)


@routine
def _cut(nodes: Pointer, word: Any) -> None:
    _expose(nodes, word)
    nodes[_FIELDS * nodes[_FIELDS * word + _LEFT] + _UP] = _NONE
    nodes[_FIELDS * word + _LEFT] = _NONE


@routine
def _highest(nodes: Pointer, node: Any) -> Any:
    _expose(nodes, node)
    while nodes[_FIELDS * node + _LEFT] != _NONE:
        node = nodes[_FIELDS * node + _LEFT]
    _splay(nodes, node)
    return node

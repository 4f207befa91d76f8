"""Reading a user's heads, and telling whether they are a tree of the family."""

from __future__ import annotations

from typing import Any

from ... import roles
from ...families import Family
from ...status import BAD_INPUT, FOUND, NO_TREE
from ..parts.dense import node_count
from ..runtime.call import Argument, Call
from ..runtime.parallel import in_parallel
from ..simd.control import Variable, choose, outlined, repeat_while, span
from ..simd.memory import Pointer
from ..simd.vector import Vector, maximum, minimum, where
from ..task import Rung, Task, algorithms_of


@outlined
def _leads_to_root(heads: Pointer, nodes: Vector, single_root: Vector, seen: Pointer) -> Vector:
    root_children, has_cycle = Variable(0), Variable(False)
    seen.clear(nodes)
    seen[0] = -1
    for start in span(1, nodes):
        root_children.value += (heads[start] == 0).to("int64")
        word = Variable(start)
        with repeat_while(lambda: seen[word.value] == 0):
            seen[word.value], word.value = start, heads[word.value]
        has_cycle.value |= seen[word.value] == start
    return ~has_cycle.value & ~(single_root & (root_children.value > 1))


@outlined
def _crosses(heads: Pointer, nodes: Vector) -> Vector:
    """Whether some word under an arc has its head outside that arc."""
    crosses = Variable(False)
    for word in span(1, nodes):
        left, right = minimum(word, heads[word]), maximum(word, heads[word])
        for under in span(left + 1, right):
            crosses.value |= (heads[under] < left) | (heads[under] > right)
    return crosses.value


def _read(
    row: Argument, item: Vector, number: Any, nodes: Vector, limit: Vector, target: Pointer
) -> Any:
    """Copy each word's number. Returns how many are -1, and whether any is out of range."""
    unknown, is_wrong, step = Variable(0), Variable(False), row.strides[row.rank - 1]
    start = row.integers(item, number)
    for word in span(1, nodes):
        target[word] = value = start.moved(word * step).load()
        unknown.value += (value == -1).to("int64")
        is_wrong.value |= (value < -1) | (value >= limit)
    return unknown.value, is_wrong.value


def _is_tree(call: Call, heads: Pointer, nodes: Vector, projective: bool) -> Vector:
    is_tree = _leads_to_root(heads, nodes, call.program.single_root != 0, heads + 2 * nodes)
    return is_tree & ~_crosses(heads, nodes) if projective else is_tree


def read_heads(parts: Any, number: Vector, tree: Pointer, projective: bool) -> Vector:
    """Put a given tree's heads and then its labels in `tree`, which has room for three rows.

    A row of nothing but -1 is how ranking and sampling say that the trees ran out.
    """
    call, nodes, item = parts.call, parts.nodes, parts.item
    unknown, is_wrong = _read(call[roles.GIVEN_TREE], item, number, nodes, nodes, tree)
    expected = nodes - 1
    if parts.SHARES_CELLS:
        labels = _read(
            call[roles.GIVEN_LABELS], item, number, nodes, call[roles.SCORES].shape[3], tree + nodes
        )
        unknown, is_wrong, expected = unknown + labels[0], is_wrong | labels[1], 2 * expected
    is_bad = is_wrong | (unknown > 0) & (unknown < expected)
    is_tree = choose(
        is_wrong | (unknown > 0), lambda: False, lambda: _is_tree(call, tree, nodes, projective)
    )
    return where(is_bad, BAD_INPUT, where(is_tree, FOUND, NO_TREE))


class IsTree(Task):
    """Its first input is heads, and its status is 1 for a tree."""

    @staticmethod
    def kernel(bundle: Any, family: Family, rung: Rung, address: Vector) -> None:
        def check(item: Vector, heads: Pointer, call: Call) -> None:
            nodes = node_count(call, item)
            unknown, is_wrong = _read(call[roles.SCORES], item, 0, nodes, nodes, heads)
            is_tree = choose(
                is_wrong | (unknown > 0) | (nodes < 0),
                lambda: False,
                lambda: _is_tree(call, heads, nodes, algorithms_of(family).IS_PROJECTIVE),
            )
            call[roles.STATUS].integers(item).store(is_tree.to("int64"))

        call = Call(Pointer.at(address, "int64"))
        count, width = (call[roles.SCORES].shape[axis] for axis in range(2))
        cost = (count * width).to("float64") * 10
        in_parallel(
            call,
            count,
            cost,
            check,
            (call,),
            lambda a, call: a.take("int64", 3 * call[roles.SCORES].shape[1]),
        )

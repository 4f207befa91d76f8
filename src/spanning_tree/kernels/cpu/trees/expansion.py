"""What the dense and the sparse search for a best tree have in common."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from ..runtime.workspace import Arena
from ..simd.control import Variable, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.staging import Staged
from ..simd.vector import Vector, where


@dataclasses.dataclass(frozen=True)
class Contracted(Staged):
    """For each component, first the nodes and then the cycles: its arc in, and what it joined."""

    arcs: Pointer
    dependents: Pointer
    parents: Pointer

    @staticmethod
    def lay_out(arena: Arena, nodes: Vector) -> Contracted:
        return Contracted(*(arena.take("int64", 2 * nodes) for _ in range(3)))

    def choose(self, component: Vector, dependent: Vector, arc: Vector) -> None:
        self.arcs[component], self.dependents[component] = arc, dependent

    def expand(self, components: Vector, tree: Pointer) -> None:
        """From the outermost component in, keep each chosen arc and drop those it displaces."""
        for component in span(components - 1, 0, -1):
            with when(self.arcs[component] >= 0):
                inner = Variable(self.dependents[component])
                tree[inner.value] = self.arcs[component]
                with repeat_while(lambda: inner.value != component):
                    self.arcs[inner.value], inner.value = -1, self.parents[inner.value]

    def unless_tied(
        self,
        components: Vector,
        nodes: Vector,
        tree: Pointer,
        room: Pointer,
        loss: Vector,
        changed: Vector,
    ) -> tuple[Vector, Vector]:
        """An exchange's loss holds for the tree that the contraction finds. Any other is a tie."""
        self.expand(components, room)
        differing = Variable(0)
        for word in span(1, nodes):
            differing.value = where(room[word] != tree[word], word, differing.value)
        return where(differing.value > 0, 0.0, loss), where(
            differing.value > 0, differing.value, changed
        )


@dataclasses.dataclass(frozen=True)
class Descent(Staged):
    """A tree's nodes, numbered so that each subtree is a range."""

    order: Pointer
    sizes: Pointer
    waiting: Pointer
    leaves_first: Pointer

    @staticmethod
    def lay_out(arena: Arena, nodes: Vector) -> Descent:
        return Descent(*(arena.take("int64", nodes) for _ in range(4)))

    def is_below(self, order: Vector, word: Vector) -> Vector:
        """Whether the nodes with these numbers are the word or its descendants."""
        return (order >= self.order[word]) & (order < self.order[word] + self.sizes[word])

    def number(
        self, tree: Pointer, nodes: Vector, head_of: Callable[[Any], Any] = lambda arc: arc
    ) -> None:
        sizes, waiting, count, node = self.sizes, self.waiting, Variable(0), Variable(0)
        sizes.fill(nodes, 1)
        waiting.clear(nodes)
        for word in span(1, nodes):
            waiting[head_of(tree[word])] += 1
        for word in span(1, nodes):
            node.value = word
            with repeat_while(lambda: (node.value > 0) & (waiting[node.value] == 0)):
                self.leaves_first[count.value], waiting[node.value] = node.value, -1
                head, count.value = head_of(tree[node.value]), count.value + 1
                sizes[head] += sizes[node.value]
                waiting[head] -= 1
                node.value = head

        next_free = waiting
        self.order[0], next_free[0] = 0, 1
        for position in span(count.value - 1, -1, -1):
            word = self.leaves_first[position]
            head = head_of(tree[word])
            self.order[word], next_free[word] = next_free[head], next_free[head] + 1
            next_free[head] += sizes[word]

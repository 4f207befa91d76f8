"""Exact samples from one elimination, at a cost that does not depend on the weights.

Put the removed words back one at a time, keeping a tree of the graph as it was at that stage. Each
of its arcs is a sum: the direct arc, and a detour through each word that was removed earlier. When
an arc is made, one term of its sum is drawn. If that is the detour through k, the arc is *lifted*
to k when k comes back. Then k takes a head, by weight, among the nodes that do not descend from it.

This is exact because Z is linear in each word's weights. Summing over k's head, the weight of the
other words' heads is the sum over trees of the smaller graph of the terms that they stand for.

With a single root child, k takes the root just when the root's arc was lifted to it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..randomness import uniform
from ..runtime.workspace import Arena
from ..simd.control import Variable, choose, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.numbers import Number, NumberType
from ..simd.staging import Staged
from ..simd.vector import Vector, index, where

DIRECT = _NONE = -1
_TRIES = 3  # Of a head that turns out to be a descendant, before all heads are tested.


class Scan:
    """Finds the option that lies this `fraction` of the way through the weights."""

    def __init__(self, fraction: Vector, whole: Number) -> None:
        self._inverse = whole.normalised().reciprocal()
        self.left, self.choice = Variable(fraction), Variable(_NONE)

    def consider(self, option: Vector, weight: Number) -> None:
        share = (weight * self._inverse).rounded()
        self.choice.value = where((self.left.value >= 0) & (share > 0), option, self.choice.value)
        self.left.value -= share


def pick(
    options: Callable[[], Iterator[tuple[Vector, Number]]],
    numbers: NumberType,
    fraction: Vector,
    whole: Any = None,
) -> Vector:
    """The choice of a `Scan`. `whole` is the sum of the weights, if that is known."""
    if whole is None:
        summed = Variable(numbers.of(0))
        for _, weight in options():
            summed.value += weight
        whole = summed.value
    scan = Scan(fraction, whole)
    for option, weight in options():
        scan.consider(option, weight)
    return scan.choice.value


@dataclasses.dataclass(frozen=True)
class Insertion(Staged):
    """Node 0 is the root, and the words come back in the order of their numbers.

    The methods take `factors`, which has the result of the elimination:
    `heads(k)` gives each head of k with its chance, and `draw_detour(d, h, fraction)` a term of an
    arc's sum. `forest` has `link(word, head)`, `cut(word)` and `is_below(node, word)`.
    """

    heads: Pointer
    first_lifted: Pointer  # For each word: a list of those whose arcs are to be lifted to it.
    next_lifted: Pointer
    barred_for: Pointer  # For each node: the last word that it was found to descend from.

    @staticmethod
    def lay_out(arena: Arena, nodes: Vector) -> Insertion:
        return Insertion(*(arena.take("int64", nodes) for _ in range(4)))

    def _attach(
        self,
        factors: Any,
        forest: Any,
        word: Vector,
        head: Vector,
        streams: tuple[Pointer, Pointer],
    ) -> None:
        # The root's arc has a stream of its own, so that `root_child` can foretell its fate.
        via = factors.draw_detour(
            word, head, uniform(where(factors.single_root & (head == 0), *streams[::-1]))
        )
        self.heads[word] = head
        forest.link(word, head)
        with when(via != DIRECT):
            self.next_lifted[word], self.first_lifted[via] = self.first_lifted[via], word

    def _draw_head(
        self, factors: Any, forest: Any, k: Vector, is_leaf: Vector, stream: Pointer
    ) -> Vector:
        def options() -> Iterator[tuple[Vector, Number]]:
            for head, chance in factors.heads(k):
                is_barred = (self.barred_for[head] == k) | factors.single_root & (head == 0)
                yield head, where(is_barred, chance.zero(), chance)

        choice, tries = Variable(_NONE), Variable(0)
        with repeat_while(lambda: (choice.value == _NONE) & (tries.value <= _TRIES)):
            with when(tries.value == _TRIES):
                for head, chance in options():
                    with when(~chance.is_zero()), when(forest.is_below(head, k)):
                        self.barred_for[head] = k
            head = pick(options, factors.numbers, uniform(stream))
            is_barred = choose(
                is_leaf | (head == _NONE), lambda: False, lambda: forest.is_below(head, k)
            )
            with when(is_barred):
                self.barred_for[head] = k
            choice.value, tries.value = where(is_barred, _NONE, head), tries.value + 1
        return where(choice.value == _NONE, 0, choice.value)

    def draw(
        self, factors: Any, forest: Any, nodes: Vector, streams: tuple[Pointer, Pointer]
    ) -> None:
        """Fill in `heads`. The second stream is that of `root_child`."""
        self.first_lifted.fill(nodes, _NONE)
        self.barred_for.fill(nodes, _NONE)
        for k in span(1, nodes):
            word, takes_root = Variable(self.first_lifted[k]), Variable(k == 1)
            is_leaf, is_done = word.value == _NONE, Variable(False)
            with repeat_while(lambda: ~is_done.value):
                is_done.value = word.value == _NONE
                dependent, head = Variable(k), Variable(k)
                with when(~is_done.value):
                    dependent.value, word.value = word.value, self.next_lifted[word.value]
                    takes_root.value |= factors.single_root & (self.heads[dependent.value] == 0)
                    forest.cut(dependent.value)
                with when(is_done.value):
                    head.value = choose(
                        takes_root.value,
                        lambda: 0,
                        lambda: self._draw_head(factors, forest, k, is_leaf, streams[0]),
                    )
                self._attach(factors, forest, dependent.value, head.value, streams)


def root_child(factors: Any, stream: Pointer) -> Vector:
    """The single root child that `Insertion.draw` would end with, given this stream."""
    child, via = Variable(1), Variable(1)
    with repeat_while(lambda: via.value != DIRECT):
        child.value = via.value
        via.value = factors.draw_detour(child.value, index(0), uniform(stream))
    return child.value

"""A request with its arrays, and the means to make other requests on the same graphs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import array_api_compat

from .. import roles
from ..operations import STRUCTURES, Request
from ..roles import Role

Array: TypeAlias = Any


class Library(NamedTuple):
    xp: Any
    run: Callable[[Request, Sequence[Array]], Sequence[Array]]
    # Given two matrices of indices and values, and a width: each row's sum at each index.
    sum_by_index: Callable[[Array, Array, int], Array]


class Job:
    def __init__(self, library: Library, request: Request, arrays: Sequence[Array]) -> None:
        self.library, self.xp, self.request = library, library.xp, request
        self.arrays: dict[Role, Array] = dict(zip(request.inputs, arrays))
        self.scores = arrays[0]
        self.structure = self.given(*STRUCTURES[request.structure])
        self.directions = self.given(*roles.DIRECTIONS)
        self.batch = tuple(self.scores.shape[: -request.own_axes])
        self.nodes = self.scores.shape[-request.own_axes]

    def given(self, *listed: Role) -> list[Array]:
        """The arrays of those of these roles that the request has."""
        return [self.arrays[role] for role in listed if role in self.arrays]

    def run(self, scores: Array, *more: Array, **changes: Any) -> list[Array]:
        """Run the request with some of its fields changed, and other arrays after the lengths."""
        request = self.request._replace(**changes)
        return list(self.library.run(request, (scores, *self.structure, *more)))

    def total(self, per_part: Array) -> Array:
        return self.xp.sum(per_part, axis=tuple(range(-self.request.own_axes, 0)))

    def like(self, per_item: Array, array: Array) -> Array:
        """One number for each item, with as many axes as an array that it is to go with."""
        return self.xp.reshape(per_item, self.batch + (1,) * (array.ndim - len(self.batch)))

    def support(self, scores: Array) -> Array:
        """Scores with the same trees and the same faults, under which every tree scores 0."""
        return self.xp.where(self.xp.isfinite(scores), 0.0, scores)

    def node_numbers(self) -> Array:
        return self.xp.arange(self.nodes, device=array_api_compat.device(self.scores))

    def last_word(self, heads: Array) -> Any:
        return self.like(self.structure[0], heads) if self.structure else self.nodes - 1

    def is_word(self, heads: Array) -> Array:
        return (self.node_numbers() > 0) & (self.node_numbers() <= self.last_word(heads))

    def flat_index(self, shape: Sequence[int], heads: Array, labels: Array | None = None) -> Array:
        """Where each word's arc, or its labeled arc, is in one item of an array of this shape."""
        index = heads.clip(0, self.nodes - 1) * self.nodes + self.node_numbers()
        index = index if labels is None else index * shape[-1] + labels.clip(0, shape[-1] - 1)
        return self.by_item(index)

    def by_item(self, array: Array) -> Array:
        size = math.prod(array.shape[len(self.batch) :])
        return self.xp.reshape(array, (math.prod(self.batch), size))

    def at(self, array: Array, heads: Array, labels: Array | None = None) -> Array:
        """An array's entry for each word of some trees. Any index out of range gets some entry."""
        index = self.flat_index(array.shape, heads, labels)
        entries = self.xp.take_along_axis(self.by_item(array), index, axis=1)
        return self.xp.reshape(entries, heads.shape)

    def over_trees(self, array: Array) -> Array:
        """The sum of an array over the parts of each given tree."""
        tree = self.given(roles.GIVEN_TREE, roles.GIVEN_LABELS)
        return self.xp.sum(
            self.xp.where(self.is_word(tree[0]), self.at(array, *tree), 0.0), axis=-1
        )

    def times(self, factor: Array, array: Array) -> Array:
        """The product, in which a factor of 0 prevails over NaN and infinities."""
        return self.xp.where(factor == 0, 0.0, factor * array)

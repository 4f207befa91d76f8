"""What every family has that gives trees: the best, the k best and samples."""

from __future__ import annotations

import abc
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..backends.batching import with_axis_first
from ..backends.interface import Array
from ..kernels.status import BAD_INPUT
from . import arguments
from .annotations import ArrayT, Rng, SampleShape, TreeT
from .base import Parts, TreeSums, formula


class TreeDistribution(TreeSums[ArrayT, TreeT]):
    """With `strict=False`, a graph that has no tree gets a row of -1 instead of an error."""

    __slots__ = ()

    @abc.abstractmethod
    def _tree(self, parts: Parts) -> TreeT:
        """A tree from the kernels, as the user sees it."""

    @abc.abstractmethod
    def _failure(self, item: tuple[int, ...], status: int) -> Exception:
        """Why a graph gave no tree."""

    @abc.abstractmethod
    def _has_one_empty_tree(self) -> Array:
        """Whether each graph's only tree has no arcs, and so looks just like running out."""

    def _require_trees(self, statuses: Array, strict: bool) -> None:
        """Raise for the first graph that failed, if the values can be seen."""
        strict, seen = arguments.flag("strict", strict), self._backend.values(statuses, wait=True)
        if seen is None or not np.count_nonzero(seen):
            return
        by_item = seen.reshape(*self.batch_shape, -1).max(axis=-1)
        failed = by_item != 0 if strict else by_item == BAD_INPUT
        if failed.any():
            item = tuple(map(int, np.unravel_index(np.argmax(failed), failed.shape)))
            raise self._failure(item, int(by_item[item]))

    def _seeds(self, rng: Rng) -> Array:
        return arguments.seeds(self._backend, rng, self.batch_shape, self._scores)

    def _with_leading(self, shape: tuple[int, ...], results: Sequence[Array]) -> list[Array]:
        """The kernels give several trees for each graph after the batch axes. Put them before."""
        xp, batch = self._backend.xp, self.batch_shape
        moved = [with_axis_first(xp, result, len(batch))[: math.prod(shape)] for result in results]
        return [xp.reshape(result, (*shape, *result.shape[1:])) for result in moved]

    def argmax(self, *, strict: bool = True) -> TreeT:
        """The best tree. Ties are broken the same way on every run.

        >>> DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True).argmax()
        array([-1,  0,  1])
        """
        *parts, statuses = self._call("best_tree")
        self._require_trees(statuses, strict)
        return self._tree(parts)

    def _gains(self, marginals: Array) -> Array:
        """What each part adds to the expected number of correct arcs."""
        return self._to_parts(self._from_parts(marginals))

    @formula
    def mbr(self, *, strict: bool = True) -> TreeT:
        """The tree of the support with the most expected correct arcs (minimum Bayes risk).

        >>> DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True).mbr()
        array([-1,  0,  1])
        """
        gains = self._gains(self._constant()._call("log_partition", form="gradient")[0])
        gains = self._backend.xp.where(self._scores == -math.inf, -math.inf, gains)
        *parts, statuses = self._with_scores(gains)._call("best_tree")
        self._require_trees(statuses, strict)
        return self._tree(parts)

    @formula
    def top_k(self, k: int, *, strict: bool = True) -> tuple[TreeT, ArrayT]:
        """The `k` best trees and their scores, exactly and best first, along a new leading axis.

        Where the trees run out, they are rows of -1 and their scores are -inf.

        >>> trees = DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True)
        >>> heads, scores = trees.top_k(3)
        >>> heads.tolist(), scores.tolist()
        ([[-1, 0, 1], [-1, 2, 0], [-1, -1, -1]], [6.0, 5.0, -inf])
        """
        xp, k = self._backend.xp, arguments.count("k", k)
        *parts, statuses = self._call("top_k", tree_count=max(k, 1))
        self._require_trees(statuses, strict)
        parts = self._with_leading((k,), parts)
        scores = self._unless_repeated(self._on_trees("score", parts))
        # Ranks are decided in float64. Rounding these sums must not put near ties out of order.
        fixed = self._backend.constant(scores)
        rounding = -xp.sort(-fixed, axis=0) - fixed
        return self._tree(parts), scores + xp.where(xp.isfinite(rounding), rounding, 0.0)

    def _unless_repeated(self, logs: Array) -> Array:
        """A logarithm for each of some distinct trees, but -inf for a second empty tree."""
        xp = self._backend.xp
        rank = xp.arange(logs.shape[0], device=self._backend.device_of(logs))
        is_later = xp.reshape(rank > 0, (logs.shape[0],) + (1,) * (logs.ndim - 1))
        return xp.where(is_later & self._has_one_empty_tree(), -math.inf, logs)

    def ranked(self, *, strict: bool = True) -> Iterator[tuple[TreeT, ArrayT]]:
        """Every tree of one graph with its score, best first, found only as they are asked for.

        >>> trees = DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True)
        >>> [(heads.tolist(), float(score)) for heads, score in trees.ranked()]
        [([-1, 0, 1], 6.0), ([-1, 2, 0], 5.0)]
        """
        if self.batch_shape:
            raise ValueError(
                f"ranked() takes one graph, but the batch has shape {self.batch_shape}. "
                "Index it, as in trees[0].ranked(), or use top_k."
            )
        return self._ranked(strict)

    def _ranked(self, strict: bool) -> Iterator[tuple[Any, Any]]:
        seen: set[bytes] = set()  # A longer list may order tied trees differently.
        count = 1
        while True:
            trees: Any
            trees, scores = self.top_k(count, strict=strict)
            parts = trees if isinstance(trees, tuple) else (trees,)
            rows = np.concatenate([self._on_host(part, "ranked()") for part in parts], axis=1)
            for rank, row in enumerate(rows):
                if row.max(initial=-1) < 0 and self._on_host(scores, "ranked()")[rank] == -np.inf:
                    return
                if row.tobytes() not in seen:
                    seen.add(row.tobytes())
                    tree = type(trees)(*(p[rank] for p in parts)) if len(parts) > 1 else trees[rank]
                    yield tree, scores[rank]  # type: ignore[index]
            count *= 4

    def _on_host(self, array: Array, purpose: str) -> Array:
        values = self._backend.values(self._backend.constant(array), wait=True)
        if values is None:
            raise TypeError(f"{purpose} needs to see values, so it cannot be traced or mapped.")
        return values

    def _draw(self, seeds: Array, count: int) -> Sequence[Array]:
        return self._call("sample", seeds, tree_count=count)

    def sample(self, shape: SampleShape = (), *, rng: Rng = None, strict: bool = True) -> TreeT:
        """Exact independent samples, with `shape` as their leading axes.

        `rng` is an integer or the array library's own generator or key. None means fresh entropy
        for NumPy and the global generator for PyTorch.

        >>> DirectedTrees(np.zeros((2, 5, 5)), single_root=True).sample(3, rng=0).shape
        (3, 2, 5)
        """
        shape = arguments.sample_shape(shape)
        *parts, statuses = self._draw(self._seeds(rng), max(math.prod(shape), 1))
        self._require_trees(statuses, strict)
        return self._tree(self._with_leading(shape, parts))

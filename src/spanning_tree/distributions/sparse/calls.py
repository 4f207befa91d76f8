"""`SparseTrees` as the shared formulas and the kernels need it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ...backends import backend_of
from ...backends.interface import Array
from ...kernels.cpu.analysis.skeleton import fills_in
from ...kernels.operations import OPERATIONS, Request
from ...kernels.status import BAD_INPUT, FOUND, NO_TREE, TOO_SLOW
from .. import arguments
from ..annotations import ArrayT
from ..base import Parts, formula
from ..decoding import TreeDistribution
from . import failures, sampling
from .edge_list import EdgeList, check_indices


class EdgeTrees(TreeDistribution[ArrayT, ArrayT]):
    __slots__ = ("_graph",)
    _graph: EdgeList
    _PART_AXES = 1

    def _set_scores(self, graph: EdgeList, scores: Any) -> None:
        self._graph, self._backend = graph, backend_of(scores)
        backend, given = self._backend, scores
        scores = arguments.real_array(backend, "scores", scores)
        if scores.shape[-1:] != (len(graph.edges),):
            raise ValueError(
                f"scores has shape {tuple(scores.shape)}, but there are {len(graph.edges)} edges, "
                f"so it must have shape (..., {len(graph.edges)})."
            )
        backend.register(type(self))
        self._scores = scores.copy() if type(scores) is np.ndarray else scores
        if graph.mirrors is not None or graph.is_rootless or graph.ruled_out is not None:
            self._scores = self._for_kernels(arguments.rounding_of(backend, given, scores))

    @formula
    def _for_kernels(self, rounding: tuple[float, float]) -> Array:
        backend, graph, scores = self._backend, self._graph, self._to_parts(self._scores)
        if graph.mirrors is not None:
            xp, own = backend.xp, backend.constant(self._scores)
            mirror = self._taken(own, graph.mirrors)
            size = xp.where(xp.isfinite(own), xp.abs(own), 0.0)
            terms = xp.max(size, axis=-1, keepdims=True).clip(max=1) if len(graph.edges) else 0
            uneven = arguments.differ(xp, own, mirror, terms, rounding)
            if (seen := backend.values(uneven)) is not None and seen.any():
                *item, edge = np.argwhere(seen)[0].tolist()
                first, second = [*item, edge], [*item, int(graph.mirrors[edge])]
                raise ValueError(
                    f"scores{first} is {float(own[tuple(first)])} but its reverse, scores{second}, "
                    f"is {float(own[tuple(second)])}. The two rows of an edge must have one score."
                )
            scores = self._marked(scores, uneven, math.nan)
        if graph.ruled_out is not None:
            scores = self._marked(scores, backend.adopt(graph.ruled_out, scores), -math.inf)
        return scores

    def _flatten(self) -> tuple[tuple[Array], Any]:
        return (self._scores,), (self._backend, self._graph)

    @classmethod
    def _unflatten(cls, static: Any, arrays: Sequence[Any]) -> Self:
        trees = object.__new__(cls)
        (trees._backend, trees._graph), (trees._scores,) = static, arrays
        return trees

    def __reduce__(self) -> Any:
        return _restore, (type(self), self._graph, self._scores)

    def _with_scores(self, scores: Array) -> Self:
        return self._unflatten((self._backend, self._graph), (scores,))

    def _mapped(self, change: Callable[[Array, int], Array]) -> Self:
        return self._with_scores(change(self._scores, 1))

    def _taken(self, values: Array, indices: Array) -> Array:
        return values[..., self._backend.adopt(indices, values)]

    @property
    def _part_shape(self) -> tuple[int, ...]:
        return (len(self._graph.edges),)

    def _to_parts(self, values: Array) -> Array:
        graph, backend = self._graph, self._backend
        if graph.mirrors is not None:
            half = backend.halved(values)
            return half + self._taken(half, graph.mirrors)
        if not graph.is_rootless:
            return values
        shape, device = (*values.shape[:-1], graph.nodes), backend.device_of(values)
        root_arcs = backend.xp.zeros(shape, dtype=values.dtype, device=device)
        return backend.xp.concat([values, root_arcs], axis=-1)

    def _from_parts(self, values: Array, combine: str = "add") -> Array:
        graph = self._graph
        if graph.mirrors is not None:
            return self._taken(values, graph.kept_rows)
        return values[..., : len(graph.edges)] if graph.is_rootless else values

    def _total(self, values: Array) -> Array:
        if values.shape[-1] == 1:
            return super()._total(values[..., 0])
        return self._summed(values)

    @formula
    def _summed(self, values: Array) -> Array:
        """Where one component has no tree, the others have no gradient either."""
        total = self._backend.xp.sum(values, axis=-1)
        return self._backend.xp.where(total == -math.inf, -math.inf, total)

    @property
    def _single_root(self) -> bool:
        return self._graph.is_rootless

    def _call(self, operation: str, *more: Array, **options: Any) -> Sequence[Array]:
        graph, backend = self._graph, self._backend
        skeleton = graph.skeleton.joined if operation == "top_k" else graph.skeleton
        sections = ["graph"]
        if is_planned := OPERATIONS[operation].needs_plan:
            sections.append(
                "paired_plan" if graph.directed and operation == "log_marginals" else "plan"
            )
        request = Request(
            operation,
            "sparse directed" if graph.directed else "sparse undirected",
            graph.is_rootless,
            "planned graph" if is_planned else "graph",
            components=len(skeleton.roots),
            tree_size=graph.tree_size,
            **options,
        )
        shared = [backend.shared(skeleton, name) for name in sections]
        try:
            return backend.call(request, (self._scores, *shared, *more))
        except MemoryError:
            if is_planned and skeleton.forecast.byte_count > 1000 * graph.nodes:
                raise fills_in("This call needs more memory still") from None
            raise

    def _tree(self, parts: Parts) -> Array:
        xp = self._backend.xp
        tree = xp.sort(parts[0], axis=-1, stable=False)
        return tree if self._graph.component_count == 1 else xp.where(tree[..., :1] < 0, -1, tree)

    def _checked_tree(self, tree: Any) -> Parts:
        graph, xp = self._graph, self._backend.xp
        tree = arguments.index_array(self._backend, "tree", tree, self._scores)
        if tree.shape[-1:] != (graph.tree_size,):
            raise ValueError(
                f"tree has shape {tuple(tree.shape)}, but a tree of this graph is the indices of "
                f"{graph.tree_size} edges, of shape (..., {graph.tree_size})."
            )
        if graph.mirrors is None:
            return [tree]
        return [xp.where(self._is_edge(tree), self._of_edges(graph.kept_rows, tree), tree)]

    def _is_edge(self, tree: Array) -> Array:
        return (tree >= 0) & (tree < len(self._graph.edges))

    def _of_edges(self, table: Array, tree: Array) -> Array:
        """A table's entry for each of a tree's edges, and any entry for what is no edge."""
        return self._backend.adopt(table, tree)[
            self._backend.xp.where(self._is_edge(tree), tree, 0)
        ]

    def _on_trees(self, operation: str, tree: Parts) -> Array:
        graph, xp, (edges,) = self._graph, self._backend.xp, tree
        if graph.component_count > 1 and graph.tree_size:  # The kernels take them by component.
            is_missing = xp.all(edges == -1, axis=-1, keepdims=True)
            edges = xp.where((edges == -1) & ~is_missing, -2, edges)
            order = xp.argsort(self._of_edges(graph.components[graph.edges[:, 0]], edges), axis=-1)
            edges = xp.take_along_axis(edges, order, axis=-1)
        return super()._on_trees(operation, [edges])

    def _explain_nan(self, tree: Parts) -> None:
        edges = self._on_host(tree[0], "An error")
        is_missing = (edges == -1).all(axis=-1, keepdims=True)
        check_indices("tree", np.where(is_missing, 0, edges), len(self._graph.edges), "edges")

    def _has_one_empty_tree(self) -> Array:
        return self._graph.tree_size == 0

    def _failure(self, item: tuple[int, ...], status: int) -> Exception:
        scores = self._on_host(self[item].scores, "An error")
        if status == TOO_SLOW:
            return MemoryError(
                "This graph's weights are too uneven for a random walk to sample it, and the graph "
                "fills in too much to be eliminated in this machine's memory."
            )
        if status != BAD_INPUT:
            return failures.explain(self._graph, scores > -np.inf, item)
        edge = int(np.argmin(scores < np.inf))
        return ValueError(
            f"scores{[*item, edge]} is {scores[edge]}, so there is no distribution to take a tree "
            "from. Scores must be finite, or -inf to forbid an edge."
        )

    def _surely_has_trees(self) -> bool:
        """A quick yes where no edge is masked and the graph is known to have a tree."""
        scores = self._backend.values(self._backend.constant(self._scores))
        return scores is not None and self._graph.skeleton.has_tree and -np.inf not in scores

    def _require_some_tree(self) -> None:
        is_seen = self._backend.values(self._backend.constant(self._scores)) is not None
        if is_seen and not self._surely_has_trees():
            statuses = self._constant()._call("best_tree")[1]
            self._require_trees(self._backend.xp.where(statuses == NO_TREE, statuses, FOUND), True)
        elif not (is_seen or self._backend.is_compiling() or self._graph.skeleton.has_tree):
            raise failures.explain(self._graph, np.ones(len(self._graph.edges), np.bool_), ())

    def _comparable(self, other: Any) -> tuple[Self, Any]:
        if not isinstance(other, EdgeTrees):
            raise TypeError(f"other is a {type(other).__name__}, not a {type(self).__name__}.")
        if not self._graph.has_same_trees(other._graph):
            raise ValueError("other must have the same edges in the same order, nodes and root.")
        ours = self._expanded("other", other.batch_shape)
        return ours, other._expanded("other", self.batch_shape)

    def _surprise(self, operation: str, other: Any) -> Array:
        surprise, xp = super()._surprise(operation, other), self._backend.xp
        if not len(required := np.setdiff1d(other._graph.required, self._graph.required)):
            return surprise
        # It is infinite if the tree that has the fewest of the other's required edges lacks one.
        is_required = np.isin(np.arange(self._scores.shape[-1]), required)
        costs = self._uniform()._scores
        costs = self._with_scores(
            self._marked(costs, self._backend.adopt(is_required, costs), -1.0)
        )
        least = costs._on_trees("score", costs._call("best_tree")[:1])
        return xp.where(least > -len(required), math.inf, surprise)

    @formula
    def _draw(self, seeds: Array, count: int) -> Sequence[Array]:
        return sampling.draw(self._constant(), seeds, count)


def _restore(cls: type[EdgeTrees[Any]], graph: EdgeList, scores: Array) -> Any:
    return cls._unflatten((backend_of(scores), graph), (scores,))

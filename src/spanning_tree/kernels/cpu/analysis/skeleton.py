"""A sparse graph without its scores. It is analysed in stages, each once and only when needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...caching import cached_property
from ...operations import Request
from ..programs import run_on_cpu
from ..runtime.capacity import memory_limit
from .arrangement import arrange
from .connection import connect
from .fronts import Forecast, grow_fronts
from .packing import Indices
from .plan import make_plan

_MOST_DENSE = int((memory_limit() / 16) ** 0.5)  # A front takes two matrices of float64.


def fills_in(need: str) -> MemoryError:
    return MemoryError(
        f"This graph fills in when it is eliminated. {need}, and there are only "
        f"{memory_limit() / 1e9:,.1f} GB. estimate_marginals, sample and argmax need far less."
    )


class Skeleton:
    """Each component has a root. If it may have only one child, its arcs are the last edges."""

    def __init__(
        self, ends: Indices, components: Indices, roots: Indices, directed: bool, root_children: int
    ) -> None:
        """`ends` is int64, and the next two are int32. `root_children` is 0 if they are free."""
        self.ends, self.components, self.roots = ends, components, roots
        self.directed, self.root_children = directed, root_children

    def __reduce__(self) -> Any:
        return _restore, (self.ends, self.components, self.roots, self.directed, self.root_children)

    @cached_property
    def graph(self) -> Indices:
        return arrange(self.ends, self.components, self.roots, self.directed, self.root_children)

    @cached_property
    def _fronts(self) -> tuple[Indices, float, float]:
        return grow_fronts(self.graph, 1 + self.directed, _MOST_DENSE)

    @property
    def forecast(self) -> Forecast:
        return Forecast(*self._fronts[1:])

    @property
    def fits(self) -> bool:
        return self._fronts[1] <= 16 * _MOST_DENSE**2

    @cached_property
    def has_tree(self) -> bool:
        """If no edge is masked."""
        if not self.directed:
            return connect(self.ends, len(self.components))[0].max() < len(self.roots)
        size = len(self.components) - len(self.roots) * (1 + self.root_children)
        request = Request("best_tree", "sparse directed", self.root_children > 0, "graph")
        request = request._replace(components=len(self.roots), tree_size=size)
        return not run_on_cpu(request, (np.zeros(len(self.ends)), self.graph))[1].any()

    def _planned(self, is_paired: bool) -> Indices:
        fronts, byte_count, _ = self._fronts
        if not self.fits:
            raise fills_in(f"That needs {byte_count / 1e9:,.1f} GB of memory")
        try:
            return make_plan(self.graph, fronts, 1 + self.directed, is_paired)
        except MemoryError:
            raise fills_in("Even its plan is too large") from None

    @cached_property
    def plan(self) -> Indices:
        return self._planned(False)

    @cached_property
    def paired_plan(self) -> Indices:
        """For `sparse.outside`."""
        return self._planned(True)

    @cached_property
    def joined(self) -> Skeleton:
        """One component with the same trees: all the roots are made one node."""
        if len(self.roots) == 1:
            return self
        is_other = np.ones(len(self.components), np.bool_)
        is_other[self.roots] = False
        numbers = np.where(is_other, np.cumsum(is_other), 0)
        components = np.zeros(is_other.sum() + 1, np.int32)
        children = self.root_children * len(self.roots)
        return Skeleton(
            numbers[self.ends], components, components[:1].copy(), self.directed, children
        )


def _restore(ends: Indices, components: Indices, roots: Indices, *options: Any) -> Skeleton:
    """Unpickled arrays may be read-only, so they are copied."""
    return Skeleton(ends.copy(), components.copy(), roots.copy(), *options)

"""Labeled trees from unlabeled ones.

Given the heads, the labels are independent decisions. The k best labeled trees use only the k best
unlabeled ones, since each of those has a labeling that outranks all others of its own. In the same
way, k distinct labeled samples use only the first k distinct unlabeled ones to finish the race.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from ... import roles
from ..graph import Graph
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.best import SCORE_UNIT
from ..simd.control import outlined, span
from ..simd.memory import Pointer
from ..simd.numbers import BEST
from ..simd.staging import Staged
from ..simd.vector import Vector
from .decisions import Chooser, Search, drawing_from, take_best, take_options
from .listing import Listing


@outlined
def _fill_options(graph: Graph, options: Pointer, head: Vector, word: Vector, unit: Vector) -> None:
    centred = graph.centring.of(graph.parts.column(word))
    for chunk in graph.parts.labels(head, word):
        (options + chunk.position[2]).store(centred(chunk).high * unit)


@dataclasses.dataclass(frozen=True)
class Labeler(Staged):
    options: Pointer
    labels: Pointer

    @staticmethod
    def lay_out(arena: Arena, call: Call, size: Vector) -> Labeler:
        return Labeler(take_options(arena, call[roles.SCORES].shape[3]), arena.take("int64", size))

    def _label(self, graph: Graph, heads: Pointer, unit: float, choose: Chooser) -> Pointer:
        scored, count = graph.as_type(BEST), graph.call[roles.SCORES].shape[3]
        for word in span(1, graph.parts.nodes):

            def fill() -> None:
                _fill_options(scored, self.options, heads[word], word, BEST.floats_of(unit))

            self.labels[word] = choose(self.options, count, fill)
        return self.labels

    def best(self, graph: Graph, heads: Pointer) -> Pointer:
        return self._label(graph, heads, 1, take_best)

    def drawn(self, graph: Graph, heads: Pointer, stream: Pointer) -> Pointer:
        return self._label(graph, heads, 1, drawing_from(stream))

    def listed(self, graph: Graph, listing: Listing, search: Search) -> Iterator[tuple[Any, ...]]:
        """The rank, heads, labels and key of each labeled tree. The `search` has been started."""
        for source in span(listing.count[0]):
            search.add_source(source, listing.keys[source], listing.log_masses[source])
        for rank in search.results(graph.call):
            heads = listing.tree(search.place.source)
            labels = self._label(graph, heads, 1 if search.is_race else SCORE_UNIT, search.decide)
            yield rank, heads, labels, search.standing[0]

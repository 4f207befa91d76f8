"""The k best undirected trees, each of which is a directed tree once it hangs from a root."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..graph import Graph
from ..runtime.call import Call
from ..runtime.workspace import Arena
from ..simd.staging import Staged
from ..simd.vector import Vector
from ..trees.listing import Listing
from ..trees.ranking import Partitioning
from .contraction import Decoder


@dataclasses.dataclass(frozen=True)
class Ranker(Staged):
    partitioning: Partitioning
    decoder: Decoder

    @staticmethod
    def lay_out(arena: Arena, call: Call, nodes: Vector, count: Vector) -> Ranker:
        return Ranker(
            Partitioning.lay_out(arena, call, nodes, count), Decoder.lay_out(arena, call, nodes)
        )

    def rank(self, graph: Graph, decoder: Any, listing: Listing) -> None:
        self.partitioning.rank(graph, self.decoder, listing)

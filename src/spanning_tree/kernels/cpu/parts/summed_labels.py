"""Parts that are arcs whose labels a device has summed, as `kernels.composed.arcs` lays them out.

Offsets and masks are found from the tops alone. The rests are added once those are out of the way.
"""

from __future__ import annotations

import dataclasses

from ... import roles
from ..runtime.call import Call
from ..simd.exponential import Precise
from ..simd.vector import Vector, is_finite, where
from . import arcs
from .base import Chunk, View


class Parts(arcs.Parts):
    @staticmethod
    def shape(call: Call, nodes: Vector) -> tuple[Vector, ...]:
        return nodes, call[roles.SCORES].shape[2]

    def with_rest(self, top: Precise, chunk: Chunk, scores: View) -> Precise:
        head, word = chunk.position
        beside = dataclasses.replace(
            chunk, position=(head, word + self.call[roles.SCORES].shape[1])
        )
        return where(is_finite(top.high), top + beside.read(scores), top)

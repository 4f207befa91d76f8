"""Random streams that depend only on a seed and a sample's number, never on the thread.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). An item's seed is three 32-bit integers:
two for the caller's key and one for the item's position in the batch.
"""

from __future__ import annotations

from typing import Any

from .. import roles
from ..families import Family
from .runtime.call import Call
from .runtime.parallel import in_parallel
from .simd.bridge import staged
from .simd.control import Variable, repeat_while, span
from .simd.memory import Pointer, stack_cells
from .simd.vector import Vector, index, lane_numbers, lanes_of, where
from .task import Rung, Task

_STEP = 0x9E3779B97F4A7C15 - 2**64


def _scrambled(bits: Vector) -> Vector:
    bits = (bits ^ (bits >> 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = (bits ^ (bits >> 27)) * (0x94D049BB133111EB - 2**64)
    return bits ^ (bits >> 31)


def _uniform_at(state: Vector, bit_count: Vector) -> Vector:
    """The middle of one of 2^bit_count equal parts of (0, 1)."""
    part = _scrambled(state) >> (64 - bit_count)
    return (part.to("float64") + 0.5) / (index(1) << bit_count).to("float64")


def new_stream(call: Call, item: Vector, *purpose: Any) -> Pointer:
    """A stream for this item, which is independent of those for any other `purpose`."""
    stream, state = stack_cells("int64", 1), index(0)
    for ingredient in (*(call[roles.SEEDS].integers(item, i).load() for i in range(3)), *purpose):
        state = _scrambled(state + ingredient) ^ _STEP
    stream[0] = state
    return stream


@staged
def uniform(stream: Pointer) -> Vector:
    """The next number in (0, 1)."""
    stream[0] += _STEP
    return _uniform_at(stream[0], index(52))


def bisect(sums: Pointer, step: Any, count: Vector, fraction: Vector) -> Vector:
    """The option that lies this `fraction` of the way through running sums `step` apart."""
    target, low, left = fraction * sums[(count - 1) * step], Variable(0), Variable(count)
    with repeat_while(lambda: left.value > 1):
        half = left.value // 2
        low.value += where(sums[(low.value + half - 1) * step] <= target, half, 0)
        left.value -= half
    return low.value


def _fill(item: Vector, _: None, call: Call, count: Vector) -> None:
    result, lanes = call[roles.PER_PART], lanes_of("float64")
    state, bit_count = new_stream(call, item)[0], where(result.item_bytes == 4, 23, 52)
    for first in span(0, count, lanes):
        draws = lane_numbers(lanes) + first
        place = result.floats().moved((item * count + first) * result.item_bytes)
        place.store_where(draws < count, _uniform_at(draws * _STEP + state, bit_count))


class Uniform(Task):
    """Numbers strictly between 0 and 1, shaped like the scores."""

    @staticmethod
    def kernel(bundle: Any, family: Family, rung: Rung, address: Vector) -> None:
        call = Call(Pointer.at(address, "int64"))
        shape = call[roles.SCORES].shape
        count = shape[1] * shape[2] * shape[3]
        in_parallel(call, shape[0], (shape[0] * count).to("float64"), _fill, (call, count))

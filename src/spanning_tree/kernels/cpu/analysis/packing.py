"""Several arrays of int32 in one, which is how a graph and its plan are kept and passed on."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..simd.bridge import routine

Indices: TypeAlias = NDArray[Any]
as_int: Any = np.int64  # Numba compiles a routine once for each width of integer that it is given.


@routine
def blank(count: int) -> Indices:
    return np.empty(count, np.int32)


@routine
def filled(count: int, value: int) -> Indices:
    indices = blank(count)
    for i in range(count):
        indices[i] = value
    return indices


def numbered(sections: Any) -> Any:
    """A named tuple's class, filled with the number of each of its sections."""
    return sections(*range(len(sections._fields)))


@routine
def pack(sections: Any) -> Indices:
    """Where each section starts and the last ends, and then the sections."""
    free = size = len(sections) + 1
    for section in sections:
        size += len(section)
    if size >= 2**31:
        raise MemoryError("This graph or its plan would take more than 2³¹ numbers.")
    packed, number = blank(size), 0
    for section in sections:
        packed[number], number, room = free, number + 1, packed[free:]
        for i in range(len(section)):
            room[i] = section[i]
        free += len(section)
    packed[number] = free
    return packed


@routine
def section(packed: Indices, number: int) -> Indices:
    return packed[packed[number] : packed[number + 1]]

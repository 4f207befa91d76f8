"""Several arrays of int32 in one, which is how a graph and its plan are kept and passed on."""

from __future__ import annotations

from typing import Any, TypeAlias

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..runtime.system import prefer_huge_pages
from ..simd.bridge import routine

Indices: TypeAlias = NDArray[Any]
as_int: Any = np.int64  # Numba compiles a routine once for each width of integer that it is given.


@routine
def blank(count: int) -> Indices:
    indices = np.empty(count, np.int32)
    prefer_huge_pages(as_int(indices.ctypes.data), as_int(indices.nbytes))
    return indices


@routine
def filled(count: int, value: int) -> Indices:
    indices = blank(count)
    for i in range(count):
        indices[i] = value
    return indices


@intrinsic
def _as_pointer(_: Any, address: Any) -> Any:
    return types.voidptr(address), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(types.voidptr)
    )


@routine
def borrowed(array: Indices) -> Indices:
    """A view that does not keep the array alive, so passing it to a routine counts no reference."""
    return numba.carray(_as_pointer(array.ctypes.data), array.shape, array.dtype)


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

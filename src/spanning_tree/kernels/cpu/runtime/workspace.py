"""Working memory, described once.

A layout is a function that takes what it needs from an `Arena` and returns a record of it. It is
run once to learn the size and once to hand out the memory, so the two cannot disagree. A guard word
follows each piece, and a call that overwrites one raises instead of corrupting the heap.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ..simd.control import Variable, choose, outlined, when
from ..simd.memory import Matrix, Numbers, Pointer, row_stride
from ..simd.numbers import NumberType
from ..simd.vector import ITEM_BYTES, Vector, index, where
from .call import OUT_OF_MEMORY, OVERRAN_MEMORY, Call
from .process import Process, this_process
from .system import exchange, prefer_huge_pages, system_call

_LINE, _GUARD = 64, 0x5A5A_C3C3_0FF0_A55A
# One block between these sizes is kept for the next call. The allocator would give it back to the
# system, and fresh pages can cost as much as the arithmetic.
_SPARES = 1 << 16, 1 << 26
Layout = Callable[["Arena"], Any]


class Arena:
    def __init__(self, start: Pointer, guarded: bool = True) -> None:
        self._start, self._guarded = start, guarded
        self.used = index(0)
        self.guards: list[Pointer] = []

    @property
    def rest(self) -> Pointer:
        """Where the next piece would begin."""
        return self._start + self.used

    def take(self, element: str, count: Any) -> Pointer:
        """`count` scalars, which begin a cache line."""
        piece, size = self.rest.cast(element), index(count) * ITEM_BYTES[element]
        if self._guarded:
            self.guards.append((self.rest + size).cast("int64"))
        self.used += (size + (_LINE - 1 + 8 * self._guarded)) & -_LINE
        return piece

    def numbers(self, numbers: NumberType, count: Any, graphs: int = 1) -> Numbers:
        """`count` entries, with room for a strip that starts at the last."""
        plane = (index(count) * graphs + (2 * numbers.lanes - 1)) & -numbers.lanes
        start = self.take(numbers.element, plane * numbers.floats)
        return Numbers(start, plane if numbers.floats > 1 else None, numbers, graphs)

    def matrix(self, numbers: NumberType, rows: Any, columns: Any, graphs: int = 1) -> Matrix:
        stride = row_stride(index(columns), numbers.lanes // graphs)
        return Matrix(self.numbers(numbers, rows * stride, graphs), stride)


def bytes_for(layout: Layout, guarded: bool = True) -> Vector:
    arena = Arena(Pointer.at(0, "int8"), guarded)
    layout(arena)
    return arena.used


@contextlib.contextmanager
def laid_out(call: Call, layout: Layout, memory: Pointer) -> Iterator[Any]:
    arena = Arena(memory)
    record = layout(arena)
    for guard in arena.guards:
        guard[0] = _GUARD
    yield record
    damage = Variable(0)
    for guard in arena.guards:
        damage.value |= guard[0] ^ _GUARD
    with when(damage.value != 0):
        call.stop(OVERRAN_MEMORY)


def allocate(call: Call, byte_count: Vector) -> Vector:
    """An address, or 0 after stopping the call."""
    fits = (byte_count >= 0) & (byte_count <= this_process().memory_limit)
    address = choose(fits, lambda: system_call("allocate", byte_count + 1), lambda: 0)
    with when(address == 0):
        call.stop(OUT_OF_MEMORY, byte_count)
    prefer_huge_pages(address, where(address == 0, 0, byte_count))
    return address


@outlined
def _take_block(call: Call, byte_count: Vector) -> Vector:
    """The address of a block whose first word is its size, or 0."""
    block = Variable(0)
    with when(byte_count >= _SPARES[0]):
        block.value = exchange(this_process().cells + Process.spare_block, 0)
    with when(block.value != 0), when(Pointer.at(block.value, "int64")[0] < byte_count):
        system_call("release", block.value)
        block.value = 0
    with when(block.value == 0):
        block.value = allocate(call, byte_count)
        with when(block.value != 0):
            Pointer.at(block.value, "int64")[0] = byte_count
    return block.value


@outlined
def _give_back(block: Vector) -> None:
    size = Pointer.at(block, "int64")[0]
    is_kept = (size >= _SPARES[0]) & (size <= _SPARES[1])
    spare = this_process().cells + Process.spare_block
    system_call("release", choose(is_kept, lambda: exchange(spare, block), lambda: block))


@contextlib.contextmanager
def allocated(call: Call, byte_count: Vector) -> Iterator[Pointer]:
    """Aligned memory. The body is skipped if there is none."""
    block = _take_block(call, byte_count + 2 * _LINE)
    with when(block != 0):
        yield Pointer.at((block + 2 * _LINE - 1) & -_LINE, "int8")
        _give_back(block)


@contextlib.contextmanager
def workspace(call: Call, layout: Layout) -> Iterator[Any]:
    with allocated(call, bytes_for(layout)) as memory, laid_out(call, layout, memory) as record:
        yield record

"""A binary heap of (key, integer) pairs in a kernel's working memory, smallest key first."""

from __future__ import annotations

import dataclasses
from typing import Any

from .runtime.workspace import Arena
from .simd.bridge import routine
from .simd.memory import Pointer
from .simd.staging import Staged


@dataclasses.dataclass(frozen=True)
class Heap(Staged):
    keys: Pointer
    values: Pointer
    count: Pointer  # One integer, which must be zeroed before use.

    @staticmethod
    def lay_out(arena: Arena, most: Any) -> Heap:
        return Heap(
            arena.take("float64", most + 1), arena.take("int64", most + 1), arena.take("int64", 1)
        )


@routine
def push(heap: Heap, key: Any, value: Any) -> None:
    keys, values, slot = heap.keys, heap.values, heap.count[0]
    heap.count[0] = slot + 1
    while slot > 0 and key < keys[(slot - 1) >> 1]:
        parent = (slot - 1) >> 1
        keys[slot], values[slot] = keys[parent], values[parent]
        slot = parent
    keys[slot], values[slot] = key, value


@routine
def pop(heap: Heap) -> tuple[Any, Any]:
    """Remove the smallest entry, and return its key and its value."""
    keys, values, count = heap.keys, heap.values, heap.count[0] - 1
    smallest, key, slot = (keys[0], values[0]), keys[count], 0
    while 2 * slot + 1 < count:
        child = 2 * slot + 1
        if child + 1 < count and keys[child + 1] < keys[child]:
            child += 1
        if not keys[child] < key:
            break
        keys[slot], values[slot] = keys[child], values[child]
        slot = child
    keys[slot], values[slot], heap.count[0] = key, values[count], count
    return smallest

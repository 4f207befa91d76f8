"""Refuse work that cannot fit in memory, before the operating system kills the process for it."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

_ALWAYS_FITS = 1 << 26
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
SMALLER_CALL = "Use a smaller batch, smaller graphs or fewer trees."


def memory_limit() -> int:
    """The bytes that this process could hold: the machine's memory, or its container's limit."""
    limits = [sys.maxsize >> 8]
    if hasattr(os, "sysconf"):  # Windows has none, and refuses an allocation by itself.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def too_large(byte_count: int) -> MemoryError:
    return MemoryError(
        f"This call needs {byte_count / 1e9:,.1f} GB of memory, and there are only "
        f"{memory_limit() / 1e9:,.1f} GB. {SMALLER_CALL}"
    )


def require_memory(byte_count: int) -> None:
    if byte_count >= _ALWAYS_FITS and byte_count > memory_limit():
        raise too_large(byte_count)

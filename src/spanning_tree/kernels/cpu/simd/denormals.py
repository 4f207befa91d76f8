"""Treat denormal numbers as zero, because many x86 processors take 100 cycles over each."""

from __future__ import annotations

import contextlib
import platform
from collections.abc import Iterator

from llvmlite import ir

from .memory import stack_cells
from .staging import call_symbol

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_TO_ZERO = 1 << 15 | 1 << 6  # The MXCSR bits for results and for operands.


@contextlib.contextmanager
def denormals_flushed() -> Iterator[None]:
    if not _IS_X86:
        yield
        return
    modes = stack_cells("int32", 2)
    before, during = (cell.cast("int8").value for cell in (modes, modes + 1))
    call_symbol("llvm.x86.sse.stmxcsr", ir.VoidType(), before)
    modes[1] = modes[0] | _FLUSH_TO_ZERO
    call_symbol("llvm.x86.sse.ldmxcsr", ir.VoidType(), during)
    yield
    call_symbol("llvm.x86.sse.ldmxcsr", ir.VoidType(), before)

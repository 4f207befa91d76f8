"""Run the kernels on PyTorch's own threads.

After each of its operations, PyTorch's OpenMP threads spin for milliseconds while they wait for the
next. Threads of ours would have to fight them for the cores, and would mostly lose.
"""

from __future__ import annotations

import contextlib
import ctypes
import multiprocessing

import torch

from ...kernels.cpu.runtime.process import borrow_threads


def borrow_pytorchs_threads() -> None:
    """Where they cannot be found, or in a worker process, the kernels use their own."""
    if not multiprocessing.parent_process():  # OpenMP hangs in a forked child.
        with contextlib.suppress(AttributeError, OSError):
            # The GNU, LLVM and Intel runtimes all have this entry point.
            entry = ctypes.CDLL(torch._C.__file__).GOMP_parallel
            borrow_threads(ctypes.cast(entry, ctypes.c_void_p).value or 0)

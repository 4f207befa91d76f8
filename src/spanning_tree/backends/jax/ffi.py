"""Let XLA call the CPU kernels on its own buffers, with no copy, no Python and no C compiler."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import jax
import numpy as np

from ...kernels.cpu.programs import program_for
from ...kernels.cpu.runtime import xla
from ...kernels.cpu.runtime.compilation import compiler_lock, native
from ...kernels.operations import Request

_TARGET = "spanning_tree"


@functools.cache
def _register() -> None:
    handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(native(xla.handler))
    try:
        jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler), platform="cpu")
    except RuntimeError as error:
        raise RuntimeError(
            f"JAX {jax.__version__} no longer takes version 0.1 of XLA's foreign function "
            "interface, which spanning_tree uses. Upgrade spanning_tree, or use an older JAX."
        ) from error


def lower(context: Any, *operands: Any, request: Request) -> Any:
    """Every kernel that the call could need is compiled now, since XLA's threads cannot ask."""
    item_bytes = [array.dtype.itemsize for array in (*context.avals_in, *context.avals_out)]
    shape = context.avals_in[0].shape
    if not all(isinstance(side, int) for side in shape):
        raise NotImplementedError("spanning_tree runs in this process, so it cannot be exported.")
    program = program_for(request, shape, item_bytes)
    program.compile_all()
    with compiler_lock:
        _register()
    return jax.ffi.ffi_lowering(_TARGET)(context, *operands, key=np.int64(program.key))

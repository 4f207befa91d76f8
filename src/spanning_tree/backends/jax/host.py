"""The route of arrays on an accelerator: to the CPU kernels and back, through Python."""

from __future__ import annotations

import atexit
import contextlib
import functools
from typing import Any

import jax
import numpy as np

from ...kernels.cpu.programs import run_on_cpu
from ...kernels.operations import Request


@functools.cache
def _finish_before_exit() -> None:
    """JAX does not wait for a pure callback, which would need an interpreter that is gone."""

    @atexit.register
    def wait() -> None:
        for array in jax.live_arrays():
            with contextlib.suppress(RuntimeError):
                array.block_until_ready()


def through_host(request: Request, arrays: Any, results: Any) -> Any:
    def run(*arrays: Any) -> list[Any]:
        computed = run_on_cpu(request, list(map(np.asarray, arrays)))
        return [array.astype(result.dtype, copy=False) for array, result in zip(computed, results)]

    _finish_before_exit()
    return jax.pure_callback(
        run, [jax.ShapeDtypeStruct(r.shape, r.dtype) for r in results], *arrays
    )

"""The route of arrays on an accelerator: to the CPU kernels and back, through Python.

Labels are reduced on the accelerator first, so that the large array stays there.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...kernels.composed.job import Library
from ...kernels.composed.labels import run_reduced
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


def _call_back(request: Request, arrays: Any, result_types: Callable[..., Any]) -> Any:
    results = result_types(*map(jax.typeof, arrays), request=request)

    def run(*arrays: Any) -> list[Any]:
        computed = run_on_cpu(request, list(map(np.asarray, arrays)))
        return [array.astype(result.dtype, copy=False) for array, result in zip(computed, results)]

    _finish_before_exit()
    return jax.pure_callback(
        run, [jax.ShapeDtypeStruct(r.shape, r.dtype) for r in results], *arrays
    )


def _sum_by_index(index: Any, values: Any, width: int) -> Any:
    rows = jnp.arange(len(values))[:, None]
    return jnp.zeros((len(values), width), values.dtype).at[rows, index].add(values)


def through_host(request: Request, arrays: Any, result_types: Callable[..., Any]) -> Any:
    """`result_types` gives those of any request, from those of its arrays."""
    run = functools.partial(_call_back, result_types=result_types)
    return run_reduced(Library(jnp, run, _sum_by_index), request, arrays)

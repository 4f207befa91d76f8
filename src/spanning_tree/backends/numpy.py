"""The NumPy backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.cpu.programs import run_on_cpu
from .interface import Array, Backend, bad_rng

_KERNEL_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_READY = {"f": _KERNEL_FLOATS, "i": (np.dtype(np.int64),)}


class _NumPy(Backend):
    name, xp = "NumPy", np
    call: Any = staticmethod(run_on_cpu)

    def is_ready(self, value: Any, kind: str, like: Array | None = None) -> bool:
        return type(value) is np.ndarray and value.dtype in _READY[kind]

    def adopt(self, array: Any, like: Array | None) -> Array:
        return np.asarray(array)

    def dtype_kind(self, array: Array) -> str:
        return array.dtype.kind

    def as_floats(self, array: Array) -> Array:
        if array.dtype in _KERNEL_FLOATS:
            return array
        is_short = array.dtype.kind == "f" and array.itemsize <= 4
        return array.astype(np.float32 if is_short else np.float64)

    def as_indices(self, array: Array) -> Array:
        return array.astype(np.int64, copy=False)

    def values(self, array: Array, *, wait: bool = False) -> Array:
        return array

    def constant(self, array: Array) -> Array:
        return array

    def key(self, rng: Any, like: Array) -> Array:
        if not (rng is None or isinstance(rng, np.random.Generator | np.random.RandomState)):
            raise bad_rng(rng, "a numpy.random.Generator")
        return np.frombuffer((rng or np.random.default_rng()).bytes(8), "<i4").astype(np.int32)

    def evaluate(self, formula: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            result = formula(*args, **kwargs)
        return result[()] if type(result) is np.ndarray and not result.ndim else result


NUMPY = _NumPy()

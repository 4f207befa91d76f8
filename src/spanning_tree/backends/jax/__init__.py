"""The JAX backend."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...kernels.operations import Request
from ..interface import Array, Backend, bad_rng
from .primitive import bind


class _Jax(Backend):
    name, xp = "JAX", jnp

    def __init__(self) -> None:
        self._registered: set[type] = set()

    def adopt(self, array: Any, like: Array | None) -> Array:
        if isinstance(array, np.ndarray) and array.dtype.kind in "iu" and array.itemsize == 8:
            array = array.clip(max=2**31 - 1).clip(min=-(2**31))  # Without x64 they would wrap.
        return jnp.asarray(array)

    def dtype_kind(self, array: Array) -> str:
        return "f" if jnp.issubdtype(array.dtype, jnp.floating) else np.dtype(array.dtype).kind

    def as_floats(self, array: Array) -> Array:
        if array.dtype in (jnp.float32, jnp.float64):
            return array
        return array.astype(jnp.float32 if self.dtype_kind(array) == "f" else float)

    def as_indices(self, array: Array) -> Array:
        return array.astype(int)

    def values(self, array: Array, *, wait: bool = False) -> Array | None:
        if isinstance(array, jax.core.Tracer):
            array = array.to_concrete_value()  # There is one under `grad` alone.
        is_here = array is not None and getattr(array, "is_fully_addressable", True)
        return np.asarray(array) if is_here else None

    def constant(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def key(self, rng: Any, like: Array) -> Array:
        if not isinstance(rng, jax.Array):
            raise bad_rng(rng, "a key such as jax.random.key(0); JAX has no global generator")
        if rng.ndim == 0 and jnp.issubdtype(rng.dtype, jnp.integer):  # A seed, through `jit`.
            return jnp.stack([rng.astype(jnp.int32), jnp.int32(0)])
        return jax.lax.bitcast_convert_type(jax.random.bits(rng, (2,), jnp.uint32), jnp.int32)

    def call(self, request: Request, arrays: Sequence[Array]) -> Sequence[Array]:
        return bind(request, arrays)

    def register(self, cls: type) -> None:
        if cls not in self._registered:
            with contextlib.suppress(ValueError):  # Another thread was first.
                jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)  # type: ignore[attr-defined]
            self._registered.add(cls)


JAX = _Jax()

"""The PyTorch backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from ...kernels.operations import Request
from ..interface import Array, Backend, bad_rng
from .derivatives import differentiable_call
from .devices import is_plain

_READY = {"f": (torch.float32, torch.float64), "i": (torch.int64,)}


class _Torch(Backend):
    name, xp = "PyTorch", array_api_compat.torch

    def is_ready(self, value: Any, kind: str, like: Array | None = None) -> bool:
        is_here = isinstance(value, torch.Tensor) and (like is None or value.device == like.device)
        return is_here and value.dtype in _READY[kind]

    def adopt(self, array: Any, like: Array | None) -> Array:
        device = None if like is None else like.device
        if isinstance(array, torch.Tensor):
            return array if device is None else array.to(device)
        if isinstance(array, np.ndarray):
            array = array.copy()  # PyTorch takes neither read-only arrays nor negative strides.
        return torch.as_tensor(array, device=device)

    def dtype_kind(self, array: Array) -> str:
        if array.dtype.is_floating_point:
            return "f"
        return "c" if array.dtype.is_complex else "b" if array.dtype == torch.bool else "i"

    def as_floats(self, array: Array) -> Array:
        return array if array.dtype in (torch.float32, torch.float64) else array.float()

    def as_indices(self, array: Array) -> Array:
        return array.long()

    def values(self, array: Array, *, wait: bool = False) -> Array | None:
        if torch.compiler.is_compiling() or array.is_meta or not (array.is_cpu or wait):
            return None
        if not is_plain((array,)):
            return None
        try:
            return array.numpy(force=True)
        except RuntimeError:
            pass
        try:  # Values pass through `grad` and `jvp`, but not through `vmap`.
            return np.array(array.tolist())
        except RuntimeError:
            return None

    def constant(self, array: Array) -> Array:
        return array.detach()

    def key(self, rng: Any, like: Array) -> Array:
        if not (rng is None or isinstance(rng, torch.Generator)):
            raise bad_rng(rng, "a torch.Generator")
        source: Any = {"device": "cpu"} if rng is None else {"device": rng.device, "generator": rng}
        return torch.randint(-(2**31), 2**31 - 1, (2,), dtype=torch.int32, **source).to(like.device)

    def call(self, request: Request, arrays: Sequence[Array]) -> Sequence[Array]:
        if not torch.compiler.is_compiling():
            return differentiable_call(request, arrays)
        from .compiled import traced_call

        return traced_call(*request, *arrays)

    def shared(self, holder: Any, name: str) -> Array:
        if torch.compiler.is_compiling() and name not in holder.__dict__:
            from .compiled import computed_beforehand

            computed_beforehand(holder, name)
        return torch.from_numpy(getattr(holder, name))

    def halved(self, array: Array) -> Array:
        # `array / 2` saves the 2 as a tensor, which the first backward pass frees.
        return torch.ops.aten.mul.Scalar(array, 0.5)

    def is_compiling(self) -> bool:
        return torch.compiler.is_compiling()

    def device_of(self, array: Array) -> Any:
        return array.device


TORCH = _Torch()

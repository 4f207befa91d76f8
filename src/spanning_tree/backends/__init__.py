"""Calling the kernels from each array library, batched and differentiable.

A library's backend is imported when one of its arrays first arrives, so the package itself imports
neither PyTorch nor JAX.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .interface import Backend
from .numpy import NUMPY

__all__ = ["NUMPY", "Backend", "backend_of"]

_loaded: dict[str, Backend] = {}  # An import statement takes a microsecond, even the second time.


def backend_of(array: Any) -> Backend:
    """The backend for an array. Lists and anything else go to NumPy."""
    if isinstance(array, (np.ndarray, list, tuple)):
        return NUMPY
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        return _loaded.get("torch") or _load_torch()
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        from .jax import JAX

        return JAX
    return NUMPY


def _load_torch() -> Backend:
    from .torch import TORCH

    if not TORCH.is_compiling():
        _loaded["torch"] = TORCH
    return TORCH

"""How functions are handed to Triton."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit`, less its new compilation whenever an argument is 1 or a multiple of 16.

    So the code that the self-check ran is the code that runs afterwards.
    """
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.annotation != "tl.constexpr"]
    return triton.jit(function, do_not_specialize=names, do_not_specialize_on_alignment=names)


def shared_with_cpu(function: Callable[..., Any]) -> Any:
    """A function of plain arithmetic, for kernels."""
    # Triton wants its language among the globals, and takes only its own types as annotations.
    names = {"__name__": __name__, "tl": tl, "Any": tl.tensor}
    return triton.jit(types.FunctionType(function.__code__, names))

"""Imported only under `torch.compile`, because loading the compiler takes a second."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .derivatives import differentiable_call
from .operator import unpacked


# Traced by Dynamo, an autograd.Function loses its jvp and vmap rules and gives silent zeros.
@torch.compiler.allow_in_graph
def traced_call(*arguments: Any) -> Sequence[torch.Tensor]:
    """Run an operation, given the fields of a request and then the arrays."""
    return differentiable_call(*unpacked(arguments))


# Older releases cannot hand an object to untraced code without breaking the graph.
@(torch.compiler.assume_constant_result if torch.__version__ >= "2.13" else torch.compiler.disable)
def computed_beforehand(holder: Any, name: str) -> bool:
    """Fill a cache by running untraced code, so that the tracer only has to read it."""
    return getattr(holder, name) is not None

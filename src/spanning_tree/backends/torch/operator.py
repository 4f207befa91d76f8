"""The kernels as one PyTorch operator, which tracers and exporters record.

Its arguments are the fields of a request and then the arrays. It has a fixed number of those and of
results, since the `vmap` of `torch.autograd.functional` can loop only over such an operator.
"""

from __future__ import annotations

import typing
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...kernels.operations import MOST_INPUTS, MOST_RESULTS, Request
from .devices import empty_results, run

NAME, FIELDS = "spanning_tree::call", len(Request._fields)


def _schema() -> str:
    types = {bool: "bool", int: "SymInt"}
    fields = [
        f"{types.get(kind, 'str')} {name}" for name, kind in typing.get_type_hints(Request).items()
    ]
    arrays = ["Tensor first", *(f"Tensor? input{i}" for i in range(1, MOST_INPUTS))]
    return f"({', '.join(fields + arrays)}) -> ({', '.join(['Tensor'] * MOST_RESULTS)})"


def unpacked(arguments: Sequence[Any]) -> tuple[Request, list[Tensor]]:
    return Request(*arguments[:FIELDS]), [
        array for array in arguments[FIELDS:] if array is not None
    ]


def _padded(results: list[Tensor]) -> tuple[Tensor, ...]:
    return (*results, *(results[0].new_empty(0) for _ in range(MOST_RESULTS - len(results))))


torch.library.define(NAME, _schema())
torch.library.impl(NAME, "default", lambda *arguments: _padded(run(*unpacked(arguments))))
torch.library.register_fake(NAME, lambda *arguments: _padded(empty_results(*unpacked(arguments))))


def call(request: Request, arrays: Sequence[Tensor]) -> tuple[Tensor, ...]:
    results = torch.ops.spanning_tree.call(*request, *arrays, *[None] * (MOST_INPUTS - len(arrays)))
    return results[: len(request.results)]

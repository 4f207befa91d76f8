"""The kernels as one PyTorch operator, which tracers and exporters record.

Its arguments are the fields of a request and then the arrays. It has a fixed number of those and of
results, since the `vmap` of `torch.autograd.functional` can loop only over such an operator.

It has a twin for calls that copy a device's tensors to the host, whose tag makes the compiler end a
CUDA graph there.
"""

from __future__ import annotations

import typing
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...kernels.operations import MOST_INPUTS, MOST_RESULTS, Request
from .devices import empty_results, goes_through_host, run

TAGS = {
    "spanning_tree::call": (),
    "spanning_tree::call_through_host": (torch.Tag.cudagraph_unsafe,),
}
FIELDS = len(Request._fields)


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


for _name, _tags in TAGS.items():
    torch.library.define(_name, _schema(), tags=_tags)
    torch.library.impl(_name, "default", lambda *given: _padded(run(*unpacked(given))))
    torch.library.register_fake(_name, lambda *given: _padded(empty_results(*unpacked(given))))


def call(request: Request, arrays: Sequence[Tensor]) -> tuple[Tensor, ...]:
    ours = torch.ops.spanning_tree
    operator = ours.call_through_host if goes_through_host(request, arrays[0]) else ours.call
    results = operator(*request, *arrays, *[None] * (MOST_INPUTS - len(arrays)))
    return results[: len(request.results)]

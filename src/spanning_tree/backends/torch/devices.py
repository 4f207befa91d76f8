"""Running a request on tensors that have values, wherever they are."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ...kernels.cpu.programs import run_on_cpu
from ...kernels.operations import Request
from .openmp import borrow_pytorchs_threads

borrow_pytorchs_threads()


def is_plain(tensors: Sequence[Tensor]) -> bool:
    """Whether no tracer is at work on these tensors. A transform of `torch.func` still may be."""
    return type(tensors[0]) in (Tensor, torch.nn.Parameter) and not (
        torch.overrides.has_torch_function(tensors) or torch.jit.is_tracing()  # type: ignore[attr-defined]
    )


def empty_results(request: Request, arrays: Sequence[Tensor]) -> list[Tensor]:
    dtypes = {"float": arrays[0].dtype, "index": torch.int64, "status": torch.int32}
    shapes = request.result_shapes([tuple(array.shape) for array in arrays])
    return [
        arrays[0].new_empty(shape, dtype=dtypes[role.element])
        for shape, role in zip(shapes, request.results)
    ]


def run(request: Request, arrays: Sequence[Tensor]) -> list[Tensor]:
    results = run_on_cpu(
        request, [array.numpy(force=True) for array in arrays], torch.get_num_threads()
    )
    tensors = list(map(torch.from_numpy, results))
    return tensors if arrays[0].is_cpu else [tensor.to(arrays[0].device) for tensor in tensors]

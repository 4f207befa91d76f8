"""Running a request on tensors that have values, wherever they are."""

from __future__ import annotations

from collections.abc import Sequence

import array_api_compat.torch as xp
import torch
from torch import Tensor

from ...kernels.composed.job import Library
from ...kernels.composed.labels import run_reduced
from ...kernels.cpu.programs import run_on_cpu
from ...kernels.gpu import requests
from ...kernels.operations import Request
from . import cuda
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
    if not arrays[0].is_cpu:
        return run_on_device(request, arrays)
    results = run_on_cpu(
        request, [array.numpy(force=True) for array in arrays], torch.get_num_threads()
    )
    return list(map(torch.from_numpy, results))


def _through_host(request: Request, arrays: Sequence[Tensor]) -> list[Tensor]:
    results = run(request, [array.cpu() for array in arrays])
    return [result.to(arrays[0].device) for result in results]


def run_on_device(request: Request, arrays: Sequence[Tensor]) -> list[Tensor]:
    """By the GPU kernels, or else by the CPU's, on as little of the arrays as they need."""
    for array in arrays:
        array.untyped_storage()  # Like `numpy`, this raises RuntimeError for a transform's tensor.
    arrays = [array.detach() for array in arrays]
    if cuda.serves(request, arrays[0]):
        results: Sequence[Tensor] = requests.run_on_gpu(request, arrays)
    else:
        results = run_reduced(Library(xp, _through_host, requests.sum_by_index), request, arrays)
    return [result.contiguous() for result in results]  # As `empty_results` tells a compiler.


def goes_through_host(request: Request, scores: Tensor) -> bool:
    return not (scores.is_cpu or scores.is_meta or cuda.serves(request, scores))

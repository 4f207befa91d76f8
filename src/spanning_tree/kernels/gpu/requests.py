"""The requests that the kernels serve, and the launches that each takes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

import array_api_compat.torch as xp
import torch
from torch import Tensor

from .. import ranges, roles
from ..composed import forms, labels
from ..composed.job import Job, Library
from ..families import FAMILIES
from ..operations import Request
from . import ENTROPY, LOG_MARGINALS, MARGINALS, MOST_WORDS, Problem

# The operations, with the most directions along which the gradient of each can be differentiated.
_MOST_DIRECTIONS = {"log_partition": 2, "log_prob": 2, "score": 2, "entropy": 0, "log_marginals": 0}
_READ_LABELS = {"log_partition", "log_prob", "score"}  # The others have theirs summed beforehand.


def has_kernel(request: Request, shape: Sequence[int]) -> bool:
    is_listed = FAMILIES[request.family].gpu == "directed" and forms.is_within(
        request, _MOST_DIRECTIONS
    )
    return is_listed and shape[-request.own_axes] - 1 <= MOST_WORDS


def sum_by_index(index: Tensor, values: Tensor, width: int) -> Tensor:
    return values.new_zeros(len(values), width).scatter_add_(1, index, values)


def run_on_gpu(request: Request, arrays: Sequence[Tensor]) -> list[Tensor]:
    """The results of a request that `has_kernel`. In Triton's interpreter it takes CPU tensors."""
    scores = arrays[0]
    if not math.prod(scores.shape[: -request.own_axes]):
        return [scores.new_empty(s) for s in request.result_shapes([a.shape for a in arrays])]
    # Triton launches on the current device.
    with torch.cuda.device(scores.device) if scores.is_cuda else contextlib.nullcontext():
        return forms.answer(Library(xp, run_on_gpu, sum_by_index), _elementary, request, arrays)


def _problem(job: Job) -> Problem:
    request, is_value = job.request, job.request.form == "value"
    if request.operation == "entropy":
        return Problem(ENTROPY, ranges.AVERAGED, int(not is_value))
    if request.operation == "log_marginals":
        return Problem(
            LOG_MARGINALS, ranges.AVERAGED, int(not is_value), *job.given(roles.COTANGENT)
        )
    is_absolute = roles.VALUE in request.results
    floor = ranges.ABSOLUTE if is_absolute else ranges.RELATIVE
    return Problem(MARGINALS, floor, request.directions, *job.directions)


def _elementary(job: Job) -> Sequence[Tensor]:
    from .launches import Batch

    request, operation = job.request, job.request.operation
    if FAMILIES[request.family].labeled and (request.directions or operation not in _READ_LABELS):
        return labels.elementary(job)
    batch, problem = Batch(request, job.arrays), _problem(job)
    if operation != "score":
        batch.solve(problem)
    if roles.GIVEN_TREE in job.arrays:
        return batch.write_for_trees(has_log_z=operation != "score")
    return batch.write(problem)

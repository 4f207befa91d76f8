"""Whether a request's kernels work on this machine: a small, hard batch against the CPU's answers.

Its graphs are as long as the kernels' width allows, so that every thread takes part.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import roles
from ..cpu.programs import run_on_cpu
from ..operations import Request

Array = np.ndarray[Any, Any]
# Far from rounding, so that there is no false alarm.
_TOLERANCE = {"float32": 1e-3, "float64": 1e-8}
_LABELS, _MASK = 3, -1e9


def _hard_scores(rng: np.random.Generator, shape: Sequence[int]) -> Array:
    scores = rng.normal(size=(5, *shape))
    scores[:2, [1, 2], [2, 1]] += 30  # A cycle that a determinant cannot resolve.
    scores[1] += 1000
    scores[2, :, [1, 3]] = _MASK  # Every tree needs one, so only wide numbers will do.
    scores[2, [1, 3], [3, 1]] = 0
    scores[3, :, 2] = -np.inf
    scores[4, 1, 2] = np.nan
    return scores


def _hard_batch(request: Request, dtype: str, words: int) -> list[Array]:
    rng, labels = np.random.default_rng(0), (_LABELS,) * (request.own_axes - 2)
    scores = _hard_scores(rng, (words + 1, words + 1, *labels))
    arrays = {
        roles.SCORES: scores,
        roles.LENGTHS: np.array([words, max(words // 2 - 1, 3), words, 3, 3]),
        roles.GIVEN_TREE: np.tile(np.arange(-1, words), (len(scores), 1)),
        roles.GIVEN_LABELS: rng.integers(_LABELS, size=scores.shape[:2]),
    }
    value = request._replace(form="value", directions=0)
    shape = value.result_shapes([arrays[role].shape for role in value.inputs])[0]
    arrays[roles.COTANGENT] = rng.normal(size=shape)
    arrays |= {
        role: rng.normal(size=scores.shape) for role in roles.DIRECTIONS[: request.directions]
    }
    return [
        arrays[role].astype(dtype if role.element == "float" else np.int64)
        for role in request.inputs
    ]


def disagreement(
    run: Callable[[Request, list[Array]], list[Array]], request: Request, dtype: str, words: int
) -> str | None:
    """How the results of `run` are wrong, or None if they are right."""
    arrays, tolerance = _hard_batch(request, dtype, words), _TOLERANCE[dtype]
    results = run(request, arrays)
    doubles = [array.astype(np.float64) if array.dtype == dtype else array for array in arrays]
    for found, expected in zip(results, run_on_cpu(request, doubles), strict=True):
        is_wrong = ~np.isclose(found, expected, tolerance, tolerance, equal_nan=True)
        if is_wrong.any():
            wrong, right = found[is_wrong][0], expected[is_wrong][0]
            return f"in a test of {request.operation} they gave {wrong} in place of {right}"
    return None

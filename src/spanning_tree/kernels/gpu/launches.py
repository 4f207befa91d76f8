"""Allocating for the kernels, and launching them. Nothing here reads a value."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .. import ranges, roles
from ..operations import Request
from ..roles import Role
from . import LOG_MARGINALS, Problem, width_for
from .reading import read_batch
from .record import record_floats
from .sheet import matrix_count
from .solver import solve_batch
from .writing import write_for_trees, write_sums

MOST_SPACE_FLOATS = 2**25  # 256 MiB. Beyond it, programs take several graphs in turn.
_MOST_PROGRAMS_FOR_TREES = 1024
_ARC_TILE = {"head_tile": 32, "word_tile": 32, "label_tile": 1}
_LABEL_TILE = {"head_tile": 8, "word_tile": 4, "label_tile": 32}
_FUSED = {"enable_fp_fusion": True}  # Triton's default is to change.

Arrays = Mapping[Role, Tensor]


def _contiguous(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


class Batch:
    """The graphs of one call. Making it launches the reading of their scores."""

    def __init__(self, request: Request, arrays: Arrays) -> None:
        scores, axes = arrays[roles.SCORES], request.own_axes
        self._request, self._arrays = request, arrays
        self._count = math.prod(scores.shape[:-axes])
        self._nodes, self._columns = scores.shape[-axes:][:2]
        scores = scores.reshape(self._count, self._nodes, self._columns, -1)
        self._tile = _LABEL_TILE if axes == 3 else _ARC_TILE
        self._records = scores.new_empty(
            (self._count, record_floats(self._nodes)), dtype=torch.float64
        )
        self._graphs = self._records, self._records.shape[1], self._nodes
        self._scores = scores, *scores.stride(), scores.shape[3]
        read_batch[self._grid(self._nodes)](
            *(*self._scores, *self._graphs, int(request.single_root)),
            _contiguous(arrays.get(roles.LENGTHS)),
            has_rests=self._columns > self._nodes,
            **self._tile,
            **_FUSED,
        )

    def _grid(self, columns: int) -> tuple[int, int]:
        return self._count, -(-columns // self._tile["word_tile"])

    def _like_records(self, per_arc: Tensor | None) -> Tensor:
        if per_arc is None:
            return self._records  # It is not read.
        by_word = per_arc[..., : self._nodes].mT
        return self._records.new_empty(by_word.shape).copy_(by_word)

    def solve(self, problem: Problem) -> None:
        width, order = width_for(self._nodes - 1), problem.order
        dtype = str(self._arrays[roles.SCORES].dtype).removeprefix("torch.")
        least_chance = ranges.LEAST[dtype] if dtype == "float32" else 0.0
        floor, log_error = getattr(problem.floor, dtype), ranges.LOG_ERROR[dtype]
        limits = least_chance, math.log(floor), math.log(log_error)
        numbers = matrix_count(width, order > 0) * width * width
        floats = numbers * (2 if order == 2 else 1)  # For each program, and twice that if wide.
        space = self._records.new_empty(min(2 * floats * self._count, MOST_SPACE_FLOATS))
        per_arc = self._like_records(problem.seeds), self._like_records(problem.moves)
        for wide in (False, True):
            programs = min(self._count, len(space) // (floats * (1 + wide)))
            solve_batch[(programs,)](
                *(*self._graphs, int(self._request.single_root), self._count, problem.goal),
                *(*per_arc, *limits, space, numbers),
                strip=8 if wide or order == 2 or width > 64 else 16,
                width=width,
                order=order,
                wide=wide,
                num_warps=4 if width <= 32 else 8,
                **_FUSED,
            )

    def _results(self) -> tuple[list[Tensor], Any, Any]:
        """The request's results, and among them its values and its array for each part, or None."""
        request, scores = self._request, self._arrays[roles.SCORES]
        shapes = request.result_shapes([array.shape for array in self._arrays.values()])
        results = {role: scores.new_empty(shape) for role, shape in zip(request.results, shapes)}
        return list(results.values()), results.get(roles.VALUE), results.get(roles.PER_PART)

    def write(self, problem: Problem) -> list[Tensor]:
        results, values, per_part = self._results()
        dead = -math.inf if problem.goal == LOG_MARGINALS and not problem.order else 0.0
        write_sums[self._grid(1 if per_part is None else self._columns)](
            *(*self._scores, *self._graphs, self._columns, dead, values, per_part),
            **self._tile,
            **_FUSED,
        )
        return results

    def write_for_trees(self, has_log_z: bool) -> list[Tensor]:
        results, values, per_part = self._results()
        given = roles.GIVEN_TREE, roles.GIVEN_LABELS, roles.COTANGENT
        trees = self._arrays[roles.GIVEN_TREE].numel() // (self._count * self._nodes)
        by_tree = self._count, min(max(trees, 1), _MOST_PROGRAMS_FOR_TREES)
        write_for_trees[by_tree if per_part is None else self._grid(self._columns)](
            *(*self._scores, *self._graphs, self._columns, int(self._request.single_root), trees),
            *(_contiguous(self._arrays.get(role)) for role in given),
            *(values, per_part, has_log_z),
            **self._tile,
            **_FUSED,
        )
        return results

"""The rule by which `vmap` maps any operation, in PyTorch and in JAX."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..kernels import roles
from ..kernels.operations import Request
from .interface import Array


def with_axis_first(xp: Any, array: Array, axis: int) -> Array:
    # Not `moveaxis`, for which PyTorch has no batching rule.
    return xp.permute_dims(array, (axis, *range(axis), *range(axis + 1, array.ndim)))


def with_mapped_axis_first(
    xp: Any, request: Request, arrays: Sequence[Array], axes: Sequence[int | None]
) -> list[Array]:
    """Make the mapped axis one more batch axis, repeating the arrays that lack it."""
    size = next(array.shape[axis] for array, axis in zip(arrays, axes) if axis is not None)

    def batched(role: roles.Role, array: Array, axis: int | None) -> Array:
        if axis is not None:
            return with_axis_first(xp, array, axis)
        if role.is_shared:
            return array
        repeated = xp.broadcast_to(array, (size, *array.shape))
        return _renumbered(xp, repeated) if role == roles.SEEDS else repeated

    return list(map(batched, request.inputs, arrays, axes))


def _renumbered(xp: Any, seeds: Array) -> Array:
    """With one key for the whole map, number its items as if they had come in one batch."""
    key, item = seeds[..., :2], seeds[..., 2:]
    step = xp.full_like(item, math.prod(item.shape[1:]))
    earlier_items = xp.cumulative_sum(step, axis=0, dtype=item.dtype) - step
    return xp.concat([key, item + earlier_items], axis=-1)

"""The kernels as one JAX primitive, with the rules of `kernels.derivatives`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ...kernels import derivatives
from ...kernels.cpu.runtime.capacity import require_memory
from ...kernels.operations import Request
from ..batching import with_mapped_axis_first
from . import ffi
from .host import through_host

_primitive = Primitive("spanning_tree")
_primitive.multiple_results = True


def bind(request: Request, arrays: Sequence[Any]) -> Any:
    if jax.sharding.get_abstract_mesh().manual_axes:
        # Under `shard_map`, make every array vary over the same axes. XLA removes all of this.
        tie = sum(jnp.ravel(array)[:0].astype(bool).sum() for array in arrays) == 0
        arrays = tuple(jnp.where(tie, array, array) for array in arrays)
    return _bind(request, arrays)


def _bind(request: Request, arrays: Sequence[Any]) -> Any:
    return _primitive.bind(*arrays, request=request)


@_primitive.def_abstract_eval
def _result_types(*arrays: Any, request: Request) -> list[Any]:
    first, shapes = arrays[0], request.result_shapes([array.shape for array in arrays])
    index = jax.dtypes.canonicalize_dtype(np.int64)
    by_element = {"float": first.dtype, "index": index, "status": np.dtype(np.int32)}
    dtypes = [by_element[role.element] for role in request.results]
    if isinstance(
        size := sum(math.prod(s) * dtype.itemsize for s, dtype in zip(shapes, dtypes)), int
    ):
        require_memory(size)
    by_batch = jax.sharding.PartitionSpec(*first.sharding.spec[: first.ndim - request.own_axes])
    shared = {"weak_type": False, "sharding": first.sharding.update(spec=by_batch)}
    return [
        first.update(shape=shape, dtype=dtype, **shared) for shape, dtype in zip(shapes, dtypes)
    ]


@_primitive.def_impl
@functools.partial(jax.jit, static_argnames="request")
def _compiled(*arrays: Any, request: Request) -> Any:
    with jax.disable_jit(False):
        return _bind(request, arrays)


def _off_the_cpu(*arrays: Any, request: Request) -> Any:
    return through_host(request, arrays, _result_types)


def _zero(array: Any) -> Any:
    return ad.Zero(jax.typeof(array).to_tangent_aval())


def _along(request: Request, arrays: Any, moved: dict[int, Any]) -> list[Any]:
    return [_bind(*derivatives.tangent(request, arrays, *move))[0] for move in moved.items()]


def _jvp(arrays: Any, tangents: Any, *, request: Request) -> Any:
    moved = {
        i: tangents[i]
        for i in derivatives.variables(request)
        if not isinstance(tangents[i], ad.Zero)
    }
    has_gradient = request.form == "value and gradient"
    if 0 in moved and (
        has_gradient or derivatives.has_one_value(request, [a.ndim for a in arrays])
    ):
        # The gradient comes with the value, so reverse mode has only to scale it.
        results = _bind(request._replace(form="value and gradient"), arrays)
        # Dead slots may hold NaN.
        products = results[-1] * jnp.where(results[-1] == 0, 0, moved[0])
        first = products.sum(tuple(range(-request.own_axes, 0))).reshape(results[0].shape)
        terms = [first, *_along(request, arrays, {i: move for i, move in moved.items() if i})]
    else:
        results, terms = _bind(request, arrays), _along(request, arrays, moved)
    results = results[: len(request.results)]
    moves = list(map(_zero, results))
    if moved:
        moves[0] = functools.reduce(operator.add, terms)
    if moved and has_gradient:
        moves[-1] = functools.reduce(
            operator.add, _along(request._replace(form="gradient"), arrays, moved)
        )
    return results, moves


def _transpose(cotangents: Any, *arrays: Any, request: Request) -> Any:
    return [
        _bind(*derivatives.gradient(request, arrays, position, cotangents[0]))[0]
        if ad.is_undefined_primal(array) and not isinstance(cotangents[0], ad.Zero)
        else None
        for position, array in enumerate(arrays)
    ]


def _batch(arrays: Any, axes: Any, *, request: Request) -> Any:
    results = _bind(request, with_mapped_axis_first(jnp, request, arrays, axes))
    return results, [0] * len(results)


ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, mlir.lower_fun(_off_the_cpu))
mlir.register_lowering(_primitive, ffi.lower, platform="cpu")

"""The rules of `kernels.derivatives`, in the three forms that PyTorch needs.

Plain eager tensors go through `_Eager`, which has the least overhead. The transforms of
`torch.func` and forward mode need `_Transformable`. Everything else, such as `torch.compile` and
`torch.export`, sees the operator, which has a backward rule of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import array_api_compat.torch as xp
import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from ...kernels import derivatives
from ...kernels.operations import Request
from ..batching import with_mapped_axis_first
from . import operator
from .devices import is_plain, run


class _Static:
    """A request and what follows from it. Transforms would take a tuple apart."""

    def __init__(self, request: Request) -> None:
        self.request, self.result_count = request, len(request.results)
        self.variables = derivatives.variables(request)
        self.with_gradient = request._replace(form="value and gradient")


_static = functools.lru_cache(maxsize=1024)(_Static)


def differentiable_call(request: Request, arrays: Sequence[Tensor]) -> Sequence[Tensor]:
    has_tangents = False
    if is_plain(arrays) and not arrays[0].is_meta:
        static, is_recorded = _static(request), False
        try:  # A transform's tensors look plain, but have no memory and refuse such a Function.
            for position in static.variables:
                is_recorded |= arrays[position].requires_grad
                has_tangents |= forward_ad.unpack_dual(arrays[position]).tangent is not None
            if not has_tangents:
                return (
                    _Eager.apply(static, *arrays)
                    if is_recorded and torch.is_grad_enabled()
                    else run(request, arrays)
                )
        except RuntimeError:
            pass
    return _general_call(request, arrays, has_tangents)


def _general_call(
    request: Request, arrays: Sequence[Tensor], has_tangents: bool
) -> Sequence[Tensor]:
    static = _Static(request)
    if not static.variables:
        arrays = [array.detach() for array in arrays]
    elif arrays[0].requires_grad and torch.is_grad_enabled() and _has_one_value(request, arrays):
        # `jit.trace` repeats itself without gradients, and wants the same graph both times.
        request = request if torch.jit.is_tracing() else static.with_gradient  # type: ignore[attr-defined]
    if has_tangents or _is_transformed():
        return _Transformable.apply(_Static(request), *arrays)[: static.result_count]
    return operator.call(request, arrays)[: static.result_count]


def _has_one_value(request: Request, arrays: Sequence[Tensor]) -> bool:
    return derivatives.has_one_value(request, [array.ndim for array in arrays])


class _Probe(Function):
    @staticmethod
    def forward(ctx: Any) -> None:
        return None


def _is_transformed() -> bool:
    """Whether `torch.func` is at work, which it shows by refusing a Function of the older form."""
    try:
        if not torch.jit.is_tracing():  # type: ignore[attr-defined]
            _Probe.apply()
    except RuntimeError:
        return True
    return False


def _derived(call: derivatives.Call) -> Tensor:
    return differentiable_call(*call)[0]


def _per_item(values: Tensor, like: Tensor, request: Request) -> Tensor:
    return values.reshape(like.shape[: like.ndim - request.own_axes] + (1,) * request.own_axes)


def _gradients(
    request: Request, saved: Sequence[Tensor], needed: Sequence[bool], weights: Sequence[Any]
) -> list[Any]:
    """The gradient by each array. `saved` is the arrays, then any gradient that came with them."""
    has_gradient = request.form == "value and gradient"
    arrays, totals = saved[: len(saved) - has_gradient], {}
    for position in derivatives.variables(request):
        terms = []
        if needed[position] and weights[0] is not None and has_gradient and position == 0:
            terms.append(_per_item(weights[0], saved[-1], request) * saved[-1])
        elif needed[position] and weights[0] is not None:
            terms.append(_derived(derivatives.gradient(request, arrays, position, weights[0])))
        if (
            needed[position]
            and has_gradient
            and (of_gradient := weights[len(request.results) - 1]) is not None
        ):
            terms.append(
                _derived(
                    derivatives.gradient(
                        request._replace(form="gradient"), arrays, position, of_gradient
                    )
                )
            )
        totals[position] = functools.reduce(torch.add, terms) if terms else None
    return [totals.get(position) for position in range(len(arrays))]


class _Eager(Function):
    @staticmethod
    def forward(ctx: Any, static: _Static, *arrays: Tensor) -> tuple[Tensor, ...]:
        ctx.request, ctx.gradient = static.request, None
        ctx.save_for_backward(*arrays)
        if arrays[0].requires_grad and _has_one_value(static.request, arrays):
            *results, ctx.gradient = run(static.with_gradient, arrays)
        else:
            results = run(static.request, arrays)
        if len(results) > 1:
            ctx.mark_non_differentiable(*results[1:])
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *weights: Tensor) -> Any:
        # The first backward pass uses the gradient up, and so spares a large array.
        arrays, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None or torch.is_grad_enabled() or not _has_memory(weights[0]):
            return None, *_gradients(ctx.request, arrays, needed, weights)
        rest = [None] * len(arrays)
        if True in needed[1:]:
            rest = _gradients(ctx.request, arrays, (False, *needed[1:]), weights)
        return None, gradient.mul_(_per_item(weights[0], gradient, ctx.request)), *rest[1:]


def _has_memory(tensor: Tensor) -> bool:
    """Whether this is neither batched by a `vmap` nor a dual tensor."""
    try:
        tensor.untyped_storage()
    except RuntimeError:
        return False
    return forward_ad.unpack_dual(tensor).tangent is None


def _remember(
    ctx: Any, request: Request, arrays: Sequence[Tensor], results: Sequence[Tensor]
) -> None:
    varying = [0, len(request.results) - 1] if request.form == "value and gradient" else [0]
    varying = varying if derivatives.variables(request) else []
    ctx.request = request
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*(result for i, result in enumerate(results) if i not in varying))
    ctx.save_for_backward(*arrays, *(results[i] for i in varying[1:]))


class _Transformable(Function):
    @staticmethod
    def forward(static: _Static, *arrays: Tensor) -> tuple[Tensor, ...]:
        return tuple(operator.call(static.request, arrays))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        _remember(ctx, inputs[0].request, inputs[1:], output)
        ctx.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *weights: Tensor | None) -> Any:
        return None, *_gradients(ctx.request, ctx.saved_tensors, ctx.needs_input_grad[1:], weights)

    @staticmethod
    def jvp(ctx: Any, _: Any, *tangents: Tensor | None) -> Any:
        request, arrays = ctx.request, ctx.saved_tensors
        moved = [
            (i, tangents[i]) for i in derivatives.variables(request) if tangents[i] is not None
        ]

        def along_all(request: Request) -> Tensor:
            return _Sum.apply(
                *(_derived(derivatives.tangent(request, arrays, *move)) for move in moved)
            )

        results: list[Any] = [along_all(request) if moved else None] + [None] * (
            len(request.results) - 1
        )
        if moved and request.form == "value and gradient":
            results[-1] = along_all(request._replace(form="gradient"))
        return tuple(results)

    @classmethod
    def vmap(cls, info: Any, axes: Any, static: _Static, *arrays: Tensor) -> Any:
        results = cls.apply(static, *with_mapped_axis_first(xp, static.request, arrays, axes[1:]))
        return results, (0,) * len(results)


class _Sum(Function):
    """A Function, because plain operations in a jvp rule are invisible to an outer jvp."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*terms: Tensor) -> Tensor:
        return functools.reduce(torch.add, terms[1:], terms[0].clone())

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.count = len(inputs)

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> Any:
        return (weights,) * ctx.count

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return _Sum.apply(*tangents)


def _operator_backward(ctx: Any, *weights: Tensor | None) -> Any:
    needed = ctx.needs_input_grad[operator.FIELDS :]
    gradients = _gradients(ctx.request, ctx.saved_tensors, needed, weights)
    return *[None] * operator.FIELDS, *gradients, *[None] * (len(needed) - len(gradients))


def _operator_context(ctx: Any, inputs: Any, output: Any) -> None:
    _remember(ctx, *operator.unpacked(inputs), output)


for _name in operator.TAGS:
    torch.library.register_autograd(_name, _operator_backward, setup_context=_operator_context)

"""Calls between Numba's own functions and staged code.

A `routine` is compiled by Numba from its bytecode, and suits an algorithm whose every step depends
on the data. Staged code suits counted loops over numbers of any type, and compiles several times as
fast. Each can call the other. In a routine, pointers can be indexed and moved, and the fields of a
staged record can be read.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
)

from .staging import Kind, emit, emitting, numba_context, packed
from .vector import Vector, as_register

Function = TypeVar("Function", bound=Callable[..., Any])


class StagedType(types.Type):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        super().__init__(
            name=kind.cls.__name__ + hashlib.sha256(repr(kind).encode()).hexdigest()[:8]
        )


@register_model(StagedType)
class _StagedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, staged_type: StagedType) -> None:
        super().__init__(manager, staged_type, ir.LiteralStructType(staged_type.kind.llvm_types))


def _from_numba(numba_type: types.Type, value: ir.Value) -> Any:
    if isinstance(numba_type, StagedType):
        return numba_type.kind.unpack(value)
    if isinstance(numba_type, types.BaseTuple):
        return tuple(
            _from_numba(t, emit().extract_value(value, i)) for i, t in enumerate(numba_type)
        )
    if isinstance(numba_type, types.NoneType):
        return None
    return Vector(value, str(types.unliteral(numba_type)))


def _to_numba(value: Any) -> tuple[types.Type, ir.Value]:
    value = as_register(value)
    if value is None:
        return types.none, numba_context().get_dummy_value()
    if isinstance(value, tuple):
        part_types, parts = zip(*map(_to_numba, value))
        tuple_type = types.BaseTuple.from_types(part_types)
        return tuple_type, numba_context().make_tuple(emit(), tuple_type, parts)
    if isinstance(value, Vector) and value.lanes == 1:
        return getattr(types, "boolean" if value.element == "bool" else value.element), value.value
    return StagedType(Kind.of(value)), packed(value)


def _run(function: Any, context: Any, builder: ir.IRBuilder, kinds: Any, values: Any) -> Any:
    with emitting(context, builder):
        return _to_numba(function(*map(_from_numba, kinds, values)))


@functools.cache
def _result_type(function: Any, argument_types: tuple[types.Type, ...]) -> types.Type:
    """Find what a staged function returns by running it into a module that is thrown away."""
    context = cpu_target.target_context
    kind = ir.FunctionType(ir.VoidType(), [context.get_value_type(t) for t in argument_types])
    scratch = ir.Function(ir.Module(), kind, "scratch")
    builder = ir.IRBuilder(scratch.append_basic_block())
    return _run(function, context, builder, argument_types, scratch.args)[0]


def _expose(function: Any, pattern: tuple[Any, ...]) -> None:
    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords or len(arguments) != len(pattern):
                return None
            if pattern[:1] == (StagedType,) and not isinstance(arguments[0], StagedType):
                return None
            arguments = tuple(map(types.unliteral, arguments))
            return _result_type(function, arguments)(*arguments)

    def lower(context: Any, builder: ir.IRBuilder, typed: Any, values: Any) -> ir.Value:
        return _run(function, context, builder, typed.args, values)[1]

    infer_global(function, types.Function(Template))
    lower_builtin(function, *pattern)(lower)


def staged(function: Function) -> Function:
    """Let routines call a staged function, with every argument positional."""
    _expose(function, (types.Any,) * len(inspect.signature(function).parameters))
    return function


_expose(operator.add, (StagedType, types.Any))
_expose(operator.getitem, (StagedType, types.Any))
_expose(operator.setitem, (StagedType, types.Any, types.Any))
_getter = functools.cache(operator.attrgetter)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StagedType

    def generic_resolve(self, record: StagedType, name: str) -> types.Type:
        return _result_type(_getter(name), (record,))


@lower_getattr_generic(StagedType)
def _read_field(context: Any, builder: Any, record: StagedType, value: Any, name: str) -> Any:
    return _run(_getter(name), context, builder, [record], [value])[1]


class _Routine:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    @functools.cached_property
    def dispatcher(self) -> Any:
        """Made while a kernel compiles, when NUMBA_DISABLE_JIT is set aside."""
        options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return numba.njit(**options)(self._function)

    def __call__(self, *arguments: Any) -> Any:
        context, (kinds, values) = numba_context(), zip(*map(_to_numba, arguments))
        self.dispatcher.compile(kinds)
        compiled = self.dispatcher.overloads[kinds]
        if emit().function.name != "scratch":
            context.add_linking_libs([compiled.library])
        call = compiled.fndesc, compiled.signature, values
        result = context.call_internal_no_propagate(emit(), *call)[1]  # Routines raise nothing.
        return _from_numba(compiled.signature.return_type, result)


@typeof_impl.register(_Routine)
def _type_of_routine(routine: _Routine, _: Any) -> types.Type:
    return numba.typeof(routine.dispatcher)


def routine(function: Function) -> Function:
    """Have Numba compile a function, which staged code and other routines can then call."""
    return cast(Function, _Routine(function))

"""Ordinary Python classes as zero-cost values inside Numba kernels.

Numba has no SIMD type. A `Staged` class fills the gap: its methods run once, while a kernel
compiles, and emit LLVM instructions. So `Wide.__add__` is plain Python to read and a dozen vector
instructions to run, and adds nothing for Numba to infer.

A staged value is a dataclass whose fields are staged values, tuples of them, or constants. Its
leaves are LLVM registers. The classes and constants make up its `Kind`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from llvmlite import ir

_SCALARS = {
    "bool": ir.IntType(1),
    "int8": ir.IntType(8),
    "int32": ir.IntType(32),
    "int64": ir.IntType(64),
    "float32": ir.FloatType(),
    "float64": ir.DoubleType(),
}
ELEMENTS = _SCALARS | {f"{name}*": scalar.as_pointer() for name, scalar in _SCALARS.items()}

# Kernels compile under one lock, so one stack serves every thread.
_open_functions: list[tuple[Any, ir.IRBuilder]] = []


@contextlib.contextmanager
def emitting(context: Any, builder: ir.IRBuilder) -> Iterator[None]:
    """Send the instructions of staged code to `builder`. `context` is Numba's."""
    _open_functions.append((context, builder))
    try:
        yield
    finally:
        _open_functions.pop()


def emit() -> ir.IRBuilder:
    """The builder of the function being compiled."""
    return _open_functions[-1][1]


def numba_context() -> Any:
    return _open_functions[-1][0]


def call_symbol(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to an LLVM intrinsic or an external function."""
    module = emit().module
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return emit().call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


class Staged:
    """Base of the values that exist only while a kernel compiles."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Register(Staged):
    """One LLVM value: `lanes` elements, or a scalar if that is 1."""

    value: ir.Value
    element: str
    lanes: int = 1

    def holding(self, value: ir.Value) -> Self:
        return type(self)(value, self.element, self.lanes)

    def __bool__(self) -> bool:
        raise TypeError("This is known only when the kernel runs. Use `when` or `where`.")


@functools.cache
def llvm_type(element: str, lanes: int) -> ir.Type:
    return ELEMENTS[element] if lanes == 1 else ir.VectorType(ELEMENTS[element], lanes)


@dataclasses.dataclass(frozen=True)
class Constant:
    value: Any


@dataclasses.dataclass(frozen=True)
class Kind:
    """The structure of a staged value. For a register, `fields` is (element, lanes)."""

    cls: type
    fields: tuple[Any, ...]

    @staticmethod
    def of(value: Any) -> Any:
        if isinstance(value, Register):
            return Kind(type(value), (value.element, value.lanes))
        if _is_composite(value):
            return Kind(type(value), tuple(map(Kind.of, _children(value))))
        return Constant(value)

    @functools.cached_property
    def llvm_types(self) -> list[ir.Type]:
        if issubclass(self.cls, Register):
            return [llvm_type(*self.fields)]
        return [leaf for part in self.fields if isinstance(part, Kind) for leaf in part.llvm_types]

    def build(self, values: Iterator[ir.Value]) -> Any:
        """The staged value of this kind whose registers are the next of `values`."""
        if issubclass(self.cls, Register):
            return self.cls(next(values), *self.fields)
        parts = [f.build(values) if isinstance(f, Kind) else f.value for f in self.fields]
        return tuple(parts) if self.cls is tuple else self.cls(*parts)

    def unpack(self, structure: ir.Value) -> Any:
        """Undo `packed`."""
        return self.build(emit().extract_value(structure, i) for i in range(len(self.llvm_types)))


def _is_composite(value: Any) -> bool:
    return isinstance(value, Staged) or type(value) is tuple


def _children(value: Any) -> tuple[Any, ...]:
    if type(value) is tuple:
        return value
    return tuple([getattr(value, name) for name in _field_names(value.__class__)])


@functools.cache
def _field_names(cls: type[Staged]) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def registers(value: Any) -> list[Any]:
    """The leaves of a staged value."""
    if isinstance(value, Register):
        return [value]
    if _is_composite(value):
        return [leaf for child in _children(value) for leaf in registers(child)]
    return []


def packed(value: Any) -> ir.Value:
    """The registers of a staged value as one LLVM structure."""
    leaves = [leaf.value for leaf in registers(value)]
    structure = ir.LiteralStructType([leaf.type for leaf in leaves])(ir.Undefined)
    for position, leaf in enumerate(leaves):
        structure = emit().insert_value(structure, leaf, position)
    return structure


def each_register(function: Callable[..., Any], *values: Any) -> Any:
    """Apply `function` to the matching leaves of values of one structure."""
    if isinstance(values[0], Register):
        return function(*values)
    if not _is_composite(values[0]):
        return values[0]
    parts = [each_register(function, *group) for group in zip(*map(_children, values))]
    return tuple(parts) if type(values[0]) is tuple else type(values[0])(*parts)

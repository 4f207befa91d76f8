"""SIMD vectors over LLVM's portable vector type. Scalars broadcast, as in NumPy."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding
import numba
from llvmlite import ir

from .staging import ELEMENTS, Register, call_symbol, each_register, emit, llvm_type, registers


def _cpu_features() -> str:
    if numba.config.CPU_FEATURES is not None:
        return numba.config.CPU_FEATURES
    try:
        return llvmlite.binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform.
        return ""


CPU_FEATURES = _cpu_features()
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32 if "+avx" in CPU_FEATURES else 16
ITEM_BYTES = {"bool": 0, "int8": 1, "int32": 4, "int64": 8, "float32": 4, "float64": 8}


def _arithmetic(floating: str, integer: str, *, swap: bool = False) -> Callable[..., Vector]:
    def method(self: Vector, other: Any) -> Vector:
        if not isinstance(other, Vector | int | float):
            return NotImplemented
        a, b = _alike(other, self) if swap else _alike(self, other)
        return a.holding(getattr(emit(), floating if a.is_float else integer)(a.value, b.value))

    return method


def _comparison(symbol: str) -> Callable[..., Any]:
    def method(self: Vector, other: Any) -> Vector:
        a, b = _alike(self, other)
        floating = emit().fcmp_unordered if symbol == "!=" else emit().fcmp_ordered
        compare = floating if a.is_float else emit().icmp_signed
        return Vector(compare(symbol, a.value, b.value), "bool", a.lanes)

    return method


@dataclasses.dataclass(frozen=True, eq=False)
class Vector(Register):
    """Floats, integers or booleans. As a number type, it is the plain floating-point one.

    `//`, `%` and `>>` take integers as unsigned.
    """

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __floordiv__ = _arithmetic("fdiv", ""), _arithmetic("", "udiv")
    __rtruediv__, __mod__ = _arithmetic("fdiv", "", swap=True), _arithmetic("", "urem")
    __and__ = __rand__ = _arithmetic("", "and_")
    __or__ = __ror__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__, __eq__ = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__, __ne__ = _comparison(">"), _comparison(">="), _comparison("!=")

    def __neg__(self) -> Vector:
        return self.holding(emit().fneg(self.value)) if self.is_float else 0 - self

    def __invert__(self) -> Vector:
        return self.holding(emit().not_(self.value))

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs")

    def __getitem__(self, lane: Any) -> Vector:
        if self.lanes == 1:
            return self
        return Vector(emit().extract_element(self.value, index(lane).value), self.element)

    @property
    def is_float(self) -> bool:
        return self.element[0] == "f"

    @property
    def suffix(self) -> str:
        """This type as it is spelled in the name of an intrinsic."""
        element = self.element[0] + self.element[-2:]
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def intrinsic(self, name: str, *others: Any) -> Vector:
        first, *rest = _alike(self, *others)
        values = [first.value, *(other.value for other in rest)]
        return first.holding(call_symbol(f"llvm.{name}.{first.suffix}", first.value.type, *values))

    def to(self, element: str) -> Vector:
        """Convert by value."""
        if element == self.element:
            return self
        grows, to_float = ITEM_BYTES[element] > ITEM_BYTES[self.element], element[0] == "f"
        if self.element == "bool":
            name = "uitofp" if to_float else "zext"
        elif to_float:
            name = ("fpext" if grows else "fptrunc") if self.is_float else "sitofp"
        else:
            name = "fptosi" if self.is_float else "sext" if grows else "trunc"
        converted = getattr(emit(), name)(self.value, llvm_type(element, self.lanes))
        return Vector(converted, element, self.lanes)

    def reinterpreted(self) -> Vector:
        """The same bits, as integers if they were floats and the other way round."""
        element = ("int" if self.is_float else "float") + self.element[-2:]
        value = emit().bitcast(self.value, llvm_type(element, self.lanes))
        return Vector(value, element, self.lanes)

    def shuffled(self, other: Vector, picks: Sequence[int]) -> Vector:
        """The lanes `picks` of this vector followed by `other`."""
        value = emit().shuffle_vector(self.value, other.value, _listed("int32", tuple(picks)))
        return Vector(value, self.element, len(picks))

    def spread(self, lanes: int) -> Vector:
        if self.lanes == lanes:
            return self
        empty = llvm_type(self.element, lanes)(ir.Undefined)
        value = emit().insert_element(empty, self.value, index(0).value)
        first = Vector(value, self.element, lanes)
        return first.shuffled(first, [0] * lanes)

    def filled(self, value: Any) -> Vector:
        """`value` with this vector's type and lanes."""
        if isinstance(value, Vector):
            return value.to(self.element).spread(self.lanes)
        return constant(value, self.element, self.lanes)

    # The interface that the other number types share with this one.

    def zero(self) -> Vector:
        return self.filled(0)

    def times_plus(self, factor: Any, addend: Any) -> Vector:
        return self.intrinsic("fmuladd", factor, addend)

    def reciprocal(self) -> Vector:
        return 1 / self

    def normalised(self) -> Vector:
        return self

    def rounded(self) -> Vector:
        return self

    def is_zero(self) -> Vector:
        return self == 0


def lanes_of(element: str) -> int:
    """The lanes of the widest vector of `element` that this processor has."""
    return VECTOR_BYTES // ITEM_BYTES[element]


@functools.cache
def _listed(element: str, values: tuple[float, ...]) -> ir.Constant:
    return ir.Constant(llvm_type(element, len(values)), list(values))


@functools.cache
def constant(value: float, element: str, lanes: int = 1) -> Vector:
    number = float(value) if element[0] == "f" else int(value)
    typed = ELEMENTS[element](number) if lanes == 1 else _listed(element, (number,) * lanes)
    return Vector(typed, element, lanes)


def lane_numbers(lanes: int) -> Vector:
    """0, 1, 2 and so on, in integers as wide as the floats that fill a vector of these lanes."""
    element = "int32" if lanes * 8 > VECTOR_BYTES else "int64"
    return Vector(_listed(element, tuple(range(lanes))), element, lanes) if lanes > 1 else index(0)


def index(value: Any) -> Vector:
    return value.to("int64") if isinstance(value, Vector) else constant(value, "int64")


def as_register(value: Any) -> Any:
    """A Python number as a constant register. Anything else is returned as it is."""
    element = {bool: "bool", int: "int64", float: "float64"}.get(type(value))
    return constant(value, element) if element else value


def _alike(*operands: Any) -> list[Vector]:
    """Convert operands to one type: that with most lanes, then floats, then the widest."""
    staged = [operand for operand in operands if isinstance(operand, Vector)]
    model = staged[0] if staged else as_register(operands[0])
    for other in staged[1:]:
        if (other.element, other.lanes) != (model.element, model.lanes):
            model = max(model, other, key=lambda v: (v.lanes, v.is_float, ITEM_BYTES[v.element]))
    if not model.is_float and float in map(type, operands):
        model = constant(0, "float64", model.lanes)
    return [model.filled(operand) for operand in operands]


def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Select lane by lane, between numbers of any one type."""
    if isinstance(mask, bool):
        return chosen if mask else otherwise

    def select(a: Any, b: Any) -> Any:
        if not isinstance(a, Register) or isinstance(a, Vector):
            a, b = (side.spread(max(side.lanes, mask.lanes)) for side in _alike(a, b))
        return a.holding(emit().select(mask.value, a.value, b.value))

    if isinstance(chosen, int | float):
        return select(chosen, otherwise)
    return each_register(select, chosen, otherwise)


def maximum(a: Vector, b: Any) -> Vector:
    """The larger of the two, and `b` if either is NaN."""
    return where(a > b, a, b)


def minimum(a: Vector, b: Any) -> Vector:
    """The smaller of the two, and `b` if either is NaN."""
    return where(a < b, a, b)


def is_finite(a: Vector) -> Vector:
    return abs(a) < float("inf")


def spread(number: Any, lanes: int) -> Any:
    return each_register(lambda part: part.spread(lanes), number)


def lane(number: Any, position: Any) -> Any:
    return each_register(lambda part: part[position], number)


def folded(number: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes of a number of any type, by halves."""
    lanes = registers(number)[0].lanes
    for step in range(1, lanes.bit_length()):
        picks = [each ^ (lanes >> step) for each in range(lanes)]
        number = combine(number, each_register(lambda v: v.shuffled(v, picks), number))
    return lane(number, 0)


def total(number: Any) -> Any:
    return folded(number, operator.add)


def any_lane(mask: Vector) -> Vector:
    bits = emit().bitcast(mask.value, ir.IntType(mask.lanes))
    return Vector(emit().icmp_unsigned("!=", bits, bits.type(0)), "bool")


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """The columns of a square of numbers."""
    half = len(rows) // 2
    low, high = (
        [i + side for i in range(s, s + half) for side in (0, 2 * half)] for s in (0, half)
    )
    for _ in range(half.bit_length()):  # Each round rotates the bits of (row, lane) by one place.
        rows = [rows[i].shuffled(rows[i + half], side) for i in range(half) for side in (low, high)]
    return list(rows)

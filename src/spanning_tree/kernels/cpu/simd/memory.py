"""Views of working memory, none of which knows its bounds: scalars, numbers and matrices."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from .control import on_stack, span
from .numbers import Number, NumberType
from .staging import (
    ELEMENTS,
    Kind,
    Register,
    Staged,
    call_symbol,
    each_register,
    emit,
    llvm_type,
    packed,
    registers,
)
from .vector import ITEM_BYTES, Vector, constant, index, lane_numbers, where


@dataclasses.dataclass(frozen=True, eq=False)
class Pointer(Register):
    """Consecutive scalars. `element` is their type, followed by a star."""

    @staticmethod
    def at(address: Any, target: str) -> Pointer:
        return Pointer(emit().inttoptr(index(address).value, ELEMENTS[f"{target}*"]), f"{target}*")

    @property
    def target(self) -> str:
        return self.element[:-1]

    @property
    def address(self) -> Vector:
        return Vector(emit().ptrtoint(self.value, ELEMENTS["int64"]), "int64")

    def cast(self, target: str) -> Pointer:
        return Pointer(emit().bitcast(self.value, ELEMENTS[f"{target}*"]), f"{target}*")

    def _to_lanes(self, lanes: int) -> ir.Value:
        return emit().bitcast(self.value, llvm_type(self.target, lanes).as_pointer())

    def load(self, lanes: int = 1) -> Vector:
        return Vector(emit().load(self._to_lanes(lanes), align=1), self.target, lanes)

    def store(self, value: Any) -> None:
        value = value.to(self.target) if isinstance(value, Vector) else constant(value, self.target)
        emit().store(value.value, self._to_lanes(value.lanes), align=1)

    def load_where(self, mask: Vector, default: float) -> Vector:
        """A vector, of which only the lanes of `mask` are read."""
        blank, unaligned = constant(default, self.target, mask.lanes), ELEMENTS["int32"](1)
        arguments = self._to_lanes(mask.lanes), unaligned, mask.value, blank.value
        name = f"llvm.masked.load.{blank.suffix}.p0"
        return blank.holding(call_symbol(name, blank.value.type, *arguments))

    def store_where(self, mask: Vector, value: Vector) -> None:
        value, unaligned = value.to(self.target).spread(mask.lanes), ELEMENTS["int32"](1)
        arguments = value.value, self._to_lanes(mask.lanes), unaligned, mask.value
        call_symbol(f"llvm.masked.store.{value.suffix}.p0", ir.VoidType(), *arguments)

    def _every(self, step: Vector, lanes: int) -> ir.Value:
        addresses = self.address + lane_numbers(lanes).to("int64") * (
            step * ITEM_BYTES[self.target]
        )
        return emit().inttoptr(addresses.value, ir.VectorType(ELEMENTS[self.element], lanes))

    def gather(self, step: Vector, mask: Vector, default: Vector) -> Vector:
        """Every `step`th scalar, of which only the lanes of `mask` are read."""
        arguments = self._every(step, mask.lanes), ELEMENTS["int32"](1), mask.value, default.value
        name = f"llvm.masked.gather.{default.suffix}.v{mask.lanes}p0"
        return default.holding(call_symbol(name, default.value.type, *arguments))

    def scatter(self, step: Vector, mask: Vector, value: Vector) -> None:
        arguments = value.value, self._every(step, mask.lanes), ELEMENTS["int32"](1), mask.value
        call_symbol(
            f"llvm.masked.scatter.{value.suffix}.v{mask.lanes}p0", ir.VoidType(), *arguments
        )

    def fill(self, count: Any, value: Any) -> None:
        for position in span(count):
            self[position] = value

    def clear(self, count: Any) -> None:
        size = index(count * ITEM_BYTES[self.target])
        arguments = self.cast("int8").value, ELEMENTS["int8"](0), size.value, ELEMENTS["bool"](0)
        call_symbol("llvm.memset.p0.i64", ir.VoidType(), *arguments)

    def __add__(self, count: Any) -> Pointer:
        if type(count) is int and count == 0:
            return self
        return self.holding(emit().gep(self.value, [index(count).value]))

    def __getitem__(self, position: Any) -> Any:
        """One scalar. Integers come as int64, so that they mix freely."""
        value = (self + position).load()
        return value if value.is_float else index(value)

    def __setitem__(self, position: Any, value: Any) -> None:
        (self + position).store(value)


def stack_cells(target: str, count: int) -> Pointer:
    return Pointer(on_stack(ELEMENTS[target], count), f"{target}*")


@dataclasses.dataclass(frozen=True)
class Numbers(Staged):
    """Consecutive entries. An entry is one number for each of `graphs` graphs, side by side.

    A strip is as many entries as fill a vector. Each float of the number type has a plane to
    itself, `plane` floats after the last, so that a strip can start at any entry.
    """

    start: Pointer
    plane: Any
    type: NumberType
    graphs: int = 1

    @property
    def strip_width(self) -> int:
        return self.type.lanes // self.graphs

    def __add__(self, count: Any) -> Numbers:
        start = self.start + (count if self.graphs == 1 else count * self.graphs)
        return Numbers(start, self.plane, self.type, self.graphs)

    def planes(self) -> list[Pointer]:
        return [self.start + (i and self.plane * i) for i in range(self.type.floats)]

    def load(self, lanes: int) -> Number:
        planes = iter(self.planes())
        return each_register(lambda _: next(planes).load(lanes), self.type.of(0))

    def store(self, number: Number, lanes: int) -> None:
        for plane, part in zip(self.planes(), registers(number.normalised()), strict=True):
            plane.store(part.spread(lanes))

    def __getitem__(self, position: Any) -> Number:
        return (self + position).load(self.graphs)

    def __setitem__(self, position: Any, entry: Number) -> None:
        (self + position).store(entry, self.graphs)

    def strip(self, position: Any) -> Number:
        return (self + position).load(self.type.lanes)

    def set_strip(self, position: Any, strip: Number, only: Any = True) -> None:
        """Store the lanes `only`. The others are written too, but with what they hold."""
        kept = strip if only is True else where(only, strip, self.strip(position))
        (self + position).store(kept, self.type.lanes)

    def add_to_strip(self, position: Any, strip: Number, only: Any = True) -> None:
        # Adding zero, unlike a masked store, does not stall a load that soon follows.
        self.set_strip(position, self.strip(position) + where(only, strip, strip.zero()))

    def gather(self, step: Vector, mask: Vector) -> Number:
        """Every `step`th entry, with zero outside the `mask`."""
        planes, zero = iter(self.planes()), self.type.of(0, mask.lanes)
        return each_register(lambda part: next(planes).gather(step, mask, part), zero)

    def scatter(self, step: Vector, mask: Vector, strip: Number) -> None:
        for plane, part in zip(self.planes(), registers(strip.normalised()), strict=True):
            plane.scatter(step, mask, part)

    def in_lane(self, graph: Any) -> Numbers:
        """A view whose `load(1)` and `store(number, 1)` reach one graph's part of an entry."""
        return Numbers(self.start + graph, self.plane, self.type, self.graphs)

    def as_type(self, numbers: NumberType) -> Numbers:
        """The same memory, for a type that takes no more of it."""
        return Numbers(self.start, self.plane if numbers.floats > 1 else None, numbers, self.graphs)

    def before(self, position: Any, stop: Any) -> Any:
        """Which lanes of the strip at `position`, which is before `stop`, are before it too."""
        return self.strip_width == 1 or lane_numbers(self.type.lanes) < stop - position

    def strips(self, start: Any, stop: Any) -> Iterator[tuple[Vector, Any]]:
        """The position of each strip of a range, and its lanes that are within the range."""
        for position in span(start, stop, self.strip_width):
            yield position, self.before(position, stop)

    def clear(self, count: Any) -> None:
        """Zero `count` entries, and the rest of the last strip."""
        for position in span(0, count, self.strip_width):
            self.set_strip(position, self.type.of(0))


@dataclasses.dataclass(frozen=True)
class Matrix(Staged):
    """Rows of entries, `stride` entries apart. `matrix[i]` is a row and `matrix[i, j]` an entry."""

    entries: Numbers
    stride: Any

    @property
    def type(self) -> NumberType:
        return self.entries.type

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return self.entries[key[0] * self.stride + key[1]]
        return self.entries + key * self.stride

    def __setitem__(self, key: tuple[Any, Any], entry: Number) -> None:
        self.entries[key[0] * self.stride + key[1]] = entry

    def at(self, row: Any, column: Any) -> Matrix:
        """The matrix whose first entry is this one's at `row` and `column`."""
        return Matrix(self.entries + (row * self.stride + column), self.stride)

    def clear(self, rows: Any) -> None:
        self.entries.clear(rows * self.stride)


def row_stride(columns: Any, strip_width: int) -> Any:
    """Room for a row in an odd number of strips, so that a column spreads over the cache's sets."""
    return ((columns + (strip_width - 1)) // strip_width | 1) * strip_width


@dataclasses.dataclass(frozen=True)
class _Box(Staged):
    cell: Pointer
    kind: Kind


class Box(_Box):
    """A `Variable` that can be passed to an outlined function."""

    @staticmethod
    def of(initial: Any) -> Box:
        kind = Kind.of(initial)
        cell = on_stack(ir.LiteralStructType(kind.llvm_types))
        box = Box(Pointer(emit().bitcast(cell, ELEMENTS["int8*"]), "int8*"), kind)
        box.value = initial
        return box

    def _typed(self) -> ir.Value:
        return emit().bitcast(
            self.cell.value, ir.LiteralStructType(self.kind.llvm_types).as_pointer()
        )

    @property
    def value(self) -> Any:
        return self.kind.unpack(emit().load(self._typed()))

    @value.setter
    def value(self, value: Any) -> None:
        emit().store(packed(value), self._typed())

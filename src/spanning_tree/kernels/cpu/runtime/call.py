"""One call as its kernels see it: the arrays by their roles, the options, and how it is going."""

from __future__ import annotations

import dataclasses
from typing import Any

from ... import roles
from ...roles import Role
from ..simd.bridge import staged
from ..simd.control import choose
from ..simd.memory import Pointer
from ..simd.records import Cell, Record
from ..simd.staging import Staged
from ..simd.vector import Vector, as_register, index
from .system import read_shared, replace

MOST_AXES, MOST_RUNGS = 4, 6

# How a call ends. The bits above the lowest three hold a rung's number, or a count of bytes.
DONE, NEEDS_RUNG, TAKES_LONG, OUT_OF_MEMORY, OVERRAN_MEMORY = range(5)


@dataclasses.dataclass(frozen=True)
class Scalars(Staged):
    """A place in a user's array, whose item size is known only when the kernel runs.

    One kernel then serves float32 and float64, and int32 and int64.
    """

    start: Pointer
    is_short: Vector
    kind: str  # "float" or "int".

    def moved(self, byte_count: Any) -> Scalars:
        return Scalars(self.start + byte_count, self.is_short, self.kind)

    def _either(self, access: Any) -> Any:
        short, long = (self.start.cast(f"{self.kind}{bits}") for bits in (32, 64))
        return choose(self.is_short, lambda: access(short), lambda: access(long))

    def load(self) -> Vector:
        return self._either(lambda pointer: pointer.load().to(f"{self.kind}64"))

    def store(self, value: Any) -> None:
        self._either(lambda pointer: pointer.store(value))

    def load_where(self, mask: Vector, default: float, element: str) -> Vector:
        if element == "float32":  # Only float32 arrays are computed in float32.
            return self.start.cast(element).load_where(mask, default)
        return self._either(lambda pointer: pointer.load_where(mask, default).to(element))

    def store_where(self, mask: Vector, value: Vector) -> None:
        if value.element == "float32":
            self.start.cast("float32").store_where(mask, value)
        else:
            self._either(lambda pointer: pointer.store_where(mask, value))


class Argument(Record):
    """An input or a result, with its batch axes as one. Results are contiguous."""

    address = Cell()
    item_bytes = Cell()  # 0 if the call has no such array.
    rank = Cell()
    shape = Cell(MOST_AXES)
    strides = Cell(MOST_AXES)

    @property
    def is_present(self) -> Vector:
        return self.item_bytes != 0

    def _at(self, kind: str, position: tuple[Any, ...]) -> Scalars:
        start = Pointer.at(self.address, "int8")
        for axis, step in enumerate(position):
            start += step * self.strides[axis]
        return Scalars(start, self.item_bytes == 4, kind)

    def floats(self, *position: Any) -> Scalars:
        return self._at("float", position)

    def integers(self, *position: Any) -> Scalars:
        return self._at("int", position)


class Program(Record):
    """All of a request that native code needs. Python fills it in, and adds rungs when asked."""

    key = Cell()
    next = Cell()
    task = Cell()  # Its number among those that its kernels have.
    single_root = Cell()
    other_single_root = Cell()
    own_axes = Cell()
    array_count = Cell()
    rung_count = Cell()
    rungs = Cell(MOST_RUNGS)  # The address of each kernel, or 0 until it is compiled.
    slots = Cell(len(roles.NAMES))  # For each array: its role's number, or minus that if shared.
    item_bytes = Cell(len(roles.NAMES))


class Call(Record):
    program_address = Cell()
    threads = Cell()
    fork_join = Cell()
    lent_threads = Cell()  # A framework's team must be woken whole.
    is_in_parallel = Cell()
    interruption = Cell()  # The address of a word that Python sets to stop the call.
    may_take_long = Cell()
    outcome = Cell()
    progress = Cell()  # The address of a byte for each graph, which the ladder keeps.
    unsettled = Cell()
    arguments = Cell(len(roles.NAMES) * Argument.SIZE)

    @property
    def program(self) -> Program:
        return Program(Pointer.at(self.program_address, "int64"))

    def slot(self, number: Any) -> Argument:
        return Argument(self.arguments + number * Argument.SIZE)

    def __getitem__(self, role: Role) -> Argument:
        return self.slot(roles.NAMES.index(role.name))

    def stop(self, reason: int, detail: Any = 0) -> None:
        replace(self.cells + Call.outcome, DONE, index(as_register(detail)) * 8 + reason)


@staged
def is_stopped(call: Call) -> Vector:
    """Whether the call has failed or was interrupted. Long loops should ask."""
    interrupted = read_shared(Pointer.at(call.interruption, "int64"))
    return (interrupted | read_shared(call.cells + Call.outcome)) != 0

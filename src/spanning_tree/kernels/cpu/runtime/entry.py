"""The native start of every call: describe the arrays, then run the program's kernels in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import roles
from ..simd.control import Variable, repeat_while, span, when
from ..simd.memory import Pointer, stack_cells
from ..simd.vector import Vector, index, minimum, where
from . import pool
from .call import DONE, MOST_AXES, NEEDS_RUNG, Argument, Call, Program
from .process import this_process
from .system import call_address, read_shared, system_call

# An array's address, rank and shape, and its strides, which are None if it is contiguous.
Description = tuple[Vector, Vector, Pointer, Pointer | None]


def _describe(
    argument: Argument, array: Description, batch_rank: Vector, item_bytes: Vector
) -> None:
    address, rank, shape, strides = array
    argument.address, argument.item_bytes = address, item_bytes
    argument.rank = rank - batch_rank + 1
    packed_stride, count, batch_stride = Variable(item_bytes), Variable(1), Variable(0)
    for axis in span(MOST_AXES):
        argument.shape[axis], argument.strides[axis] = 1, 0
    for axis in span(rank - 1, -1, -1):
        stride = packed_stride.value if strides is None else strides[axis]
        packed_stride.value *= shape[axis]
        with when(axis >= batch_rank):
            own = axis - batch_rank + 1
            argument.shape[own], argument.strides[own] = shape[axis], stride
        with when(axis < batch_rank):
            batch_stride.value = where(count.value == 1, stride, batch_stride.value)
            count.value *= shape[axis]
    argument.shape[0], argument.strides[0] = count.value, batch_stride.value


def new_call(program: Program, array_at: Callable[[Vector], Description]) -> Call:
    """A call on the process's own threads that nothing interrupts."""
    call, process = Call(stack_cells("int64", Call.SIZE)), this_process()
    call.cells.clear(Call.arguments)
    for number in span(len(roles.NAMES)):
        call.slot(number).item_bytes = 0
    batch_rank = array_at(index(0))[1] - program.own_axes
    for position in span(program.array_count):
        slot = program.slots[position]
        argument, own_rank = call.slot(where(slot < 0, -slot, slot)), where(slot < 0, 0, batch_rank)
        _describe(argument, array_at(position), own_rank, program.item_bytes[position])
    call.program_address, call.fork_join = program.cells.address, pool.c_function(pool.fork_join, 4)
    call.threads = where(
        process.chosen_threads > 0, process.chosen_threads, process.default_threads
    )
    call.interruption, call.may_take_long = (call.cells + Call.outcome).address, 1
    return call


def run(call: Call) -> Vector:
    """Climb the ladder until every graph is settled, and return the outcome."""
    program, rung = call.program, Variable(0)
    call.unsettled = call[roles.SCORES].shape[0]
    with repeat_while(
        lambda: (call.unsettled > 0) & (call.outcome == DONE) & (rung.value < program.rung_count)
    ):
        kernel = read_shared(program.rungs + rung.value)
        with when(kernel == 0):
            call.stop(NEEDS_RUNG, rung.value)
        with when(kernel != 0):
            call_address(kernel, (call.cells.address,))
        rung.value += 1
    system_call("release", call.progress)
    return call.outcome


def from_numpy(program: Vector, arrays: Vector, lent: Vector, interruption: Vector) -> Any:
    """Run a program on a tuple of NumPy arrays, whose batch axes can be taken as one.

    `lent` is a framework's count of threads, or 0. With no word by which to interrupt it, a long
    call returns at once. The fields of an array are those of NumPy's `PyArrayObject`.
    """

    def array_at(position: Vector) -> Description:
        array = Pointer.at(arrays + tuple.__basicsize__, "int64")[position]
        fields = Pointer.at(array + object.__basicsize__, "int64")
        shape, strides = (Pointer.at(fields[i], "int64") for i in (2, 3))
        return fields[0], (fields + 1).cast("int32")[0], shape, strides

    call, process = new_call(Program(Pointer.at(program, "int64")), array_at), this_process()
    with when((lent > 0) & (process.chosen_threads == 0)):
        call.threads = minimum(call.threads, lent)
    with when((lent >= call.threads) & (process.lent_fork_join != 0) & (interruption == 0)):
        call.fork_join, call.lent_threads = process.lent_fork_join, lent
    call.may_take_long = interruption != 0
    call.interruption = where(interruption != 0, interruption, call.interruption)
    return run(call)

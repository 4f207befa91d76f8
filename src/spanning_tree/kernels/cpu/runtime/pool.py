"""A pool of native threads, which never touch Python.

Numba's own `parallel=True` does not suit a library: depending on its threading layer, it kills a
forked child or aborts when two threads call at once. Here a caller who finds the pool taken works
alone, and nobody waits for a worker that has not begun.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from ..simd.control import Variable, new_function, repeat_while, span, when
from ..simd.memory import Pointer
from ..simd.records import Cell, Record
from ..simd.staging import ELEMENTS, emit
from ..simd.vector import Vector, as_register, where
from .process import WORDS_PER_WORKER, this_process
from .system import address_of, call_address, exchange, read_shared, replace, system_call

_IDLE, _ASLEEP, _OFFERED, _WORKING = range(4)
_TURNS_AWAKE = 400  # About 0.1 ms. Waking a thread can take longer than a batch of sentences.


class _Worker(Record):
    state = Cell()  # First, so that `cells` points to it.
    alarm = Cell()  # A lock that is held while there is no reason to wake.
    function = Cell()
    argument = Cell()


def c_function(body: Any, arity: int) -> Vector:
    """The address of a C function of int64 that runs the staged `body`."""
    with new_function(body.__name__, ir.VoidType(), [ELEMENTS["int64"]] * arity) as function:
        body(*(Vector(argument, "int64") for argument in function.args))
        emit().ret_void()
    return address_of(function)


def _serve(address: Vector) -> None:
    worker, turns = _Worker(Pointer.at(address, "int64")), Variable(0)
    with repeat_while(lambda: as_register(True)):
        turns.value += 1
        with when(read_shared(worker.cells) == _OFFERED):
            with when(replace(worker.cells, _OFFERED, _WORKING)):
                call_address(worker.function, (worker.argument,))
                exchange(worker.cells, _IDLE)
            turns.value = 0
        with when(turns.value > _TURNS_AWAKE), when(replace(worker.cells, _IDLE, _ASLEEP)):
            system_call("lock", worker.alarm, 1)
            turns.value = 0
        with when(turns.value > 0):
            system_call("yield")


def _worker(number: Vector) -> _Worker:
    return _Worker(this_process().workers + number * WORDS_PER_WORKER)


def _start_workers(count: Vector) -> None:
    process = this_process()
    for number in span(process.started_workers, count):
        worker = _worker(number)
        worker.state, worker.alarm = _IDLE, system_call("new_lock")
        system_call("lock", worker.alarm, 1)
        # If the system has no thread to give, this worker simply never takes an offer.
        system_call("start_thread", c_function(_serve, 1), worker.cells.address)
        process.started_workers = number + 1


def fork_join(function: Vector, argument: Vector, threads: Vector, _: Vector) -> None:
    """Call `function(argument)` here and on up to `threads` - 1 workers, like `GOMP_parallel`."""
    process = this_process()
    taken = process.cells + type(process).pool_is_taken
    helpers = where(replace(taken, 0, 1), threads - 1, 0)
    with when(helpers > 0):
        _start_workers(helpers)
    for number in span(helpers):
        worker = _worker(number)
        worker.function, worker.argument = function, argument
        with when(exchange(worker.cells, _OFFERED) == _ASLEEP):
            system_call("unlock", worker.alarm)
    call_address(function, (argument,))
    for number in span(helpers):
        state = _worker(number).cells
        withdrawn = replace(state, _OFFERED, _IDLE)
        with when(~withdrawn), repeat_while(lambda: read_shared(state) == _WORKING):
            system_call("yield")
    with when(helpers > 0):
        exchange(taken, 0)

"""A pool of native threads, which never touch Python.

Numba's own `parallel=True` does not suit a library: depending on its threading layer, it kills a
forked child or aborts when two threads call at once. Here a caller who finds the pool taken works
alone, and nobody waits for a worker that has not begun.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from ..simd.control import Variable, new_function, repeat_while, span, when
from ..simd.memory import Pointer, stack_cells
from ..simd.records import Cell, Record
from ..simd.staging import ELEMENTS, emit
from ..simd.vector import Vector, as_register, where
from .process import WORDS_PER_WORKER, this_process
from .system import (
    IS_LINUX,
    address_of,
    call_address,
    exchange,
    read_shared,
    replace,
    system_call,
)

_IDLE, _ASLEEP, _OFFERED, _WORKING = range(4)
# About 0.1 ms, since waking a thread can take longer than a batch of sentences. A worker does not
# yield meanwhile: beside a busy thread, each yield would cost it a whole time slice.
_TURNS_AWAKE = 200_000

_TURNS_BETWEEN_LOOKS = 1 << 15
_WORDS_OF_CORES = 16  # Of a `cpu_set_t`.


class _Worker(Record):
    state = Cell()  # First, so that `cells` points to it.
    alarm = Cell()  # A lock that is held while there is no reason to wake.
    function = Cell()
    argument = Cell()
    thread = Cell()  # -1 if it could not be started.
    avoided_core = Cell()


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


def _worker(number: Vector) -> _Worker:
    return _Worker(this_process().workers + number * WORDS_PER_WORKER)


def _start_workers(count: Vector) -> None:
    process = this_process()
    for number in span(process.started_workers, count):
        worker = _worker(number)
        worker.state, worker.alarm = _IDLE, system_call("new_lock")
        system_call("lock", worker.alarm, 1)
        # If the system has no thread to give, this worker simply never takes an offer.
        worker.thread = system_call("start_thread", c_function(_serve, 1), worker.cells.address)
        worker.avoided_core = -1
        process.started_workers = number + 1


def _keep_off_this_core(worker: _Worker) -> None:
    """When another library's idle threads spin on every core, as OpenBLAS's do after each product,
    Linux wakes a worker on its caller's core, where it is of no help.
    """
    core = system_call("current_core").to("int32").to("int64")
    with when((core != worker.avoided_core) & (core >= 0) & (worker.thread != -1)):
        worker.avoided_core, cores = core, stack_cells("int64", _WORDS_OF_CORES)
        size = 8 * _WORDS_OF_CORES
        with when(system_call("allowed_cores", 0, size, cores.address).to("int32") == 0):
            cores[core >> 6] &= ~(as_register(1) << (core & 63))
            system_call("allow_cores", worker.thread, size, cores.address)  # It refuses no cores.


def _time_worked(worker: _Worker) -> Vector:
    clock, time = stack_cells("int32", 1), stack_cells("int64", 2)
    system_call("clock_of", worker.thread, clock.address)
    system_call("read_clock", clock[0], time.address)
    return time[0] * 10**9 + time[1]


def _lend_this_core(worker: _Worker) -> None:
    core, cores = worker.avoided_core, stack_cells("int64", _WORDS_OF_CORES)
    with when(core >= 0):
        cores.clear(_WORDS_OF_CORES)
        cores[(core >> 6) % _WORDS_OF_CORES] = as_register(1) << (core & 63)
        system_call("allow_cores", worker.thread, 8 * _WORDS_OF_CORES, cores.address)
        worker.avoided_core = -1


def _wait_for(worker: _Worker) -> None:
    """Yield only to a worker that has lost its core, since any other would take a time slice."""
    turns, worked = Variable(0), Variable(-1)
    with repeat_while(lambda: read_shared(worker.cells) == _WORKING):
        turns.value += 1
        with when(turns.value % _TURNS_BETWEEN_LOOKS == 0):
            if IS_LINUX:
                before, worked.value = worked.value, _time_worked(worker)
                with when(worked.value == before):
                    _lend_this_core(worker)
                    system_call("yield")
            else:
                system_call("yield")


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
        if IS_LINUX:
            _keep_off_this_core(worker)
        with when(exchange(worker.cells, _OFFERED) == _ASLEEP):
            system_call("unlock", worker.alarm)
    call_address(function, (argument,))
    for number in span(helpers):
        with when(~replace(_worker(number).cells, _OFFERED, _IDLE)):
            _wait_for(_worker(number))
    with when(helpers > 0):
        exchange(taken, 0)

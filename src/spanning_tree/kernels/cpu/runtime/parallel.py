"""Sharing a loop's turns among threads. This is all that an algorithm sees of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..simd.control import Variable, on_stack, repeat_while, span, when
from ..simd.denormals import denormals_flushed
from ..simd.memory import Pointer, stack_cells
from ..simd.staging import ELEMENTS, Kind, emit, packed
from ..simd.vector import Vector, as_register, index, maximum, minimum, where
from .call import TAKES_LONG, Call, is_stopped
from .pool import c_function
from .process import this_process
from .system import call_address, fetch_and_add
from .workspace import Arena, allocated, bytes_for, laid_out

# Rough nanoseconds of work.
_WORTH_A_THREAD = 12e3
_WORTH_A_CLAIM = 2e3
_WORTH_INTERRUPTING = 5e7


def _no_memory(arena: Arena, *arguments: Any) -> None:
    return None


def thread_count(call: Call, cost: Vector, turns: Any) -> Vector:
    """How many threads pay for a loop of this many turns, whose rough cost is in nanoseconds."""
    worthwhile = minimum(minimum(cost / _WORTH_A_THREAD, 1e6).to("int64"), turns)
    return where(call.is_in_parallel != 0, 1, maximum(minimum(worthwhile, call.threads), 1))


def announce(call: Call, cost: Vector) -> None:
    """Stop before long work if Python is to see signals, so that it can run the call elsewhere."""
    with when((cost > _WORTH_INTERRUPTING) & (call.may_take_long == 0)):
        call.stop(TAKES_LONG)


def _claimed(call: Call, counter: Pointer, turns: Vector, step: Vector) -> Iterator[Vector]:
    first = Variable(fetch_and_add(counter, step))
    with repeat_while(lambda: (first.value < turns) & ~is_stopped(call)):
        yield from span(first.value, minimum(first.value + step, turns))
        first.value = fetch_and_add(counter, step)


def in_parallel(
    call: Call,
    turns: Any,
    cost: Vector,
    turn: Callable[..., None],
    arguments: tuple[Any, ...],
    layout: Callable[..., Any] = _no_memory,
    most_threads: Any = None,
) -> None:
    """Call `turn(number, memory, *arguments)` for each number below `turns`, on threads.

    Each thread has the memory of `layout(arena, *arguments)` to itself. Both functions may use
    only their arguments, since they are compiled apart from the caller.
    """
    turns, arguments = index(turns), tuple(map(as_register, arguments))
    each = bytes_for(lambda arena: layout(arena, *arguments))
    threads = thread_count(
        call, cost, turns if most_threads is None else minimum(turns, most_threads)
    )
    threads = maximum(minimum(threads, this_process().memory_limit // (2 * each + 1)), 1)
    step = where(threads > 1, (turns * _WORTH_A_CLAIM / (cost + 1)).to("int64") + 1, 1)
    counters = stack_cells("int64", 2)
    counters[0], counters[1] = 0, 0

    with allocated(call, each * threads) as memory:
        job = (call, counters, turns, step, threads, memory, each, arguments)
        kind, structure = Kind.of(job), packed(job)

        def work(address: Vector) -> None:
            shared = emit().load(emit().inttoptr(address.value, structure.type.as_pointer()))
            call, counters, turns, step, threads, memory, each, arguments = kind.unpack(shared)
            thread = fetch_and_add(counters + 1, 1)
            with when(thread < threads), denormals_flushed():
                own = memory + thread * each
                with laid_out(call, lambda arena: layout(arena, *arguments), own) as record:
                    for number in _claimed(call, counters, turns, step):
                        turn(number, record, *arguments)

        cell = on_stack(structure.type)
        emit().store(structure, cell)
        function = c_function(work, 1)
        address = Vector(emit().ptrtoint(cell, ELEMENTS["int64"]), "int64")
        with when(threads == 1):
            call_address(function, (address,))
        with when(threads > 1):
            call.is_in_parallel = 1
            team = where(call.lent_threads > 0, call.lent_threads, threads)
            call_address(call.fork_join, (function, address, team, 0))
            call.is_in_parallel = 0

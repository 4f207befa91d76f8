"""Running one rung of a call's ladder: which graphs it takes, in what order, on what threads."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from .runtime.call import DONE, Call
from .runtime.parallel import announce, in_parallel
from .runtime.workspace import Arena, allocate, workspace
from .simd.control import Variable, span, when
from .simd.memory import Pointer
from .simd.staging import Staged
from .simd.vector import Vector, maximum, minimum, where
from .task import MOST_NODES_IN_LANES, Rung

_SETTLED = 127
_MOST_IF_MANY = 96
_SIZES = 128  # Larger graphs are not sorted among themselves.
_WORTH_ALL_THREADS = 1e6  # Nanoseconds. A graph that costs this much can share out its own work.


def _level(rung: Rung) -> int:
    """What a graph's progress is once it has failed on this rung."""
    return 1 if rung.numbers.element == "float32" else 2 if rung.numbers.can_underflow else 3


def record_progress(call: Call, rung: Rung, unit: Vector, is_settled: Any) -> None:
    Pointer.at(call.progress, "int8")[unit] = where(is_settled, _SETTLED, _level(rung))


@dataclasses.dataclass(frozen=True)
class Queue(Staged):
    """The units that a rung takes, largest first."""

    units: Pointer
    count: Vector
    largest: Vector
    cost: Vector
    largest_cost: Vector


def _lay_out(arena: Arena, count: Vector) -> tuple[Pointer, Pointer, Pointer]:
    return arena.take("int64", count), arena.take("int8", count), arena.take("int64", _SIZES + 1)


def _most_nodes_in_lanes(call: Call, parts: Any, rung: Rung) -> Vector:
    """A few long graphs would each make a whole group of short ones as slow as themselves."""
    longer = Variable(0)
    for unit in span(parts.unit_count(call)):
        size = parts.size_of(call, unit)
        is_pending = Pointer.at(call.progress, "int8")[unit] < _level(rung)
        longer.value += (is_pending & (size > MOST_NODES_IN_LANES) & (size <= _MOST_IF_MANY)).to(
            "int64"
        )
    return where(longer.value >= 2 * rung.numbers.lanes, _MOST_IF_MANY, MOST_NODES_IN_LANES)


def _queue(call: Call, parts: Any, rung: Rung, cost_of: Callable[..., Vector], room: Any) -> Queue:
    units, places, starts = room
    progress, unit_count = Pointer.at(call.progress, "int8"), parts.unit_count(call)
    largest, cost, largest_cost = Variable(1), Variable(0.0), Variable(0.0)
    most_nodes = _most_nodes_in_lanes(call, parts, rung) if rung.in_lanes else None
    starts.clear(_SIZES + 1)
    for unit in span(unit_count):
        size, places[unit] = maximum(parts.size_of(call, unit), 1), -1
        with when((progress[unit] < _level(rung)) & (most_nodes is None or size <= most_nodes)):
            own = cost_of(call, unit, size)
            largest.value = maximum(size, largest.value)
            largest_cost.value = maximum(own, largest_cost.value)
            places[unit], cost.value = maximum(_SIZES - 1 - size, 0), cost.value + own
            starts[places[unit] + 1] += 1
    for place in span(maximum(_SIZES - 1 - largest.value, 0), _SIZES):
        starts[place + 1] += starts[place]
    for unit in span(unit_count):
        with when(places[unit] >= 0):
            units[starts[places[unit]]] = unit
            starts[places[unit]] += 1
    return Queue(units, starts[_SIZES], largest.value, cost.value, largest_cost.value)


def climb(
    call: Call,
    parts: Any,
    rung: Rung,
    cost_of: Callable[..., Vector],
    lay_out: Callable[[Arena, Call, Vector], Any],
    work: Callable[[Call, Any, Pointer, Any], None],
) -> None:
    """Call `work(call, memory, units, count)` on each group of units, which records their progress.

    `cost_of(call, unit, size)` is in nanoseconds, and `lay_out(arena, call, size)` gives a thread
    its memory for units of up to that size.
    """
    unit_count, together = parts.unit_count(call), rung.numbers.lanes if rung.in_lanes else 1
    with when(call.progress == 0):
        call.progress = allocate(call, unit_count)
        with when(call.progress != 0):
            Pointer.at(call.progress, "int8").clear(unit_count)

    def turn(number: Vector, memory: Any, call: Call, queue: Queue) -> None:
        first = number * together
        work(
            call,
            memory,
            queue.units + first,
            minimum(queue.count - first, together) if rung.in_lanes else 1,
        )

    with (
        when(call.outcome == DONE),
        workspace(call, lambda arena: _lay_out(arena, unit_count)) as room,
    ):
        queue = _queue(call, parts, rung, cost_of, room)
        announce(call, queue.cost)
        # Where few graphs have nearly all the work, threads do better within each of them.
        rivals = (queue.cost / (queue.largest_cost + 1) + 0.5).to("int64")
        is_lopsided = (queue.largest_cost > _WORTH_ALL_THREADS) & (2 * rivals <= call.threads)
        with when((queue.count > 0) & (call.outcome == DONE)):
            in_parallel(
                call,
                (queue.count + (together - 1)) // together,
                queue.cost,
                turn,
                (call, queue),
                lambda arena, call, queue: lay_out(arena, call, queue.largest),
                most_threads=where(is_lopsided, 1, call.threads),
            )
        unsettled = Variable(0)
        for unit in span(unit_count):
            unsettled.value += (Pointer.at(call.progress, "int8")[unit] != _SETTLED).to("int64")
        call.unsettled = unsettled.value

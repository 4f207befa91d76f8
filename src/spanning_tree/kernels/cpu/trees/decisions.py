"""Ranking and sampling, for anything that is built by a sequence of decisions.

The caller gives each decision's options their log-weights: the total weight of all that can follow
when sampling, and the best score that can follow when ranking. It runs

    for rank in search.results():
        for each decision:
            choice = search.decide(options, count, fill_options)

Results not yet produced fall into regions, each of which repeats an earlier result up to some
decision and departs from it there (Lawler, 1972). When ranking, the next result is the best of the
best region. When sampling without replacement, the regions race: each finishes after an exponential
time whose rate is its mass, and as such times have no memory, the losers need no new draw. A mass
is a sum over the options left, never a difference, so it is exact even if one result has nearly
all the probability.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

from ..heap import Heap, pop, push
from ..randomness import uniform
from ..runtime.call import Call, is_stopped
from ..runtime.workspace import Arena
from ..simd.control import Variable, choose, outlined, repeat_while, span, when
from ..simd.exponential import exp, log
from ..simd.memory import Pointer
from ..simd.records import Cell, Record
from ..simd.staging import Staged
from ..simd.vector import Vector, folded, lane_numbers, lanes_of, maximum, minimum, total, where

_LANES = lanes_of("float64")
Chooser = Callable[[Pointer, Vector, Callable[[], None]], Vector]  # Such as `Search.decide`.


def take_options(arena: Arena, most: Any) -> Pointer:
    return arena.take("float64", most + _LANES)


def _strips(options: Pointer, count: Vector) -> Iterator[tuple[Vector, Vector]]:
    for first in span(0, count, _LANES):
        yield (
            first,
            where(lane_numbers(_LANES) < count - first, (options + first).load(_LANES), -math.inf),
        )


@outlined
def largest(options: Pointer, count: Vector) -> tuple[Vector, Vector]:
    """The first of the largest options, and its value."""
    positions = lane_numbers(_LANES)
    top, where_top = Variable(positions.to("float64").filled(-math.inf)), Variable(positions)
    for first, strip in _strips(options, count):
        where_top.value = where(strip > top.value, positions + first, where_top.value)
        top.value = maximum(strip, top.value)
    value = folded(top.value, maximum)
    return folded(where(top.value == value, where_top.value, count), minimum), value


@outlined
def _weight_below(options: Pointer, count: Vector, top: Vector) -> Vector:
    weight = Variable(top.zero().spread(_LANES))
    for _, strip in _strips(options, count):
        weight.value += exp(strip - top)
    return total(weight.value)


@outlined
def draw(options: Pointer, count: Vector, stream: Pointer) -> tuple[Vector, Vector, Vector]:
    """Draw an option. Also return the largest, and the sum of the weights relative to its."""
    first_best, top = largest(options, count)
    weight = _weight_below(options, count, top)
    left, choice = Variable(uniform(stream) * weight), Variable(first_best)
    for first, strip in _strips(options, count):
        with when(left.value >= 0):
            weights = exp(strip - top)
            for lane in range(_LANES):
                choice.value = where(
                    (left.value >= 0) & (weights[lane] > 0), first + lane, choice.value
                )
                left.value -= weights[lane]
    return choice.value, top, weight


def take_best(options: Pointer, count: Vector, fill_options: Callable[[], None]) -> Vector:
    fill_options()
    return largest(options, count)[0]


def drawing_from(stream: Pointer) -> Chooser:
    def take_any(options: Pointer, count: Vector, fill_options: Callable[[], None]) -> Vector:
        fill_options()
        return draw(options, count, stream)[0]

    return take_any


class _Place(Record):
    rank = Cell()
    region = Cell()
    source = Cell()
    decision = Cell()
    stream = Cell()


@dataclasses.dataclass(frozen=True)
class Search(Staged):
    """Region `rank * depth + decision` departs from the result of that rank at that decision.

    Region `-1 - source` is all the results of one source. A key is a loss when ranking, and the
    logarithm of a finishing time when racing.
    """

    is_race: bool
    limit: Vector
    depth: Vector  # The most decisions in a result.
    place: _Place
    standing: Pointer  # The key and the log-mass of the result being built.
    choices: Pointer  # Indexed like regions.
    origins: Pointer  # For each rank: its region and its source.
    log_masses: Pointer  # For each region.
    queue: Heap

    @staticmethod
    def lay_out(arena: Arena, is_race: bool, limit: Vector, depth: Vector) -> Search:
        place = _Place(arena.take("int64", _Place.SIZE))
        standing, regions = arena.take("float64", 2), limit * depth
        choices, origins = arena.take("int64", regions), arena.take("int64", 2 * limit)
        log_masses = arena.take("float64", limit + regions) + limit
        queue = Heap.lay_out(arena, limit + regions)
        return Search(is_race, limit, depth, place, standing, choices, origins, log_masses, queue)

    @property
    def _stream(self) -> Pointer:
        return self.place.cells + _Place.stream

    def start(self, stream: Pointer | None) -> None:
        """Begin anew, with no sources."""
        self.queue.count[0], self.place.stream = 0, 0 if stream is None else stream[0]

    def add_source(self, source: Any, key: Any, log_mass: Any) -> None:
        self.log_masses[-1 - source] = log_mass
        push(self.queue, key, -1 - source)

    def add_only_source(self) -> None:
        self.add_source(0, log(-log(uniform(self._stream))) if self.is_race else 0.0, 0.0)

    def results(self, call: Call) -> Iterator[Vector]:
        """The rank of each result to build, until they run out. `place.source` says whose it is."""
        place = self.place
        place.rank = 0
        with repeat_while(
            lambda: (place.rank < self.limit) & (self.queue.count[0] > 0) & ~is_stopped(call)
        ):
            self.standing[0], region = pop(self.queue)
            source = choose(
                region < 0,
                lambda: -1 - region,
                lambda: self.origins[2 * (region // self.depth) + 1],
            )
            self.standing[1], place.region = self.log_masses[region], region
            place.source, place.decision = source, 0
            self.origins[2 * place.rank], self.origins[2 * place.rank + 1] = region, source
            yield place.rank
            place.rank += 1

    def decide(self, options: Pointer, count: Vector, fill_options: Callable[[], None]) -> Vector:
        """Make the next decision. The options are needed only if it repeats no earlier result's."""
        region, decision = self.place.region, self.place.decision

        def afresh() -> Vector:
            fill_options()
            return _decide(self, options, count)

        repeats = (region >= 0) & (decision < region % self.depth)
        choice = choose(
            repeats, lambda: self.choices[region - region % self.depth + decision], afresh
        )
        self.choices[self.place.rank * self.depth + decision] = choice
        self.place.decision = decision + 1
        return choice


def _later(now: Vector, wait: Vector) -> Vector:
    """The sum of two times, all as logarithms."""
    return maximum(now, wait) + log(1 + exp(-abs(now - wait)))


@outlined
def _decide(search: Search, options: Pointer, count: Vector) -> Vector:
    place, standing, depth = search.place, search.standing, search.depth
    departed = Variable(place.region)
    with repeat_while(lambda: (departed.value >= 0) & (departed.value % depth == place.decision)):
        options[search.choices[departed.value]] = -math.inf
        departed.value = search.origins[2 * (departed.value // depth)]

    choice, top, *weight = (
        draw(options, count, search._stream) if search.is_race else largest(options, count)
    )
    chosen, options[choice] = options[choice], -math.inf
    runner_up, region = largest(options, count)[1], place.rank * depth + place.decision
    with when(runner_up > -math.inf):
        key = standing[0] + (top - runner_up)
        if search.is_race:
            others = (
                standing[1]
                + (runner_up - top)
                + log(_weight_below(options, count, runner_up) / weight[0])
            )
            key = _later(standing[0], log(-log(uniform(search._stream))) - others)
            search.log_masses[region] = others
            standing[1] += chosen - top - log(weight[0])
        push(search.queue, key, region)
    return choice

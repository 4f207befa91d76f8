"""The kernels that give trees: the best, the k best, and samples with or without replacement."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, ClassVar

from ... import ranges, roles
from ...families import Family
from ...status import FOUND
from ..centring import find_offsets, least_score
from ..graph import RETRY, Graph, Graphs, Needs, Room, centre, survey, weigh
from ..ladder import climb, record_progress
from ..randomness import new_stream
from ..runtime.call import Call
from ..runtime.parallel import in_parallel
from ..runtime.workspace import Arena
from ..simd.control import outlined, span, when
from ..simd.exponential import Precise
from ..simd.memory import Pointer
from ..simd.numbers import BEST, FLOAT64, WIDE, NumberType
from ..simd.vector import Vector, index, maximum, where
from ..task import Rung, Size, Task, algorithms_of, parts_of
from .decisions import Search
from .labeling import Labeler
from .listing import Listing

_LATEST_PLAIN_KEY = 400  # Past this, a tree whose weight underflowed could have come first.


def _count(call: Call) -> Vector:
    trees = call[roles.TREES]
    return where(trees.rank > 2, trees.shape[1], 1)


@outlined
def _write(parts: Any, number: Vector, heads: Pointer | None, labels: Pointer | None) -> None:
    parts.write_tree(parts.call[roles.TREES], number, heads)
    if parts.SHARES_CELLS:
        parts.write_tree(parts.call[roles.LABELS], number, labels)


def _write_key(graph: Graph, number: Vector, key: Any) -> None:
    with when(graph.call[roles.KEYS].is_present):
        graph.call[roles.KEYS].floats(graph.parts.item, number).store(key)


def _write_missing(graph: Graph, first: Any) -> None:
    for number in span(first, _count(graph.call)):
        _write(graph.parts, number, None, None)
        _write_key(graph, number, math.inf)


class _TreeTask(Task):
    NUMBERS: ClassVar[tuple[NumberType, ...]] = (BEST,)

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return tuple(map(Rung, self.NUMBERS))

    def cost(self, algorithms: Any, call: Call, unit: Vector, size: Vector) -> Vector:
        return algorithms.Decoder.cost(call, unit, size)

    def lay_out(
        self, arena: Arena, call: Call, size: Vector, family: Family, numbers: NumberType
    ) -> Any:
        raise NotImplementedError

    def survey(self, graph: Graph, decoder: Any) -> Vector:
        return survey(graph, decoder)

    def run(self, graph: Graph, decoder: Any, memory: Any) -> None:
        """Write the trees of a graph whose scores are sound, or else change its status."""
        raise NotImplementedError

    @staticmethod
    def kernel(bundle: Any, family: Family, rung: Rung, address: Vector) -> None:
        (task,), parts, algorithms = bundle, parts_of(family), algorithms_of(family)
        numbers = rung.numbers

        def cost(call: Call, unit: Vector, size: Vector) -> Vector:
            return (
                task.cost(algorithms, call, unit, size) + parts.count(call, size)
            ) * numbers.floats**2

        def lay_out(arena: Arena, call: Call, size: Vector) -> tuple[Any, ...]:
            room = Room.lay_out(arena, parts, call, size, numbers, 1, Needs(), False)
            decoder = (
                None if numbers.can_underflow else algorithms.Decoder.lay_out(arena, call, size)
            )
            return room, decoder, task.lay_out(arena, call, size, family, numbers)

        def work(call: Call, memory: tuple[Any, ...], units: Pointer, count: int) -> None:
            (room, decoder, own), size = memory, maximum(parts.size_of(call, units[0]), 1)
            graph = Graphs(call, units, count, size, room, parts, numbers).first
            centre(graph, units[0])
            with when(graph.notes.status == FOUND):
                if decoder is not None:
                    is_narrowed = task.survey(graph, decoder)
                with when(is_narrowed if numbers == BEST else True):
                    weigh(graph)
                with when(graph.notes.status == FOUND):
                    task.run(graph, decoder, own)
            status = graph.notes.status
            with when((status != FOUND) & (status != RETRY)):
                _write_missing(graph, 0)
            call[roles.STATUS].integers(graph.parts.item, graph.parts.component).store(
                status.to("int64")
            )
            record_progress(call, rung, units[0], status != RETRY)

        climb(Call(Pointer.at(address, "int64")), parts, rung, cost, lay_out, work)


class BestTree(_TreeTask):
    def lay_out(
        self, arena: Arena, call: Call, size: Vector, family: Family, numbers: NumberType
    ) -> Any:
        return Labeler.lay_out(arena, call, size) if family.labeled else None

    def run(self, graph: Graph, decoder: Any, memory: Any) -> None:
        with when(graph.centring.offsets.shrinking != 1):
            decoder.best(graph)
        heads = decoder.best_tree(graph)
        _write(graph.parts, index(0), heads, memory and memory.best(graph, heads))


@dataclasses.dataclass(frozen=True)
class _Listed(_TreeTask):
    IS_RACE = False

    def survey(self, graph: Graph, decoder: Any) -> Vector:
        """Later trees can need a mask that the best avoids, and must keep their order."""
        find_offsets(graph.centring, least_score(graph.centring))  # So there is no second mask.
        return survey(graph, decoder, any_mask=True)

    def _lay_out(self, arena: Arena, call: Call, size: Vector, family: Family) -> tuple[Any, ...]:
        listing = Listing.lay_out(arena, _count(call), size)
        if not family.labeled:
            return listing, None, None
        return (
            listing,
            Labeler.lay_out(arena, call, size),
            Search.lay_out(arena, self.IS_RACE, _count(call), size),
        )

    def _write_all(self, graph: Graph, listing: Listing, labeler: Any, search: Any) -> None:
        if labeler is None:
            count = listing.count[0]
            listed = ((rank, listing.tree(rank), None, listing.keys[rank]) for rank in span(count))
        else:
            search.start(new_stream(graph.call, graph.parts.item, 1) if self.IS_RACE else None)
            listed = labeler.listed(graph, listing, search)
        for rank, heads, labels, key in listed:
            _write(graph.parts, rank, heads, labels)
            if self.IS_RACE:
                _write_key(graph, rank, graph.centring.widened(Precise(key, key.zero())).high)
        _write_missing(graph, listing.count[0] if labeler is None else search.place.rank)


class TopK(_Listed):
    def cost(self, algorithms: Any, call: Call, unit: Vector, size: Vector) -> Vector:
        return algorithms.Decoder.cost(call, unit, size) * (3 * _count(call))

    def lay_out(
        self, arena: Arena, call: Call, size: Vector, family: Family, numbers: NumberType
    ) -> Any:
        ranker = algorithms_of(family).Ranker.lay_out(arena, call, size, _count(call))
        return ranker, *self._lay_out(arena, call, size, family)

    def run(self, graph: Graph, decoder: Any, memory: Any) -> None:
        ranker, listing, *for_labels = memory
        listing.count[0] = 0
        ranker.rank(graph, decoder, listing)
        self._write_all(graph, listing, *for_labels)


class Distinct(_Listed):
    NUMBERS, IS_RACE = (FLOAT64, WIDE), True

    def cost(self, algorithms: Any, call: Call, unit: Vector, size: Vector) -> Vector:
        return algorithms.Solver.cost(call, unit, size) * (8 * _count(call))

    def lay_out(
        self, arena: Arena, call: Call, size: Vector, family: Family, numbers: NumberType
    ) -> Any:
        racer = algorithms_of(family).Racer.lay_out(arena, call, size, numbers, _count(call))
        return racer, *self._lay_out(arena, call, size, family)

    def run(self, graph: Graph, decoder: Any, memory: Any) -> None:
        racer, listing, *for_labels = memory
        listing.count[0] = 0
        racer.race(graph, new_stream(graph.call, graph.parts.item, 0), listing)
        if graph.numbers.can_underflow:
            last_key = listing.keys[maximum(listing.count[0] - 1, 0)]
            graph.fail((listing.count[0] < listing.limit) | ~(last_key < _LATEST_PLAIN_KEY), RETRY)
            _judge(graph, ranges.ABSOLUTE.float64 * math.exp(-_LATEST_PLAIN_KEY))
        with when(graph.notes.status == FOUND):
            self._write_all(graph, listing, *for_labels)


def _judge(graph: Graph, floor: float) -> None:
    if graph.numbers.can_underflow:
        graph.fail(~(graph.notes.exposure * ranges.LEAST["float64"] <= floor), RETRY)


class Sample(_TreeTask):
    NUMBERS: ClassVar[tuple[NumberType, ...]] = FLOAT64, WIDE

    def _sampler(self, algorithms: Any) -> Any:
        return algorithms.Sampler

    def cost(self, algorithms: Any, call: Call, unit: Vector, size: Vector) -> Vector:
        return self._sampler(algorithms).cost(call, unit, size, _count(call))

    def lay_out(
        self, arena: Arena, call: Call, size: Vector, family: Family, numbers: NumberType
    ) -> Any:
        return self._sampler(algorithms_of(family)).lay_out(arena, call, size, numbers)

    def run(self, graph: Graph, decoder: Any, memory: Any) -> None:
        count = _count(graph.call)
        cost = memory.prepare(graph, count)
        _judge(graph, ranges.ABSOLUTE.float64)
        with when(graph.notes.status == FOUND):
            arguments = graph, memory
            in_parallel(graph.call, count, cost * count, self._draw, arguments, _lay_out_draws)

    def _draw(self, number: Vector, memory: tuple[Any, ...], graph: Graph, sampler: Any) -> None:
        (room, labeler), parts, purpose = memory, graph.parts, isinstance(self, Walk)
        stream = new_stream(graph.call, parts.item, 2 * parts.component + int(purpose), number)
        heads = sampler.draw(graph, room, stream)
        _write(parts, number, heads, labeler and labeler.drawn(graph, heads, stream))


class Walk(Sample):
    """Samples of a sparse graph that has no plan. Its status may be TOO_SLOW."""

    NUMBERS = (FLOAT64,)

    def _sampler(self, algorithms: Any) -> Any:
        return algorithms.Walker


def _lay_out_draws(arena: Arena, graph: Graph, sampler: Any) -> tuple[Any, ...]:
    is_labeled, nodes = graph.parts.SHARES_CELLS, graph.parts.nodes
    labeler = Labeler.lay_out(arena, graph.call, nodes) if is_labeled else None
    return sampler.lay_out_draws(arena, graph), labeler

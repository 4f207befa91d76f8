"""What the CPU does for an operation, and the ladder of number types in which it does it."""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any, NamedTuple, Self

from ..families import Family
from ..operations import Request
from ..ranges import MOST_FLOAT32_NODES
from .simd.numbers import FLOAT64, NumberType
from .simd.vector import Vector

MOST_NODES_IN_LANES = 64


class Size(NamedTuple):
    """All that the choice of kernels may know of a batch's shape."""

    is_crowd: bool  # Enough graphs to give each lane of a vector its own.
    is_small: bool  # All of them can go in lanes.
    is_huge: bool

    @staticmethod
    def of(graphs: int, nodes: int) -> Size:
        return Size(graphs >= 4, nodes <= MOST_NODES_IN_LANES, nodes > MOST_FLOAT32_NODES)


class Rung(NamedTuple):
    """One kernel of a ladder. It takes the graphs that the rungs before it did not settle."""

    numbers: NumberType
    in_lanes: bool = False  # Each lane of a vector holds a graph, not a column of one graph.


@dataclasses.dataclass(frozen=True)
class Task:
    """An operation in the form that a request asks for, as far as that changes its code."""

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls()

    @property
    def bundle(self) -> tuple[Task, ...]:
        """The tasks that share this one's kernels, so that their solver is compiled once."""
        return (self,)

    def rungs(self, family: Family, element: str, size: Size) -> tuple[Rung, ...]:
        return (Rung(FLOAT64),)

    @staticmethod
    def kernel(bundle: Any, family: Family, rung: Rung, address: Vector) -> None:
        """Staged code that settles what it can of the `Call` at this address."""
        raise NotImplementedError


def algorithms_of(family: Family) -> Any:
    return importlib.import_module(f"{__package__}.{family.cpu}")


def parts_of(family: Family) -> Any:
    return importlib.import_module(f"{__package__}.parts.{family.parts}").Parts

"""Structures in memory, whose fields staged code reads and assigns by name."""

from __future__ import annotations

import dataclasses
from typing import Any

from .memory import Pointer
from .staging import Staged


class Cell:
    """A field of a `Record`. One of several scalars reads as a pointer to the first."""

    def __init__(self, count: int = 1) -> None:
        self.count = count

    def __set_name__(self, owner: type[Record], name: str) -> None:
        self.position = owner.SIZE
        owner.SIZE += self.count

    def __get__(self, record: Record | None, owner: type) -> Any:
        if record is None:
            return self.position  # For Python, which sees a record as an array.
        return record.cells[self.position] if self.count == 1 else record.cells + self.position

    def __set__(self, record: Record, value: Any) -> None:
        record.cells[self.position] = value


@dataclasses.dataclass(frozen=True)
class Record(Staged):
    """Subclass this with a `Cell` for each field."""

    cells: Pointer

    SIZE = 0

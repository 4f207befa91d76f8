"""The form into which every format is read: a row for each edge, and a title for each column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .cells import Cells, Mask, Rows
from .request import InputError, Request, quoted
from .splitting import require_cells
from .titles import ENDS, is_position


@dataclass(frozen=True)
class Table:
    titles: Sequence[str]  # Empty for a column that has none.
    rows: Rows
    separator: str = " "
    header_line: int | None = None
    nodes: Mapping[str, str] | None = None  # Names by identifier, if the format lists its nodes.
    undirected: Mask | bool = False  # The edges that the format says have no direction.
    unit: str = "row"

    @classmethod
    def of_attributes(
        cls,
        ends: Sequence[Sequence[str]],
        attributes: Sequence[Mapping[str, str]],
        lines: Sequence[int],
    ) -> Table:
        """A table with a column for each attribute that any edge has."""
        titles = list({title: None for each in attributes for title in each})
        require_cells(len(attributes) * (2 + len(titles)))
        columns = [[each.get(title, "") for each in attributes] for title in titles]
        # osmnx and others keep attributes that share the ends' titles.
        titles = [f"edge {title}" if title.casefold() in ENDS else title for title in titles]
        return cls([*ENDS, *titles], Rows.of_columns([*ends, *columns], lines))

    def fault(self, row: int | np.integer | None, message: str) -> InputError:
        """An error in this row, or with None in the header."""
        line = self.header_line if row is None else self.rows.lines[row]
        return InputError(message if line is None else f"{self.unit} {line}: {message}")

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.rows.lines[row]}"

    def title(self, column: int) -> str:
        return " ".join(self.titles[column].split()) or f"untitled column {column + 1}"

    def titled(self, name: str) -> list[int]:
        wanted = name.strip().casefold()
        return [i for i, title in enumerate(self.titles) if title.casefold() == wanted]

    def find(self, name: str, request: Request) -> int:
        """The column that has this title or, failing that, this position."""
        found = self.titled(name)
        if len(found) > 1:
            raise self.fault(None, f"the column {name!r} appears more than once.")
        if is_position(name) and int(name) <= len(self.titles):
            if found and found != [int(name) - 1]:
                request.notes.append(f"{name} is taken as a column's title, not its position.")
            found = found or [int(name) - 1]
        if not found:
            listed = ", ".join(map(quoted, self.titles[:20]))
            there = f"The columns are {listed}"
            if not any(self.titles):
                there = f"There is no header, so give a position from 1 to {len(self.titles)}"
            raise self.fault(None, f"the column {name!r} is missing. {there}.")
        return found[0]

    def filled(self, *columns: int) -> Cells:
        """These columns' cells, row by row, none of which may be empty."""
        cells = self.rows.columns(*columns)
        if not cells.lengths.all():
            row, column = divmod(int(cells.lengths.argmin()), len(columns))
            raise self.fault(row, f"{self.title(columns[column])} is empty.")
        return cells

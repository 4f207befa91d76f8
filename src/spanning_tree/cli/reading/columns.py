"""Which columns hold the edges' ends, and which their values."""

from __future__ import annotations

import numpy as np

from .numbers import any_numeric
from .request import Request, quoted
from .table import Table
from .titles import ENDS, VALUES, usual_ends

_NAME_ENDS = "Pass --source COLUMN and --target COLUMN, by title or by position from 1."


def end_columns(table: Table, request: Request) -> tuple[int, int]:
    if request.source or request.target or all(map(table.titled, ENDS)):
        source, target = (
            table.find(name or usual, request)
            for name, usual in zip((request.source, request.target), ENDS)
        )
        if source == target:
            raise table.fault(None, "--source and --target name the same column.")
        return source, target
    first = int(any(table.titles) and _is_row_index(table, 0))
    usual = usual_ends(table.titles)
    if usual and min(usual) <= first + 1:
        return usual
    if doubt := _doubt_about_ends(table, first, usual, request):
        raise table.fault(None, f"{doubt} {_NAME_ENDS}")
    if any(table.titles):
        source_title, target_title = map(quoted, table.titles[first : first + 2])
        request.notes.append(f"edges are taken to lead from {source_title} to {target_title}.")
    return first, first + 1


def _doubt_about_ends(
    table: Table, first: int, usual: tuple[int, int] | None, request: Request
) -> str | None:
    """A reason not to take the two columns from `first` on as the ends."""
    titles = [title.casefold() for title in table.titles[first : first + 2]]
    values = table.find(request.values[1], request) if request.values else None
    if usual:
        source, target = (quoted(table.titles[column]) for column in usual)
        return f"the ends could be the first two columns, or {source} and {target}."
    odd_titles = {*VALUES, "id", ""} if any(table.titles) else set()
    if len(titles) < 2 or values in (first, first + 1) or odd_titles.intersection(titles):
        return "the first two columns do not seem to be the ends of the edges."
    could_be_target = len(table.titles) > first + 2 and values != first + 2
    if could_be_target and len(table.rows) > 2 and _counts_rows(table, first):
        # In a path or a ring the sources count up too.
        sources, targets = (table.rows.columns(first + i).tolist() for i in (0, 1))
        if sources[1:] != targets[:-1]:
            return f"column {first + 1} could number the edges or name their sources."
    return None


def value_column(table: Table, ends: tuple[int, int], request: Request) -> tuple[str, int] | None:
    """The kind of the edges' values, and their column."""
    if request.unweighted:
        return None
    if request.values:
        kind, column = request.values[0], table.find(request.values[1], request)
        if column in ends:
            raise table.fault(None, f"--{kind} names a column that holds the ends of the edges.")
        return kind, column
    usual = [(kind, i) for kind in VALUES for i in table.titled(kind) if i not in ends]
    if len(usual) == 1:
        return usual[0]
    candidates = [column for _, column in usual] or [
        column
        for column in range(table.rows.widths.max())
        if column not in ends
        and not _is_row_index(table, column)
        and any_numeric(table.rows.columns(column))
    ]
    if candidates:
        listed = " or ".join(quoted(table.title(column)) for column in candidates[:20])
        raise table.fault(
            None,
            f"{listed} might hold the edges' values. Pass --weight COLUMN (multiplied over a "
            "tree), --score COLUMN (added), --cost COLUMN (added, and lower is better) or "
            f"--unweighted. COLUMN is a title, or a position such as {candidates[-1] + 1}.",
        )
    return None


def _is_row_index(table: Table, column: int) -> bool:
    """Whether this is the untitled first column in which pandas and R number the rows."""
    return column == 0 and not table.titles[0] and _counts_rows(table, 0)


def _counts_rows(table: Table, column: int) -> bool:
    cells = table.rows.columns(column)
    if (start := cells.text(0)) not in ("0", "1"):
        return False
    counted = np.arange(len(cells)) + int(start)
    if cells.text(len(cells) - 1) != str(counted[-1]):
        return False
    return cells.tolist() == list(map(str, counted.tolist()))

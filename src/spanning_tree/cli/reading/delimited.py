"""Read CSV, TSV and cells between spaces, with or without a header."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .cells import Rows
from .comments import without_comments
from .layout import Layout, find_layout
from .numbers import all_numeric, looks_numeric
from .request import InputError, Request, quoted
from .splitting import MARKS, split
from .table import Table
from .titles import ENDS, VALUES, usual_ends


def read_delimited(text: str, request: Request) -> Table:
    layout = find_layout(text, request)
    separator, first = layout.separator, layout.first
    all_rows = split(text[first.start :], separator, first.number)
    rows = without_comments(all_rows, separator, request)
    if not len(rows):
        raise InputError("the file has no edges.")
    if _starts_with_header(rows, layout, request):
        titles, line = rows.row(0), int(rows.lines[0])
        rows = _without_repeats(rows[1:], titles)
        titles += [""] * (layout.width - len(titles))
    elif layout.skipped:
        raise InputError(
            f"row {layout.skipped.number}: {quoted(layout.skipped.text)} does not have as many "
            "cells as the rows below. If it is not an edge, put # and a space before it."
        )
    else:
        titles, line = layout.comment or [""] * layout.width, None
    if not len(rows):
        raise InputError(f"row {line}: there are no edges under the header.")
    table = Table(titles, rows, separator, line)
    require_even(table)
    return table


def read_spaced(text: str, first_line: int = 1) -> Rows:
    """The rows of a format whose cells are between spaces and whose names are numbers."""
    rows = split(text, " ", first_line)
    return rows[~rows.columns(0).begin_with(MARKS)]


def require_even(table: Table) -> None:
    """Between spaces no cell can be empty, so a short row is as wrong as a long one."""
    widths, expected = table.rows.widths, len(table.titles)
    uneven = widths != expected if table.separator == " " else widths > expected
    if uneven.any():
        row = uneven.argmax()
        model = "the header" if table.header_line else "the other rows"
        if widths[row] < expected:
            raise table.fault(row, f"it has fewer cells than {model}: {widths[row]} of {expected}.")
        raise table.fault(
            row,
            f"it has more cells than {model}. Put quotes round a name or a number that contains "
            f"{table.separator!r}.",
        )


def _is_node(name: str, rows: Rows, columns: Sequence[int]) -> bool:
    return bool(name) and bool(rows.columns(*columns).equal(name).any())


def _without_repeats(rows: Rows, titles: list[str]) -> Rows:
    """Files that were joined end to end have their header again."""
    repeats = np.flatnonzero(rows.columns(len(titles) - 1).equal(titles[-1]))
    for column, title in enumerate(titles):
        repeats = repeats[rows[repeats].columns(column).equal(title)]
    if not len(repeats):
        return rows
    others = rows[np.delete(np.arange(len(rows)), repeats)]
    # In a flow network, one edge may well lead from a node named source to one named target.
    is_edge = len(titles) == 2 and any(_is_node(title, others, (0, 1)) for title in titles)
    return rows if is_edge else others


def _starts_with_header(rows: Rows, layout: Layout, request: Request) -> bool:
    if layout.comment or request.header is not None:
        return bool(request.header) and not layout.comment
    first = rows.row(0)
    if len(first) < 2:
        return False
    verdict = _judge(first, _without_repeats(rows[1:], first), layout, request)
    if verdict is None:
        raise InputError(
            f"row {rows.lines[0]}: {quoted(layout.separator.join(first))} could be a header or an "
            "edge. Pass --header or --no-header."
        )
    return verdict


def _judge(first: list[str], below: Rows, layout: Layout, request: Request) -> bool | None:
    """Whether the first row is a header, or None if it could be either."""
    columns = layout.header or (0, 1)
    if tuple(first[i].casefold() for i in columns) == ENDS or not first[0]:
        return True
    has_nodes = any(_is_node(first[i], below, columns) for i in columns)
    if not has_nodes and (layout.header or any(cell.casefold() in VALUES for cell in first[2:])):
        return True
    # Options such as --source 1 --target 2 may name either positions or titles.
    is_named = request.source in first and request.target in first
    numeric = list(map(looks_numeric, first))
    if all(numeric[:2]):
        return None if is_named or _is_pandas_default(first, layout) else False
    if has_nodes and not is_named and (any(numeric) or not usual_ends(first)):
        return False
    # Words above a column of numbers are titles.
    columns_below = map(below.columns, range(len(first)))
    return True if not any(numeric) and any(map(all_numeric, columns_below)) else None


def _is_pandas_default(row: list[str], layout: Layout) -> bool:
    """pandas titles unnamed columns 0,1,2. Only 0,1 is far more often an edge."""
    return layout.separator == "," and len(row) > 2 and row == list(map(str, range(len(row))))

"""Results as CSV that is safe to open in a spreadsheet, or as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .progress import Progress

_ROWS_PER_STEP = 50_000
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)[-+=@\t\r]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


class Column(NamedTuple):
    """Numbers. Those in `texts`, by row, are written as that text, or for None left empty."""

    numbers: NDArray[Any]
    texts: Mapping[int, str | None] = {}


class Names(NamedTuple):
    """Text, given as indices, so that each name is escaped only once."""

    names: Sequence[str]
    indices: NDArray[np.int64]


Results = dict[str, Column | Names]


def as_csv(results: Results, progress: Progress) -> str:
    row = ",".join(["%s"] * len(results)) + "\n"
    return ",".join(results) + "\n" + "".join(_rows(results, row, _CSV, progress))


def as_json(results: Results, progress: Progress, single_row: bool) -> str:
    row = "{" + ", ".join(f'"{title}": %s' for title in results) + "}, "
    rows = "".join(_rows(results, row, _JSON, progress)).removesuffix(", ")
    return f"{rows}\n" if single_row else f"[{rows}]\n"


def _csv_text(text: str | None) -> str:
    if text is None:
        return ""
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


class _Style(NamedTuple):
    text: Callable[[str | None], str]
    real: Callable[[float], str]
    has_infinity: bool


_CSV = _Style(_csv_text, "%.12g".__mod__, True)
_JSON = _Style(json.JSONEncoder(ensure_ascii=False).encode, repr, False)


def _rows(results: Results, template: str, style: _Style, progress: Progress) -> list[str]:
    escaped: dict[int, NDArray[Any]] = {}
    for column in results.values():
        if isinstance(column, Names) and id(column.names) not in escaped:
            escaped[id(column.names)] = np.array(list(map(style.text, column.names)), object)

    def cells(column: Column | Names, part: slice) -> list[Any]:
        if isinstance(column, Names):
            return list(escaped[id(column.names)][column.indices[part]])
        return _numbers(column, part, style)

    first = next(iter(results.values()))
    count = len(first.indices if isinstance(first, Names) else first.numbers)
    return [
        "".join(map(template.__mod__, zip(*(cells(column, part) for column in results.values()))))
        for part in progress.steps("Writing", count, _ROWS_PER_STEP)
    ]


def _numbers(column: Column, part: slice, style: _Style) -> list[Any]:
    numbers = column.numbers[part]
    cells: list[Any] = numbers.tolist()
    if numbers.dtype.kind == "f":
        cells = list(map(style.real, (numbers + 0.0).tolist()))  # Adding 0 turns -0 into 0.
        for row in () if style.has_infinity else np.flatnonzero(~np.isfinite(numbers)).tolist():
            cells[row] = style.text(None)
    for row in column.texts.keys() & range(part.start, part.stop) if column.texts else ():
        cells[row - part.start] = style.text(column.texts[row])
    return cells

"""Numbers as people type them, and the scores that they stand for."""

from __future__ import annotations

import contextlib
import decimal
import re
from typing import NamedTuple

import numpy as np

from .cells import Cells, Floats
from .request import quoted
from .table import Table

_ROUGHLY = r"[-+−]?[.,]?\d(?:[\d.,]*\d)?(?:e[-+]?\d+)?"
_DECORATED = r"[^\w\0]{0,2}\d[\d.,\s]*(?:e[-+]?\d+)?[^\w\0]{0,2}"  # Such as $5 or 12 %.
_LONGEST = 64  # Longer cells are not searched for numbers.
_PLAIN = b"0123456789.eE+-\0"


class Values(NamedTuple):
    kind: str  # "weight", "score" or "cost".
    numbers: Floats
    exact: dict[int, str]  # By row, the numbers that lie beyond the range of a float.
    scores: Floats


def looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(_ROUGHLY, cell, re.I))


def all_numeric(cells: Cells) -> bool:
    if not len(cells) or not looks_numeric(cells.text(0)):
        return False
    return bool(re.fullmatch(rf"(?:{_ROUGHLY}\0)++", cells.joined(), re.I))


def any_numeric(cells: Cells) -> bool:
    joined = cells[(cells.lengths > 0) & (cells.lengths < _LONGEST)].joined()
    return bool(re.search(rf"\0{_DECORATED}\0", "\0" + joined, re.I))


def read_values(table: Table, column: int, kind: str, mark: str | None) -> Values:
    texts, numbers = _parse(table, column, mark)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(numbers) if kind == "weight" else numbers * (-1 if kind == "cost" else 1)
    exact = {}
    for row in np.flatnonzero(~((abs(numbers) > 1e-300) & (abs(numbers) < 1e300))).tolist():
        if number := decimal.Decimal(texts[row]):
            exact[row] = str(number)
            if kind == "weight":
                scores[row] = np.nan if number < 0 else float(number.ln())
    if not (scores < np.inf).all():
        row = int(np.argmin(scores < np.inf))
        advice = "If the values add up over a tree, pass their column as --score or --cost."
        problem = f"is negative. {advice}" if np.isnan(scores[row]) else "is too large."
        raise table.fault(row, f"the {kind} {texts[row][:_LONGEST]} {problem}")
    return Values(kind, numbers, exact, scores)


def _parse(table: Table, column: int, mark: str | None) -> tuple[list[str], Floats]:
    """The column in Python's own notation, and as floats."""
    joined = table.filled(column).joined().replace("−", "-")
    point_is_plain = "." not in joined or (mark or _usual_mark(table)) == "."
    if point_is_plain and not joined.encode().translate(None, _PLAIN):
        with contextlib.suppress(ValueError):  # The search below finds the cell at fault.
            return _floats(joined, check_exponents=True)
    mark = _decimal_mark(joined, table, column, mark)
    ungrouped = re.sub(rf"[{_other(mark)}\s'’]", "", joined)
    return _floats(ungrouped.replace(",", "."))


def _floats(joined: str, check_exponents: bool = False) -> tuple[list[str], Floats]:
    texts = joined.split("\0")[:-1]
    if check_exponents and re.search(r"e[-+]?\d{10}", joined.lower()):
        raise ValueError("Not even a Decimal holds such an exponent.")
    return texts, np.array(texts, np.float64)


def _usual_mark(table: Table) -> str:
    """Semicolons separate cells where the comma marks decimals."""
    return "," if table.separator == ";" else "."


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def _count_valid(joined: str, mark: str) -> int:
    """How many cells in a row are numbers, if this is the decimal mark."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_other(mark)}\s'’][0-9]{{3}})++(?:[{mark}][0-9]*+)?"
    plain = rf"(?:[0-9]++[{mark}]?[0-9]*+|[{mark}][0-9]++)(?:e[-+]?[0-9]{{1,9}})?"
    valid = re.match(rf"(?:[-+]?(?:{plain}|{grouped}|inf(?:inity)?)\0)*+", joined, re.I)
    return joined.count("\0", 0, valid.end() if valid else 0)


def _decimal_mark(joined: str, table: Table, column: int, given: str | None) -> str:
    usual = _usual_mark(table)
    marks = given or usual + _other(usual)
    counts = {mark: _count_valid(joined, mark) for mark in marks}
    possible = [mark for mark in marks if counts[mark] == len(table.rows)]
    if len(possible) == 1 or (possible and _other(usual) not in joined):
        return possible[0]
    if possible:
        row = joined.count("\0", 0, joined.index(_other(usual)))
        problem = (
            f"where {_other(usual)!r} could mark either decimals or thousands. "
            "Pass --decimal . or --decimal ,"
        )
    else:
        row, problem = max(counts.values()), "which is not a plain number."
    cell = table.rows.columns(column).text(row)
    if not possible and any(_count_valid(cell + "\0", mark) for mark in ".,"):
        problem = f"but the decimal mark is {max(marks, key=counts.__getitem__)!r}."
    raise table.fault(row, f"{table.title(column)} is {quoted(cell)}, {problem}")

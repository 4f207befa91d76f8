"""Cut text into rows of cells. A space as the separator stands for any run of spaces and tabs."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...kernels.cpu.runtime.capacity import require_memory
from .cells import Cells, Rows
from .request import InputError

MOST_CELLS = 100_000_000
_BYTES_PER_CELL = 80
MARKS = "#%"
COMMENT = re.compile(r"\s*[#%]+(\s|$)")  # No name begins so, unlike a hashtag.
_REMARK = re.compile(r"[ \t]#[ \t][^\n\"#]*+$", re.M)  # After the cells, as networkx allows.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))).replace("\n", "")


def split_line(line: str, separator: str) -> list[str]:
    """One line's cells, read leniently, for a first look at a file."""
    cells = [cell.strip() for cell in next(_reader([_tidied(line, separator)], separator), [])]
    return cells[:-1] if separator == " " and cells[-1:] == [""] else cells


def split(text: str, separator: str, first_line: int = 1) -> Rows:
    require_cells(text.count(separator) + text.count("\n") + text.count("\t") * (separator == " "))
    text = _without_idle_quotes(_tidied(text, separator), separator)
    if '"' in text or _is_padded(text, separator):
        return _split_by_csv(text, separator, first_line)
    cells = Cells.cut(text, separator + "\n")
    lasts = np.flatnonzero(cells.data[cells.starts + cells.lengths] == ord("\n"))
    if separator == " " and not (filled := cells.lengths > 0).all():
        cells, lasts = cells[filled], np.cumsum(filled)[lasts] - 1
    return Rows.of(cells, np.diff(lasts, prepend=-1), first_line + np.arange(len(lasts)))


def require_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise InputError(f"it has {count:,} cells or more, and the limit is {MOST_CELLS:,}.")
    require_memory(_BYTES_PER_CELL * count)


def _tidied(text: str, separator: str) -> str:
    if separator == " ":
        text = (_REMARK.sub("", text) if "#" in text else text).replace("\t", " ")
    return _with_stray_quotes_escaped(text, separator) if separator in " \t" else text


def _with_stray_quotes_escaped(text: str, separator: str) -> str:
    """Most programs write quotes into TSV as they are, but R and spreadsheets wrap cells in them.

    Quotes count if they enclose a whole cell, and could not have swallowed the start of a row.
    """
    if '"' not in text:
        return text
    end = f"{separator}\n"
    wrapped = "|".join(rf'"(?:[^"{absent}]++|"")*+"(?![^{end}])' for absent in end)
    sound = rf'(?:[{end} ]++|{wrapped}|[^"][^{end}]*+)*+'

    def escaped(match: re.Match[str]) -> str:
        stray = match[2].replace('"', '""')
        return f'{match[1]}"{stray}"' if stray else match[1]

    return re.sub(rf"({sound})([^{end}]*)", escaped, text)


def _without_idle_quotes(text: str, separator: str) -> str:
    """R quotes every name. If none of them needs it, the quick way of splitting will do."""
    end = f"{separator}\n"
    idle = rf'(?:[^"]*+(?<![^{end}])"[^"{end}]++"(?=[{end}]))++[^"]*+'
    return text.replace('"', "") if '"' in text and re.fullmatch(idle, text) else text


def _is_padded(text: str, separator: str) -> bool:
    return any(
        text.startswith(space) or space + end in text or end + space in text
        for space in _PADDING.replace(separator, "")
        if space in text
        for end in (separator, "\n")
    )


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(2**31 - 1)  # A geometry easily exceeds the default.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _split_by_csv(text: str, separator: str, first_line: int) -> Rows:
    records, counts, lines_read = [], [], [0]

    def lines() -> Iterator[str]:
        for number, line in enumerate(text.split("\n")):
            in_comment = number == lines_read[-1] and COMMENT.match(line)
            yield (line.replace('"', "") if in_comment else line) + "\n"

    reader = _reader(lines(), separator, strict=True)
    try:
        for row in reader:
            records.append("\0".join(map(str.strip, row)))
            counts.append(len(row) or 1)
            lines_read.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"row {first_line + lines_read[-1]}: it is not valid CSV ({error}). Check its quotes."
        ) from None
    return Rows.of(Cells.of(records), np.array(counts), first_line + np.array(lines_read[:-1]))

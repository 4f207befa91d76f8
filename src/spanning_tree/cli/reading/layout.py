"""From a file's first lines: what separates its cells, and where its table starts."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .numbers import looks_numeric
from .request import InputError, Request, quoted
from .splitting import COMMENT, MARKS, split_line
from .titles import ENDS, family, is_position, usual_ends

_SEPARATORS = "\t;|, "  # A tie goes to the one that is rarer inside cells.
_LINES, _COMMENTS, _CHARACTERS = 200, 20, 2_000_000  # How much is looked at.

# Given a line's cells, the columns that make it a header.
Recognizer = Callable[[list[str]], Sequence[int] | None]


class Line(NamedTuple):
    number: int
    start: int
    text: str

    @property
    def is_marked(self) -> bool:
        return self.text.lstrip().removeprefix('"').startswith(tuple(MARKS))


class Layout(NamedTuple):
    separator: str
    width: int  # The number of cells in the header, or else in most lines.
    first: Line  # The header if it is a row of its own, or else where the rows start.
    header: Sequence[int] | None = None  # The columns by which `first` is known for a header.
    comment: list[str] | None = None  # Titles that stand in a comment above.
    skipped: Line | None = None  # A line above `first` that may be an edge.


class Head:
    """The first lines that are not plainly comments, as one separator splits them."""

    def __init__(self, lines: list[Line], separator: str) -> None:
        self.separator, self.lines = separator, lines
        self.rows = [split_line(line.text, separator) for line in lines]
        widths = collections.Counter(len(row) for row in reversed(self.rows) if len(row) > 1)
        self.width, self.agreeing = widths.most_common(1)[0] if widths else (1, 0)

    def fits(self, titles: list[str]) -> bool:
        return len(titles) == self.width

    def find_header(self, recognize: Recognizer) -> Layout | None:
        for index, row in enumerate(self.rows):
            columns = recognize(row)
            # Any sentence splits at spaces, as in "Roads from source to target".
            if not columns or (self.separator == " " and max(columns) > 1 and not self.fits(row)):
                continue
            if not self._is_among_edges(index, columns):
                return Layout(self.separator, len(row), self.lines[index], columns)
        return None

    def _is_among_edges(self, index: int, columns: Sequence[int]) -> bool:
        """Whether titles such as node1 and node2, or start and end, are just names of nodes."""
        row = self.rows[index]
        ends = [
            [other[i] for i in columns] if len(other) == len(row) and other != row else []
            for other in self.rows
        ]
        uses = collections.Counter(itertools.chain.from_iterable(ends))
        titles = {family(row[i]) for i in columns}
        above = [name for each in ends[:index] for name in each if name]
        if tuple(row[i].casefold() for i in columns) == ENDS:
            return not titles.isdisjoint(above)
        return any(uses[name] > 1 for name in above) or not titles.isdisjoint(map(family, uses))

    def titles_in(self, comment: Line) -> list[str] | None:
        """A comment's cells, if it has one for each column. They may be split in another way."""
        text = re.sub(r'^\s*("?)[#%]+', r"\1", comment.text)
        for separator in (self.separator, " ", ","):
            titles = split_line(text, separator)
            if self.fits(titles) and not any(map(looks_numeric, titles)):
                return titles
        return None


def find_layout(text: str, request: Request) -> Layout:
    lines = list(_first_lines(text, request))
    plain = [line for line in lines if request.comments is False or not line.is_marked]
    plain = plain or [line for line in lines if not COMMENT.match(line.text)]
    if not plain:
        raise InputError("the file is empty, or has only comments.")
    heads = [Head(plain, separator) for separator in request.separator or _SEPARATORS]
    heads.sort(key=lambda head: -head.agreeing)
    for recognize in _recognizers(request) if request.header is not False else ():
        for head in heads:
            if layout := head.find_header(recognize):
                return layout
    return _without_known_header(_likeliest(heads), lines, request)


def _first_lines(text: str, request: Request) -> Iterator[Line]:
    """Lines that are not blank, and of the comments only the last few that open the file."""
    opening = re.match(r"(?:\s*+[#%]++(?:[^\S\n].*)?\n)*+", text)
    assert opening
    start = opening.end() if request.comments is not False else 0
    for _ in range(_COMMENTS):
        start = text.rfind("\n", 0, max(start - 1, 0)) + 1
    number = text.count("\n", 0, start) + 1
    filled = re.compile(r"^[^\S\n]*+[^\n]+", re.M).finditer(text, start, start + _CHARACTERS)
    for match in itertools.islice(filled, _LINES):
        number, start = number + text.count("\n", start, match.start()), match.start()
        yield Line(number, start, match[0])


def _recognizers(request: Request) -> list[Recognizer]:
    """The signs of a header, surest first."""

    def having(*names: str) -> Recognizer:
        def recognize(row: list[str]) -> list[int] | None:
            cells, wanted = [c.casefold() for c in row], [n.strip().casefold() for n in names]
            found = len(row) > 1 and set(wanted) <= set(cells)
            return [cells.index(name) for name in wanted] if found else None

        return recognize

    ends = request.source or ENDS[0], request.target or ENDS[1]
    named = [ends, ENDS, *([request.values[1:]] if request.values else [])]
    signs = [having(*names) for names in named if not any(map(is_position, names))]
    return [*signs, usual_ends]


def _likeliest(heads: list[Head]) -> Head:
    """The separator that splits most lines alike."""
    best = heads[0]
    rivals = {head.separator: head for head in heads[1:] if head.agreeing == best.agreeing > 0}
    spaced = rivals.get(" ")
    if spaced and spaced.width > best.width and all(map(looks_numeric, spaced.rows[-1])):
        return spaced  # As in `1 2 0,5`.
    with_commas = [cell for cell in best.rows[-1] if "," in cell]
    if "," in rivals and best.separator != "\t" and not all(map(looks_numeric, with_commas)):
        raise InputError(
            f"row {best.lines[-1].number}: either {best.separator!r} or ',' could separate the "
            "cells. Pass the right one as --separator."
        )
    return best


def _without_known_header(head: Head, lines: list[Line], request: Request) -> Layout:
    full = [i for i, row in enumerate(head.rows) if len(row) >= head.width and any(row[1:2])]
    if head.separator == " ":
        full = [i for i in full if head.fits(head.rows[i])]
    if not full:
        raise InputError(
            f"row {head.lines[0].number}: {quoted(head.lines[0].text)} is not two or more cells. "
            "Separate the ends of each edge with a comma, a tab or a space."
        )
    first = head.lines[full[0]]
    above = [line for line in lines if line.number < first.number]
    skipped = next((head.lines[i] for i in range(full[0]) if not _is_title(head, i)), None)
    comments = [line for line in above if line.is_marked and request.comments is not False]
    for comment in reversed(comments):
        titles = head.titles_in(comment)
        if titles and _is_known(titles, head, request):
            after = next(line for line in lines if line.number > comment.number)
            return Layout(head.separator, head.width, after, None, titles, skipped)
    # Lines such as `#python,alice` may be edges, which only the whole file can tell.
    start = [*itertools.takewhile(comments.__contains__, reversed(above))][-1:] or [first]
    return Layout(head.separator, head.width, start[0], skipped=skipped)


def _is_title(head: Head, index: int) -> bool:
    """Whether this line, which is not shaped like the rows below, cannot be one of them."""
    row = head.rows[index]
    is_prose = not any(map(looks_numeric, row[:2])) and all(map(looks_numeric, head.rows[-1][:2]))
    # R leaves the row numbers untitled, so a line that is one cell short may be a header.
    return not any(row[1:]) or (is_prose and len(row) != head.width - 1)


def _is_known(titles: list[str], head: Head, request: Request) -> bool:
    columns = next(filter(None, (recognize(titles) for recognize in _recognizers(request))), None)
    # The words of `# source to target` are no titles.
    return columns is not None and (max(columns) - min(columns) < 2 or head.separator != " ")

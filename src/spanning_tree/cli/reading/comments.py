"""Tell rows that were commented out from rows whose first name is a hashtag."""

from __future__ import annotations

import numpy as np

from .cells import Mask, Rows
from .numbers import all_numeric, looks_numeric
from .request import InputError, Request, quoted
from .splitting import COMMENT, MARKS


def without_comments(rows: Rows, separator: str, request: Request) -> Rows:
    marked = rows.columns(0).begin_with(MARKS)
    if request.comments is False or not marked.any():
        return rows
    comments = marked.copy()
    if request.comments is None:
        plain, doubtful = rows[~marked], marked.copy()
        doubtful[marked] = _could_be_edges(rows[marked], plain, separator)
        if doubtful.any() and _are_edges(rows[doubtful], plain):
            comments &= ~doubtful
        _note_skipped(rows, comments, request)
    return rows[~comments]


def _could_be_edges(marked: Rows, plain: Rows, separator: str) -> Mask:
    # A mark that stands alone before a comma is a name, as in a graph of a text's tokens.
    after = " " if separator in " \t" else separator
    could: Mask = np.array([not COMMENT.match(c + after) for c in marked.columns(0).tolist()])
    if separator == " " and len(plain):
        return could & (marked.widths == plain.widths[-1])
    return could & (marked.widths > 1)


def _are_edges(doubtful: Rows, plain: Rows) -> bool:
    below = plain[1:] if len(plain) and plain.lines[0] < doubtful.lines[0] else plain  # A header.
    names = set(plain.columns(0, 1).tolist())
    bare = [name.lstrip(MARKS) for name in doubtful.columns(0).tolist()]
    known = [name in names for name in bare]
    if not len(below) and not any(known):
        return True
    targets = plain.columns(1).tolist() + doubtful.columns(1).tolist()
    if hashtags := {name for name in targets if name.startswith(tuple(MARKS))}:
        # Among hashtags, a commented row shows as a new name that hides an old one.
        typed = doubtful.columns(0).tolist()
        unclear = [t not in hashtags and (t[1:] in names or t[1:] in hashtags) for t in typed]
        if not any(unclear):
            return True
        raise _question(doubtful, unclear.index(True))
    if all(known) or _have_words_among_numbers(doubtful, below):
        return False
    raise _question(doubtful, known.index(False))


def _have_words_among_numbers(doubtful: Rows, plain: Rows) -> bool:
    return any(
        all_numeric(plain.columns(column))
        and not any(map(looks_numeric, doubtful.columns(column).tolist()))
        for column in range(doubtful.widths.min())
    )


def _question(doubtful: Rows, row: int) -> InputError:
    return InputError(
        f"row {doubtful.lines[row]}: {quoted(doubtful.row(row)[0])} could be a name or the start "
        "of a comment. Pass --comments to skip such rows, or --no-comments to read them as edges."
    )


def _note_skipped(rows: Rows, comments: Mask, request: Request) -> None:
    """Say so where a comment below the first row has the shape of an edge."""
    among_edges = comments & np.logical_or.accumulate(~comments)
    width = rows.widths[~comments].max(initial=0)
    lines = rows.lines[among_edges & (rows.widths > 1) & (rows.widths <= width)]
    if len(lines):
        others = f", like {len(lines) - 1:,} more" if len(lines) > 1 else ""
        request.notes.append(f"row {lines[0]} is skipped as a comment{others}.")

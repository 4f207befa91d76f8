"""Formats that number their nodes from 1: KONECT, DIMACS and Matrix Market."""

from __future__ import annotations

import dataclasses
import io
import re

import numpy as np

from ...extras import import_extra
from ...kernels.cpu.runtime.capacity import require_memory
from .cells import Floats, Rows
from .delimited import read_spaced, require_even
from .request import InputError, Request
from .splitting import require_cells
from .table import Table

MOST_DECLARED_NODES = 20_000_000
_BYTES_PER_NODE = 400
_TITLES = ["source", "target", "weight", "time"]

KONECT = re.compile(r"\s*% *(sym|asym|bip)\b[ \t]*(\w*)")
DIMACS = re.compile(r"(?:\s*+c\b.*\n)*+\s*+p[ \t]+([a-z]+)[ \t]+(\d+)[ \t]+(\d+)[ \t]*\n")
MATRIX_MARKET = re.compile(r"\s*%+MatrixMarket", re.I)


def read_konect(text: str, request: Request) -> Table:
    banner = KONECT.match(text)
    assert banner
    if banner[2] == "dynamic":
        raise InputError("a dynamic KONECT network lists additions and removals, not edges.")
    rows = read_spaced(text)
    table = Table(_TITLES[: max(rows.widths.max(initial=0), 2)], rows)
    require_even(table)
    if banner[1] == "bip":
        columns = [rows.columns(i).tolist() for i in range(len(table.titles))]
        sides = [[side + name for name in names] for side, names in zip("LR", columns)]
        rows = Rows.of_columns([*sides, *columns[2:]], rows.lines)
        request.notes.append("each side numbers its own nodes, so they are named L1, R1 and so on.")
    return dataclasses.replace(table, rows=rows, undirected=banner[1] != "asym")


def read_dimacs(text: str, request: Request) -> Table:
    if not (problem := DIMACS.match(text)):
        raise InputError("a DIMACS file needs a line such as `p sp NODES EDGES` above its edges.")
    nodes = _declared(int(problem[2]))
    rows = read_spaced(text[problem.end() :], problem[0].count("\n") + 1)
    rows = rows[~rows.columns(0).begin_with("cn")]  # Comments, and facts about nodes.
    lettered = rows.columns(0).begin_with("ae").astype(np.int64)  # The PACE challenges omit it.
    rows = dataclasses.replace(rows, firsts=rows.firsts + lettered, widths=rows.widths - lettered)
    if problem[1] == "sp":  # Other kinds of problem disagree on how to count edges.
        _require_count(rows, int(problem[3]))
    weighted = bool(rows.widths.max(initial=0) > 2)
    if weighted and not (request.values or request.unweighted):
        request.notes.append("the arcs' values are taken as weights. For lengths, pass --cost 3.")
    undirected = problem[1] in ("edge", "col", "tw")
    table = Table(_TITLES[: 2 + weighted], rows, nodes=nodes, undirected=undirected)
    require_even(table)
    return table


def read_matrix_market(text: str, request: Request) -> Table:
    reader, data = import_extra("scipy.io", "cli"), text.lstrip().encode()
    try:
        size, width, count, form, field, symmetry = reader.mminfo(io.BytesIO(data))
        if size != width or field == "complex" or symmetry not in ("general", "symmetric"):
            raise ValueError(f"it is {size} by {width}, {field} and {symmetry}")
        nodes = _declared(size)
        if form == "array":
            require_cells(size * size)
            rows = _nonzeros(reader.mmread(io.BytesIO(data)), symmetry)
        else:  # SciPy's reader would take 1,5 for 1, 1.5D+2 for 1.5 and 1e-400 for 0.
            rows = read_spaced(text)[1:]
            _require_count(rows, count)
    except (ValueError, OverflowError) as error:
        raise InputError(f"this is no real, square Matrix Market matrix: {error}") from None
    titles = _TITLES[: 2 if field == "pattern" else 3]
    unit = "entry" if form == "array" else "row"
    table = Table(titles, rows, nodes=nodes, undirected=symmetry == "symmetric", unit=unit)
    require_even(table)
    return table


def _nonzeros(matrix: Floats, symmetry: str) -> Rows:
    sources, targets = np.nonzero(np.tril(matrix) if symmetry == "symmetric" else matrix)
    columns = sources + 1, targets + 1, matrix[sources, targets]
    texts = [list(map(repr, column.tolist())) for column in columns]
    return Rows.of_columns(texts, np.arange(len(sources)) + 1)


def _declared(count: int) -> dict[str, str]:
    if count > MOST_DECLARED_NODES:
        raise InputError(f"it declares {count:,} nodes, and the limit is {MOST_DECLARED_NODES:,}.")
    require_memory(_BYTES_PER_NODE * count)
    return {name: name for name in map(str, range(1, count + 1))}


def _require_count(rows: Rows, declared: int) -> None:
    if len(rows) != declared:
        raise InputError(f"it declares {declared:,} edges but has {len(rows):,}. Is it complete?")

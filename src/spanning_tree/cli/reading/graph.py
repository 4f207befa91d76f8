"""From a table to numbered nodes and scored edges."""

from __future__ import annotations

import dataclasses
import unicodedata

import numpy as np

from .cells import Floats, Integers
from .columns import end_columns, value_column
from .mirrors import without_mirrors
from .numbers import Values, read_values
from .request import InputError, Request, quoted
from .table import Table


@dataclasses.dataclass(frozen=True)
class Graph:
    names: list[str]
    edges: Integers
    scores: Floats
    rows: Integers  # Each edge's place among the file's edges, from 0.
    values: Values | None  # By row, if the file gave any.

    def number_of(self, name: str) -> int:
        try:
            return self.names.index(unicodedata.normalize("NFC", name.strip()))
        except ValueError:
            raise InputError(f"there is no node named {name!r}.") from None


def to_graph(table: Table, request: Request) -> Graph:
    if not len(table.rows):
        raise InputError("the file has no edges.")
    ends = end_columns(table, request)
    chosen = value_column(table, ends, request)
    names, numbers = table.filled(*ends).numbered()
    edges = numbers.reshape(-1, 2)
    if table.nodes is not None:
        names = _with_listed_nodes(names, edges, table)
    elif not request.exact_names:
        _require_unlike(names, edges, table)
    values = read_values(table, chosen[1], chosen[0], request.decimal) if chosen else None
    scores = values.scores if values else np.zeros(len(edges))
    if request.directed:
        rows, edges = _both_ways(edges, table, request)
    else:
        rows = without_mirrors(edges, scores, table, request)
        edges = edges[rows]
    return Graph(names, edges, scores[rows], rows, values)


def _first_row(node: int, edges: Integers) -> int:
    return int(np.argmax(edges.ravel() == node)) // 2


def _with_listed_nodes(used: list[str], edges: Integers, table: Table) -> list[str]:
    """The names of the nodes in use, and then of those that have no edge."""
    unused = dict(table.nodes or {})
    try:
        return [*map(unused.pop, used), *unused.values()]
    except KeyError as error:
        row = _first_row(used.index(error.args[0]), edges)
        message = f"{quoted(error.args[0])} is not one of the nodes that the file declares."
        raise table.fault(row, message) from None


def _require_unlike(names: list[str], edges: Integers, table: Table) -> None:
    """Names such as Mill and MILL, or 7 and 7.0, may be two nodes or one written in two ways."""
    joined = "\0".join(names) + "\0"
    folded = unicodedata.normalize("NFKC", joined).casefold().replace(".0\0", "\0")
    if folded == joined or len(set(keys := folded.split("\0")[:-1])) == len(names):
        return
    first_alike: dict[str, int] = {}
    for node, key in enumerate(keys):
        if (other := first_alike.setdefault(key, node)) != node:
            raise table.fault(
                _first_row(node, edges),
                f"{quoted(names[node])} differs from {quoted(names[other])} in "
                f"{table.place(_first_row(other, edges))} only in its case or form. "
                "Spell them alike if they are one node, or pass --exact-names.",
            )


def _both_ways(edges: Integers, table: Table, request: Request) -> tuple[Integers, Integers]:
    """Rows and directed edges, of which there are two for each that has no direction."""
    doubled = table.undirected & (edges[:, 0] != edges[:, 1])
    rows = np.repeat(np.arange(len(edges)), 1 + doubled)
    edges, is_return = edges[rows], np.diff(rows, prepend=-1) == 0
    edges[is_return] = edges[is_return, ::-1]
    if doubled.any():
        request.notes.append("the file's undirected edges are each taken to lead both ways.")
    return rows, edges

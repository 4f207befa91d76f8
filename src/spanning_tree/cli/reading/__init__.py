"""Read a graph from a file, in the form in which it was published."""

from __future__ import annotations

from . import markup, networkx_lists, numbered, source
from .delimited import read_delimited
from .graph import Graph, to_graph
from .request import InputError, Request
from .splitting import require_cells
from .table import Table

__all__ = ["Graph", "InputError", "Request", "read_graph"]

_OPENING = 1_000_000  # Characters.
# A format is known by its ending or, as on standard input, by the opening that it prescribes.
_TEXT_FORMATS = [
    (".mtx", numbered.MATRIX_MARKET, numbered.read_matrix_market),
    (".gr", numbered.DIMACS, numbered.read_dimacs),
    (None, numbered.KONECT, numbered.read_konect),
    (None, networkx_lists.EDGE_LIST, networkx_lists.read_edge_list),
]


def read_graph(file: str, request: Request) -> Graph:
    """The graph in this file, or on standard input for "-"."""
    return to_graph(_read_table(file, request), request)


def _read_table(file: str, request: Request) -> Table:
    data, ending = source.read_bytes(file), source.ending(file)
    if ending in (".graphml", ".gexf") or markup.XML.match(data):
        return markup.read_markup(data, request)
    if request.names:
        raise InputError("--names is for GraphML and GEXF, whose nodes have attributes.")
    text = source.decode(data, request.encoding)
    require_cells(text.count("\n"))
    for its_ending, opening, read in _TEXT_FORMATS:
        if ending == its_ending or opening.match(text, 0, _OPENING):
            return read(text, request)
    return read_delimited(text, request)

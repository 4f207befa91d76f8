"""Why a list of edges has no tree."""

from __future__ import annotations

import numpy as np

from ...backends.interface import Array
from ...kernels.cpu.analysis.connection import connect
from ..no_tree import NoTreeError, listed, sources, subject, unreachable
from .edge_list import EdgeList


def explain(graph: EdgeList, allowed: Array, item: tuple[int, ...]) -> NoTreeError:
    """`allowed` says which edges have a score above -inf."""
    components = graph.skeleton.components[: graph.nodes]
    heads, dependents = graph.edges[allowed].T
    after = ""
    if not allowed[graph.required].all():
        at_fault = graph.edges[graph.required[np.argmin(allowed[graph.required])]]
        before, after = "the required edge between", " is forbidden, or conflicts with another"
    elif graph.roots is not None:
        at_fault = unreachable(heads, dependents, graph.nodes, graph.roots.tolist())
        root = graph.roots[components[at_fault[0]]]
        at_fault = at_fault[components[at_fault] == components[root]]
        before = f"the root {graph.name_of(root)!r} cannot reach"
    elif graph.directed:
        at_fault, before = sources(heads, dependents, graph.nodes), "no root can reach all of"
        at_fault = at_fault[components[at_fault] == np.bincount(components[at_fault]).argmax()]
    else:
        pieces = connect(graph.edges[allowed], graph.nodes)[0]
        sizes = np.bincount(pieces)[pieces]
        start = np.argmax(np.where(sizes < np.bincount(components)[components], sizes, 0))
        at_fault = np.flatnonzero((components == components[start]) & (pieces != pieces[start]))
        before = f"no path leads from node {graph.name_of(start)!r} to"
    if not graph.forest and (count := graph.components.max() + 1) > 1:
        after += f". It has {count:,} components; forest=True takes a tree in each"
    faulty = list(map(graph.name_of, at_fault.tolist()))
    return NoTreeError(
        f"{subject(item)} has no tree: {before} {listed(faulty)}{after}.", item, faulty
    )

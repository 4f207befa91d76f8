"""Between `SparseTrees` and the graphs of networkx and SciPy."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...backends import NUMPY
from ...backends.interface import Array
from ...extras import import_extra
from .. import arguments
from .edge_list import EdgeList, check_indices, on_host

_chained = itertools.chain.from_iterable
_values, _copy = operator.methodcaller("values"), operator.methodcaller("copy")


class Source(NamedTuple):
    """What a networkx graph held when it was converted."""

    cls: Any
    attributes: dict[Any, Any]
    node_attributes: list[dict[Any, Any]]
    edge_attributes: list[dict[Any, Any]]
    keys: list[Hashable] | None


def scores_of(values: Array, meaning: str, describe: Callable[[Any], str]) -> Array:
    """`meaning` is "weight", "score" or "cost"."""
    if meaning != "weight":
        return values if meaning == "score" else 0.0 - values
    if len(wrong := np.flatnonzero(~((values >= 0) & (values < np.inf)))):
        raise ValueError(
            f"{describe(wrong[0])} is {values[wrong[0]]}, but a weight must be finite and not "
            "negative. Values that add up over a tree are scores or costs, not weights."
        )
    with np.errstate(divide="ignore"):
        return np.log(values)


def from_networkx(graph: Any, forest: bool) -> EdgeList:
    """The edges in the order of `graph.edges`, which is several times slower to go through."""
    if not isinstance(graph, import_extra("networkx", "networkx").Graph):
        raise TypeError(f"graph is a {type(graph).__name__}, not a networkx graph.")
    adjacency = dict(graph.adjacency())
    numbers, rows, keys = dict(zip(adjacency, itertools.count())), list(adjacency.values()), None
    tips = np.fromiter(map(numbers.__getitem__, _chained(rows)), np.int64)
    edges = np.stack([np.arange(len(rows)).repeat(list(map(len, rows))), tips], axis=1)
    attributes: Iterable[Any] = _chained(map(_values, rows))
    if not graph.is_directed():
        is_first = edges[:, 0] <= tips
        edges, attributes = edges[is_first], itertools.compress(attributes, is_first.tolist())
    if graph.is_multigraph():
        bundles = list(attributes)
        edges, keys = edges.repeat(list(map(len, bundles)), axis=0), list(_chained(bundles))
        attributes = _chained(map(_values, bundles))
    result = EdgeList(edges, len(rows), graph.is_directed(), forest)
    node_attributes = map(dict(graph.nodes(data=True)).__getitem__, adjacency)
    of_nodes, of_edges = (list(map(_copy, each)) for each in (node_attributes, attributes))
    result.source = Source(type(graph), graph.graph.copy(), of_nodes, of_edges, keys)
    result.names = tuple(adjacency)
    return result


def attribute_scores(graph: EdgeList, **names: Hashable) -> Array:
    """The scores that one of a "weight", a "score" and a "cost" gives, or else zeros."""
    given = [(meaning, name) for meaning, name in names.items() if name is not None]
    if len(given) > 1:
        raise ValueError(
            "Give only one of weight, which multiplies over a tree, and score and cost, which add."
        )
    if not given:
        return np.zeros(len(graph.edges))
    meaning, name = given[0]
    values: list[float] = []

    def edge(i: int) -> tuple[Any, ...]:
        return tuple(map(graph.name_of, graph.edges[i]))

    try:
        values.extend(map(float, map(operator.itemgetter(name), graph.source.edge_attributes)))
    except (KeyError, TypeError, ValueError):
        attributes = graph.source.edge_attributes[len(values)]
        raise ValueError(
            f"Edge {edge(len(values))} has no number for {name!r} among {attributes}."
        ) from None
    return scores_of(np.array(values, float), meaning, lambda i: f"{name!r} of edge {edge(i)}")


def numbers_of(graph: EdgeList, argument: str, names: Iterable[Hashable]) -> Array:
    numbers = dict(zip(graph.names or range(graph.nodes), itertools.count()))
    try:
        return np.array([numbers[name] for name in names], np.int64)
    except KeyError as error:
        raise ValueError(f"{argument} has {error}, which is not a node of the graph.") from None


def numbered_pairs(graph: EdgeList, pairs: Any) -> Array:
    try:
        if graph.names is None:
            numbers = on_host("pairs", pairs if hasattr(pairs, "shape") else list(pairs))
            check_indices("pairs", numbers, graph.nodes, "nodes")
            return numbers.reshape(len(numbers), 2)
        listed = pairs.tolist() if hasattr(pairs, "tolist") else pairs
        return numbers_of(graph, "pairs", [end for u, v in listed for end in (u, v)]).reshape(-1, 2)
    except (TypeError, ValueError) as error:
        raise ValueError(f"pairs must list pairs of nodes, as in [(0, 1)]: {error}") from None


def to_networkx(graph: EdgeList, tree: Array) -> Any:
    source, names = graph.source, graph.names or range(graph.nodes)
    ends = [(names[u], names[v]) for u, v in graph.edges[tree].tolist()]
    if source is None:
        networkx = import_extra("networkx", "networkx")
        result = networkx.empty_graph(list(names), networkx.DiGraph if graph.directed else None)
        result.add_edges_from(ends)
        return result
    result = source.cls()
    result.graph.update(source.attributes)
    result.add_nodes_from(zip(names, source.node_attributes))
    columns = [each for each in (source.keys, source.edge_attributes) if each is not None]
    result.add_edges_from((*pair, *[c[i] for c in columns]) for pair, i in zip(ends, tree.tolist()))
    return result


def from_scipy(matrix: Any, directed: bool, entries: str | None) -> tuple[Array, Array]:
    """The edges and their scores."""
    sparse = import_extra("scipy.sparse", "scipy")
    if not sparse.issparse(matrix):
        raise TypeError(f"matrix is a {type(matrix).__name__}, not a SciPy sparse array or matrix.")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"matrix has shape {matrix.shape}, but must be square.")
    if entries not in ("weight", "score", "cost", None):
        raise ValueError(f"entries must be 'weight', 'score', 'cost' or None, not {entries!r}.")
    stored = sparse.csr_array(matrix, copy=True)
    stored.sum_duplicates()
    if matrix.format == "bsr" and matrix.blocksize != (1, 1):  # Its blocks are padded with zeros.
        stored.eliminate_zeros()
    stored = stored.tocoo()
    edges = np.column_stack(stored.coords).astype(np.int64)
    scores = arguments.real_array(NUMPY, "matrix", stored.data)
    if entries is None:
        scores = np.zeros_like(scores)
    else:
        scores = scores_of(scores, entries, lambda i: f"matrix{edges[i].tolist()}")
    kept = slice(None) if directed else _each_edge_once(edges, scores, matrix.shape[0])
    return edges[kept], scores[kept]


def _each_edge_once(edges: Array, scores: Array, nodes: int) -> Array:
    """Which entries to keep of a matrix in row order: all but the lower one of a mirrored pair."""
    rows, columns = edges.T
    keys, mirrored = rows * nodes + columns, columns * nodes + rows
    mirror = np.searchsorted(keys, mirrored) % max(len(keys), 1)
    is_paired, rounding = keys[mirror] == mirrored, 64 * np.finfo(scores.dtype).eps
    if (uneven := is_paired & ~np.isclose(scores, scores[mirror], rounding, rounding, True)).any():
        pair = edges[np.argmax(uneven)].tolist()
        raise ValueError(
            f"matrix{pair} differs from matrix{pair[::-1]}. An undirected edge must be stored "
            "once, or symmetrically."
        )
    return ~is_paired | (rows <= columns)


def to_scipy(graph: EdgeList, values: Array) -> Any:
    edges = graph.edges
    if not graph.directed and graph.mirrors is None:  # Not by adding matrices, which drops zeros.
        is_link = edges[:, 0] != edges[:, 1]
        edges, values = np.vstack([edges, edges[is_link, ::-1]]), np.append(values, values[is_link])
    sparse = import_extra("scipy.sparse", "scipy")
    return sparse.csr_array((values, tuple(edges.T)), shape=(graph.nodes,) * 2)

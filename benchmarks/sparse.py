"""Time `SparseTrees`, from its constructor on, beside SciPy and the installed graph libraries."""

import argparse
import contextlib
import importlib

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from networks import grid, rng, social, triangulation
from timing import in_turns, milliseconds, print_header, print_row

from spanning_tree import SparseTrees


def matrix(edges, values):
    return scipy.sparse.csr_array((values, tuple(edges.T)), shape=(edges.max() + 1,) * 2)


def factor_laplacian(edges, scores, directed):
    weights = matrix(edges, np.exp(scores))
    weights = weights if directed else weights + weights.T
    laplacian = (scipy.sparse.diags_array(weights.sum(axis=0)) - weights).tocsc()[1:, 1:]
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return lambda: scipy.sparse.linalg.splu(laplacian, diag_pivot_thresh=0, **options)


def cholmod(edges, scores, _):
    cvxopt, solver = map(importlib.import_module, ("cvxopt", "cvxopt.cholmod"))
    weights = matrix(edges, np.exp(scores))
    lower = scipy.sparse.tril(scipy.sparse.csgraph.laplacian(weights + weights.T).tocsc()[1:, 1:])
    laplacian = cvxopt.spmatrix(lower.data, lower.row.tolist(), lower.col.tolist())
    return lambda: solver.numeric(laplacian, solver.symbolic(laplacian))


def scipy_best(edges, scores, _):
    costs = matrix(edges, scores.max() + 1 - scores)
    return lambda: scipy.sparse.csgraph.minimum_spanning_tree(costs)


def networkx(edges, scores, directed):
    library = importlib.import_module("networkx")
    graph = library.DiGraph() if directed else library.Graph()
    graph.add_weighted_edges_from(zip(*edges.T.tolist(), scores.tolist()))
    if not directed:
        return lambda: library.random_spanning_tree(graph, None, seed=0)
    graph.remove_edges_from(list(graph.in_edges(0)))
    return lambda: library.maximum_spanning_arborescence(graph)


def graph_tool_sample(edges, *_):
    graph = importlib.import_module("graph_tool").Graph(directed=False)
    graph.add_edge_list(edges)
    topology = importlib.import_module("graph_tool.topology")
    return lambda: topology.random_spanning_tree(graph)


def in_networkit(edges):
    library = importlib.import_module("networkit")
    graph = library.GraphFromCoo(tuple(np.ascontiguousarray(edges.T)), n=edges.max() + 1)
    graph.indexEdges()
    return library.centrality, graph


def networkit_marginals(edges, *_):
    centrality, graph = in_networkit(edges)
    return lambda: centrality.SpanningEdgeCentrality(graph).run()


def compare_estimates(name, edges):
    """Give our method the fewest samples, in powers of two, for an error as small as the peer's."""
    (centrality, graph), scores = in_networkit(edges), np.zeros(len(edges))
    exact = SparseTrees(edges, scores, directed=False).marginals()
    order = [graph.edgeId(*edge) for edge in edges.tolist()]

    def error(estimates):
        return np.sqrt(np.mean((estimates - exact) ** 2))

    def theirs():
        return centrality.ApproxSpanningEdge(graph, 0.1).run().scores()

    def ours():
        return SparseTrees(edges, scores, directed=False).estimate_marginals(samples, rng=0)[0]

    goal, samples = error(np.array(theirs())[order]), 1
    while error(ours()) > goal:
        samples *= 2
    own, other = in_turns([ours, theirs])
    method = f"estimate_marginals({samples}), to {goal:.3f}"
    print_row(
        method, name, milliseconds(own), "NetworKit", milliseconds(other), f"{other / own:.2f}x"
    )


def compare(method, graph, peer_name, peer, directed=False, uniform=False, rounds=3):
    name, edges = graph
    edges = np.r_[edges, edges[:, ::-1]] if directed else edges
    scores = np.zeros(len(edges)) if uniform else rng.normal(size=len(edges))

    def ours(edges=edges, scores=scores):
        return getattr(SparseTrees(edges, scores, directed=directed, root=0), method)()

    with contextlib.suppress(ImportError):
        theirs = peer(edges, scores, directed)
        ours(np.array([[0, 1]]), np.zeros(1))
        own, other = in_turns([ours, theirs], rounds)
        label = f"{name}{', directed' * directed}"
        print_row(
            method, label, milliseconds(own), peer_name, milliseconds(other), f"{other / own:.2f}x"
        )


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_header("Method", "Graph", "Ours, ms", "Peer", "Its ms", "Ratio")
    for graph in (grid(300, 300), triangulation(1_000_000), grid(40, 40, 40), social(20_000)):
        for method in ("log_partition", "marginals"):
            compare(method, graph, "CHOLMOD, only factoring", cholmod)
    for method in ("log_partition", "marginals"):
        compare(method, grid(300, 300), "`splu`, only factoring", factor_laplacian, directed=True)
    compare("marginals", grid(40, 40), "NetworKit", networkit_marginals, uniform=True, rounds=1)
    for graph in (social(20_000), grid(30, 30, 30)):
        with contextlib.suppress(ImportError):
            compare_estimates(*graph)
    compare("argmax", grid(300, 300), "SciPy", scipy_best)
    compare("argmax", grid(20, 20), "networkx", networkx, directed=True)
    compare("sample", grid(10, 10), "networkx", networkx, uniform=True)
    for graph in (grid(30, 30), grid(300, 300), triangulation(90_000)):
        compare("sample", graph, "graph-tool", graph_tool_sample, uniform=True, rounds=9)


if __name__ == "__main__":
    main()

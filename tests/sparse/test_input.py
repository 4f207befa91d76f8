"""What `SparseTrees` takes from networkx, SciPy and lists, and what it refuses."""

import pickle

import numpy as np
import pytest
from libraries import require
from numpy.testing import assert_allclose

from spanning_tree import NoTreeError, SparseTrees

nx, scipy_sparse = require("networkx"), require("scipy.sparse")
PAIR = SparseTrees([[0, 1]], [0], directed=False)
BOTH_WAYS = [[0, 1], [1, 2], [2, 0], [2, 3], [1, 0], [2, 1], [0, 2], [3, 2]]


@pytest.mark.parametrize("cls", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_round_trip(cls):
    graph = cls(title="towns")
    graph.add_node("a", size=3)
    graph.add_weighted_edges_from(
        [("a", "b", 1), ("a", "b", 4), ("b", ("c", 1), 2), ("a", ("c", 1), 1), ("a", "a", 9)]
    )
    trees = SparseTrees.from_networkx(graph, weight="weight", root="a")
    best = pickle.loads(pickle.dumps(trees)).to_networkx(trees.argmax())
    assert (type(best), best.graph, best.nodes["a"]) == (cls, {"title": "towns"}, {"size": 3})
    assert list(best.edges(data="weight")) == [("a", "b", 4), ("b", ("c", 1), 2)]
    assert SparseTrees.from_networkx(graph, score="weight").score(trees.argmax()) == 6
    graph.add_node("island")
    with pytest.raises(NoTreeError, match=r"'island'.*forest=True"):
        SparseTrees.from_networkx(graph).marginals()
    forest = SparseTrees.from_networkx(graph, weight="weight", root=["a"], forest=True)
    assert_allclose(forest.marginals(), trees.marginals())


@pytest.mark.parametrize("cls", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_results_follow_the_edges_of_a_graph_or_a_view(cls, rng):
    graph = cls()
    graph.add_weighted_edges_from(rng.integers(40, size=(300, 3)).tolist())
    for each in (graph, graph.subgraph(range(30, 15, -1))):
        trees = SparseTrees.from_networkx(each, cost="weight")
        listed = [
            (trees.nodes[u], trees.nodes[v], -s) for (u, v), s in zip(trees.edges, trees.scores)
        ]
        assert listed == [(u, v, np.inf if u == v else w) for u, v, w in each.edges(data="weight")]


def test_costs_give_the_minimum_forest(rng):
    graph = nx.gnm_random_graph(60, 70, seed=1)
    nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    matrix, least = nx.to_scipy_sparse_array(graph), nx.minimum_spanning_tree(graph)
    trees = SparseTrees.from_networkx(graph, cost="weight", forest=True)
    assert nx.utils.graphs_equal(trees.to_networkx(trees.argmax()), least)
    for stored in (matrix, require("scipy.sparse.csgraph").minimum_spanning_tree(matrix.toarray())):
        trees = SparseTrees.from_scipy(stored, directed=False, entries="cost", forest=True)
        assert -trees.score(trees.argmax()) == pytest.approx(least.size("weight"))


def test_scipy_entries():
    upper = scipy_sparse.coo_array(([1.0, 2, 0], ([0, 1, 0], [1, 2, 2])), shape=(3, 3))
    assert SparseTrees.from_scipy(upper, directed=False).marginals().tolist() == [1, 0, 1]
    uniform = SparseTrees.from_scipy(upper.T, directed=False, entries=None)
    assert uniform.to_scipy(uniform.marginals()).toarray() == pytest.approx(2 / 3 * (1 - np.eye(3)))
    scored = SparseTrees.from_scipy(upper, directed=True, entries="score")
    assert scored.log_partition() == pytest.approx(np.logaddexp(3, 1))
    with pytest.raises(ValueError, match=r"matrix\[0, 1\] differs from matrix\[1, 0\]"):
        SparseTrees.from_scipy(upper + 2 * upper.T, directed=False)


@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_padding_is_not_edges(layout):
    path = nx.to_scipy_sparse_array(nx.path_graph(4))
    path = path.tobsr((2, 2)) if layout == "bsr" else path.asformat(layout)
    assert SparseTrees.from_scipy(path, directed=False, entries=None).log_count() == 0


@pytest.mark.parametrize(("last_row", "count"), [(4, 5), (3, 4)])
def test_an_edge_may_be_in_either_triangle(last_row, count):
    matrix = scipy_sparse.coo_array(
        ([1, 2, 3, 4, 5], ([0, 2, 2, 4, last_row], [1, 1, 3, 3, 0])), (5, 5)
    )
    assert_allclose(SparseTrees.from_scipy(matrix, directed=False).log_count(), np.log(count))


def test_to_scipy_keeps_a_value_of_zero():
    trees = SparseTrees([[0, 1], [1, 2], [0, 2]], [0.0, 1, 2], directed=False)
    again = SparseTrees.from_scipy(trees.to_scipy(trees.scores), directed=False, entries="score")
    assert again.log_partition() == pytest.approx(np.logaddexp.reduce([1, 2, 3]))


def test_a_list_in_both_directions_needs_to_be_told_what_it_means():
    def trees(**options):
        return SparseTrees(BOTH_WAYS, np.zeros(8), directed=False, **options)

    with pytest.raises(ValueError, match="mirrored=True"):
        trees()
    assert_allclose(trees(mirrored=True).marginals(), [2 / 3, 2 / 3, 2 / 3, 1] * 2)
    assert_allclose(trees(mirrored=False).log_count(), np.log(24))
    assert trees(mirrored=True).to_scipy(np.ones(8)).sum() == 8


def test_one_node_nan_and_float32():
    for directed in (False, True):
        lone = SparseTrees([], [], directed=directed, num_nodes=1)
        assert (lone.log_partition(), lone.entropy(), lone.sample(2).shape) == (0, 0, (2, 0))
        assert lone.top_k(2)[1].tolist() == [0, -np.inf]
        assert len(list(lone.ranked())) == 1
    looped = SparseTrees([[0, 0], [0, 1]], np.float32([np.nan, 2]), directed=False)
    assert looped.log_partition() == 2
    assert looped.marginals().dtype == looped.entropy().dtype == np.float32
    spoiled = SparseTrees([[0, 1], [0, 1]], [0, np.nan], directed=False)
    assert np.isnan([spoiled.log_partition(), *spoiled.marginals(), spoiled.score([0])]).all()
    with pytest.raises(ValueError, match=r"scores\[1\] is nan"):
        spoiled.sample()


def test_later_changes_to_the_input_do_not_reach_it():
    edges, scores = np.array([[0, 1], [1, 2]]), np.ones(2)
    trees = SparseTrees(edges, scores, directed=False)
    edges[:], scores[:] = 0, 0
    assert trees.log_partition() == 2
    assert not trees.edges.flags.writeable


def test_errors_name_the_item_and_the_nodes():
    scores = [[0, 0, 0], [0, -np.inf, 0]]
    trees = SparseTrees([[0, 1], [1, 2], [3, 4]], scores, directed=True, root=[0, 3], forest=True)
    with pytest.raises(NoTreeError, match=r"item 1 .* root 'a' cannot reach node 'c'") as caught:
        trees.with_names("abcde").marginals()
    assert (caught.value.item, caught.value.nodes) == ((1,), ["c"])
    assert trees.argmax(strict=False).tolist() == [[0, 1, 2], [-1, -1, -1]]


def undirected(edges, **options):
    return SparseTrees(
        edges, options.pop("scores", np.zeros(len(edges))), directed=False, **options
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SparseTrees([[0, 1]], [0, 0], directed=True), r"shape \(\.\.\., 1\)"),
        (lambda: undirected(np.transpose(BOTH_WAYS)), r"edge_index\.T"),
        (lambda: undirected([[0, -1]]), r"edges\[0, 1\] is -1"),
        (lambda: undirected([[0, 5]], num_nodes=3), "from 0 to 2"),
        (lambda: undirected(BOTH_WAYS[:7], mirrored=True), r"edge 3, \[2, 3\], has no reverse"),
        (lambda: undirected(BOTH_WAYS, scores=np.arange(8), mirrored=True), "one score"),
        (lambda: undirected([[0, 1], [2, 3]]).entropy(by_component=True), "forest=True"),
        (lambda: SparseTrees([[0, 1]], [0], directed=True, root=2), "root is 2"),
        (lambda: SparseTrees([[0, 1]], [0], directed=True, root=[0, 1]), "root names 2 nodes"),
        (lambda: SparseTrees([[0, 1]], [0], directed=True).resistance([(0, 1)]), "undirected"),
        (lambda: PAIR.resistance([0, 1]), "pairs of nodes"),
        (lambda: PAIR.with_names("ab").resistance([("a", "z")]), "'z', which is not a node"),
        (lambda: PAIR.root_marginals(), "no root"),
        (lambda: PAIR.score([1]), r"tree\[0\] is 1"),
        (lambda: undirected([[0, 1], [2, 3]], forest=True).score([0, -1]), r"tree\[1\] is -1"),
        (lambda: PAIR.score([0, 0]), "indices of 1 edges"),
        (lambda: PAIR.condition(required=[[0, 1]]), "by index"),
        (lambda: PAIR.kl_divergence(undirected([[1, 0]])), "same edges"),
        (lambda: SparseTrees.from_networkx(nx.path_graph(2), weight="w"), "no number for 'w'"),
        (lambda: SparseTrees.from_networkx(nx.Graph([(0, 1, {"w": -1})]), weight="w"), "negative"),
        (lambda: SparseTrees.from_networkx(nx.path_graph(2), root="x"), "not a node"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()

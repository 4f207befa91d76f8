"""`SparseTrees` on graphs with many fronts, against the dense classes and closed forms."""

import numpy as np
import pytest
from graphs import grid, ring_with_chords
from libraries import require
from numpy.testing import assert_allclose, assert_array_equal
from oracles import hard_cases

from spanning_tree import DirectedTrees, SparseTrees, UndirectedTrees, set_num_threads

nx = require("networkx")


def as_dense(edges, scores, directed, root):
    """A dense distribution with the same trees, and the place of each edge in its scores."""
    matrix = np.full((edges.max() + 2,) * 2, -np.inf)
    matrix[tuple(edges.T + 1)] = scores
    if not directed:
        return UndirectedTrees(np.maximum(matrix, matrix.T)[1:, 1:]), tuple(edges.T)
    matrix[0, slice(None) if root is None else 1 + root] = 0
    return DirectedTrees(matrix, single_root=True), tuple(edges.T + 1)


@pytest.mark.parametrize("sigma", [1, 30, 1000])
@pytest.mark.parametrize(("nodes", "chords"), [(40, 40), (150, 220), (90, 1400), (260, 200)])
def test_agreement_with_the_dense_classes(kind, nodes, chords, sigma, rng):
    edges = ring_with_chords(rng, nodes, chords, kind["directed"])
    scores = sigma * rng.normal(size=len(edges))
    sparse, (dense, places) = SparseTrees(edges, scores, **kind), as_dense(edges, scores, **kind)
    assert sparse.log_partition() == pytest.approx(dense.log_partition(), rel=1e-12)
    floor = 1e-11 if kind["directed"] else 1e-280
    assert_allclose(sparse.marginals(), dense.marginals()[places], rtol=1e-10, atol=floor)
    assert_allclose(sparse.log_marginals(), dense.log_marginals()[places], rtol=1e-12, atol=1e-10)
    f = np.zeros(dense.scores.shape)
    f[places] = along = rng.normal(size=len(edges))
    covariance = dense.covariance(f if kind["directed"] else f + f.T)[places]
    assert_allclose(sparse.covariance(along), covariance, atol=1e-10)
    assert_allclose(sparse.top_k(12)[1], dense.top_k(12)[1], rtol=1e-13)
    assert sparse.log_prob(sparse.sample(rng=0)) > -3 * sparse.entropy() - 25


@pytest.mark.parametrize("sigma", [1, 40])
def test_gradients_of_log_marginals_agree_with_the_dense_classes(kind, sigma, rng):
    torch = require("torch")
    edges = ring_with_chords(rng, 70, 120, kind["directed"])
    scores = torch.tensor(sigma * rng.normal(size=len(edges)), requires_grad=True)
    logs, weights = SparseTrees(edges, scores, **kind).log_marginals(), rng.normal(size=len(edges))
    dense, places = as_dense(edges, scores.detach().numpy(), **kind)
    matrix, options = torch.tensor(dense.scores, requires_grad=True), {"single_root": True}
    expected = type(dense)(matrix, **options if kind["directed"] else {}).log_marginals()[places]
    found = torch.autograd.grad(logs, scores, torch.tensor(weights))[0]
    expected = torch.autograd.grad(expected, matrix, torch.tensor(weights))[0]
    assert_allclose(found, expected[places] * (1 if kind["directed"] else 2), atol=1e-9)


def test_hard_inputs_match_the_dense_kernel():
    for name, scores in hard_cases(20):
        edges, dense = np.argwhere(np.ones_like(scores)), DirectedTrees(scores, single_root=False)
        sparse = SparseTrees(edges, scores.ravel(), directed=True, root=0)
        assert np.abs(sparse.marginals() - dense.marginals().ravel()).max() < 1e-11, name
        assert sparse.score(sparse.argmax()) == pytest.approx(dense.score(dense.argmax())), name
        assert sparse.entropy() == pytest.approx(dense.entropy(), abs=1e-9), name


@pytest.mark.parametrize("sides", [(6, 6), (120, 120), (14, 15, 16)])
@pytest.mark.parametrize("directed", [False, True])
def test_grids_have_the_product_of_their_eigenvalues(sides, directed):
    waves = sum(np.ix_(*[2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in sides]))
    edges = np.r_[grid(*sides), grid(*sides)[:, ::-1]] if directed else grid(*sides)
    trees = SparseTrees(edges, np.zeros(len(edges)), directed=directed)
    expected = np.log(waves.ravel()[1:]).sum() - np.log(waves.size) * (not directed)
    assert trees.log_partition() == pytest.approx(expected, rel=1e-13)
    assert trees.marginals().sum() == pytest.approx(waves.size - 1, rel=1e-12)


def test_results_do_not_depend_on_the_threads(kind, rng):
    edges = np.r_[grid(70, 70), grid(70, 70)[:, ::-1]]
    trees, results = SparseTrees(edges, rng.normal(size=len(edges)), mirrored=False, **kind), []
    for threads in (1, 3, None):
        set_num_threads(threads)
        figures = trees.marginals(), trees.sample(3, rng=0), trees.estimate_marginals(9, rng=0)
        results.append(np.concatenate([*map(np.ravel, figures), [trees.log_partition()]]))
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("directed", [False, True])
def test_hubs_and_long_paths(directed):
    n = 20_000
    for edges in (np.c_[np.zeros(n, int), 1 + np.arange(n)], np.c_[np.arange(n), 1 + np.arange(n)]):
        trees = SparseTrees(edges, np.linspace(-5, 5, n), directed=directed)
        assert_allclose(trees.marginals(), 1, atol=1e-11)
        assert_allclose(trees.log_marginals(), 0, atol=1e-10)
        assert_array_equal(trees.sample(rng=0), np.arange(n))


def test_resistances_are_those_of_networkx(rng, monkeypatch):
    monkeypatch.setattr("spanning_tree.distributions.sparse.resistance._MOST_SOURCES", 7)
    graph = nx.relabel_nodes(nx.random_regular_graph(3, 30, seed=0), str)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.1, 5) for edge in graph.edges}, "w")
    resistance = nx.resistance_distance(graph, weight="w", invert_weight=False)
    trees = SparseTrees.from_networkx(graph, weight="w")
    pairs = [(u, v) for u in graph for v in graph]
    assert_allclose(trees.resistance(pairs), [resistance[u][v] for u, v in pairs], atol=1e-12)
    assert_allclose(trees.marginals(), np.exp(trees.scores) * trees.resistance(graph.edges))


def test_resistance_across_a_break_is_infinite(library):
    scores = library.array([[0, -np.inf, np.log(4), 0], [0, 0, -300, 0]])
    trees = SparseTrees([[0, 1], [1, 2], [2, 3], [4, 5]], scores, directed=False)
    expected = [[1, np.inf, 0.25, np.inf, 0], [1, 2, np.exp(300), np.inf, 0]]
    found = trees.resistance([(0, 1), (0, 2), (3, 2), (0, 5), (4, 4)])
    assert_allclose(np.array(found.tolist()), expected, rtol=1e-12)


@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_the_best_undirected_tree_is_as_good_as_networkx_finds(levels, rng):
    edges = rng.permutation(np.r_[grid(25, 25), rng.integers(0, 625, (200, 2))])
    scores, graph = rng.integers(levels, size=len(edges)), nx.MultiGraph()
    graph.add_weighted_edges_from(np.c_[edges, scores].tolist())
    trees = SparseTrees(edges, scores, directed=False)
    assert trees.score(trees.argmax()) == nx.maximum_spanning_tree(graph).size("weight")


@pytest.mark.parametrize("sigma", [0, 3, 12])
def test_samples_of_a_grid_have_its_marginals(kind, sigma, rng):
    edges = np.r_[grid(18, 18), grid(18, 18)[:, ::-1]] if kind["directed"] else grid(18, 18)
    trees = SparseTrees(edges, sigma * rng.normal(size=len(edges)), **kind)
    samples, marginals = trees.sample(1000, rng=0), trees.marginals()
    assert np.isfinite(trees.log_prob(samples)).all()
    counts = np.bincount(samples.ravel(), minlength=len(edges))
    binomial = require("scipy.stats").binom(len(samples), marginals)
    assert np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)).min() > 1e-8


def test_standard_errors_are_honest_and_smaller_than_those_of_counting(kind, rng, monkeypatch):
    monkeypatch.setattr("spanning_tree.distributions.sparse.sampling._EDGES_AT_ONCE", 0)
    edges = ring_with_chords(rng, 300, 1500, kind["directed"])
    trees = SparseTrees(edges, rng.normal(size=len(edges)) / 2, **kind)
    (estimates, errors), exact = trees.estimate_marginals(1500, rng=0), trees.marginals()
    assert_allclose(estimates[errors == 0], exact[errors == 0], atol=1e-12)
    surprises = (estimates - exact)[errors > 0] / errors[errors > 0]
    assert 0.6 < surprises.std() < 1.15
    assert abs(surprises).max() < 6
    assert errors.mean() < np.sqrt(exact * (1 - exact) / 1500).mean() / 2


def test_a_graph_that_fills_in_is_refused_but_can_be_estimated(monkeypatch, rng):
    monkeypatch.setattr("spanning_tree.kernels.cpu.analysis.skeleton._MOST_DENSE", 1000)
    edges = ring_with_chords(rng, 6000, 40_000, False)
    expander = SparseTrees(edges, np.zeros(len(edges)), directed=False)
    with pytest.raises(MemoryError, match=r"GB.*estimate_marginals"):
        expander.marginals()
    assert expander.estimate_marginals(5, rng=0)[0].sum() == pytest.approx(5999)

"""Large finite masks, down to the least float, give what a moderate one gives."""

import numpy as np
import pytest
from families import FAMILIES, Family
from graphs import complete_graph
from libraries import require
from oracles import fits

from spanning_tree import ProjectiveTrees, SparseTrees, to_adjacency

MASKS = (-1e4, -1e9, np.finfo(np.float32).min)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_family = pytest.mark.parametrize("family", FAMILIES, ids=str)


@pytest.mark.parametrize("mask", [-1e12, -1e30, np.finfo(float).min])
@pytest.mark.parametrize("where", [np.s_[:, 3], np.s_[0]], ids=["word", "root"])
def test_sparse_samples_when_every_tree_needs_a_mask(mask, where, rng):
    scores = rng.integers(-2, 1, (5, 5)) / 2
    scores[1, 2] = scores[2, 1] = 30  # Traps the walk.
    scores[0] = scores.max(axis=0)
    scores[where] = 0
    twin = Family(single_root=where == 0).enumerated(scores)
    scores[where] = mask
    trees, edges = complete_graph(scores)
    heads = np.full((3000, 5), -1)
    chosen = edges[trees.sample(len(heads), rng=0)]
    np.put_along_axis(heads, chosen[..., 1], chosen[..., 0], axis=1)
    positions = twin.index(heads)
    if mask < -1e14 and where == 0:  # The mask has rounded the differences between trees away.
        assert len(set(positions)) > 1
    else:
        assert fits(positions, twin.probs)


@pytest.mark.parametrize("mask", [-1e18, -1e30, np.finfo(np.float32).min])
def test_rootless_sparse_marginals_when_a_root_arc_outweighs_a_mask(mask):
    edges = [[0, 1], [1, 2], [2, 0], [2, 1], [0, 2], [0, 1]]
    found, expected = (
        SparseTrees(edges, np.array([m, 1, m, 0, m, m], float), directed=True).marginals()
        for m in (mask, -1e3)
    )
    # The mask rounds the differences between trees away, but there is still one in each.
    assert found.sum() == pytest.approx(2, abs=0.01)
    assert found[[0, 2, 4, 5]].sum() == pytest.approx(expected[[0, 2, 4, 5]].sum(), abs=0.01)


@pytest.mark.parametrize("mask", [-1e18, -1e30, np.finfo(np.float32).min])
def test_marginals_sum_to_one_when_root_arcs_tie_beside_masks(mask, rng):
    scores = rng.choice([0, 1, mask, -np.inf], (300, 6, 6))
    scores[:, 0] = 0
    trees = Family(True).trees(scores)
    marginals = trees.marginals()[np.isfinite(trees.log_partition())]
    np.testing.assert_allclose(marginals.sum(axis=1)[:, 1:], 1, atol=0.02)
    np.testing.assert_allclose(marginals[:, 0].sum(axis=1), 1, atol=0.02)


@each_dtype
@each_family
def test_log_z_when_trees_need_masks(family, dtype, rng):
    for sigma in (1, 1e5, 1e13) * 10:
        scores = sigma * rng.normal(size=family.shape(3))
        scores = family.valid(np.where(rng.random(scores.shape) < 0.7, -1e30, scores)).astype(dtype)
        expected = family.enumerated(scores).log_z
        assert family.trees(scores).log_partition() == pytest.approx(expected, rel=1e-6, abs=1e-5)


@each_dtype
@pytest.mark.parametrize("projective", [False, True])
def test_marginals_sum_to_one_when_every_tree_needs_a_mask(projective, dtype, rng):
    scores = rng.normal(size=(9, 9)).astype(dtype)
    scores[0] = np.finfo(dtype).min
    marginals = Family(projective=projective).trees(scores).marginals()
    np.testing.assert_allclose(marginals.sum(axis=0)[1:], 1, atol=1e-5)
    assert marginals[0].sum() == pytest.approx(1, abs=1e-5)


def test_a_learnt_temperature_has_its_gradient_beside_masks(library, rng):
    scores, target = rng.normal(size=(5, 5)), to_adjacency([-1, 2, 0, 2, 3])
    scores[1, 1], scores[1, 2], scores[3, 1] = np.nan, -np.inf, np.finfo(float).min
    trees = Family(True).trees(library.array(scores))

    def overlap(temperature):
        return (trees.relaxed_sample(temperature, rng=0) * library.array(target)).sum()

    slope = float(overlap(0.5 + 1e-6) - overlap(0.5 - 1e-6)) / 2e-6
    assert library.gradient(overlap, 0.5) == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_on_an_impossible_arc_adds_nothing_to_kl(mask, rng):
    scores = rng.normal(size=(50, 6, 6)).astype(np.float32)
    known, other = Family(True).trees(scores).condition([-1, -1, 3, -1, -1, -1]), scores.copy()
    other[:, 2, 3] = mask
    twins = [[Family(True).enumerated(s) for s in pair] for pair in zip(known.scores, other)]
    expected = [p.mean(p.log_probs - q.log_probs) for p, q in twins]
    np.testing.assert_allclose(known.kl_divergence(Family(True).trees(other)), expected, atol=1e-4)


@each_family
@pytest.mark.parametrize("mask", MASKS)
def test_masks_that_every_tree_needs_act_like_minus_300(family, mask, rng):
    scores, is_masked = rng.normal(size=family.shape(4)), np.zeros(family.shape(4), bool)
    is_masked[:, [1, 3]] = is_masked[[1, 3] * family.undirected] = True
    is_masked[1, 3] = is_masked[3, 1] = False  # A cycle, and for undirected trees an island.
    scores = family.valid(scores).astype(np.float32)
    twin = family.enumerated(np.where(is_masked, -300, scores))
    trees = family.trees(np.where(is_masked, np.float32(mask), scores))
    np.testing.assert_allclose(trees.marginals(), twin.marginals(), atol=1e-5)
    assert trees.entropy() == pytest.approx(-twin.mean(twin.log_probs), abs=1e-5)
    assert trees.log_prob(trees.argmax()) == pytest.approx(twin.log_probs.max(), abs=1e-5)
    assert fits(twin.index(*family.parts(trees.sample(4000, rng=0))), twin.probs)


def test_ranking_goes_past_the_least_float():
    least = np.finfo(float).min
    trees = ProjectiveTrees([[0, 0, least], [0, 0, 0], [0, least, 0]], single_root=True)
    assert trees.top_k(2)[0].tolist() == [[-1, 0, 1], [-1, 2, 0]]


@each_dtype
@each_family
def test_kl_when_a_likely_arc_has_the_least_score_in_other(family, dtype, rng):
    for _ in range(10):
        scores = family.valid(300 * rng.normal(size=family.shape(4))).astype(dtype)
        twin, other = family.enumerated(scores), scores.copy()
        is_likeliest = twin.marginals() == twin.marginals()[1:, 1:].max()
        is_likeliest[np.cumsum(is_likeliest).reshape(scores.shape) > 1] = False
        other[is_likeliest | is_likeliest.swapaxes(0, 1) & family.undirected] = np.finfo(dtype).min
        found = family.trees(scores).kl_divergence(family.trees(other))
        assert found > 0.2 * np.finfo(dtype).max


@each_dtype
@pytest.mark.parametrize("mask", MASKS)
def test_the_gradient_of_a_masked_undirected_edges_log_marginal(mask, dtype, library, rng):
    family, scores = Family(undirected=True), rng.normal(size=(4, 4)).astype(dtype)
    scores[1, 2] = -300
    twin = family.enumerated(family.valid(scores))
    given = np.where(twin.scores < -200, np.exp(twin.scores + 300), 0)
    scores[1, 2] = mask
    found = library.gradient(lambda s: family.trees(s).log_marginals()[2, 1], family.valid(scores))
    expected = twin.by_arc(given / given.sum() - twin.probs) / 2
    np.testing.assert_allclose(found, expected, atol=1e-5 if dtype == np.float32 else 1e-11)


@each_dtype
@each_family
@pytest.mark.parametrize("mask", MASKS)
def test_the_gradient_of_a_log_marginal_that_needs_a_mask(mask, family, dtype, rng):
    torch = require("torch")
    for _ in range(4):
        tame = family.valid(rng.normal(size=family.shape(4))).astype(dtype)
        is_masked = family.valid(rng.normal(size=tame.shape)) < -0.3
        cotangent = np.where(np.isfinite(family.trees(tame).log_marginals()), tame, 0)
        results = []
        for value in (mask, -300):
            leaf = torch.tensor(np.where(is_masked, dtype(value), tame), requires_grad=True)
            family.trees(leaf).log_marginals().backward(torch.tensor(cotangent))
            results.append(leaf.grad)
        np.testing.assert_allclose(*results, atol=1e-4 if dtype == np.float32 else 1e-10)


def test_the_gradient_of_a_root_arc_that_needs_a_mask(library):
    scores = np.array([[0, 0, 0, 0], [0, 0, -1e30, -1e30], [0, 0, 0, 2], [0, 0, 0, 0]])
    found = library.gradient(lambda s: Family(True).trees(s).log_marginals()[0, 1], scores)
    np.testing.assert_allclose(found[1, 2:], [1 / (1 + np.exp(-2)), 1 / (1 + np.exp(2))])


def test_the_gradient_of_entropy_beside_the_least_score(library):
    scores = np.array(
        [[0, -300, -300, -19], [0, 0, -29, 65], [0, -300, 0, 27], [0, -300, -20, 0.0]]
    )
    twin, least = Family(False).enumerated(scores), np.finfo(float).min
    masked = np.where(scores == -300, least, scores)
    found = library.gradient(lambda s: Family(False).trees(s).entropy(), masked)
    np.testing.assert_allclose(found, -twin.covariance(twin.log_probs), atol=1e-10)


@each_dtype
@each_family
def test_log_prob_when_the_masks_of_a_tree_add_up_past_the_least_float(family, dtype):
    trees = family.trees(np.full(family.shape(3), np.finfo(dtype).min, dtype))
    count = len(family.enumerated(np.zeros(family.shape(3))).scores)
    assert trees.log_prob(trees.argmax()) == pytest.approx(-np.log(count))
    assert trees.renyi_entropy(2) == pytest.approx(np.log(count), 1e-5)


def ranked_scores(build, tame, is_masked, mask, count):
    """The scores, under a mask of -300, of the trees in the order that another mask gives."""
    trees = build(np.where(is_masked, mask, tame).astype(tame.dtype)).top_k(count)[0]
    twin = build(np.where(is_masked, -300, tame).astype(tame.dtype))
    return twin.score(trees), twin.top_k(count)[1]


@each_dtype
@each_family
def test_trees_that_need_the_least_score_are_ranked_too(family, dtype, rng):
    for _ in range(20):
        tame = family.valid(rng.normal(size=family.shape(3))).astype(dtype)
        tame[family.valid(rng.normal(size=tame.shape)) < -0.7] = -np.inf
        is_masked = (family.valid(rng.normal(size=tame.shape)) < -0.3) & np.isfinite(tame)
        if family.trees(tame).log_count() >= 0:
            found = ranked_scores(family.trees, tame, is_masked, MASKS[-1], 20)
            np.testing.assert_allclose(*found, 1e-6)


@each_dtype
@pytest.mark.parametrize("directed", [False, True])
def test_sparse_trees_that_need_the_least_score_are_ranked_too(directed, dtype, rng):
    for _ in range(200):
        edges, tame = rng.integers(6, size=(7, 2)), rng.normal(size=7).astype(dtype)
        graph = SparseTrees(edges, tame, directed=directed, forest=True, mirrored=False)
        if graph.log_count() >= 0:
            is_masked, least = rng.random(7) < 0.4, np.finfo(dtype).min
            found = ranked_scores(graph.with_scores, tame, is_masked, least, 12)
            np.testing.assert_allclose(*found, 1e-6)

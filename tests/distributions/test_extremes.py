"""Offsets, gaps, orders and temperatures at the edge of what floats can hold."""

import numpy as np
import pytest
from families import FAMILIES, Family
from graphs import complete_graph
from libraries import to_numpy

from spanning_tree import DirectedTrees, UndirectedTrees, to_adjacency

each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_family = pytest.mark.parametrize("family", FAMILIES, ids=str)
SINGLE_ROOT = [family for family in FAMILIES if family.single_root]


def renyi(twin, alpha):
    log_probs = twin.log_probs[np.isfinite(twin.log_probs)]
    if abs(alpha - 1) < 0.5:
        return np.log1p(np.exp(log_probs) @ np.expm1((alpha - 1) * log_probs)) / (1 - alpha)
    return np.logaddexp.reduce(alpha * log_probs) / (1 - alpha)


@pytest.mark.parametrize("family", SINGLE_ROOT, ids=str)
@pytest.mark.parametrize("offset", [-1e5, 3e4])
def test_the_offset_of_a_single_root_costs_no_precision(family, offset, library, rng):
    scores = rng.normal(size=family.shape(4))
    scores[0] += offset
    scores = scores.astype(np.float32)
    twin, trees = family.enumerated(scores), family.trees(library.array(scores))
    other = rng.normal(size=scores.shape).astype(np.float32)
    divergence = twin.mean(twin.log_probs - family.enumerated(other).log_probs)
    for found, expected in [
        (trees.entropy(), renyi(twin, 1 + 1e-9)),
        (trees.renyi_entropy(2), renyi(twin, 2)),
        (trees.log_prob(trees.argmax()), twin.log_probs.max()),
        (trees.kl_divergence(family.trees(library.array(other))), divergence),
    ]:
        assert float(found) == pytest.approx(expected, abs=1e-5)


@each_dtype
def test_offsets_of_sparse_nodes_cost_no_precision(dtype, rng):
    scores = (rng.normal(size=(5, 5)) + np.r_[0, 1e5, -1e4, 0, 3e3]).astype(dtype)
    twin, (trees, _) = Family().enumerated(scores), complete_graph(scores)
    assert trees.entropy().dtype == trees.log_prob(trees.argmax()).dtype == dtype
    assert trees.entropy() == pytest.approx(-twin.mean(twin.log_probs), abs=1e-6)
    assert trees.log_prob(trees.argmax()) == pytest.approx(twin.log_probs.max(), abs=1e-6)


@each_dtype
@pytest.mark.parametrize("alpha", [1e-50, 0.96, 0.98, 1 - 1e-7, 1 + 1e-13, 1.002, 1e15, 1e39])
def test_renyi_entropy_of_any_order(alpha, dtype, library, rng):
    scores = rng.normal(size=(6, 6)).astype(dtype)
    scores[2, 3] = -np.inf
    found = Family(True).trees(library.array(scores)).renyi_entropy(alpha)
    expected = renyi(Family(True).enumerated(scores), alpha)
    assert float(found) == pytest.approx(expected, abs=3e-5 if dtype == np.float32 else 1e-11)


def test_the_gradient_of_renyi_entropy_near_order_one(library, rng):
    scores = rng.normal(size=(5, 5))
    twin, powered = (Family().enumerated(scores * alpha) for alpha in (1, 1.0005))
    found = library.gradient(lambda s: Family().trees(s).renyi_entropy(1.0005), scores)
    expected = (powered.marginals() - twin.marginals()) * 1.0005 / -0.0005
    np.testing.assert_allclose(found, expected, atol=1e-10)


@each_family
@pytest.mark.parametrize("sigma", [1e13, 1e16, 1e19, 1e30, 1e300])
def test_the_best_tree_takes_all_at_any_temperature(family, sigma, rng):
    for _ in range(8):
        scores = family.valid(sigma * rng.normal(size=family.shape(4)))
        twin, trees = family.enumerated(scores), family.trees(scores)
        np.testing.assert_allclose(trees.marginals(), twin.marginals(), atol=1e-11)
        assert np.abs(trees.covariance(scores / sigma)).max() < 1e-11
        assert twin.probs[twin.index(*family.parts(trees.sample(5, rng=0)))].min() == 1


@pytest.mark.parametrize("root", [0, None])
@pytest.mark.parametrize("sigma", [1e13, 1e16, 1e19, 1e300])
def test_the_best_sparse_tree_takes_all_at_any_temperature(root, sigma, rng):
    for _ in range(8):
        trees, edges = complete_graph(sigma * rng.normal(size=(7, 7)), root)
        best = trees.argmax()
        expected = np.isin(np.arange(len(edges)), best)
        np.testing.assert_allclose(trees.marginals(), expected, atol=1e-11)
        assert (trees.sample(3, rng=0) == best).all()


@pytest.mark.parametrize("sigma", [60, 100, 200])
def test_projective_covariances_near_underflow(sigma, single_root, rng):
    scores, f = rng.normal(size=(2, 40, 21, 21))
    trees, (up, down) = (
        Family(single_root, True).trees(sigma * scores),
        (Family(single_root, True).trees(sigma * scores + h * 100 * f) for h in (1e-7, -1e-7)),
    )
    slopes = (up.marginals() - down.marginals()) / 2e-7
    np.testing.assert_allclose(trees.covariance(100 * f), slopes, atol=1e-4)


@pytest.mark.parametrize("offset", [2.0**24, np.finfo(np.float32).min])
def test_relaxed_samples_ignore_offsets(offset, library):
    scores, family = np.zeros((5, 5), np.float32), Family(True)
    expected = family.trees(scores).relaxed_sample(0.5, rng=1)
    scores[:, 2] += offset
    found = family.trees(library.array(scores)).relaxed_sample(0.5, rng=1)
    np.testing.assert_allclose(to_numpy(found), expected, atol=1e-5)


def test_a_tiny_float32_marginal_has_its_log_and_the_gradient_of_that(library):
    scores = np.float32([[0, 0, 10], [0, 0, 10], [0, 20, 0]])
    twin, xp = Family().enumerated(scores), library.module
    assert float(xp.log(Family().trees(library.array(scores)).marginals()[1, 2])) == pytest.approx(
        -20
    )
    gradient = library.gradient(lambda s: xp.log(Family().trees(s).marginals()[1, 2]), scores)
    np.testing.assert_allclose(gradient, to_adjacency([-1, 0, 1]) - twin.marginals(), atol=1e-4)


def test_an_offset_in_f_costs_a_covariance_nothing(rng):
    scores, f = rng.normal(size=(5, 5)).astype(np.float32), rng.integers(0, 4, (5, 5))
    twin, found = Family(True).enumerated(scores), Family(True).trees(scores).covariance(f + 1e4)
    np.testing.assert_allclose(found, twin.covariance(twin.sums(f)), atol=1e-5)


@pytest.mark.parametrize(("n", "low"), [(60, -17.25), (1400, -20)])
def test_float32_log_z_beside_a_hub(n, low):
    scores = np.full((n + 1, n + 1), low, np.float32)
    scores[n], scores[0], scores[0, n] = 0, -np.inf, 0
    expected = (n - 2) * np.log1p((n - 1) * np.exp(low))
    log_z = DirectedTrees(scores, single_root=False).log_partition()
    assert log_z == pytest.approx(expected, abs=1e-6 * (n + 1))


def test_symmetry_is_judged_by_rounding(rng):
    for _ in range(20):
        data = rng.normal(size=(50, 1)) + 0.01 * rng.normal(size=(50, 6))
        with np.errstate(all="ignore"):
            scores = -25 * np.log1p(-(np.corrcoef(data.T) ** 2))
        assert UndirectedTrees(scores).marginals().sum() == pytest.approx(10)
    for scale in (1, 1e-20):
        with pytest.raises(ValueError, match="symmetric"):
            UndirectedTrees(scale * rng.normal(size=(6, 6)))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (Family(True, True), Family(True)),
        (Family(True), Family(False)),
        (Family(True, True, siblings=True), Family(False)),
        (Family(False, True, labels=2), Family(False, labels=2)),
    ],
    ids=str,
)
def test_kl_to_a_wider_family(narrow, wide, rng):
    own, other = rng.normal(size=narrow.shape(4)), rng.normal(size=wide.shape(4))
    p, q = narrow.enumerated(own), wide.enumerated(other)
    expected = p.mean(p.log_probs - q.log_probs[q.index(*p.parts)])
    assert narrow.trees(own).kl_divergence(wide.trees(other)) == pytest.approx(expected, abs=1e-11)
    with pytest.raises((TypeError, ValueError), match=r"wider|or more"):
        wide.trees(other).kl_divergence(narrow.trees(own))


def test_entropy_when_the_roots_favourite_heads_no_word(rng):
    scores = np.where(np.eye(5, k=1) + np.eye(5, k=-1), rng.normal(size=(5, 5)), -1e3)
    scores[0, 1], scores[3, 2], scores[:, 4], scores[4] = -3, -1e3, 0, -1e3
    twin = Family(True).enumerated(scores)
    assert Family(True).trees(scores).entropy() == pytest.approx(-twin.mean(twin.log_probs))


@each_family
def test_logs_of_marginals_when_the_best_tree_crosses_a_wide_gap(family, rng):
    for _ in range(30):
        scores = family.valid(np.round(2e4 * rng.normal(size=family.shape(3))))
        twin, trees = family.enumerated(scores), family.trees(scores)
        np.testing.assert_allclose(
            trees.log_marginals(), twin.reduced(np.logaddexp, twin.log_probs), 1e-12, 1e-10
        )
        np.testing.assert_allclose(
            trees.max_marginals(), twin.reduced(np.maximum, twin.scores), 1e-12, 1e-10
        )


@each_family
def test_renyi_entropy_when_the_best_tree_crosses_a_wide_gap(family, rng):
    for words in [2, 3] * 30:
        scores = family.valid(np.round(1e4 * rng.normal(size=family.shape(words))))
        expected = 2 * np.logaddexp.reduce(family.enumerated(scores).log_probs / 2)
        assert family.trees(scores).renyi_entropy(0.5) == pytest.approx(expected, abs=1e-9)
    scores = [[0, -5308, -2972], [0, 0, 10182], [0, 15194, 0]]
    assert DirectedTrees(scores, single_root=False).renyi_entropy(0.5) == pytest.approx(0)


def test_the_gradient_of_a_float32_mean_near_the_greatest_float(library, rng):
    scores, f = rng.normal(size=(4, 4)).astype(np.float32), np.zeros((4, 4), np.float32)
    f[1, 2] = f[2, 1] = f[0, 2] = 1
    twin, huge = Family(True).enumerated(scores), library.array(3e38 * f)
    found = library.gradient(lambda s: Family(True).trees(s).expectation(huge), scores)
    np.testing.assert_allclose(found / 3e38, twin.covariance(twin.sums(f)), atol=1e-5)

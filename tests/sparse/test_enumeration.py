"""Every method of `SparseTrees` against the enumeration of small multigraphs and forests."""

import numpy as np
import pytest
from graphs import all_forests, indicators
from libraries import to_numpy
from numpy.testing import assert_allclose, assert_array_equal
from oracles import fits

from spanning_tree import NoTreeError, SparseTrees


def random_scores(rng, count):
    scores = np.round(rng.normal(size=count) * rng.choice([1, 2, 1000]))
    return np.where(rng.random(count) < 0.1, -np.inf, scores)


def check_no_tree(trees):
    assert trees.log_partition() == trees.log_count() == -np.inf
    assert np.isnan([trees.entropy(), trees.renyi_entropy(np.inf)]).all()
    for method in (trees.argmax, trees.mbr, trees.sample, trees.marginals, trees.log_marginals):
        with pytest.raises(NoTreeError):
            method()
    with pytest.raises(NoTreeError):
        trees.expectation(np.zeros(len(trees.edges)))
    assert (trees.argmax(strict=False) == -1).all()
    assert (trees.sample(2, strict=False) == -1).all()


def check_all(given, forests, sums, rng):
    """`sums` is each forest's score under the distribution."""
    assert_array_equal(given.score(forests[:, ::-1]), sums)
    if not (possible := sums > -np.inf).any():
        return check_no_tree(given)
    log_z, f = np.logaddexp.reduce(sums), rng.normal(size=len(given.edges))
    assert_allclose(given.log_prob(forests), sums - log_z, atol=1e-11)
    has, log_probs = indicators(forests[possible], given.edges), sums[possible] - log_z
    probs = np.exp(log_probs)
    marginals = probs @ has
    logs = np.logaddexp.reduce(np.where(has > 0, log_probs[:, None], -np.inf))
    assert_allclose(given.marginals(), marginals, rtol=1e-10, atol=1e-11 * given.directed + 1e-280)
    assert not given.marginals()[logs == -np.inf].any()
    assert_allclose(given.log_marginals(), logs, rtol=1e-12, atol=1e-10)
    assert_allclose(given.covariance(f), probs * (has @ f - marginals @ f) @ has, atol=1e-10)
    pairs = [
        (given.log_partition(), log_z),
        (given.entropy(), -probs @ log_probs),
        (given.log_count(), np.log(possible.sum())),
        (given.renyi_entropy(2), -np.logaddexp.reduce(2 * log_probs)),
        (given.renyi_entropy(np.inf), -log_probs.max()),
        (given.expectation(f), marginals @ f),
        (given.score(given.argmax()), sums.max()),
        (marginals[given.mbr()].sum(), (has @ marginals).max()),
    ]
    assert_allclose(*np.transpose(pairs), atol=1e-10)
    ranked, scores = given.top_k(possible.sum() + 1)
    assert_array_equal(scores, [*np.sort(sums[possible])[::-1], -np.inf])
    assert sorted(ranked[:-1].tolist()) == forests[possible].tolist()
    assert (ranked[-1] == -1).all()
    position = {tuple(tree): i for i, tree in enumerate(forests[possible].tolist())}
    assert fits(np.array([position[tuple(t)] for t in given.sample(1000, rng=0).tolist()]), probs)
    estimates, errors = given.estimate_marginals(1000, rng=0)
    assert (abs(estimates - marginals) <= 6 * errors + 1e-3).all()


def check_conditions(whole, forests, scores, rng):
    sums = scores[forests].sum(axis=1)
    for required, forbidden in [([], []), ([0], [1]), ([2, 3], []), ([4, 5, 6], [])]:
        given = whole.condition(required=required[:1])
        given = given.condition(required=required[1:], forbidden=forbidden)
        has = indicators(forests, whole.edges)
        own = np.where(has[:, required].all(1) & ~has[:, forbidden].any(1), sums, -np.inf)
        check_all(given, forests, own, rng)
        if (own > -np.inf).any():
            surprise = np.logaddexp.reduce(sums) - np.logaddexp.reduce(own)
            assert given.kl_divergence(whole) == pytest.approx(surprise, abs=1e-10)
            assert given.cross_entropy(whole) == pytest.approx(
                surprise + given.entropy(), abs=1e-10
            )
            reverse = 0 if (own == sums).all() else np.inf
            assert whole.kl_divergence(given) == pytest.approx(reverse, abs=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_trees(kind, seed):
    rng = np.random.default_rng(seed)
    edges, scores = rng.integers(0, 4, (11, 2)), random_scores(rng, 11)
    whole = SparseTrees(edges, scores, num_nodes=4, **kind)
    check_conditions(whole, all_forests(edges, 4, **kind), scores, rng)


@pytest.mark.parametrize("seed", range(12))
def test_forests(kind, seed):
    rng = np.random.default_rng(seed)
    rings = [[0, 2], [2, 4], [4, 0], [1, 5], [5, 6], [6, 1]]
    chords = np.r_[rng.choice([0, 2, 4], (3, 2)), rng.choice([1, 5, 6], (3, 2))]
    edges, scores = rng.permutation(np.r_[rings, chords]), random_scores(rng, 12)
    kind = {**kind, "root": kind["root"] and [5, 2]}
    whole = SparseTrees(edges, scores, forest=True, **kind)
    assert whole.components.tolist() == [0, 1, 0, 2, 0, 1, 1]
    check_conditions(whole, all_forests(edges, 7, **kind, count=3), scores, rng)


def test_results_by_component_are_those_of_each_alone(kind, library, rng):
    pieces = [np.argwhere(rng.random((n, n)) < 0.9) for n in (3, 6, 4)]
    scores, firsts = [rng.normal(size=(2, len(piece))) for piece in pieces], np.array([0, 3, 9])
    edges = np.concatenate([piece + first for piece, first in zip(pieces, firsts)])
    options = {**kind, "root": kind["root"] and firsts + 2, "forest": True, "mirrored": False}
    forest = SparseTrees(library.array(edges), library.array(np.hstack(scores)), **options)
    for name in ("log_partition", "log_count", "entropy"):
        alone = [
            getattr(SparseTrees(*p, mirrored=False, **kind), name)() for p in zip(pieces, scores)
        ]
        assert_allclose(to_numpy(getattr(forest, name)(by_component=True)).T, alone, atol=1e-12)
        assert_allclose(to_numpy(getattr(forest, name)()), sum(alone), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_a_mirrored_pair_is_one_edge(seed, library):
    rng = np.random.default_rng(seed)
    edges = np.r_[
        [[0, 1], [1, 2], [2, 3], [3, 4]], np.argwhere(np.triu(rng.random((5, 5)) < 0.4, 2))
    ]
    scores, order = rng.normal(size=len(edges)), rng.permutation(2 * len(edges))
    rows, once = order % len(edges), SparseTrees(edges, scores, directed=False)
    doubled = np.r_[edges, edges[:, ::-1]][order]
    twice = SparseTrees(doubled, library.array(scores[rows]), directed=False, mirrored=True)
    assert_allclose(to_numpy(twice.log_partition()), once.log_partition())
    assert_allclose(to_numpy(twice.marginals()), once.marginals()[rows])
    assert_allclose(to_numpy(twice.expectation(twice.scores)), once.expectation(scores))
    assert sorted(rows[to_numpy(twice.argmax())]) == once.argmax().tolist()
    for way in (0, len(edges)):
        tree = np.argsort(order)[once.argmax() + way]
        assert_allclose(to_numpy(twice.log_prob(tree)), once.log_prob(once.argmax()))
        given = twice.condition(required=tree[:1], forbidden=tree[1:2]).log_partition()
        alone = once.condition(required=rows[tree[:1]], forbidden=rows[tree[1:2]]).log_partition()
        assert_allclose(to_numpy(given), alone)
    gradient = library.gradient(lambda s: twice.with_scores(s).log_partition(), scores[rows])
    assert_allclose(gradient, once.marginals()[rows] / 2)


@pytest.mark.parametrize("scale", [1, 200])
def test_root_marginals_are_right_to_their_own_size(scale, rng):
    edges, scores = np.argwhere(np.ones((4, 4))), scale * rng.normal(size=16)
    trees = SparseTrees(edges, scores, directed=True)
    rooted = [SparseTrees(edges, scores, directed=True, root=root) for root in range(4)]
    expected = np.exp([each.log_partition() - trees.log_partition() for each in rooted])
    assert_allclose(trees.root_marginals(), expected, rtol=1e-10, atol=1e-280)
    assert rooted[2].root_marginals().tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("gap", [0, 7, 40, 800])
@pytest.mark.parametrize("patience", [0, 0.3, 1000])
def test_samples_fit_wherever_the_walk_gives_up(kind, gap, patience, rng, monkeypatch):
    monkeypatch.setattr("spanning_tree.distributions.sparse.sampling.LEAST_PATIENCE", patience)
    edges = np.reshape([0, 1, 1, 0, 3, 4, 4, 3, 0, 1, 2, 0, 2, 4, 1, 3, 4, 0, 3, 2, 2, 1], (-1, 2))
    scores = rng.normal(size=len(edges)) + gap * (np.arange(len(edges)) < 5)
    trees = all_forests(edges, 5, **kind)
    position = {tuple(tree): i for i, tree in enumerate(trees.tolist())}
    batch = SparseTrees(edges, np.tile(scores, (5000, 1)), **kind)
    drawn = np.array([position[tuple(t)] for t in batch.sample(2, rng=gap).reshape(-1, 4).tolist()])
    sums = scores[trees].sum(axis=1)
    assert fits(drawn, np.exp(sums - np.logaddexp.reduce(sums)))


@pytest.mark.parametrize("bridge", [-1e15, -(2.0**63), 1e18, np.finfo(float).min])
def test_a_huge_score_on_a_bridge_changes_nothing(bridge, rng):
    scores = rng.normal(size=3)
    chances = np.exp(-scores) / np.exp(-scores).sum()
    trees = SparseTrees([[0, 1], [1, 2], [2, 0], [2, 3]], [*scores, bridge], directed=False)
    assert_allclose(trees.entropy(), -chances @ np.log(chances), atol=1e-9)
    assert_allclose(trees.log_prob(trees.argmax()), np.log(chances.max()), atol=1e-9)
    assert_allclose(trees.marginals(), [*(1 - chances), 1], atol=1e-9)

"""Seeded goodness-of-fit tests against enumeration."""

import numpy as np
import pytest
from families import FAMILIES, Family
from oracles import fits

import spanning_tree

DRAWS = 20_000


def with_cycle(family, gap, rng):
    scores = rng.normal(size=family.shape(4))
    scores[2, 3] += gap
    scores[3, 2] += gap
    return family.valid(scores)


@pytest.mark.parametrize("gap", [0, 5, 10, 40, 800])
@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_samples_fit(family, gap, rng):
    scores = with_cycle(family, gap, rng)
    twin, samples = family.enumerated(scores), family.trees(scores).sample(DRAWS, rng=gap)
    assert fits(twin.index(*family.parts(samples)), twin.probs)


@pytest.mark.parametrize("gap", [1, 2, 3])
def test_the_switch_from_walking_is_unbiased(single_root, gap, rng):
    # The walk has 20 steps, and the cycle holds it for about as many.
    scores = with_cycle(Family(single_root), gap, rng)
    twin = Family(single_root).enumerated(scores)
    assert fits(twin.index(Family(single_root).trees(scores).sample(5 * DRAWS, rng=0)), twin.probs)


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_weights_without_replacement_are_unbiased(family, rng):
    scores, f = (family.valid(each) for each in rng.normal(size=(2, *family.shape(3))))
    twin, trees = (
        family.enumerated(scores),
        family.trees(np.broadcast_to(scores, (DRAWS, *f.shape))),
    )
    drawn, log_weights = trees.sample_without_replacement(4, rng=0, weights=True)
    values = twin.sums(f)[twin.index(*family.parts(drawn))].reshape(4, DRAWS)
    estimates = (np.exp(log_weights) * values).sum(axis=0)
    assert abs(estimates.mean() - twin.mean(twin.sums(f))) < 5 * estimates.std() / DRAWS**0.5


def test_the_fit_test_rejects_biased_samplers(rng):
    family = Family(single_root=True)
    scores = with_cycle(family, 2, rng)
    twin = family.enumerated(scores)
    assert not fits(twin.index(family.trees(1.1 * scores).sample(DRAWS, rng=0)), twin.probs)
    perturbed = family.trees(scores + rng.gumbel(size=(DRAWS, 5, 5)))
    assert not fits(twin.index(perturbed.argmax()), twin.probs)


@pytest.mark.parametrize("lead", [0, 40, 800])
@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_each_draw_without_replacement_fits_what_is_left(family, lead, rng):
    scores = rng.normal(size=family.shape(3))
    scores[([0, 1, 2], [1, 2, 3], *[0] * bool(family.labels))] += lead
    scores = family.valid(scores)
    twin = family.enumerated(scores)
    trees = family.trees(np.broadcast_to(scores, (DRAWS, *scores.shape)))
    drawn = twin.index(*family.parts(trees.sample_without_replacement(4, rng=1))).reshape(4, DRAWS)
    left = twin.scores.copy()
    for _ in range(4):
        assert fits(drawn[0], np.exp(left - np.logaddexp.reduce(left)))
        commonest = np.bincount(drawn[0]).argmax()
        left[commonest], drawn = -np.inf, drawn[1:, drawn[0] == commonest]


@pytest.mark.parametrize("projective", [False, True])
@pytest.mark.parametrize("sigma", [1, 30])
def test_long_sentences_match_their_marginals(single_root, projective, sigma, rng):
    trees = Family(single_root, projective).trees(sigma * rng.normal(size=(22, 22)))
    frequencies = spanning_tree.to_adjacency(trees.sample(4000, rng=0)).mean(axis=0)
    assert np.abs(frequencies - trees.marginals()).max() < 0.04


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_seeds_decide_draws_at_any_thread_count(family):
    trees = family.trees(np.zeros((3, *family.shape(12))))
    draws = []
    for threads in (1, 3, None):
        spanning_tree.set_num_threads(threads)
        draws.append(family.parts(trees.sample(200, rng=7))[0])
    np.testing.assert_array_equal(draws[0], draws[1])
    np.testing.assert_array_equal(draws[0], draws[2])
    assert len(np.unique(draws[0].reshape(600, -1), axis=0)) > 590
    assert (draws[0] != family.parts(trees.sample(200, rng=8))[0]).any()


def test_numpy_generators_advance():
    trees = Family().trees(np.zeros((20, 20)))
    generator = np.random.default_rng(0)
    first, second = trees.sample(rng=generator), trees.sample(rng=generator)
    assert (first != second).any()
    np.testing.assert_array_equal(first, trees.sample(rng=np.random.default_rng(0)))
    assert (trees.sample() != trees.sample()).any()


def test_relaxed_noise_is_gumbel():
    # With two trees that differ in one arc, perturbing and maximising is an exact sampler.
    scores = np.array([[0, 0, 1], [0, 0, 0], [0, -np.inf, 0]])
    trees = Family().trees(np.broadcast_to(scores, (DRAWS, 3, 3)))
    from_root = trees.relaxed_sample(hard=True, rng=0)[:, 0, 2].astype(int)
    assert fits(from_root, np.array([1, np.e]) / (1 + np.e))

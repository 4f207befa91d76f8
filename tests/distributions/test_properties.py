"""Identities that hold for any scores, shapes and strides."""

import numpy as np
from families import FAMILIES
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def problems(draw):
    family, rng = (
        draw(st.sampled_from(FAMILIES)),
        np.random.default_rng(draw(st.integers(0, 2**32))),
    )
    batch, most = draw(st.sampled_from([(), (1,), (2, 3), (19,), (0,)])), draw(st.integers(0, 35))
    scores = rng.normal(size=(*batch, *family.shape(most))) * draw(st.sampled_from([1, 10, 300]))
    if family.undirected:
        scores = scores + scores.mT
    return family, scores, rng.integers(0, most + 1, batch), rng


@quick
@given(problems())
def test_an_item_gives_the_same_alone_as_in_its_batch(problem):
    family, scores, words, _ = problem
    trees = family.trees(scores, words)
    log_z, marginals, best = trees.log_partition(), trees.marginals(), family.parts(trees.argmax())
    assert (log_z.shape, marginals.shape) == (words.shape, scores.shape)
    for item in np.ndindex(words.shape):
        end = words[item] + 1
        corner = (slice(end),) * (2 + family.siblings)
        alone = family.trees(scores[item][corner])
        np.testing.assert_allclose(log_z[item], alone.log_partition(), rtol=1e-12, atol=1e-12)
        np.testing.assert_allclose(marginals[item][corner], alone.marginals(), atol=1e-11)
        np.testing.assert_array_equal(best[0][item][:end], family.parts(alone.argmax())[0])


@quick
@given(problems())
def test_layout_in_memory_changes_nothing(problem):
    family, scores, words, rng = problem
    order = rng.permutation(scores.ndim)
    wide = np.repeat(scores[..., ::-1], 2, axis=-1).transpose(order).copy()
    strided = wide.transpose(np.argsort(order))[..., ::-2]
    strided.flags.writeable = False
    a, b = family.trees(scores, words), family.trees(strided, words)
    np.testing.assert_array_equal(a.marginals(), b.marginals())
    np.testing.assert_array_equal(a.covariance(scores), b.covariance(strided))
    np.testing.assert_array_equal(a.top_k(3)[1], b.top_k(3)[1])
    np.testing.assert_array_equal(a.sample(2, rng=0), b.sample(2, rng=0))


@quick
@given(problems())
def test_entropies_fall_with_their_order_and_bound_the_best_tree(problem):
    family, scores, words, _ = problem
    trees = family.trees(scores, words)
    entropies = np.array([trees.renyi_entropy(alpha) for alpha in (0, 0.5, 1, 2, np.inf)])
    assert (np.diff(entropies, axis=0) <= 1e-9).all()
    assert (entropies >= 0).all()
    assert (trees.log_prob(trees.sample(3, rng=0)) <= 1e-9 - entropies[-1]).all()
    assert np.isfinite(trees.log_prob(trees.mbr())).all()

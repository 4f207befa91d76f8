"""The tuned recurrences against their plain twins, at sizes that cross lanes, panels and blocks."""

from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spanning_tree import DirectedTrees, ProjectiveTrees, SparseTrees
from spanning_tree.kernels import plain

each_size = pytest.mark.parametrize("nodes", [2, 3, 9, 17, 34, 67, 140])


@each_size
@pytest.mark.parametrize("batch", [1, 9])
def test_elimination_and_halving(nodes, batch, rng):
    scores = 12 * rng.normal(size=(batch, nodes, nodes))
    trees, weights = DirectedTrees(scores, single_root=False), np.exp(scores[-1])
    assert_allclose(trees.log_partition()[-1], np.log(plain.eliminate(weights)[0]).sum(), 1e-12)
    assert_allclose(trees.marginals()[-1], weights * plain.gradient(weights), 1e-11)


@each_size
def test_resistances(nodes, rng):
    scores, edges = 6 * rng.normal(size=(nodes, nodes)), np.triu_indices(nodes, 1)
    weights = np.exp(scores + scores.T)
    trees = SparseTrees(np.transpose(edges), np.log(weights[edges]), directed=False)
    assert_allclose(trees.marginals(), (weights * plain.resistances(weights))[edges], 1e-11)


@each_size
def test_the_chart(nodes, rng):
    scores = rng.normal(size=(nodes, nodes))
    expected = np.log(plain.projective_weight(np.exp(scores)))
    assert_allclose(ProjectiveTrees(scores, single_root=False).log_partition(), expected, 1e-12)


@pytest.mark.parametrize("sigma", [20, 60, 150])
def test_the_chart_where_it_is_rescaled(sigma, rng):
    scores = sigma * rng.normal(size=(6, 61, 61))
    scores[:, :, 10:30] *= 3
    scores = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    weights = np.frompyfunc(lambda score: Decimal(float(score)).exp(), 1, 1)(scores)
    expected = [float(plain.projective_weight(each).ln()) for each in weights]
    trees = ProjectiveTrees(scores, single_root=False)
    assert_allclose(trees.log_partition(), expected, 1e-6)
    assert_allclose(trees.marginals().sum(axis=1)[:, 1:], 1, 1e-5)

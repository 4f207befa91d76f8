"""`SparseTrees` under the derivatives and transforms of PyTorch and JAX."""

import numpy as np
import pytest
from libraries import require, to_numpy
from numpy.testing import assert_allclose, assert_array_equal

from spanning_tree import NoTreeError, SparseTrees

EDGES = np.array([[0, 1], [1, 2], [2, 0], [2, 3], [3, 1], [0, 3], [4, 5], [5, 4], [5, 6], [6, 4]])
METHODS = {
    "log_partition": lambda trees: trees.log_partition(by_component=True),
    "log_prob": lambda trees: trees.log_prob([0, 2, 3, 6, 8]),
    "marginals": lambda trees: trees.marginals(),
    "log_marginals": lambda trees: trees.log_marginals()[..., [0, 3, 6]],
    "entropy": lambda trees: trees.entropy(),
    "kl": lambda trees: trees.kl_divergence(trees.with_scores(trees.marginals())),
}


@pytest.fixture
def forest(kind):
    kind = {**kind, "root": kind["root"] and [2, 4]}
    return SparseTrees(EDGES, np.zeros(len(EDGES)), forest=True, **kind)


@pytest.mark.parametrize("name", METHODS)
def test_gradients_match_finite_differences(forest, name, rng):
    torch = require("torch")
    leaf = torch.tensor(rng.normal(size=(2, len(EDGES))), requires_grad=True)
    assert torch.autograd.gradcheck(lambda s: METHODS[name](forest.with_scores(s)), leaf)


def test_second_derivatives_of_marginals_and_resistances(rng):
    torch, trees = require("torch"), SparseTrees(EDGES[:6], np.zeros(6), directed=False)
    leaf = torch.tensor(rng.normal(size=6), requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda s: trees.with_scores(s).marginals(), leaf)
    assert torch.autograd.gradcheck(
        lambda s: trees.with_scores(s).resistance([(0, 2), (1, 1)]), leaf
    )


def test_jit_vmap_and_passing_a_distribution(forest, rng):
    jax = require("jax")
    scores = rng.normal(size=(3, len(EDGES))) * np.array([[1], [1], [50]])
    trees, key = forest.with_scores(jax.numpy.asarray(scores)), jax.random.key(0)
    gradient = jax.jit(jax.vmap(jax.grad(lambda s: forest.with_scores(s).log_partition())))(scores)
    assert_allclose(gradient, forest.with_scores(scores).marginals(), atol=1e-12)
    assert_array_equal(jax.jit(lambda t: t.sample(4, rng=key))(trees), trees.sample(4, rng=key))
    assert_array_equal(jax.vmap(lambda t: t.argmax())(trees), trees.argmax())
    with pytest.raises(TypeError, match="must be concrete"):
        jax.jit(lambda edges: SparseTrees(edges, scores[0], directed=True).entropy())(EDGES)


@pytest.mark.parametrize("options", [{"directed": False}, {"directed": True, "root": 0}])
def test_a_graph_in_pieces_is_refused_under_jit_too(options):
    jax, trees = require("jax"), SparseTrees([[0, 1], [2, 3]], [0.0, 0], **options)
    with pytest.raises(NoTreeError, match="forest=True"):
        jax.jit(lambda scores: trees.with_scores(scores).marginals())(np.zeros(2))


def test_torch_compile_takes_each_graph_that_it_is_given(rng):
    torch = require("torch")
    options = {"backend": "aot_eager", "fullgraph": torch.__version__ >= "2.13"}
    compiled = torch.compile(lambda trees, s: trees.with_scores(s).log_partition(), **options)
    for edges in (EDGES[:6], EDGES[[0, 0, 1, 3, 3, 5]], EDGES[:6]):
        trees = SparseTrees(torch.tensor(edges), rng.normal(size=6), directed=False)
        leaf = torch.tensor(trees.scores, requires_grad=True)
        compiled(trees, leaf).backward()
        assert_allclose(leaf.grad, trees.marginals())


def test_batches_are_their_items(forest, library, rng):
    scores = rng.normal(size=(2, 3, len(EDGES)))
    batch, alone = forest.with_scores(library.array(scores)), forest.with_scores(scores[1, 2])
    assert batch.batch_shape == (2, 3)
    for method in (*METHODS.values(), SparseTrees.argmax, SparseTrees.mbr):
        assert_allclose(to_numpy(method(batch))[1, 2], method(alone), atol=1e-12)
    assert_array_equal(to_numpy(batch.top_k(3)[0])[:, 1, 2], alone.top_k(3)[0])
    assert_allclose(to_numpy(batch[1, 2].entropy()), alone.entropy())
    assert np.isfinite(to_numpy(batch.log_prob(batch.sample((2, 2), rng=0)))).all()
    estimates = to_numpy(batch.estimate_marginals(2000, rng=0)[0])
    assert_allclose(estimates[1, 2], alone.marginals(), atol=0.05)

"""Labels are reduced before anything goes to the host, and the results are as exact as without."""

import numpy as np
import pytest
from gpu.twin import METHODS, Twin, assert_close, assert_like_twins, chain, hard_graph, padded
from libraries import require
from oracles import Enumerated, fits

from spanning_tree import LabeledTrees, NoTreeError

torch = require("torch")
SHAPE = (4, 4, 3)
MASKS = [-1e9, float(np.finfo(np.float32).min)]


def projective(scores, lengths=None):
    return LabeledTrees(scores, single_root=True, lengths=lengths, projective=True)


def twin_of(scores):
    return Twin(scores, True, projective=True)


def masked(mask):
    """Float32 scores with an offset and needed masks, and the enumeration of their trees."""
    scores, tame = (hard_graph("needed masks", SHAPE, each) for each in (mask, -300))
    scores[:, 2] += 2**15
    return scores.astype(np.float32), Enumerated(tame, True, projective=True)


@pytest.fixture
def reduced(copies):
    yield
    assert copies
    assert all(request.own_axes == 2 for request, _ in copies)


@pytest.mark.parametrize(
    ("method", "names", "dtype"),
    [
        ("log_partition", ["offsets", "wide cycle"], "float64"),
        ("log_prob", ["offsets", "known head"], "float32"),
        ("score", ["offsets"], "float32"),
        ("marginals", ["offsets", "needed masks", "known head"], "float32"),
        ("marginals", ["offsets", "needed masks", "wide cycle"], "float64"),
        ("log_marginals", ["offsets", "cycle"], "float32"),
        ("entropy", ["offsets", "needed masks"], "float32"),
        ("expectation", ["offsets", "needed masks"], "float64"),
    ],
    ids=str,
)
def test_sums_and_their_gradients_match_enumeration(reduced, method, names, dtype):
    def call(trees, f):
        return METHODS[method](trees, f, chain(f, True, names))

    assert_like_twins(projective, twin_of, call, names, SHAPE, dtype)


@pytest.mark.parametrize("method", ["cross_entropy", "kl_divergence"])
def test_surprise_matches_enumeration(reduced, method):
    p, q = (
        torch.tensor(hard_graph(name, SHAPE), requires_grad=True) for name in ("cycle", "offsets")
    )
    found, expected = (getattr(of(p), method)(of(q)) for of in (projective, twin_of))
    assert_close(found, expected, 1e-10)
    for pair in zip(*(torch.autograd.grad(value, (p, q)) for value in (found, expected))):
        assert_close(*pair, 1e-10)


def test_kl_is_zero_or_infinite_exactly_when_it_should_be(reduced):
    scores = torch.tensor(hard_graph("known head", SHAPE))
    scores[0, 1, 2] = -5000
    others = scores.repeat(3, 1, 1, 1)
    others[1, 3, 2, 0] = others[
        2, 0, 1, 2
    ] = -np.inf  # An impossible part, and a very unlikely one.
    divergences = projective(scores).kl_divergence(projective(others))
    assert divergences[0] == 0
    assert_close(divergences, [0, 0, np.inf], 1e-15)


def test_an_offset_on_what_is_averaged_costs_nothing(reduced):
    scores, f = (torch.tensor(hard_graph(name, SHAPE)).clip(min=-9) for name in ("tame", "other"))
    covariance = projective(scores.float()).covariance(f.float() + 2**15)
    assert_close(covariance, twin_of(scores).covariance(f), 1e-6)


def test_given_trees_that_are_impossible_or_malformed(reduced):
    heads = [[-1, 0, 1, 2]] * 4 + [[-1] * 4, [-1, 0, 1, 4]]
    labels = [[9, 1, 0, 1], [0, 0, 1, 0], [0, 0, 3, 0], [0, 0, -1, 0], [-1] * 4, [0, 0, 1, 0]]
    scores = torch.tensor(hard_graph("tame", SHAPE), requires_grad=True)
    leaves, tree = scores.expand(6, *SHAPE), (torch.tensor(heads), torch.tensor(labels))
    values = torch.func.vmap(lambda s, *tree: projective(s).log_prob(tree))(leaves, *tree)
    (gradient,) = torch.autograd.grad(values.sum(), leaves)
    expected = twin_of(scores).log_prob((np.array(heads[0]), np.array([-1, 1, 0, 1])))
    assert_close(values, [expected.item(), -np.inf, np.nan, np.nan, -np.inf, np.nan], 1e-12)
    assert_close(gradient[0], torch.autograd.grad(expected, scores)[0], 1e-12)
    assert not gradient[[1, 4]].any()
    assert gradient[[2, 3, 5], 0, 1].isnan().all()


@pytest.mark.parametrize("mask", MASKS)
def test_decoding_and_tempering_under_masks(reduced, mask):
    scores, listed = masked(mask)
    trees = projective(torch.tensor(scores))
    best = listed.index(*map(np.asarray, trees.argmax()))
    assert listed.scores[best] == listed.scores.max()
    assert_close(trees.log_prob(trees.argmax()), listed.log_probs[best[0]], 1e-6)
    assert_close(trees.renyi_entropy(2), -np.log(listed.probs @ listed.probs), 1e-5)


def test_max_marginals(reduced):
    scores = hard_graph("offsets", SHAPE)
    listed, expected = Enumerated(scores, True, projective=True), np.full(SHAPE, -np.inf)
    np.maximum.at(expected, listed._arcs, listed.scores[:, None])
    assert_close(projective(torch.tensor(scores)).max_marginals(), expected, 1e-12)


def test_top_k_copies_only_the_best_labels(copies, rng):
    scores = rng.normal(size=(3, 3, 9))
    trees, found = projective(torch.tensor(scores)).top_k(4)
    listed = Enumerated(scores, True, projective=True)
    assert listed.index(*map(np.asarray, trees)).tolist() == np.argsort(-listed.scores)[:4].tolist()
    assert_close(found, -np.sort(-listed.scores)[:4], 1e-12)
    assert max(array.numel() for _, arrays in copies for array in arrays) == 3 * 3 * 4


def test_samples_have_their_probabilities(reduced):
    scores, listed = masked(MASKS[-1])
    batch, lengths = padded([scores, scores], 5)
    heads, labels = projective(torch.tensor(batch).float(), lengths).sample(20_000, rng=0)
    assert fits(listed.index(heads.numpy(), labels.numpy()), listed.probs)
    assert (labels[..., -1] == -1).all()
    assert not torch.equal(labels[:, 0], labels[:, 1])


@pytest.mark.parametrize(
    "method", [lambda t: t.argmax(), lambda t: t.top_k(2)], ids=["argmax", "top_k"]
)
def test_failures_still_raise(copies, method):
    scores = torch.zeros(SHAPE)
    scores[1, 2, 2] = np.nan
    with pytest.raises(ValueError, match=r"scores\[1, 2, 2\] is nan"):
        method(projective(scores))
    scores[:, 2] = -np.inf
    with pytest.raises(NoTreeError):
        method(projective(scores))


@pytest.fixture
def jax_copies(monkeypatch):
    """Give JAX's CPU arrays an accelerator's route. This lists the requests that reach the host."""
    jax = require("jax")
    from jax.interpreters import mlir

    from spanning_tree.backends.jax import ffi, host, primitive

    copied, run = [], host.run_on_cpu
    monkeypatch.setattr(host, "run_on_cpu", lambda r, arrays: copied.append(r) or run(r, arrays))
    mlir.register_lowering(primitive._primitive, mlir.lower_fun(primitive._off_the_cpu), "cpu")
    jax.clear_caches()
    yield copied
    mlir.register_lowering(primitive._primitive, ffi.lower, "cpu")
    jax.clear_caches()


def test_jax_reduces_labels_without_float64(jax_copies):
    jax, (scores, listed) = require("jax"), masked(MASKS[-1])

    def step(scores):
        trees = projective(scores)
        best = trees.argmax()
        loss, gradient = jax.value_and_grad(lambda s: projective(s).log_prob(best))(scores)
        return best, loss, gradient, trees.entropy(), trees.sample(5000, rng=0)

    with jax.enable_x64(False):
        results = jax.jit(jax.vmap(step))(scores[None])
    best, loss, gradient, entropy, samples = jax.tree.map(lambda a: np.asarray(a)[0], results)
    is_best = np.arange(len(listed.probs)) == listed.index(*best)
    assert_close(loss, listed.log_probs.max(), 1e-6)
    assert_close(gradient, listed.by_arc(is_best - listed.probs), 1e-6)
    assert_close(entropy, -listed.mean(listed.log_probs), 1e-5)
    assert fits(listed.index(*samples), listed.probs)
    assert {request.own_axes for request in jax_copies} == {2}

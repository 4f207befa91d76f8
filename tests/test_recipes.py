"""The manual's recipes, taken from its pages and held to enumeration or to closed forms."""

import functools
import itertools
import math

import numpy as np
import pytest
from libraries import require, to_numpy
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Enumerated
from test_docs import ROOT, run_examples

from spanning_tree import DirectedTrees, ProjectiveTrees

torch = require("torch")


@functools.cache
def page(name):
    return run_examples(ROOT / "docs" / name)


@pytest.fixture
def training():
    return page("recipes.md")


@pytest.fixture
def decoding():
    return page("decoding.md")


def leaf(values):
    """In float32, like the pages' own examples, so that no other kernel has to be compiled."""
    return torch.tensor(np.array(values), dtype=torch.float32, requires_grad=True)


def assert_close(found, expected):
    assert_allclose(to_numpy(found), expected, atol=2e-5)


def adjacency(heads):
    return np.arange(len(heads))[:, None] == heads


def best_of(scores):
    every = Enumerated(scores, single_root=True)
    return adjacency(every.parts[0][every.scores.argmax()]).astype(float)


def test_partial_loss_leaves_out_what_no_tree_agrees_with(training, rng):
    values = rng.normal(size=(2, 5, 5))
    scores, known = leaf(values), [[-1, 2, -1, -1, 3], [-1, 3, 4, -1, -1]]  # The second crosses.
    loss = training["partial_loss"](ProjectiveTrees(scores, single_root=True), known)
    loss.backward()
    every = Enumerated(values[0], single_root=True, projective=True)
    agreeing = every.probs * (every.parts[0][:, [1, 4]] == [2, 3]).all(axis=1)
    assert_close(loss, -math.log(agreeing.sum()))
    assert_close(scores.grad[0], every.marginals() - every.by_arc(agreeing / agreeing.sum()))
    assert not scores.grad[1].any()


@pytest.mark.parametrize("lead", [0, 50])
def test_margin_loss(training, rng, lead):
    gold = np.array([-1, 2, 0, 2, 3, -1])
    values = rng.normal(size=(6, 6)) + lead * adjacency(gold)
    scores = leaf(values)
    loss = training["margin_loss"](scores, 4, torch.tensor(gold))
    loss.backward()
    every = Enumerated(values[:5, :5], single_root=True)
    violations = every.scores + (every.parts[0] != gold[:5]).sum(axis=1)
    violations -= every.scores[every.index(gold)]
    rival = np.append(every.parts[0][violations.argmax()], -1)
    assert (violations.max() == 0) == bool(lead)
    assert_close(loss, violations.max())
    assert_close(scores.grad, 1.0 * adjacency(rival) - adjacency(gold))


def test_a_temperature_is_learned_beside_masks(training, rng):
    values, temperature = rng.normal(size=(5, 5)), leaf(0.7)
    values[2, 3] = values[0, 1] = -np.inf
    scores = leaf(values)
    trees = DirectedTrees(training["tempered"](scores, temperature), single_root=True)
    trees.log_partition().backward()
    every = Enumerated(values / 0.7, single_root=True)
    assert_close(temperature.grad, -every.mean(every.scores) / 0.7)
    assert_close(scores.grad, every.marginals() / 0.7)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_attention_gives_each_head_its_sentences_length(training, rng, dtype, tolerance):
    # With as many heads as sentences, lengths on the wrong axis would broadcast unnoticed.
    inputs, lengths = leaf(rng.normal(size=(3, 2, 2, 5, 4))), [4, 2]
    found = training["tree_attention"](*inputs.to(dtype), torch.tensor(lengths))
    found.sum().backward()
    assert found.dtype == dtype
    assert inputs.grad.isfinite().all()
    for sentence, head in np.ndindex(2, 2):
        nodes = lengths[sentence] + 1
        queries, keys, values = to_numpy(inputs)[:, sentence, head, :nodes]
        expected = Enumerated(keys @ queries.T / 2, single_root=True).marginals().T @ values
        expected = np.pad(expected, [(0, 5 - nodes), (0, 0)])
        assert_allclose(to_numpy(found[sentence, head].float()), expected, atol=tolerance)


def test_imle(training, rng):
    values = rng.normal(size=(5, 5))
    scores = leaf(values)
    torch.manual_seed(1)
    noisy = values + torch.distributions.Gumbel(0.0, 1.0).sample((5, 5)).numpy()
    costs = rng.normal(size=(5, 5)) + 2 * best_of(noisy)  # So that another tree is preferred.
    torch.manual_seed(1)
    tree = training["imle"](scores, 4, step=3.0)
    tree.backward(leaf(costs))
    assert_close(tree, best_of(noisy))
    assert_close(scores.grad, best_of(noisy) - best_of(noisy - 3 * costs))
    assert scores.grad.any()


def test_spigots_target_is_the_nearest_distribution_over_heads(training, rng):
    values, costs = rng.normal(size=(2, 6, 6))
    values[2, 1] = -np.inf
    scores = leaf(values)
    tree = training["spigot"](scores, 4, step=0.8)
    tree.backward(leaf(costs))
    assert_close(tree, np.pad(best_of(values[:5, :5]), (0, 1)))
    target, moved = to_numpy(tree - scores.grad), to_numpy(tree) - 0.8 * costs
    possible = np.pad(Enumerated(values[:5, :5], single_root=True).marginals() > 0, (0, 1))
    assert target.min() >= 0
    assert not target[~possible].any()
    assert_close(target.sum(axis=0), [0, 1, 1, 1, 1, 0])
    # A point of a simplex is the nearest if moving towards no corner brings it nearer.
    pull = moved - target
    assert ((pull - (pull * target).sum(axis=0))[possible] < 1e-5).all()


def test_an_observed_pyro_site(training, rng):
    values, gold = rng.normal(size=(2, 5, 5)), np.array([[-1, 2, 0, 2, 3], [-1, 0, 1, -1, -1]])
    traced = require("pyro").poutine.trace(training["pyro_model"])
    trace = traced.get_trace(leaf(values), torch.tensor([4, 2]), torch.tensor(gold))
    every = Enumerated(values[0], single_root=True), Enumerated(values[1, :3, :3], single_root=True)
    expected = sum(each.log_probs[each.index(heads)[0]] for each, heads in zip(every, gold))
    assert_close(trace.log_prob_sum(), expected)


def test_a_latent_pyro_site_gives_the_kl_and_its_gradient(training, rng):
    pyro, (prior, values) = require("pyro"), rng.normal(size=(2, 4, 4))
    scores, lengths = leaf([values]), torch.tensor([3])
    elbo = pyro.infer.Trace_ELBO(20_000, vectorize_particles=True, max_plate_nesting=1)
    torch.manual_seed(0)
    model, guide = (
        functools.partial(training["pyro_model"], each, lengths) for each in (leaf([prior]), scores)
    )
    loss = elbo.differentiable_loss(model, guide)
    loss.backward()
    p, q = (Enumerated(each, single_root=True) for each in (prior, values))
    assert loss.item() == pytest.approx(q.mean(q.log_probs - p.log_probs), abs=0.05)
    assert_allclose(scores.grad[0], q.covariance(q.log_probs - p.log_probs), atol=0.05)


def test_a_numpyro_site(training):
    jax, numpyro, model = require("jax"), require("numpyro"), training["numpyro_model"]
    distance = abs(np.arange(4)[:, None] - np.arange(4))
    every = Enumerated(-0.6 * distance, single_root=True)
    given = numpyro.handlers.substitute(numpyro.handlers.seed(model, 0), {"nearness": 0.6})
    heads = given(10_000, 3)
    drawn = every.index(np.asarray(heads))
    assert_allclose(np.bincount(drawn) / 10_000, every.probs, atol=0.02)

    def log_density(nearness):
        values = {"nearness": nearness}
        return numpyro.infer.util.log_density(model, (10_000, 3, heads), {}, values)[0]

    value, slope = jax.jit(jax.value_and_grad(log_density))(0.6)
    lengths = every.sums(distance)
    assert_allclose(value, every.log_probs[drawn].sum() - 0.18 - math.log(2 * math.pi) / 2)
    assert_allclose(slope, (every.mean(lengths) - lengths[drawn]).sum() - 0.6)


def test_one_subject_for_each_head(decoding, rng):
    constrained = 0
    for values in rng.normal(size=(20, 5, 5, 2)) + np.array([0, 2]):
        every = Enumerated(values, single_root=True)
        heads, labels = every.parts
        obeys = np.ones(len(heads), bool)
        for a, b in itertools.combinations(range(1, 5), 2):
            obeys &= (heads[:, a] != heads[:, b]) | (labels[:, a] != 1) | (labels[:, b] != 1)
        found = decoding["best_with_one_subject"](leaf(values), subject=1)
        assert every.index(*map(to_numpy, found)) == np.where(obeys, every.scores, -np.inf).argmax()
        constrained += not obeys[every.scores.argmax()]
    assert constrained >= 5


def test_two_subjects_that_cannot_be_avoided(decoding):
    values = np.full((4, 4, 2), -np.inf)
    values[0, 1, 0] = values[1, 2, 1] = values[1, 3, 1] = 0
    assert decoding["best_with_one_subject"](leaf(values), subject=1) is None


@pytest.mark.parametrize(("first", "last"), [(1, 2), (2, 4), (3, 3), (1, 5)])
def test_a_required_span(decoding, rng, first, last):
    values, span = rng.normal(size=(6, 6)), set(range(first, last + 1))
    every, scores = Enumerated(values, single_root=True), leaf(values)

    def subtree(heads, word):
        return {word}.union(*(subtree(heads, child) for child in np.flatnonzero(heads == word)))

    cases = decoding["with_span"](scores, first, last)
    by_case = np.array(
        [[subtree(h, word) == span for h in every.parts[0]] for word in sorted(span)]
    )
    assert_array_equal(cases.score(every.parts[0][:, None]).isfinite().T, by_case)
    log_z, chances = cases.log_partition().logsumexp(0), every.probs * by_case.any(axis=0)
    log_z.backward()
    assert_close(log_z, every.log_z + math.log(chances.sum()))
    assert_close(scores.grad, every.by_arc(chances / chances.sum()))


@pytest.mark.parametrize("margin", [0, 1, math.inf])
def test_pruning_keeps_exactly_the_arcs_of_good_trees(decoding, rng, margin):
    values = rng.normal(size=(6, 6))
    kept = decoding["arcs_to_keep"](
        DirectedTrees(leaf(values), single_root=True, lengths=4), margin
    )
    every = Enumerated(values[:5, :5], single_root=True)
    good = every.scores >= every.scores.max() - margin
    assert_array_equal(kept, np.pad(every.by_arc(good) > 0, (0, 1)))


def test_distinct_structures_have_their_best_labels(decoding, rng):
    values, lengths = rng.normal(size=(2, 5, 5, 2)), [4, 2]
    found = decoding["distinct_structures"](leaf(values), torch.tensor(lengths), k=6)
    for sentence, words in enumerate(lengths):
        heads, labels, totals = (to_numpy(part[:, sentence]) for part in found)
        every = Enumerated(values[sentence, : words + 1, : words + 1], single_root=True)
        order = np.argsort(-every.scores)
        firsts = np.unique(every.parts[0][order], axis=0, return_index=True)[1]
        expected = order[np.sort(firsts)][:6]
        count = len(expected)
        assert_array_equal(every.index(heads[:count], labels[:count]), expected)
        assert_close(totals, [*every.scores[expected], *[-np.inf] * (6 - count)])
        assert (labels[count:] == -1).all()

"""The Triton kernels through the public interface, against enumeration and determinants."""

import numpy as np
import pytest
from gpu.twin import METHODS, Twin, assert_close, assert_like_twins, chain, hard_graph, padded
from libraries import require

from spanning_tree import DirectedTrees, LabeledTrees, UndirectedTrees

torch = require("torch")
PLAIN = ["offsets", "cycle"]


@pytest.mark.parametrize(
    ("method", "names", "single_root", "labels", "dtype"),
    [
        ("log_partition", [*PLAIN, "wide cycle", "masked favourite"], True, (), "float64"),
        ("log_prob", [*PLAIN, "needed masks"], True, (), "float64"),
        ("log_prob", ["offsets", "needed masks"], False, (3,), "float32"),
        ("score", PLAIN, True, (3,), "float64"),
        ("marginals", [*PLAIN, "known head", "masked favourite"], True, (), "float64"),
        ("marginals", ["cycle", "needed masks"], False, (), "float32"),
        ("log_marginals", ["cycle", "wide cycle", "known head"], True, (), "float64"),
        ("log_marginals", ["cycle"], False, (2,), "float32"),
        ("entropy", [*PLAIN, "needed masks"], True, (), "float64"),
        ("entropy", ["offsets"], False, (2,), "float32"),
        ("expectation", ["known head"], False, (), "float64"),
        ("covariance", ["offsets", "wide cycle"], False, (), "float64"),
        ("covariance", ["offsets"], True, (2,), "float64"),
    ],
    ids=str,
)
def test_results_and_gradients_match_enumeration(gpu, method, names, single_root, labels, dtype):
    family = LabeledTrees if labels else DirectedTrees
    assert_like_twins(
        lambda scores, lengths: family(scores, single_root=single_root, lengths=lengths),
        lambda scores: Twin(scores, single_root),
        lambda trees, f: METHODS[method](trees, f, chain(f, len(labels), names)),
        *(names, (4, 4, *labels), dtype, gpu),
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_small_marginal_and_the_gradient_of_its_log_are_right_to_their_size(gpu, dtype):
    scores = torch.tensor(hard_graph("cycle", (4, 4)), requires_grad=True)
    leaf, twin = scores.to(gpu, dtype), Twin(scores, True)
    marginals = DirectedTrees(leaf, single_root=True).marginals()
    assert twin.marginals()[2, 3] < 1e-10
    tolerance = 100 * torch.finfo(dtype).eps
    np.testing.assert_allclose(marginals.numpy(force=True), twin.marginals().detach(), tolerance)
    # Through the whole array, so that the impossible arcs send back 0 / 0.
    found, expected = (
        torch.autograd.grad(logs[2, 3], scores)[0]
        for logs in (marginals.log(), twin.log_marginals())
    )
    assert_close(found, expected, tolerance)


def test_log_probabilities_keep_the_masks_that_a_tree_could_do_without(gpu):
    mask, tree = -(2.0**100), [-1, 0, 1, 2]
    trees = DirectedTrees(
        torch.tensor(hard_graph("needed masks", (4, 4), mask), device=gpu), single_root=True
    )
    twin = Twin(torch.tensor(hard_graph("needed masks", (4, 4))), True)
    expected = twin.log_marginals()
    assert_close(
        trees.log_marginals(), expected.where((expected > -200) | expected.isinf(), mask), 1e-12
    )
    assert trees.log_prob(tree) == mask


def test_the_gradient_of_a_log_marginal_that_needs_a_mask_is_that_of_a_tame_mask(gpu):
    huge, tame = (
        torch.tensor([[0, 0, 0, 0], [0, 0, m, m], [0, 0, 0, 200], [0, 0, 0, 0]], dtype=float)
        for m in (-1e30, -3000)
    )
    found = DirectedTrees(huge.requires_grad_().to(gpu), single_root=True).log_marginals()[0, 1]
    expected = Twin(tame.requires_grad_(), True).log_marginals()[0, 1]
    assert found == -1e30  # As the root's only child, word 1 has to head another.
    assert_close(*torch.autograd.grad((found, expected), (huge, tame)), 1e-10)


def test_an_offset_on_what_is_averaged_or_on_a_single_root_costs_nothing(gpu, rng):
    scores, f = (torch.tensor(hard_graph(name, (4, 4))) for name in ("tame", "other"))
    moved = scores + torch.tensor([-(2.0**40), 0, 0, 0])[:, None]
    covariance = DirectedTrees(moved.to(gpu), single_root=True).covariance((f + 2.0**40).to(gpu))
    assert_close(covariance, Twin(scores, True).covariance(f), 1e-12)


def test_the_best_tree_takes_all_past_the_widest_gap(gpu):
    scores = torch.tensor(hard_graph("cycle", (4, 4)) * np.pi * 1e200)
    twin, trees = Twin(scores, False), DirectedTrees(scores.to(gpu), single_root=False)
    assert_close(trees.marginals(), twin.marginals(), 0)


def determinant(scores):
    """Single-root log Z, by Koo et al.'s Laplacian."""
    arcs = scores[1:, 1:].exp() * (1 - torch.eye(len(scores) - 1))
    return torch.cat([scores[:1, 1:].exp(), (arcs.sum(0).diag() - arcs)[1:]]).logdet()


@pytest.mark.parametrize(("nodes", "words"), [(33, 32), (70, 35)])
def test_graphs_in_registers_match_a_determinant_to_second_order(gpu, rng, nodes, words):
    scores, f = torch.tensor(rng.normal(size=(2, nodes, nodes)))
    graph = (slice(words + 1),) * 2
    covariance = DirectedTrees(scores.to(gpu), single_root=True, lengths=words).covariance(
        f.to(gpu)
    )
    expected = torch.autograd.functional.hvp(determinant, scores[graph], f[graph])[1]
    assert_close(covariance[graph], expected, 1e-11)


@pytest.mark.parametrize(("words", "mask"), [(65, 0), (9, -1e9)])
def test_graphs_of_several_strips_match_a_determinant(gpu, rng, words, mask):
    scores = torch.tensor(rng.normal(size=(words + 1, words + 1)), requires_grad=True)
    # The likeliest root child is a leaf, so the mask takes wide numbers and another reference.
    shifts = torch.zeros_like(scores)
    shifts[0, 5], shifts[5] = 6, mask
    found = DirectedTrees((scores + shifts).to(gpu), single_root=True).log_partition()
    expected = determinant(scores + shifts)
    assert_close(found, expected, 1e-12)
    assert_close(*(torch.autograd.grad(value, scores)[0] for value in (found, expected)), 1e-11)


def test_many_labels_and_any_strides(gpu, rng):
    scores = torch.tensor(rng.normal(size=(35, 6, 3))).permute(2, 1, 0)[:, ::2]
    marginals = LabeledTrees(scores.to(gpu).expand(2, 1, 3, 3, 35), single_root=True).marginals()
    assert_close(marginals[1, 0], Twin(scores, True).marginals(), 1e-12)


def test_undirected_trees(gpu):
    entropy = UndirectedTrees(torch.zeros(5, 5, device=gpu)).entropy()
    assert_close(entropy, np.log(5**3), 1e-6)  # Cayley's formula.


def test_batches_may_be_empty_and_graphs_may_have_no_words(gpu):
    empty = DirectedTrees(torch.zeros(0, 4, 4, device=gpu), single_root=True)
    assert empty.marginals().shape == (0, 4, 4)
    alone = DirectedTrees(torch.full((1, 1), np.nan, device=gpu), single_root=True)
    assert alone.log_partition() == alone.entropy() == alone.log_prob([-1]) == 0


@pytest.mark.parametrize(
    ("method", "labels", "no_tree", "dead"),
    [
        ("log_prob", (2,), -np.inf, None),
        ("entropy", (), np.nan, None),
        ("log_marginals", (), -np.inf, -np.inf),
    ],
)
def test_failures_stay_in_their_own_item(gpu, method, labels, no_tree, dead):
    scores = torch.zeros(7, 3, 3, *labels)
    scores[1, 1, 2], scores[2, 0, 1], scores[3, 1:] = np.nan, np.inf, -np.inf
    lengths, family = (
        torch.tensor([2, 2, 2, 2, -1, 3, 2**40]),
        LabeledTrees if labels else DirectedTrees,
    )
    trees = family(scores.requires_grad_().to(gpu), single_root=True, lengths=lengths.to(gpu))
    result = METHODS[method](trees, None, chain(scores, len(labels))).cpu()
    (gradient,) = torch.autograd.grad(result, scores, torch.ones_like(result))
    bad, live = [1, 2, 4, 5, 6], torch.tensor([[0, 1, 1], [0, 0, 1], [0, 1, 0]]) > 0
    assert_close(result[3], no_tree, 0)
    assert not gradient[3].any()
    assert not gradient[:, ~live].any()
    assert gradient[bad][:, live].isnan().all()
    assert gradient[0].isfinite().all()
    if dead is None:
        assert result.isfinite().tolist() == [True] + [False] * 6
        assert result[bad].isnan().all()
    else:
        assert (result[:, ~live] == dead).all()
        assert result[bad][:, live].isnan().all()


GOOD_TREES = [[-1, 0, 1, 2], [7, 2, 0, 2], [-1, 0, 1, 2]]
IMPOSSIBLE_TREES = [[-1, 0, 0, 2], [-1, 0, 3, 2], [-1, 0, 2, 2], [-1, 0, 1, 1], [-1, -1, -1, -1]]


def test_an_axis_of_trees_to_second_order(gpu, rng):
    scores = torch.tensor(hard_graph("known head", (4, 4)), requires_grad=True)
    heads, f = torch.tensor(GOOD_TREES + IMPOSSIBLE_TREES), torch.tensor(rng.normal(size=(4, 4)))
    weights = torch.tensor(rng.normal(size=len(heads)), requires_grad=True)

    def derivatives(values):
        own = weights[: len(values)]
        (first,) = torch.autograd.grad(values, scores, own, create_graph=True)
        return first, *torch.autograd.grad(first, (scores, weights), f)

    found = DirectedTrees(scores.to(gpu), single_root=True).log_prob(heads.to(gpu)).cpu()
    expected = Twin(scores, True).log_prob(heads[:3].where(heads[:3] < 7, -1))
    assert_close(found, [*expected.tolist(), *[-np.inf] * 5], 1e-12)
    for pair in zip(derivatives(found), derivatives(expected)):
        assert_close(*pair, 1e-12)


def test_a_malformed_tree_reaches_the_gradient_as_nan(gpu):
    scores, lengths = padded([np.zeros((3, 3, 2))] * 6, 4)
    heads = [[0, 1], [0, -100], [0, 3], [0, -1], [0, 1], [0, 1]]
    labels = [[0, 1], [0, 1], [0, 1], [0, -1], [0, 2], [-1, -1]]
    tree = tuple(
        torch.tensor([[9, *row, 9] for row in part], device=gpu) for part in (heads, labels)
    )
    leaf = torch.tensor(scores, device=gpu, requires_grad=True)
    value = LabeledTrees(leaf, single_root=True, lengths=lengths).score(tree)
    (gradient,) = torch.autograd.grad(value.sum(), leaf)
    assert_close(value, [0, *[np.nan] * 5], 0)
    assert gradient[0].nonzero().tolist() == [[0, 1, 0], [1, 2, 1]]
    assert (gradient[1:].isnan() == ~leaf[1:].isnan()).all()

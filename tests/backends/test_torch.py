"""Each of PyTorch's transforms, and their common compositions, against enumeration."""

import numpy as np
import pytest
from derivatives import (
    BEST,
    DIRECTION,
    ENTROPY,
    ENTROPY_GRADIENT,
    FAMILY,
    HEADS,
    HESSIAN,
    LOG_PROB,
    LOG_Z,
    MARGINALS,
    PRODUCT,
    SCORES,
    THIRD,
    close,
    entropy,
    log_z,
    marginals,
)
from families import FAMILIES, Family
from libraries import require
from processes import run_python

from spanning_tree import DirectedTrees, is_tree

torch = require("torch")
grad, jvp, vmap = torch.func.grad, torch.func.jvp, torch.func.vmap
jacfwd, jacrev = torch.func.jacfwd, torch.func.jacrev
S, V = torch.tensor(SCORES), torch.tensor(DIRECTION)
OTHER_FAMILIES = [Family(True, True), Family(False, labels=2), Family(undirected=True)]


def leaf(tensor=S):
    return tensor.clone().requires_grad_()


def test_double_backward():
    scores = leaf()
    (first,) = torch.autograd.grad(log_z(scores), scores, create_graph=True)
    close(first, MARGINALS)
    close(torch.autograd.grad(first, scores, V)[0], PRODUCT)
    close(torch.autograd.functional.hvp(log_z, S, V)[1], PRODUCT)
    close(torch.autograd.functional.hessian(log_z, S[0], vectorize=True), HESSIAN)


def test_forward_mode():
    close(jvp(log_z, (S,), (V,))[1], (MARGINALS * DIRECTION).sum())
    close(jvp(marginals, (S,), (V,))[1], PRODUCT)
    close(jvp(entropy, (S,), (V,))[1], (ENTROPY_GRADIENT * DIRECTION).sum())
    with torch.no_grad(), torch.autograd.forward_ad.dual_level():
        dual = log_z(torch.autograd.forward_ad.make_dual(S, V))
        close(torch.autograd.forward_ad.unpack_dual(dual).tangent, (MARGINALS * DIRECTION).sum())


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_every_way_to_a_hessian(outer, inner):
    close(outer(inner(log_z))(S[0]), HESSIAN)
    close(outer(inner(lambda s: FAMILY.trees(s).log_prob(HEADS)))(S[0]), -HESSIAN)


def test_kl_has_the_fisher_information_at_its_minimum():
    fixed = FAMILY.trees(S[0])
    close(torch.func.hessian(lambda s: fixed.kl_divergence(FAMILY.trees(s)))(S[0]), HESSIAN)


def test_vmap():
    close(vmap(log_z)(S), LOG_Z)
    close(vmap(grad(entropy), in_dims=2)(S.permute(1, 2, 0)), ENTROPY_GRADIENT)
    close(grad(lambda s: vmap(log_z)(s).sum())(S), MARGINALS)
    close(vmap(vmap(lambda s: FAMILY.trees(s).log_prob(HEADS)))(S[None])[0], LOG_PROB)
    close(vmap(lambda s: FAMILY.trees(s).argmax())(S), BEST)
    counts = vmap(lambda n: FAMILY.trees(S[1], n).log_count().exp())(torch.tensor([2, 3, 4]))
    close(counts, [2, 9, np.nan])
    scores = leaf()
    vmap(log_z)(scores).sum().backward()
    close(scores.grad, MARGINALS)


def test_covariance_is_differentiable_by_its_argument():
    f = leaf(V)
    close(torch.autograd.grad(FAMILY.trees(leaf()).covariance(f), f, V)[0], PRODUCT)
    close(jvp(FAMILY.trees(S).covariance, (V,), (V,))[1], PRODUCT)


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_every_way_to_a_third_derivative(outer, inner):
    for function in (jacrev(log_z), marginals):
        close(outer(inner(function))(S[0]), THIRD)


@pytest.mark.parametrize("method", ["marginals", "entropy", "log_marginals"])
def test_second_derivatives_match_finite_differences(method):
    assert torch.autograd.gradgradcheck(
        lambda s: getattr(FAMILY.trees(s), method)().exp(), leaf(S[0])
    )


def test_max_marginals_have_no_derivative():
    with pytest.raises(NotImplementedError, match="no derivative"):
        FAMILY.trees(leaf()).max_marginals()[..., 0, 1].sum().backward()


class Loss(torch.nn.Module):
    def forward(self, scores, heads):
        trees = FAMILY.trees(scores)
        return (trees.entropy() - trees.log_prob(heads)).sum()


@pytest.mark.filterwarnings("ignore")
def test_an_exported_or_traced_model_has_its_gradient_and_loads(tmp_path):
    arguments = leaf(), torch.tensor(HEADS)
    expected = torch.autograd.grad(Loss()(*arguments), arguments[0])[0]
    program = torch.export.export(Loss(), arguments)
    for model in (program.module(), torch.jit.trace(Loss(), (leaf(V), arguments[1]))):
        close(torch.autograd.grad(model(*arguments), arguments[0])[0], expected)
    torch.export.save(program, path := str(tmp_path / "model.pt2"))
    code = f"""
        import torch, spanning_tree.torch
        program = torch.export.load({path!r})
        print(float(program.module()(*program.example_inputs[0])))
    """
    close(float(*run_python(code)), (ENTROPY - LOG_PROB).sum())


@pytest.mark.parametrize("head", [-100, -1, 4])
def test_a_bad_head_that_cannot_be_seen_reaches_the_gradient(head):
    scores, loss = leaf(), torch.compile(Loss(), fullgraph=True, backend="aot_eager")
    loss(scores, torch.tensor([[-1, 0, 1, head], [-1, 0, 1, 1], [-1, 0, 1, 1]])).backward()
    assert scores.grad.isnan().any(dim=(1, 2)).tolist() == [True, False, False]


@pytest.mark.parametrize("family", OTHER_FAMILIES, ids=str)
def test_other_families_pass_gradcheck(family, rng):
    scores = leaf(torch.tensor(rng.normal(size=family.shape(3))))

    def trees(s):
        return family.trees(s + s.mT if family.undirected else s)

    assert torch.autograd.gradgradcheck(
        lambda s: trees(s).log_partition(), scores, check_fwd_over_rev=True
    )
    for method in (
        lambda t: t.renyi_entropy(0.5),
        lambda t: t.renyi_entropy(np.inf),
        lambda t: t.relaxed_sample(2.0, rng=0),
        lambda t: t.top_k(2)[1],
    ):
        assert torch.autograd.gradcheck(
            lambda s, m=method: m(trees(s)), scores, check_forward_ad=True
        )


def test_hard_samples_have_the_soft_gradient():
    def gradient(hard):
        return grad(lambda s: (FAMILY.trees(s).relaxed_sample(hard=hard, rng=0) * V).sum())(S)

    assert gradient(True).abs().max() > 0.01
    close(gradient(True), gradient(False))


def everything(scores, lengths, heads):
    trees = DirectedTrees(scores, single_root=True, lengths=lengths)
    given = trees.condition(heads)
    loss = -trees.log_prob(heads) + trees.entropy() + given.kl_divergence(trees)
    drawn = trees.sample(2, rng=3), trees.sample_without_replacement(2, rng=3)
    return loss.sum(), trees.argmax(), trees.mbr(), trees.top_k(2)[0], *drawn


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compile_with_dynamic_shapes(backend, rng):
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend=backend)
    for count, words in [(3, 6), (5, 7)]:
        scores = leaf(torch.tensor(rng.normal(size=(count, words + 1, words + 1))))
        arguments = scores, torch.tensor(rng.integers(3, words, count)), torch.arange(-1, words)
        with torch.compiler.set_stance("fail_on_recompile" if count == 5 else "default"):
            results, expected = compiled(*arguments), everything(*arguments)
        for result, value in zip(results, expected):
            close(result, value.detach())
        close(*(torch.autograd.grad(r[0], scores)[0] for r in (results, expected)))


@pytest.mark.parametrize("family", OTHER_FAMILIES, ids=str)
def test_compile_other_families(family, rng):
    def loss(s):
        trees = family.trees(s)
        relaxed = trees.relaxed_sample(hard=True, rng=1).square().sum()
        counts = trees.renyi_entropy(2) + trees.log_count() + trees.expectation(s)
        return trees.log_prob(trees.argmax()) + relaxed + counts

    torch.compiler.reset()
    scores = leaf(torch.tensor(family.valid(rng.normal(size=family.shape(4)))))
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    close(*(torch.autograd.grad(function(scores), scores)[0] for function in (compiled, loss)))


def test_compiled_transforms():
    def compiled(function):
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, backend="aot_eager")

    close(compiled(vmap(grad(entropy)))(S), ENTROPY_GRADIENT)
    close(compiled(lambda s, v: jvp(marginals, (s,), (v,))[1])(S, V), PRODUCT)
    scores = leaf(S[0])
    covariance = compiled(lambda s: FAMILY.trees(s).covariance(V[0]))(scores)
    close(covariance, PRODUCT[0])
    close(torch.autograd.grad(covariance[1, 2], scores)[0], np.tensordot(THIRD[1, 2], DIRECTION[0]))
    treeless = compiled(lambda s: FAMILY.trees(s).sample())(torch.full((3, 3), -np.inf))
    assert treeless.tolist() == [-1, -1, -1]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    scores = leaf()
    with mode():
        close(FAMILY.trees(scores).entropy(), ENTROPY)
        close(FAMILY.trees(scores * 1).covariance(V), PRODUCT)
        assert not marginals(scores).requires_grad


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_computes_in_float32(dtype):
    weights = leaf(V.float())
    with torch.autocast("cpu", dtype=dtype):
        scores = weights @ torch.eye(4)
        result = FAMILY.trees(scores).entropy()
    assert (scores.dtype, result.dtype) == (dtype, torch.float32)
    close(result, FAMILY.trees(scores.double()).entropy().detach(), 1e-5)
    result.sum().backward()
    close(weights.grad, grad(entropy)(scores.detach().double()), 1e-2)


def _log_count(_):
    return FAMILY.trees(torch.zeros(64, 41, 41)).log_partition()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers():
    _log_count(None)
    for result in torch.utils.data.DataLoader(
        range(2), num_workers=2, collate_fn=_log_count, timeout=120
    ):
        close(result, 39 * np.log(40), 1e-4)


def test_a_loss_and_its_backward_pass_eliminate_once(monkeypatch):
    from spanning_tree.backends.torch import devices

    requests, run = [], devices.run_on_cpu
    monkeypatch.setattr(devices, "run_on_cpu", lambda r, *a: requests.append(r) or run(r, *a))
    FAMILY.trees(leaf()).log_prob(HEADS).sum().backward()
    assert [request.operation for request in requests] == ["log_prob"]


def test_results_stay_on_the_scores_device():
    scores = torch.zeros(2, 5, 5, device="meta", requires_grad=True)
    trees = FAMILY.trees(scores, [4, 3])
    (trees.entropy() + trees.log_prob(trees.sample(rng=0))).sum().backward()
    assert scores.grad.is_meta


def test_random_state():
    trees = FAMILY.trees(torch.zeros(20, 20))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        first, second = trees.sample(), trees.sample()
    assert not torch.equal(first, second)
    assert torch.equal(first, trees.sample(rng=torch.Generator().manual_seed(0)))


@pytest.mark.parametrize(("rng", "randomness"), [(0, "error"), (None, "different"), (None, "same")])
def test_draws_differ_under_vmap(rng, randomness):
    draw = vmap(
        vmap(lambda s: FAMILY.trees(s).sample(rng=rng), randomness=randomness),
        randomness=randomness,
    )
    samples = draw(torch.zeros(3, 4, 2, 20, 20))
    assert is_tree(samples, single_root=True).all()
    assert len(samples.reshape(-1, 20).unique(dim=0)) == 24


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_one_object_serves_many_backward_passes(family, rng):
    values = family.valid(rng.normal(size=family.shape(3)))
    leaf = torch.tensor(values, requires_grad=True)
    whole = family.trees(leaf)
    for trees in (whole, whole.condition(family.tree([[-1, 0, -1, -1]] * 2))):
        first, second = (torch.autograd.grad(trees.log_partition(), leaf)[0] for _ in range(2))
        assert torch.equal(first, second)
        torch.testing.assert_close(first * (1 + family.undirected), trees.marginals())


def test_a_list_of_values_under_compile():
    def length(scores):
        return DirectedTrees(scores, single_root=True).expectation(
            [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
        )

    assert torch.compile(length, backend="aot_eager", fullgraph=True)(torch.zeros(3, 3)) == 2.5


def test_a_backward_pass_leaves_other_graphs_intact():
    leaf = torch.tensor(SCORES, requires_grad=True)
    value = log_z(leaf)
    (gradient,) = torch.autograd.grad(value, leaf, create_graph=True)
    close(torch.autograd.grad(3 * value, leaf, retain_graph=True)[0], 3 * MARGINALS)
    close(torch.autograd.grad(2 * value, leaf)[0], 2 * MARGINALS)
    close(torch.autograd.grad(gradient, leaf, torch.tensor(DIRECTION))[0], PRODUCT)

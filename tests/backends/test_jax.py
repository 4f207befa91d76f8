"""Each of JAX's transforms, and their common compositions, against enumeration."""

import sys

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
from families import FAMILIES
from libraries import require
from processes import run_python

from spanning_tree import DirectedTrees, NoTreeError, UndirectedTrees, is_tree

jax, jnp = require("jax"), require("jax.numpy")
grad, jit, vmap, P = jax.grad, jax.jit, jax.vmap, jax.sharding.PartitionSpec
S, V = jnp.asarray(SCORES), jnp.asarray(DIRECTION)


def test_jit_grad_and_jvp():
    close(jit(grad(log_z))(S), MARGINALS)
    close(grad(jit(entropy))(S), ENTROPY_GRADIENT)
    close(jax.jvp(log_z, (S,), (V,))[1], (MARGINALS * DIRECTION).sum())
    close(jax.jvp(marginals, (S,), (V,))[1], PRODUCT)
    close(jax.linearize(marginals, S)[1](V), PRODUCT)
    close(grad(lambda f: (FAMILY.trees(S).covariance(f) * V).sum())(V), PRODUCT)
    with jax.disable_jit():
        close(grad(log_z)(S), MARGINALS)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_every_way_to_a_hessian(outer, inner):
    close(outer(inner(log_z))(S[0]), HESSIAN)
    close(jit(outer(inner(lambda s: FAMILY.trees(s).log_prob(HEADS))))(S[0]), -HESSIAN)
    close(
        jit(outer(inner(lambda s: FAMILY.trees(S[0]).kl_divergence(FAMILY.trees(s)))))(S[0]),
        HESSIAN,
    )
    for function in (grad(log_z), marginals):
        close(outer(inner(function))(S[0]), THIRD)


def test_vmap():
    close(vmap(grad(entropy), in_axes=2)(S.transpose(1, 2, 0)), ENTROPY_GRADIENT)
    close(grad(lambda s: vmap(log_z)(s).sum())(S), MARGINALS)
    close(jit(vmap(vmap(lambda s: FAMILY.trees(s).log_prob(HEADS))))(S[None])[0], LOG_PROB)
    close(vmap(lambda s: FAMILY.trees(s).argmax())(S), BEST)


def test_scan_and_checkpoint():
    def summed(scores):
        return jax.lax.scan(
            lambda total, s: (total + jax.checkpoint(entropy)(s), None), 0.0, scores
        )[0]

    value, gradient = jit(jax.value_and_grad(summed))(S)
    close(value, ENTROPY.sum())
    close(gradient, ENTROPY_GRADIENT)


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_shard_map_over_several_devices(axis_type):
    kind = getattr(jax.sharding.AxisType, axis_type)
    mesh = jax.make_mesh((3,), ("batch",), (kind,), devices=jax.devices("cpu")[:3])

    def sharded(function, spec):
        return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=P("batch"))

    scores, lengths = jax.device_put((S, jnp.array([1, 2, 3])), jax.NamedSharding(mesh, P("batch")))
    entropies = sharded(lambda s: FAMILY.trees(s).entropy(), P("batch"))
    with jax.set_mesh(mesh):
        close(jit(grad(lambda s: entropies(s).sum()))(scores), ENTROPY_GRADIENT)
        close(jit(sharded(lambda s: FAMILY.trees(s).log_prob(HEADS), P("batch")))(scores), LOG_PROB)
        shared = sharded(lambda s, n: FAMILY.trees(s, n).log_partition(), (P(), P("batch")))
        gradient = jit(grad(lambda s, n: shared(s, n).sum()))(SCORES[1], lengths)
        close(gradient, FAMILY.trees(SCORES[1], [1, 2, 3]).marginals().sum(axis=0))
        close(jit(grad(log_z))(scores), MARGINALS)


def test_with_x64_off():
    with jax.enable_x64(False):
        scores = jnp.asarray(SCORES)
        gradient, best = jit(lambda s: (grad(entropy)(s), FAMILY.trees(s).top_k(2)[0][0]))(scores)
        assert (gradient.dtype, best.dtype) == (jnp.float32, jnp.int32)
        close(gradient, ENTROPY_GRADIENT, 1e-5)
        close(best, BEST)
        close(marginals(scores * 300), marginals(np.asarray(scores * 300, float)), 1e-5)


def test_distributions_are_pytrees():
    trees = FAMILY.trees(S, [3, 3, 3])
    close(jit(lambda t: t.log_partition())(trees), LOG_Z)
    close(vmap(lambda t: t.entropy())(trees), ENTROPY)
    close(vmap(FAMILY.trees)(S).marginals(), MARGINALS)
    close(jax.tree.leaves(grad(lambda t: t.log_partition().sum())(FAMILY.trees(S)))[0], MARGINALS)


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_trees_come_out_of_jit_and_vmap_as_they_do_eagerly(family, rng):
    def decode(scores):
        trees, key = family.trees(scores), jax.random.key(0)
        drawn = trees.sample(2, rng=key), trees.sample_without_replacement(2, rng=key)
        soft = trees.relaxed_sample(hard=True, rng=key)
        return (trees.top_k(3), *drawn), (trees.argmax(), trees.mbr(), soft)

    scores = jnp.array([family.valid(rng.normal(size=family.shape(5))) for _ in range(3)])
    jax.tree.map(close, jit(vmap(decode, out_axes=(1, 0)))(scores), decode(scores))


def test_bad_values_under_jit_spoil_only_their_item():
    def run(scores, lengths, heads):
        trees = FAMILY.trees(scores, lengths)
        given = trees.condition(heads).log_partition()
        return trees.log_partition(), trees.log_prob(heads), given, trees.sample(rng=0)

    scores = jnp.zeros((6, 4, 4)).at[3, 0].set(-jnp.inf).at[4, 1, 2].set(jnp.nan)
    heads = jnp.tile(HEADS, (6, 1)).at[5, 2].set(2**30)
    log_zs, log_probs, given, samples = jit(run)(scores, jnp.array([3, 2**30, -1, 3, 3, 3]), heads)
    nine, nan = np.log(9), np.nan
    close(log_zs, [nine, nan, nan, -np.inf, nan, nine])
    close(log_probs, [-nine, nan, nan, -np.inf, nan, nan])
    close(given, [0, nan, nan, -np.inf, nan, nan])
    assert (samples == -1).all(axis=1).tolist() == [False, True, True, True, True, False]
    assert np.isnan(jit(lambda s: UndirectedTrees(s).log_partition())(S[1]))
    with pytest.raises(NoTreeError):
        FAMILY.trees(scores[3]).argmax()


def test_keys():
    trees = FAMILY.trees(jnp.zeros((20, 20)))
    keys = jax.random.split(jax.random.key(0), 3)
    samples = vmap(lambda key: trees.sample(rng=key))(keys)
    close(samples[2], trees.sample(rng=keys[2]))
    assert is_tree(samples).all()
    assert len(np.unique(samples, axis=0)) == 3
    close(trees.sample(rng=jax.random.PRNGKey(4)), trees.sample(rng=jax.random.key(4)))
    close(jit(lambda seed: trees.sample(rng=seed))(4), trees.sample(rng=4))
    with pytest.raises(TypeError, match="no global generator"):
        trees.sample()


def test_the_route_through_the_host_that_accelerators_take():
    from spanning_tree.backends.jax import primitive
    from spanning_tree.kernels.operations import Request

    request = Request("log_partition", "directed", True, "lengths", "gradient")
    through = jit(lambda s, n: primitive._off_the_cpu(s, n, request=request))
    close(through(S, jnp.full(3, 3))[0], MARGINALS)
    assert "callback" not in jit(marginals).lower(S).as_text()


def test_a_lack_of_memory_reaches_the_caller(little_memory):
    with pytest.raises(MemoryError, match="GB"):
        jax.eval_shape(marginals, jax.ShapeDtypeStruct((10**6, 10**6), jnp.float32))
    with pytest.raises(jax.errors.JaxRuntimeError, match="memory"):
        log_z(jnp.zeros((600, 600))).block_until_ready()


@pytest.mark.parametrize("head", [-100, -1, 4])
def test_a_bad_head_that_cannot_be_seen_reaches_the_gradient(head):
    heads = jnp.tile(HEADS, (3, 1)).at[0, 3].set(head)
    gradient = jit(grad(lambda s, h: FAMILY.trees(s).log_prob(h).sum()))(S, heads)
    assert jnp.isnan(gradient).any(axis=(1, 2)).tolist() == [True, False, False]


def test_export_is_refused_clearly():
    with pytest.raises(ValueError, match=r"(?s)Cannot serialize.*spanning_tree"):
        jax.export.export(jit(log_z))(S)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_signals_cost_no_result_and_queued_work_does_not_block_the_exit():
    code = """
        import jax, signal, time
        step = jax.jit(jax.grad(lambda s: st.DirectedTrees(s, single_root=True).entropy().sum()))
        scores = jax.numpy.asarray(np.random.default_rng(0).normal(size=(3, 21, 21)))
        expected, wrong = np.asarray(step(scores)), 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(100):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                end = time.monotonic() + 0.2
                while time.monotonic() < end:
                    wrong += (np.asarray(step(scores)) != expected).any()
            except KeyboardInterrupt:
                pass
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(wrong)
        for _ in range(300):
            scores = step(scores)
    """
    assert run_python(code) == ["0"]


def test_bad_values_that_cannot_be_seen_give_nan():
    trees = DirectedTrees(jnp.zeros((2, 3, 3)).at[0, 1, 2].set(jnp.nan), single_root=True)
    scores = jax.jit(lambda trees: trees.top_k(2)[1])(trees)
    np.testing.assert_array_equal(scores, [[np.nan, 0], [np.nan, 0]])
    soft = jax.jit(lambda temperature: trees.relaxed_sample(temperature, rng=0))(-1.0)
    assert np.isnan(soft[1, 0, 1])


def test_large_indices_do_not_wrap_without_x64():
    with jax.enable_x64(False), pytest.raises(ValueError, match="must be from 0 to 2"):
        DirectedTrees(jnp.zeros((3, 3)), single_root=True).score(np.array([-1, 0, 2**32 + 1]))

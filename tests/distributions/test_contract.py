"""Every method of every dense family against enumeration, in each library and dtype.

One batch holds ragged graphs, tame, peaked, tied and masked, with NaN wherever nothing may be read.
"""

import functools

import numpy as np
import pytest
from families import FAMILIES
from libraries import LIBRARY_NAMES, Library, to_numpy
from oracles import random_graph

from spanning_tree import NoTreeError


class Batch:
    def __init__(self, family, seed):
        rng, self.family, graphs = np.random.default_rng(seed), family, []
        self.words = [0, 1, 2, *[3, 4] * 6]
        for words in self.words:
            while True:
                graph = family.valid(random_graph(rng, family.shape(words)))
                if family.enumerated(graph).exists:
                    break
            graphs.append(graph)
        self.graphs, self.scores = graphs, family.padded(graphs)
        self.twins = [family.enumerated(graph) for graph in graphs]
        self.values = [family.valid(rng.integers(-8, 8, graph.shape) / 4) for graph in graphs]
        # Entropies and log-probabilities inherit the rounding of the scores that they subtract.
        self.scale = np.array([1 + np.abs(g[np.isfinite(g)]).max(initial=0) for g in graphs])


batch_of = functools.cache(Batch)


class Case:
    def __init__(self, family, library, dtype):
        self.family, self.library, self.dtype = family, library, dtype
        self.batch = batch_of(family, 0)
        self.twins, self.tolerance = self.batch.twins, 1e-5 if dtype == np.float32 else 1e-11
        self.trees = self.build(self.array(self.batch.scores))
        self.f = self.array(family.padded(self.batch.values))

    def array(self, values):
        return self.library.array(values.astype(self.dtype))

    def build(self, scores):
        return self.family.trees(scores, self.batch.words)

    def result(self, array):
        assert type(array) is type(self.f)
        assert array.dtype == self.f.dtype
        return to_numpy(array)

    def check_scalars(self, result, expected):
        result, expected = self.result(result), np.array(expected)
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(result[~finite], expected[~finite])
        error = np.abs(np.where(finite, result, 0) - np.where(finite, expected, 0))
        assert (error <= self.tolerance * np.fmax(self.batch.scale, np.abs(expected))).all()

    def check_arcs(self, result, expected, scale=1):
        error = np.abs(to_numpy(result) - self.family.padded(expected, fill=0))
        assert (error.reshape(len(error), -1).max(axis=1) <= self.tolerance * scale).all()

    def gradient(self, function):
        """Doubled for undirected trees, whose edges have two entries."""
        scores = self.batch.scores.astype(self.dtype)
        gradient = self.library.gradient(lambda s: function(self.build(s)), scores)
        return gradient * (2 if self.family.undirected else 1)

    def positions(self, tree):
        """For each graph, the twin's numbers of the trees along the leading axis."""
        parts = self.family.parts(tree)
        for item, (twin, words) in enumerate(zip(self.twins, self.batch.words)):
            own = [part.reshape(-1, *part.shape[-2:])[:, item] for part in parts]
            assert all((part[:, words + 1 :] == -1).all() for part in own)
            present = (own[0].max(axis=1) >= 0) if words else np.arange(len(own[0])) == 0
            assert all((part[~present] == -1).all() for part in own)
            yield twin, twin.index(*(part[present] for part in own))

    def some_trees(self, rng):
        """A tree for each graph, possible or not, with junk in the slots that are ignored."""
        picks = [rng.integers(len(twin.scores)) for twin in self.twins]
        parts = np.full((len(self.twins[0].parts), len(picks), 5), 99)
        for item, (twin, pick) in enumerate(zip(self.twins, picks)):
            for part, known in zip(parts, twin.parts):
                part[item, 1 : known.shape[1]] = known[pick, 1:]
        return picks, parts


def cases():
    """Every family runs in every library. JAX compiles all that it might need, so it gets less."""
    for number, family in enumerate(FAMILIES):
        for library in LIBRARY_NAMES:
            for dtype in [np.float32, np.float64][
                slice(number % 2, None, 2) if library == "jax" else slice(2)
            ]:
                yield pytest.param(
                    (family, library, dtype), id=f"{family}-{library}-{dtype.__name__}"
                )


@pytest.fixture(params=list(cases()))
def case(request):
    family, library, dtype = request.param
    return Case(family, Library(library), dtype)


def test_log_partition_and_marginals(case):
    case.check_scalars(case.trees.log_partition(), [twin.log_z for twin in case.twins])
    marginals = case.result(case.trees.marginals())
    case.check_arcs(marginals, [twin.marginals() for twin in case.twins])
    assert marginals.min() >= 0
    assert marginals.max() <= 1


def test_small_marginals_and_their_logs_are_right_to_their_own_size(case):
    logs = [twin.reduced(np.logaddexp, twin.log_probs) for twin in case.twins]
    logs, is_short = case.family.padded(logs, fill=-np.inf), case.dtype == np.float32
    error, share, floor = (1e-4, 1e-6, 1e-30) if is_short else (1e-10, 1e-12, 1e-280)
    marginals = case.result(case.trees.marginals())
    np.testing.assert_allclose(marginals, np.exp(logs), rtol=error, atol=floor)
    assert not marginals[logs == -np.inf].any()
    np.testing.assert_allclose(case.result(case.trees.log_marginals()), logs, share, error)


def test_the_gradient_of_the_least_log_marginal(case):
    chosen, expected = [], []
    for twin in case.twins:
        logs = twin.reduced(np.logaddexp, twin.log_probs)
        least = np.where(logs > -np.inf, logs, np.inf).argmin()
        chosen.append((np.arange(logs.size) == least).reshape(logs.shape) & (logs > -np.inf))
        has = twin.sums(chosen[-1] | chosen[-1].T if twin.undirected else chosen[-1]) > 0
        given = np.exp(np.where(has, twin.log_probs - logs.flat[least], -np.inf))
        expected.append(twin.by_arc(given - twin.probs) * has.any())
    mask = case.library.array(case.family.padded(chosen, fill=0) > 0)
    case.check_arcs(case.gradient(lambda t: t.log_marginals()[mask]), expected, 10)


def test_max_marginals(case):
    expected = [twin.reduced(np.maximum, twin.scores) for twin in case.twins]
    found = case.result(case.trees.max_marginals())
    np.testing.assert_allclose(found, case.family.padded(expected, -np.inf), atol=case.tolerance)


def test_indexing(case):
    part = case.trees[2:7:2]
    assert (case.trees.batch_shape, part.batch_shape, part[1].batch_shape) == ((15,), (3,), ())
    assert to_numpy(part.lengths).tolist() == [n + case.family.undirected for n in (2, 4, 4)]
    assert float(part[1].log_partition()) == pytest.approx(case.twins[4].log_z, rel=1e-5)
    ranked = [float(score) for _, score in part[0].ranked()]
    assert ranked == sorted(filter(np.isfinite, case.twins[2].scores), reverse=True)


def test_score_and_log_prob(case, rng):
    picks, parts = case.some_trees(rng)
    tree = case.family.tree([case.library.array(part) for part in parts])
    case.check_scalars(case.trees.score(tree), [t.scores[i] for t, i in zip(case.twins, picks)])
    log_probs = case.trees.log_prob(tree)
    case.check_scalars(log_probs, [twin.log_probs[i] for twin, i in zip(case.twins, picks)])
    assert to_numpy(log_probs).max() <= 0


def test_entropies(case):
    entropy = case.trees.entropy()
    case.check_scalars(entropy, [-twin.mean(twin.log_probs) for twin in case.twins])
    assert to_numpy(entropy).min() >= 0
    counts = [np.log(np.isfinite(twin.scores).sum()) for twin in case.twins]
    case.check_scalars(case.trees.log_count(), counts)
    case.check_scalars(case.trees.renyi_entropy(0), counts)
    case.check_scalars(case.trees.renyi_entropy(1), to_numpy(entropy))
    case.check_scalars(case.trees.renyi_entropy(np.inf), [-t.log_probs.max() for t in case.twins])
    for alpha in (0.5, 3):
        expected = [np.logaddexp.reduce(alpha * t.log_probs) / (1 - alpha) for t in case.twins]
        case.check_scalars(case.trees.renyi_entropy(alpha), expected)


def test_cross_entropy_and_kl(case):
    other = batch_of(case.family, 1)
    q = case.build(case.array(other.scores))
    crosses = [
        np.inf if (np.isfinite(p.scores) & np.isinf(t.scores)).any() else -p.mean(t.log_probs)
        for p, t in zip(case.twins, other.twins)
    ]
    assert 2 < np.isfinite(crosses).sum() < len(crosses)
    case.tolerance *= np.maximum(1, other.scale / case.batch.scale)
    case.check_scalars(case.trees.cross_entropy(q), crosses)
    expected = [cross + p.mean(p.log_probs) for cross, p in zip(crosses, case.twins)]
    case.check_scalars(case.trees.kl_divergence(q), expected)
    assert not to_numpy(case.trees.kl_divergence(case.trees)).any()


def test_expectation_and_covariance(case):
    sums = [twin.sums(values) for twin, values in zip(case.twins, case.batch.values)]
    case.check_scalars(
        case.trees.expectation(case.f), [t.mean(s) for t, s in zip(case.twins, sums)]
    )
    covariance = case.result(case.trees.covariance(case.f))
    case.check_arcs(covariance, [twin.covariance(s) for twin, s in zip(case.twins, sums)], scale=4)


def test_condition(case, rng):
    _, parts = case.some_trees(rng)
    parts[rng.random(parts.shape) < 0.6] = -1
    tree = case.family.tree([case.library.array(part) for part in parts])
    given = case.trees.condition(tree)
    log_zs, marginals = [], []
    for item, twin in enumerate(case.twins):
        known = parts[:, item, None, 1 : twin.shape[0]]
        agrees = ((np.array(twin.parts)[..., 1:] == known) | (known == -1)).all(axis=(0, 2))
        scores = np.where(agrees, twin.scores, -np.inf)
        log_zs.append(np.logaddexp.reduce(scores))
        weights = np.exp(scores - max(scores.max(), -1e9))
        marginals.append(twin.by_arc(weights / max(weights.sum(), 1)))
    assert type(given) is type(case.trees)
    case.check_scalars(given.log_partition(), log_zs)
    case.check_arcs(given.marginals(), marginals)
    log_probs = [log_z - twin.log_z for log_z, twin in zip(log_zs, case.twins)]
    case.check_scalars(case.trees.log_prob(tree, partial=True), log_probs)
    if case.library.name != "numpy":
        moves = zip(marginals, case.twins, np.isfinite(log_zs))
        expected = [(own - twin.marginals()) * agrees for own, twin, agrees in moves]
        case.check_arcs(case.gradient(lambda t: t.log_prob(tree, partial=True)), expected, 2)


def test_argmax_and_mbr(case):
    for twin, (best,) in case.positions(case.trees.argmax()):
        assert twin.scores[best] == twin.scores.max()
    for twin, (chosen,) in case.positions(case.trees.mbr()):
        chances = twin.marginals()
        if case.family.siblings:
            chances[:] = chances.sum(axis=2, keepdims=True)
        gains = np.where(np.isfinite(twin.scores), twin.sums(chances), -np.inf)
        assert gains[chosen] >= gains.max() - 8 * case.tolerance


@pytest.mark.parametrize("k", [7, 1100])
def test_top_k(case, k):
    trees, scores = case.trees.top_k(k)
    for (twin, found), own in zip(case.positions(trees), case.result(scores).T):
        expected = np.sort(np.r_[twin.scores, np.full(k, -np.inf)])[::-1][:k]
        np.testing.assert_array_equal(own, expected)
        np.testing.assert_array_equal(twin.scores[found], expected[np.isfinite(expected)])
        assert len(set(found)) == len(found)


def test_samples_are_trees_of_the_support(case):
    samples = case.trees.sample((2, 3), rng=5)
    assert case.trees.log_prob(samples).shape == (2, 3, len(case.twins))
    for twin, found in case.positions(samples):
        assert twin.log_probs[found].min() > -25
    for twin, found in case.positions(case.trees.sample_without_replacement(40, rng=5)):
        assert len(set(found)) == len(found) == min(40, np.isfinite(twin.scores).sum())
        assert np.isfinite(twin.scores[found]).all()


def test_relaxed_samples_give_each_word_one_head(case):
    soft = case.result(case.trees.relaxed_sample(0.01, rng=3))
    hard = case.result(case.trees.relaxed_sample(0.01, hard=True, rng=3))
    arcs = np.array(case.batch.words) * (2 if case.family.undirected else 1)
    np.testing.assert_allclose(soft.reshape(len(soft), -1).sum(axis=1), arcs, atol=1e-4)
    np.testing.assert_array_equal(hard.reshape(len(hard), -1).sum(axis=1), arcs)
    assert set(np.unique(hard)) == {0, 1}
    assert np.abs(soft - hard).sum() < 0.1 * arcs.sum()
    assert case.trees.relaxed_sample(rng=3, shape=(2, 3)).shape == (2, 3, *soft.shape)


def test_gradients(case):
    twins, scale = case.twins, case.batch.scale
    case.check_arcs(case.gradient(lambda t: t.log_partition()), [t.marginals() for t in twins])
    expected = [-twin.covariance(twin.log_probs) for twin in twins]
    case.check_arcs(case.gradient(lambda t: t.entropy()), expected, scale)
    expected = [t.covariance(t.sums(values)) for t, values in zip(twins, case.batch.values)]
    case.check_arcs(case.gradient(lambda t: t.expectation(case.f)), expected, 4)

    best = case.trees.argmax()
    expected = [
        t.by_arc((np.arange(len(t.probs)) == i) - t.probs) for t, (i,) in case.positions(best)
    ]
    case.check_arcs(case.gradient(lambda t: t.log_prob(best)), expected)

    others = [case.family.enumerated(values) for values in case.batch.values]
    gaps = [p.log_probs - q.log_probs for p, q in zip(twins, others)]
    divergence = case.gradient(lambda t: t.kl_divergence(case.build(case.f)))
    case.check_arcs(divergence, [p.covariance(gap) for p, gap in zip(twins, gaps)], 4 * scale)
    sharper = [case.family.enumerated(2 * graph) for graph in case.batch.graphs]
    divergence = case.gradient(case.build(case.array(2 * case.batch.scores)).kl_divergence)
    case.check_arcs(divergence, [q.marginals() - p.marginals() for p, q in zip(sharper, twins)])


def test_failures_stay_in_their_own_item(case):
    scores = case.batch.scores.copy()
    scores[3, 1, 2] = scores[3, 2, 1] = np.nan
    scores[4, 1, 2] = scores[4, 2, 1] = np.inf
    scores[5, :, 2] = scores[5, 2, :] = -np.inf
    trees = case.build(case.array(scores))
    expected = [twin.log_z for twin in case.twins]
    expected[3:6] = np.nan, np.nan, -np.inf
    case.check_scalars(trees.log_partition(), expected)
    marginals = to_numpy(trees.marginals())
    assert np.isnan(marginals[3:5, 1, 2].reshape(2, -1)).any(axis=1).all()
    assert not marginals[5].any()
    assert np.isnan(to_numpy(trees.entropy())).nonzero()[0].tolist() == [3, 4, 5]
    best = case.trees.argmax()
    assert np.isnan(to_numpy(trees.score(best))).nonzero()[0].tolist() == [3, 4]
    np.testing.assert_array_equal(to_numpy(trees.log_prob(best))[3:6], expected[3:6])

    decoders = [
        lambda t: t.argmax(),
        lambda t: t.mbr(),
        lambda t: t.top_k(2),
        lambda t: t.sample(rng=0),
        lambda t: t.sample_without_replacement(2, rng=0),
    ]
    treeless = case.batch.scores.copy()
    treeless[5] = scores[5]
    for decode in decoders:
        with pytest.raises(ValueError, match=r"scores\[3, 1, 2.* is nan"):
            decode(trees)
        with pytest.raises(NoTreeError, match=r"item 5 has no tree.* cannot reach .*2"):
            decode(case.build(case.array(treeless)))
    lenient = case.family.parts(case.build(case.array(treeless)).argmax(strict=False))[0]
    assert (lenient[5] == -1).all()
    np.testing.assert_array_equal(lenient[6:], case.family.parts(best)[0][6:])

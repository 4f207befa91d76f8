"""Hard little graphs, and a twin of their distributions that sums tree by tree under autograd."""

import numpy as np
from oracles import Enumerated

TOLERANCE = {"float32": 2e-5, "float64": 1e-10}
TAME_MASK = -300
METHODS = {
    "log_partition": lambda trees, f, tree: trees.log_partition(),
    "log_prob": lambda trees, f, tree: trees.log_prob(tree),
    "score": lambda trees, f, tree: trees.score(tree),
    "marginals": lambda trees, f, tree: trees.marginals(),
    "log_marginals": lambda trees, f, tree: trees.log_marginals(),
    "entropy": lambda trees, f, tree: trees.entropy(),
    "expectation": lambda trees, f, tree: trees.expectation(f),
    "covariance": lambda trees, f, tree: trees.covariance(f),
}


class Twin:
    """One graph. Its methods are those of the distributions, and all are differentiable."""

    def __init__(self, scores, single_root, projective=False):
        values = scores.numpy(force=True)
        self.scores, self.listed = scores, Enumerated(values, single_root, projective)
        self._possible = self.listed.scores > -np.inf
        self._places = np.arange(values.size).reshape(values.shape)
        self._places = self._places[self.listed._arcs][self._possible]
        self._has = scores.new_zeros(len(self._places), values.size)
        self._has[np.arange(len(self._places))[:, None], self._places] = 1
        self.log_probs = self._sums(scores).log_softmax(0)

    def _sums(self, per_part):
        return per_part.flatten()[self._places].sum(1)

    def _index(self, tree):
        parts = tree if isinstance(tree, tuple) else (tree,)
        found = self.listed.index(*map(np.asarray, parts))
        return (np.cumsum(self._possible) - 1)[found].reshape(parts[0].shape[:-1])

    def log_partition(self):
        return self._sums(self.scores).logsumexp(0)

    def score(self, tree):
        return self._sums(self.scores)[self._index(tree)]

    def log_prob(self, tree):
        return self.log_probs[self._index(tree)]

    def marginals(self):
        return (self.log_probs.exp() @ self._has).reshape(self.scores.shape)

    def log_marginals(self):
        logs = self.log_probs[:, None].where(self._has > 0, -1e300).logsumexp(0)
        return logs.where(self._has.any(0), -np.inf).reshape(self.scores.shape)

    def entropy(self):
        return -self.log_probs.exp() @ self.log_probs

    def cross_entropy(self, other):
        return other.log_partition() - self.expectation(other.scores)

    def kl_divergence(self, other):
        return self.cross_entropy(other) - self.entropy()

    def expectation(self, f):
        return self.log_probs.exp() @ self._sums(f)

    def covariance(self, f):
        shares = self.log_probs.exp() * (self._sums(f) - self.expectation(f))
        return (shares @ self._has).reshape(self.scores.shape)


def dyadic(rng, shape):
    """Normal numbers that stay exact in float32 beside an offset."""
    return np.round(16 * rng.normal(size=shape)) / 16


def hard_graph(name, shape, mask=TAME_MASK):
    """Scores of at least 3 words that allow the chain 0 -> 1 -> 2 -> ..."""
    scores = dyadic(np.random.default_rng(len(name)), shape)
    match name:
        case "offsets":
            scores[:, 2] += 2**15
            scores[0] -= 8
        case "cycle":  # Word 3 is rarely a child of 2, though that is its best arc.
            scores[2, 3] += 25
            scores[3, 2] += 50
        case "wide cycle":
            scores[2, 3] += 900
            scores[3, 2] += 2000
        case "known head":  # Which makes 3 -> 2 impossible.
            scores[np.arange(len(scores)) != 2, 3] = -np.inf
        case "needed masks":
            kept = scores[[1, 3], [3, 1]]
            scores[:, [1, 3]] = mask
            scores[[1, 3], [3, 1]] = kept
        case "masked favourite":  # The word that most prefers the root can head no other.
            scores[0, 3], scores[3] = 20, mask
    if len(shape) == 3:
        scores[1:, :, 1:][::2] = -np.inf  # So that arcs differ in their numbers of labels.
    return scores


def padded(graphs, nodes):
    """A batch with NaN in every entry that is not live, and its lengths."""
    batch = np.full((len(graphs), nodes, nodes, *graphs[0].shape[2:]), np.nan)
    for item, graph in zip(batch, graphs):
        item[: len(graph), 1 : len(graph)] = graph[:, 1:]
        item[range(nodes), range(nodes)] = np.nan
    return batch, np.array([len(graph) - 1 for graph in graphs])


def chain(scores, labeled, names=()):
    """The tree in which each node heads the next, by label 0, or else one with the fewest masks."""
    heads = np.arange(-1, scores.shape[-2 - labeled] - 1)
    if "needed masks" in names:
        heads[3] = 1
    return (heads, heads.clip(max=0)) if labeled else heads


def assert_close(found, expected, tolerance, name=""):
    found, expected = (
        a.numpy(force=True) if hasattr(a, "detach") else a for a in (found, expected)
    )
    np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=name)


def assert_like_twins(make, twin_of, method, names, shape, dtype, device="cpu"):
    """Check a result and its gradient on a padded batch, whose masks are the dtype's minimum.

    `method` takes a distribution and an array that is shaped like its scores.
    """
    import torch

    rng, nodes, tolerance = np.random.default_rng(0), shape[0], TOLERANCE[dtype]
    batch, lengths = padded([hard_graph(n, shape, np.finfo(dtype).min) for n in names], nodes + 1)
    f, _ = padded([dyadic(rng, shape) for _ in names], nodes + 1)
    leaf, f = (torch.tensor(array.astype(dtype), device=device) for array in (batch, f))
    result = method(make(leaf.requires_grad_(), torch.tensor(lengths, device=device)), f)
    weights = torch.tensor(dyadic(rng, result.shape), device=device)
    (gradient,) = torch.autograd.grad(result, leaf, weights.to(result.dtype))
    assert result.dtype == gradient.dtype == leaf.dtype
    assert not gradient[leaf.isnan()].any()
    graph = (slice(nodes),) * 2
    own = graph if result.shape == leaf.shape else ()
    for item, name in enumerate(names):
        scores = torch.tensor(hard_graph(name, shape), requires_grad=True)
        expected = method(twin_of(scores), f[item][graph].cpu().double())
        assert_close(result[item][own], expected, tolerance, name)
        (expected,) = torch.autograd.grad(expected, scores, weights[item][own].cpu())
        assert_close(gradient[item][graph], expected, tolerance, f"the gradient for {name}")

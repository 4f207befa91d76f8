"""Answers that share no code with the package: by enumeration, and in arbitrary precision."""

import functools
import itertools
import json
from pathlib import Path

import mpmath
import numpy as np


def _reaches_root(heads):
    for node in range(1, len(heads)):
        for _ in heads:
            node = heads[node] if node else 0
        if node:
            return False
    return True


def _crosses(heads):
    arcs = [sorted(arc) for arc in enumerate(heads)][1:]
    return any(a < c < b < d for a, b in arcs for c, d in arcs)


@functools.cache
def all_heads(words, single_root, projective=False):
    """Every tree over a root and `words` words, as rows of heads."""
    candidates = ((-1, *heads) for heads in itertools.product(range(words + 1), repeat=words))
    trees = [
        heads
        for heads in candidates
        if (not single_root or heads.count(0) <= 1)
        and _reaches_root(heads)
        and not (projective and _crosses(heads))
    ]
    return np.array(trees)


def _siblings(heads):
    """For each word: its head's last child before it on the way out, or else that head."""
    inward = [range(d - 1, h, -1) if h < d else range(d + 1, h) for d, h in enumerate(heads)]
    return [next((s for s in inward[d] if heads[s] == h), h) for d, h in enumerate(heads)][1:]


class Enumerated:
    """One graph's distribution, tree by tree. `parts` is (heads,) or (heads, labels)."""

    def __init__(self, scores, single_root, projective=False, undirected=False, siblings=False):
        self.shape, self.undirected, words = scores.shape, undirected, len(scores) - 1
        self.parts = (all_heads(words, single_root, projective),)
        if scores.ndim == 3 and not siblings:
            labelings = [(-1, *x) for x in itertools.product(range(scores.shape[2]), repeat=words)]
            pairs = zip(*itertools.product(self.parts[0].tolist(), labelings))
            self.parts = tuple(map(np.array, pairs))
        self._arcs = (self.parts[0][:, 1:], np.arange(1, words + 1))
        self._arcs += tuple(labels[:, 1:] for labels in self.parts[1:])
        if siblings:
            self._arcs += (np.array(list(map(_siblings, self.parts[0].tolist())), int),)
        self.scores = self.sums(scores)
        self.exists = self.scores.max() > -np.inf
        with np.errstate(invalid="ignore"):
            shifted = self.scores - self.scores.max()
        self.log_probs = shifted - np.log(np.exp(shifted).sum())
        self.log_z = self.scores.max() - self.log_probs.max() if self.exists else -np.inf
        self.probs = np.exp(self.log_probs) if self.exists else np.zeros(len(shifted))

    def sums(self, per_arc):
        return np.asarray(per_arc, float)[self._arcs].sum(axis=1)

    def mean(self, per_tree):
        return (self.probs * np.where(self.probs > 0, per_tree, 0)).sum()

    def by_arc(self, per_tree):
        total = np.zeros(self.shape)
        np.add.at(total, self._arcs, per_tree[:, None])
        return total + total.T if self.undirected else total

    def marginals(self):
        return self.by_arc(self.probs)

    def reduced(self, function, per_tree):
        """A ufunc over the trees that have each arc, starting from -inf."""
        result = np.full(self.shape, -np.inf)
        function.at(result, self._arcs, per_tree[:, None])
        return function(result, result.T) if self.undirected else result

    def covariance(self, per_tree):
        centred = np.where(self.probs > 0, per_tree, 0) - self.mean(per_tree)
        return self.by_arc(self.probs * centred)

    def index(self, *parts):
        """The position of each of these trees, whose padding is ignored."""
        nodes = self.shape[0]
        rows = np.concatenate([np.reshape(p, (-1, p.shape[-1]))[:, :nodes] for p in parts], axis=1)
        known = {
            row: i for i, row in enumerate(map(tuple, np.concatenate(self.parts, axis=1).tolist()))
        }
        return np.array([known[tuple(row)] for row in rows.tolist()], int)


def exact(scores, single_root):
    """log Z and the marginals by Koo et al.'s determinant, with enough digits that none cancel.

    A tree must exist that avoids every score below -1e8; those are taken as -inf.
    """
    scores, n = np.array(scores, float), len(scores) - 1
    live = (scores > -1e8) & ~np.eye(n + 1, dtype=bool) & (np.arange(n + 1) > 0)
    spread = np.ptp(scores[live])
    with mpmath.workprec(int(200 + 1.5 * spread * min(n, 8))):
        weight = mpmath.matrix(n + 1)
        for h, d in np.argwhere(live).tolist():
            weight[h, d] = mpmath.exp(mpmath.mpf(scores[h, d]) - scores[live[:, d], d].max())
        laplacian = -weight[1:, 1:]
        for d in range(n):
            laplacian[d, d] = mpmath.fsum(weight[int(single_root) :, d + 1])
        if single_root:
            laplacian[0, :] = weight[0, 1:]
        inverse, marginals = laplacian**-1, np.zeros_like(scores)
        for h, d in np.argwhere(live).tolist():
            own = 0 if single_root and d == 1 else inverse[d - 1, d - 1]
            if h == 0:
                derivative = inverse[d - 1, 0] if single_root else own
            else:
                derivative = own - (0 if single_root and h == 1 else inverse[d - 1, h - 1])
            marginals[h, d] = weight[h, d] * derivative
        shifts = mpmath.fsum(scores[live[:, d], d].max() for d in range(1, n + 1))
        return float(mpmath.log(mpmath.det(laplacian)) + shifts), marginals


def hard_cases(words=9, seed=0):
    """Yield (name, scores) that defeat a determinant. Each has a tree and is exact in float32."""
    rng = np.random.default_rng(seed)

    def case(name, change):
        scores, order = rng.normal(size=(words + 1, words + 1)), 1 + rng.permutation(words)
        change(scores, order)
        return name, scores.astype(np.float32).astype(float)

    def add(where, amount):
        def change(scores, order):
            scores[where(order)] += amount

        return change

    def sparse(mask):
        def change(scores, order):
            dropped = rng.random(scores.shape) < 0.7
            dropped[np.r_[0, order[:-1]], order] = False
            scores[dropped] = mask

        return change

    for sigma in (1, 30, 300):
        yield case(f"normal {sigma}", lambda s, _, by=sigma: np.multiply(s, by, out=s))
    for by in (-900, 60, 900):
        yield case(f"all {by:+}", add(lambda _: ..., by))
        yield case(f"one word {by:+}", add(lambda order: (slice(None), order[0]), by))
        yield case(f"root {by:+}", add(lambda _: 0, by))
    for gap in (8, 30, 90, 900):
        yield case(f"pair {gap}", add(lambda order: (order[:2], order[1::-1]), gap))
        yield case(f"ring {gap}", add(lambda order: (order, np.roll(order, 1)), gap))
        yield case(f"cliques {gap}", add(lambda o: np.equal.outer(*[np.r_[-1, o % 3]] * 2), gap))
        yield case(f"hub {gap}", add(lambda order: order[0], gap))
    for mask in (-np.inf, -1e9, float(np.finfo(np.float32).min)):
        yield case(f"sparse {mask:g}", sparse(mask))
        yield case(f"root only {mask:g}", add(lambda order: (slice(1, None), order[0]), mask))


def reported_cases():
    """Small inputs of the kinds that users report against other libraries, with exact answers."""
    cases = json.loads((Path(__file__).parent / "data/reported.json").read_text())
    for case in cases:
        case["scores"] = np.nan_to_num(np.array(case["scores"], float), nan=-np.inf)
    return cases


def random_graph(rng, shape):
    """Scores of a random sort: tame, peaked or tied, and perhaps masked."""
    scale = rng.choice([0, 1, 1, 5, 1000])
    scores = (
        np.round(16 * scale * rng.normal(size=shape)) / 16 if scale else rng.integers(-2, 3, shape)
    )
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.2, 0.5]), -np.inf, scores)


def fits(positions, probs):
    """Whether draws agree with their probabilities, by a chi-squared test at a level of 1e-6."""
    expected, counts = probs * len(positions), np.bincount(positions, minlength=len(probs))
    if counts[expected < 1e-7].any():
        return False
    rare = expected < 10
    expected = np.r_[expected[~rare], expected[rare].sum()]
    counts = np.r_[counts[~rare], counts[rare].sum()]
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 5)).sum()
    return mpmath.gammainc(max(len(counts) - 1, 1) / 2, statistic / 2, regularized=True) > 1e-6

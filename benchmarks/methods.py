"""Time every method of every dense class, as a multiple of that class's `marginals()`.

Each row is one library, batch, dtype and temperature. JAX is timed under `jit`.
"""

import argparse
import importlib
import itertools
import os
from functools import partial

import numpy as np
from timing import milliseconds, print_header, print_row, seconds
from workloads import FILE_FORMAT, sentences, workload

from spanning_tree import (
    DirectedTrees,
    LabeledTrees,
    ProjectiveTrees,
    SiblingTrees,
    UndirectedTrees,
)

os.environ["JAX_ENABLE_X64"] = "1"

LABELS = 20
FAMILIES = {
    "directed": partial(DirectedTrees, single_root=True),
    "projective": partial(ProjectiveTrees, single_root=True),
    "labeled": partial(LabeledTrees, single_root=True),
    "sibling": partial(SiblingTrees, single_root=True),
    "undirected": lambda scores, lengths: UndirectedTrees(scores, lengths=lengths + 1),
}
METHODS = {
    "marginals": lambda t, s, tree: t.marginals(),
    "log Z": lambda t, s, tree: t.log_partition(),
    "log-marginals": lambda t, s, tree: t.log_marginals(),
    "max-marginals": lambda t, s, tree: t.max_marginals(),
    "score": lambda t, s, tree: t.score(tree),
    "log_prob": lambda t, s, tree: t.log_prob(tree),
    "partial": lambda t, s, tree: t.log_prob(tree, partial=True),
    "entropy": lambda t, s, tree: t.entropy(),
    "Rényi 2": lambda t, s, tree: t.renyi_entropy(2),
    "count": lambda t, s, tree: t.log_count(),
    "cross": lambda t, s, tree: t.cross_entropy(t),
    "KL": lambda t, s, tree: t.kl_divergence(t),
    "mean": lambda t, s, tree: t.expectation(s),
    "cov": lambda t, s, tree: t.covariance(s),
    "given log Z": lambda t, s, tree: t.condition(tree).log_partition(),
    "argmax": lambda t, s, tree: t.argmax(),
    "mbr": lambda t, s, tree: t.mbr(),
    "top 10": lambda t, s, tree: t.top_k(10),
    "sample": lambda t, s, tree: t.sample(rng=0),
    "distinct 3": lambda t, s, tree: t.sample_without_replacement(3, rng=0),
    "relaxed": lambda t, s, tree: t.relaxed_sample(rng=0),
}


def times(family, library, scores, lengths):
    module = importlib.import_module({"jax": "jax.numpy"}.get(library, library))
    scores, lengths = module.asarray(scores), module.asarray(lengths)
    arguments = scores, lengths, family(scores, lengths=lengths).argmax()
    for method in METHODS.values():

        def call(scores, lengths, tree, method=method):
            return method(family(scores, lengths=lengths), scores, tree)

        timed = partial(call, *arguments)
        if library == "jax":
            jax = importlib.import_module("jax")
            timed = partial(
                lambda f, wait=jax.block_until_ready: wait(f(*arguments)), jax.jit(call)
            )
        timed()
        yield seconds(timed, budget=0.02)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", help=FILE_FORMAT)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--libraries", nargs="+", default=["numpy", "torch", "jax"])
    parser.add_argument("--batches", nargs="+", default=["1x17", "bucketed", "1x230"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--temperatures", nargs="+", type=float, default=[1, 0.01])
    options = parser.parse_args()
    matrices = sentences(options.scores)
    print_header("Family", "Library", "Batch", "dtype", "T", "marginals, ms", *list(METHODS)[1:])
    axes = (
        options.families,
        options.libraries,
        options.batches,
        options.dtypes,
        options.temperatures,
    )
    for family, library, batch, dtype, temperature in itertools.product(*axes):
        scores, lengths = workload(batch, matrices)
        if family in ("labeled", "sibling"):
            shape = *scores.shape, LABELS if family == "labeled" else scores.shape[-1]
            scores = scores[..., None] + np.random.default_rng(0).normal(size=shape)
        elif family == "undirected":
            scores = (scores + scores.mT) / 2
        unit, *rest = times(
            FAMILIES[family], library, (scores / temperature).astype(dtype), lengths
        )
        multiples = (f"{duration / unit:.1f}" for duration in rest)
        print_row(family, library, batch, dtype, f"{temperature:g}", milliseconds(unit), *multiples)


if __name__ == "__main__":
    main()

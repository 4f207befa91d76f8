"""Time every method of `SparseTrees`, and every command, as a multiple of its `marginals()`.

The commands run inside this process, so their times leave out Python's start-up.
"""

import contextlib
import itertools
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from networks import grid, rng, triangulation
from timing import milliseconds, print_header, print_row, seconds

from spanning_tree import SparseTrees, cli

METHODS = {
    "marginals": lambda t, tree: t.marginals(),
    "log Z": lambda t, tree: t.log_partition(),
    "log-marginals": lambda t, tree: t.log_marginals(),
    "score": lambda t, tree: t.score(tree),
    "log_prob": lambda t, tree: t.log_prob(tree),
    "entropy": lambda t, tree: t.entropy(),
    "Rényi 2": lambda t, tree: t.renyi_entropy(2),
    "count": lambda t, tree: t.log_count(),
    "cross": lambda t, tree: t.cross_entropy(t),
    "KL": lambda t, tree: t.kl_divergence(t),
    "mean": lambda t, tree: t.expectation(t.scores),
    "cov": lambda t, tree: t.covariance(t.scores),
    "given log Z": lambda t, tree: t.condition(required=tree[::2]).log_partition(),
    "argmax": lambda t, tree: t.argmax(),
    "mbr": lambda t, tree: t.mbr(),
    "top 10": lambda t, tree: t.top_k(10),
    "sample": lambda t, tree: t.sample(rng=0),
    "estimate 32": lambda t, tree: t.estimate_marginals(32, rng=0),
    "resistance or roots": lambda t, tree: (
        t.root_marginals() if t.directed else t.resistance(tree[:20].reshape(10, 2) % len(t.nodes))
    ),
}
COMMANDS = ["summary", "marginals", "best", "sample"]


def run_command(name, path, directed):
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        kind = "--directed" if directed else "--undirected"
        assert cli.main([name, str(path), kind, "--seed", "0"]) == 0


def times(edges, scores, directed, path):
    trees = partial(SparseTrees, edges, scores, directed=directed)
    np.savetxt(path, np.c_[edges, scores], "%d,%d,%g", header="source,target,score", comments="")
    tree = trees().argmax()
    calls = [lambda method=method: method(trees(), tree) for method in METHODS.values()]
    for call in [*calls, *(partial(run_command, name, path, directed) for name in COMMANDS)]:
        call()
        yield seconds(call)


def main():
    print_header("Graph", "T", "marginals, ms", *list(METHODS)[1:], *(f"`{c}`" for c in COMMANDS))
    cases = itertools.product([grid(7, 7), triangulation(20_000)], [False, True], [1, 0.01])
    with tempfile.TemporaryDirectory() as folder:
        for (name, edges), directed, temperature in cases:
            edges = np.r_[edges, edges[:, ::-1]] if directed else edges
            scores = rng.normal(size=len(edges)) / temperature
            unit, *rest = times(edges, scores, directed, Path(folder, "edges.csv"))
            multiples = (f"{duration / unit:.1f}" for duration in rest)
            print_row(name + ", directed" * directed, temperature, milliseconds(unit), *multiples)


if __name__ == "__main__":
    main()

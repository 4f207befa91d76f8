"""How time and peak memory grow at ten times the batch, the length and the number of trees."""

import tracemalloc
from functools import partial

import numpy as np
from networks import triangulation
from timing import milliseconds, print_header, print_row, seconds

from spanning_tree import DirectedTrees, ProjectiveTrees, SparseTrees
from spanning_tree.kernels.cpu.runtime.process import Process, settings

GRAPHS, WORDS, TREES = 32, 40, 10
METHODS = {
    "`marginals`": (DirectedTrees, lambda trees, k: trees.marginals()),
    "`covariance`": (DirectedTrees, lambda trees, k: trees.covariance(trees.scores)),
    "`argmax`": (DirectedTrees, lambda trees, k: trees.argmax()),
    "`top_k`": (DirectedTrees, lambda trees, k: trees.top_k(k)),
    "`sample`": (DirectedTrees, lambda trees, k: trees.sample(k, rng=0)),
    "`sample_without_replacement`": (
        DirectedTrees,
        lambda trees, k: trees.sample_without_replacement(k, rng=0),
    ),
    "Projective `marginals`": (ProjectiveTrees, lambda trees, k: trees.marginals()),
}


def time_and_memory(call):
    """Seconds, and the most bytes held."""
    call()
    settings[Process.spare_block] = 0  # A block that an earlier call kept would not be counted.
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds(call, budget=0.3), peak])


def measure(family, method, graphs, words, k, dtype=np.float32):
    scores = np.random.default_rng(0).standard_normal((graphs, words + 1, words + 1), dtype)
    return time_and_memory(lambda: method(family(scores, single_root=True), k))


def measure_sparse(nodes, components, batch):
    edges = triangulation(nodes)[1]
    edges = np.concatenate([edges + nodes * component for component in range(components)])
    scores = np.random.default_rng(0).normal(size=(batch, len(edges)))
    return time_and_memory(
        lambda: SparseTrees(edges, scores, directed=False, forest=True).marginals()
    )


def growth(measure, usual):
    base, usual = measure(*usual), np.array(usual)
    growths = (measure(*usual * (1 + 9 * axis)) / base for axis in np.eye(3, dtype=int))
    cells = (f"{time:.0f}, {memory:.0f}" for time, memory in growths)
    return milliseconds(base[0]), f"{base[1] / 1e6:.2f}", *cells


def main():
    print_header("Method", "ms", "MB", "10× graphs", "10× words", "10× k")
    for name, job in METHODS.items():
        print_row(name, *growth(partial(measure, *job), (GRAPHS, WORDS, TREES)))
    print_header("Sparse", "ms", "MB", "10× nodes", "10× components", "10× batch")
    print_row("`marginals`", *growth(measure_sparse, (10_000, 2, 2)))
    for name, (duration, peak) in {
        "5,000 words": measure(*METHODS["`marginals`"], 1, 5000, 1, np.float64),
        "a million planar nodes": measure_sparse(1_000_000, 1, 1),
    }.items():
        print(f"The marginals of {name} in float64: {duration:.1f} s and {peak / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()

"""What each command computes."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import SparseTrees
from ..kernels.cpu.runtime.capacity import require_memory
from .output import Column, Names, Results
from .progress import Progress
from .reading import Graph

_EDGES_PER_STEP = 2_000_000  # Of sampling, between updates of the progress bar.
_SAMPLES_PER_ESTIMATE = 100  # Fewer would make each part's standard error unreliable.
_BYTES_PER_ROW = 300
Edges = NDArray[np.int64]
Answer = tuple[Results, Edges | None]  # With the tree to pick out in a picture.


class Job(NamedTuple):
    trees: SparseTrees
    graph: Graph
    components: int
    options: argparse.Namespace
    progress: Progress

    @property
    def tree_size(self) -> int:
        return len(self.graph.names) - self.components

    def ends(self, edges: Edges | slice) -> Results:
        sources, targets = self.graph.edges[edges].T
        names = self.graph.names
        return {"source": Names(names, sources), "target": Names(names, targets)}

    def rows(self, edges: Edges) -> Results:
        """These edges as columns. `edge` counts the input's edges from 1, to tell twins apart."""
        columns, rows = self.ends(edges), self.graph.rows[edges]
        if values := self.graph.values:
            beyond = np.flatnonzero(np.isin(rows, list(values.exact))).tolist()
            exact = {place: values.exact[rows[place]] for place in beyond}
            columns[values.kind] = Column(values.numbers[rows], exact)
        return {**columns, "edge": Column(rows + 1)}

    def for_each_tree(self, figures: NDArray[np.generic]) -> Column:
        return Column(np.repeat(figures, self.tree_size))

    def batches(self, samples: int, least: int) -> Iterator[int]:
        step = max(_EDGES_PER_STEP // max(self.tree_size, 1), least)
        parts = self.progress.steps("Sampling", samples, step)
        return (part.stop - part.start for part in parts)


def summary(job: Job) -> Answer:
    trees, best = job.trees, job.trees.argmax()
    log_count = float(trees.log_count())
    is_countable = log_count < math.log(1e11)
    figures = {
        "nodes": len(job.graph.names),
        "edges": len(job.graph.edges),
        "trees": round(math.exp(log_count)) if is_countable else 0,
        "log_count": log_count,
        "log_partition": float(trees.log_partition()),
        "entropy": float(trees.entropy()),
        "best_score": float(trees.score(best)),
        "best_log_probability": float(trees.log_prob(best)),
        "components": job.components,
    }
    results: Results = {title: Column(np.array([figure])) for title, figure in figures.items()}
    if not is_countable:
        results["trees"] = Column(np.array([0]), {0: None})
    return results, best


def marginals(job: Job) -> Answer:
    figures = _estimates(job) if job.options.samples else _exact(job)
    return {**job.ends(slice(None)), **figures}, None


def _exact(job: Job) -> dict[str, Column]:
    try:
        if job.options.log:
            return {"log_probability": Column(job.trees.log_marginals())}
        return {"probability": Column(job.trees.marginals())}
    except MemoryError as error:
        raise MemoryError(f"{error} Or estimate the marginals with --samples N.") from None


def _estimates(job: Job) -> dict[str, Column]:
    """The mean of independent estimates, which are made in parts to show progress."""
    samples, rng = job.options.samples, np.random.default_rng(job.options.seed)
    total, variance = np.zeros((2, len(job.graph.edges)))
    for count in job.batches(samples, _SAMPLES_PER_ESTIMATE):
        estimates, errors = job.trees.estimate_marginals(count, rng=rng)
        total += count * estimates
        variance += (count * errors) ** 2
    return {
        "probability": Column(total / samples),
        "standard_error": Column(np.sqrt(variance) / samples),
    }


def best(job: Job) -> Answer:
    tree = job.trees.argmax()  # If there is none, this says which nodes are at fault.
    if job.options.k is None:
        return job.rows(tree), tree
    require_memory(_BYTES_PER_ROW * job.options.k * job.tree_size)
    job.progress.stage("Ranking")
    trees, scores = job.trees.top_k(job.options.k)
    trees, scores = trees[scores > -np.inf], scores[scores > -np.inf]
    ranks = job.for_each_tree(np.arange(len(trees)) + 1)
    rows = job.rows(trees.ravel())
    return {"rank": ranks, "tree_score": job.for_each_tree(scores), **rows}, trees[0]


def sample(job: Job) -> Answer:
    count, rng = job.options.count, np.random.default_rng(job.options.seed)
    require_memory(_BYTES_PER_ROW * count * max(job.tree_size, 1))
    trees = np.concatenate([job.trees.sample(size, rng=rng) for size in job.batches(count, 2)])
    return {"sample": job.for_each_tree(np.arange(count) + 1), **job.rows(trees.ravel())}, trees[0]


COMMANDS = {command.__name__: command for command in (summary, marginals, best, sample)}

"""The labeled requests that need of each arc only a few numbers, and not all its labels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..families import FAMILIES
from ..operations import Request
from . import forms, label_sums, label_trees
from .job import Array, Job, Library

# The rule for each operation's elementary requests, and the most directions that it takes.
_RULES: dict[str, tuple[forms.Rule, int]] = {
    "log_partition": (label_sums.log_partition, 2),
    "log_prob": (partial(label_sums.given_trees, has_log_z=True), 2),
    "score": (partial(label_sums.given_trees, has_log_z=False), 2),
    "normaliser": (label_sums.log_partition, 0),
    "entropy": (label_sums.entropy, 0),
    "likelihood": (partial(label_sums.likelihood, less_own=False), 0),
    "likelihood_ratio": (partial(label_sums.likelihood, less_own=True), 0),
    "log_marginals": (label_sums.log_marginals, 0),
    "max_marginals": (label_sums.max_marginals, 0),
    "tempered": (label_sums.tempered, 0),
    "best_tree": (label_trees.best_tree, 0),
    "top_k": (label_trees.top_k, 0),
    "sample": (label_trees.sample, 0),
}
_MOST_DIRECTIONS = {operation: most for operation, (_, most) in _RULES.items()}


def elementary(job: Job) -> Sequence[Array]:
    return _RULES[job.request.operation][0](job)


def run_reduced(library: Library, request: Request, arrays: Sequence[Array]) -> Sequence[Array]:
    """Have the library run a request, with any labels reduced first if they can be."""
    if FAMILIES[request.family].summed and forms.is_within(request, _MOST_DIRECTIONS):
        return forms.answer(library, elementary, request, arrays)
    return library.run(request, arrays)

"""Labeled trees from heads that are found without the labels."""

from __future__ import annotations

import math

from .. import roles
from .arcs import Arcs
from .job import Array, Job


def _labels(job: Job, heads: Array, labels: Array) -> Array:
    return job.xp.where(heads < 0, -1, job.xp.astype(labels, heads.dtype))


def _best_labels(job: Job, heads: Array) -> Array:
    return job.at(job.xp.argmax(job.scores, axis=-1), heads)


def best_tree(job: Job) -> list[Array]:
    arcs = Arcs(job)
    heads, status = arcs.run(scores=arcs.tops)
    return [heads, _labels(job, heads, _best_labels(job, heads)), status]


def top_k(job: Job) -> list[Array]:
    """The k best trees use only each arc's k best labels."""
    xp = job.xp
    scores = xp.where(xp.isnan(job.scores), math.inf, job.scores)  # A bad score must be kept.
    kept = xp.argsort(scores, axis=-1, descending=True, stable=True)[..., : job.request.tree_count]
    heads, ranks, status = job.run(xp.take_along_axis(scores, kept, axis=-1))
    return [heads, _labels(job, heads, job.at(kept, heads, ranks)), status]


def _drawn_labels(job: Job, shares: Array, heads: Array, fractions: Array) -> Array:
    """Bisect each arc's running sums, which takes no memory for each label of each sample."""
    xp, count = job.xp, shares.shape[-1]
    sums = xp.cumulative_sum(shares, axis=-1)
    targets, labels = fractions * job.at(sums[..., -1], heads), xp.zeros_like(heads)
    for bit in reversed(range((count - 1).bit_length())):
        further = labels + 2**bit
        is_passed = (further < count) & (job.at(sums, heads, further - 1) <= targets)
        labels = xp.where(is_passed, further, labels)
    # A parallel running sum can rise by a rounding at a label that is forbidden.
    return xp.where(job.at(shares, heads, labels) > 0, labels, _best_labels(job, heads))


def sample(job: Job) -> list[Array]:
    arcs, seeds = Arcs(job), job.arrays[roles.SEEDS]
    heads, status = arcs.run(seeds)
    noise = job.request._replace(operation="uniform", family="directed", structure="")
    fractions = job.library.run(noise, (job.xp.astype(heads, job.scores.dtype), seeds))[0]
    return [heads, _labels(job, heads, _drawn_labels(job, arcs.shares, heads, fractions)), status]

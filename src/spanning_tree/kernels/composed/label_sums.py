"""Sums over labeled trees from those over their arcs, by the chain rule.

A labeled arc's marginal is its share times the arc's. Along a direction x, an arc's log-weight
moves by the mean of x over its labels, and a label's log-share by its *deviation* from that mean.
"""

from __future__ import annotations

import math
from typing import Any

from .. import roles
from .arcs import Arcs
from .job import Array, Job


def _of_log_z(arcs: Arcs, *directions: Array) -> Array:
    """The arcs' marginals, differentiated along some directions."""
    padded, count = map(arcs.padded, directions), len(directions)
    return arcs.run(*padded, operation="log_partition", form="gradient", directions=count)[0]


def _mean_and_deviations(job: Job, arcs: Arcs, chances: Array, x: Array) -> tuple[Array, Array]:
    xp = job.xp
    # A part adds nothing, whatever its x, if its marginal is 0 in this dtype.
    counts = (chances > xp.finfo(x.dtype).smallest_normal) | (chances > 0) & xp.isfinite(x)
    # Each word's own mean goes first, so that an offset costs nothing.
    offsets = xp.sum(xp.where(counts, chances * x, 0.0), axis=(-3, -1), keepdims=True)
    x = xp.where(counts, x - offsets, 0.0)
    mean = arcs.mean(x)
    return mean, xp.where(counts, x - mean[..., None], 0.0)


def _covariance(job: Job, arcs: Arcs, chances: Array, x: Array) -> Array:
    mean, deviations = _mean_and_deviations(job, arcs, chances, x)
    return arcs.spread(_of_log_z(arcs, mean)) + chances * deviations


def _covariance_along(job: Job, arcs: Arcs, chances: Array, x: Array, y: Array) -> Array:
    (x, off_x), (y, off_y) = (_mean_and_deviations(job, arcs, chances, each) for each in (x, y))
    within = arcs.mean(off_x * off_y)
    return (
        arcs.spread(_of_log_z(arcs, x, y) + _of_log_z(arcs, within))
        + arcs.spread(_of_log_z(arcs, y)) * off_x
        + arcs.spread(_of_log_z(arcs, x)) * off_y
        + chances * (off_x * off_y - within[..., None])
    )


def log_partition(job: Job) -> list[Array]:
    arcs = Arcs(job)
    if job.directions:
        formula: Any = _covariance if len(job.directions) == 1 else _covariance_along
        return [formula(job, arcs, arcs.spread(_of_log_z(arcs)), *job.directions)]
    results = arcs.run()
    return results if job.request.form == "value" else [*results[:-1], arcs.spread(results[-1])]


def _plus_mean(job: Job, arcs: Arcs, results: list[Array], terms: Array) -> list[Array]:
    """Add the mean of a term for each label, whose own derivative averages to 0 within an arc."""
    terms, chances = job.xp.where(job.xp.isfinite(terms), terms, 0.0), arcs.spread(_of_log_z(arcs))
    if job.request.form != "gradient":
        results[0] = results[0] + job.total(chances * terms)
    if job.request.form != "value":
        results[-1] = arcs.spread(results[-1]) + _covariance(job, arcs, chances, terms)
    return results


def entropy(job: Job) -> list[Array]:
    arcs = Arcs(job)
    return _plus_mean(job, arcs, arcs.run(), -arcs.log_shares)


def _is_possible(job: Job, arcs: Arcs) -> Array:
    """Whether each part is in some tree, however unlikely."""
    logs = arcs.run(scores=job.support(arcs.tops), operation="log_marginals", form="value")[0]
    return (logs > -math.inf)[..., None] & (job.scores > -math.inf)


def likelihood(job: Job, less_own: bool) -> list[Array]:
    xp, arcs, other = job.xp, Arcs(job), Arcs(job, roles.OTHER)
    terms = other.log_shares - arcs.log_shares if less_own else other.log_shares
    results = _plus_mean(job, arcs, arcs.run(other.summed, job.arrays[roles.OTHER_SUMMARY]), terms)
    if job.request.form != "gradient":
        leaves = job.total(_is_possible(job, arcs) & (job.arrays[roles.OTHER] == -math.inf)) > 0
        results[0] = xp.where(leaves, results[0] - math.inf, results[0].clip(max=0))
    return results


def log_marginals(job: Job) -> list[Array]:
    arcs = Arcs(job)
    if job.request.form == "value":
        return [arcs.run()[0][..., None] + arcs.log_shares]
    weights = job.xp.where(_is_possible(job, arcs), job.arrays[roles.COTANGENT], 0.0)
    by_arc = job.xp.sum(weights, axis=-1)
    return [arcs.spread(arcs.run(arcs.padded(by_arc))[0]) + (weights - arcs.spread(by_arc))]


def max_marginals(job: Job) -> list[Array]:
    arcs = Arcs(job)
    return [arcs.run(scores=arcs.tops)[0][..., None] + arcs.leads]


def tempered(job: Job) -> list[Array]:
    xp, arcs, factor = job.xp, Arcs(job), job.arrays[roles.FACTOR]
    tops = arcs.run(factor, scores=arcs.tops)[0][..., None]
    scores = (tops + arcs.leads * job.like(factor, tops)).clip(min=xp.finfo(tops.dtype).min)
    return [xp.where(xp.isfinite(tops), xp.where(job.scores == -math.inf, -math.inf, scores), tops)]


def _heads_alone(job: Job) -> Array:
    """The given heads, made malformed where their labels are, and a loop where one is forbidden."""
    xp, (heads, labels) = job.xp, job.given(roles.GIVEN_TREE, roles.GIVEN_LABELS)
    is_wrong = (labels < -1) | (labels >= job.scores.shape[-1]) | ((labels == -1) != (heads == -1))
    is_arc = (heads >= 0) & (heads <= job.last_word(heads))
    is_forbidden = is_arc & (job.at(job.scores, heads, labels) == -math.inf)
    return xp.where(is_wrong, -2, xp.where(is_forbidden, job.node_numbers(), heads))


def _given_parts(job: Job, arcs: Arcs, heads: Array) -> Array:
    """For each part, the summed cotangents of the possible trees that have it."""
    xp, shape = job.xp, job.scores.shape
    zeros = arcs.run(heads, scores=job.support(arcs.tops), operation="score", form="value")[0]
    weights = xp.where(zeros == 0, job.arrays.get(roles.COTANGENT, xp.ones_like(zeros)), 0.0)
    weights = job.by_item(xp.where(job.is_word(heads), weights[..., None], 0.0))
    index = job.flat_index(shape, heads, job.arrays[roles.GIVEN_LABELS])
    return xp.reshape(job.library.sum_by_index(index, weights, math.prod(shape[-3:])), shape)


def given_trees(job: Job, has_log_z: bool) -> list[Array]:
    xp, arcs, heads = job.xp, Arcs(job), _heads_alone(job)
    scores = None if has_log_z else job.support(arcs.tops)
    results = arcs.run(heads, *job.given(roles.COTANGENT), scores=scores)
    if job.request.results[0] is roles.VALUE:
        rest = job.over_trees(arcs.log_shares if has_log_z else job.scores)
        results[0] = results[0] + xp.where(xp.isfinite(results[0]), rest, 0.0)
    if job.request.form != "value":
        parts = _given_parts(job, arcs, heads)
        # Of the arcs' gradient only that of log Z is shared out, and any NaN.
        of_log_z = results[-1] - xp.sum(parts, axis=-1) if has_log_z else 0 * results[-1]
        results[-1] = arcs.spread(of_log_z) + parts
    return results

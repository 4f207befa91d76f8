"""Every form of a request from the elementary ones, which are all that a route has to supply.

Where the result is one number for each graph, those are the value, the gradient, and both at once.
Only the gradient can have directions. Where trees are given they are all four forms, but with no
direction, since a tree's score is linear and the rest is log Z.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .. import roles
from ..operations import OPERATIONS, Request
from .job import Array, Job, Library

Rule = Callable[[Job], Sequence[Array]]


def _is_number(request: Request) -> bool:
    return OPERATIONS[request.operation].results[0] is roles.VALUE


def is_within(request: Request, most_directions: Mapping[str, int]) -> bool:
    """Whether elementary requests suffice, if they go up to these many directions."""
    is_product = _is_number(request) and request.form == "value" and request.directions > 0
    return request.directions - is_product <= most_directions.get(request.operation, -1)


def answer(library: Library, rule: Rule, request: Request, arrays: Sequence[Array]) -> list[Array]:
    """Answer a request, given a rule for elementary ones, whose own requests go to the library."""
    again = library._replace(run=lambda *other: answer(library, rule, *other))
    job = Job(again, request, arrays)
    if roles.GIVEN_TREE in job.arrays:
        if request.directions:
            return [_trees_along(job) if request.form == "value" else _trees_gradient_along(job)]
    elif _is_number(request) and request.form == "pullback":
        return [_pullback(job)]
    elif _is_number(request) and request.form == "value" and request.directions:
        return [_along_last_direction(job)]
    return list(rule(Job(library, request, arrays)))


def _gradient(job: Job, directions: Sequence[Array]) -> Array:
    own = job.given(*OPERATIONS[job.request.operation].inputs)
    return job.run(job.scores, *own, *directions, form="gradient", directions=len(directions))[0]


def _pullback(job: Job) -> Array:
    gradient = _gradient(job, job.directions)
    return job.times(gradient, job.like(job.arrays[roles.COTANGENT], gradient))


def _along_last_direction(job: Job) -> Array:
    return job.total(job.times(_gradient(job, job.directions[:-1]), job.directions[-1]))


def _scored_as_zero(job: Job, form: str) -> Array:
    """The trees' scores, or their gradient, under scores that keep only what is wrong with them."""
    more = job.given(roles.GIVEN_TREE, roles.GIVEN_LABELS)
    more += job.given(roles.COTANGENT) if form == "pullback" else []
    return job.run(job.support(job.scores), *more, operation="score", form=form, directions=0)[0]


def _counts(job: Job) -> Array:
    """1 for each given tree, or 0 if it is impossible, or NaN if it is malformed."""
    return job.xp.exp(_scored_as_zero(job, "value"))


def _of_log_z(job: Job, form: str) -> Array:
    return job.run(job.scores, *job.directions, operation="log_partition", form=form)[0]


def _trees_along(job: Job) -> Array:
    counts = _counts(job)
    slopes = job.over_trees(job.directions[0]) if len(job.directions) == 1 else 0.0
    if job.request.operation == "log_prob":
        slopes = slopes - job.like(_of_log_z(job, "value"), counts)
    return job.times(counts, slopes)


def _trees_gradient_along(job: Job) -> Array:
    faults = 0 * _scored_as_zero(job, job.request.form)  # NaN wherever the gradient itself has it.
    if job.request.operation == "score":
        return faults
    weights = job.by_item(job.times(_counts(job), job.arrays.get(roles.COTANGENT, 1.0)))
    return faults - job.times(
        _of_log_z(job, "gradient"), job.like(job.xp.sum(weights, axis=1), faults)
    )

"""Labeled scores reduced to what a graph's arcs need of them.

An arc's weight is the sum of its labels' weights. Its log is kept as the arc's *top*, the best of
its labels' scores, plus a *rest* of at most the log of their number. Added up in one float, the
rest would be rounded away beside an offset or a mask. The families of summed labels take the two
side by side, as scores of shape `(..., n+1, 2 (n+1))`. In their other arrays only the first half
counts.

Given its arc, a label is chosen by its *share* of that weight, whatever the rest of the tree.
"""

from __future__ import annotations

import math
from typing import Any

from .. import roles
from ..caching import cached_property
from ..families import FAMILIES
from .job import Array, Job


class Arcs:
    """An arc with a bad score has a bad top. Only those with a finite top have any shares."""

    def __init__(self, job: Job, role: roles.Role = roles.SCORES) -> None:
        self._job, self._xp, self._scores = job, job.xp, job.arrays[role]
        self.tops = self._xp.max(self._scores, axis=-1)

    @cached_property
    def leads(self) -> Array:
        """Each label's score less the top."""
        tops = self.tops[..., None]
        return self._xp.where(self._xp.isfinite(tops), self._scores - tops, -math.inf)

    @cached_property
    def _weights(self) -> Array:
        return self._xp.exp(self.leads)

    @cached_property
    def _sums(self) -> Array:
        return self._xp.sum(self._weights, axis=-1, keepdims=True).clip(min=1)

    @cached_property
    def shares(self) -> Array:
        return self._weights / self._sums

    @cached_property
    def log_shares(self) -> Array:
        return self.leads - self._xp.log(self._sums)

    @cached_property
    def summed(self) -> Array:
        return self._xp.concat([self.tops, self._xp.log(self._sums)[..., 0]], axis=-1)

    def padded(self, per_arc: Array) -> Array:
        """One number for each arc, in the shape of `summed`. As scores, they have no rest."""
        return self._xp.concat([per_arc, self._xp.zeros_like(per_arc)], axis=-1)

    def mean(self, per_label: Array) -> Array:
        return self._xp.sum(self.shares * per_label, axis=-1)

    def spread(self, per_arc: Array) -> Array:
        return self.shares * per_arc[..., None]

    def run(self, *more: Array, scores: Array | None = None, **changes: Any) -> list[Array]:
        """Run the job's request, with some fields changed, on `summed` or on `padded` scores."""
        job, whole = self._job, self.summed if scores is None else self.padded(scores)
        changes["family"] = FAMILIES[job.request.family].summed
        listed = zip(job.request._replace(**changes).results, job.run(whole, *more, **changes))
        return [
            array[..., : job.nodes] if role is roles.PER_PART else array for role, array in listed
        ]

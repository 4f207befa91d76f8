"""The choice among the samplers of a sparse graph, and estimates from their samples.

A walk gives way to an elimination once it has cost about as much. `kernels.cpu.trees.walk` says
why that brings no bias.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...backends.interface import Array
from ...kernels.status import FOUND, TOO_SLOW

if TYPE_CHECKING:
    from .calls import EdgeTrees

LEAST_PATIENCE = 60  # Steps for each node.
_MULTIPLY_ADDS_IN_A_STEP = 200
_MOST_STEPS = 3e9  # Where no elimination would fit.
_SAMPLES_AT_ONCE, _EDGES_AT_ONCE = 32, 1 << 22  # Whichever is more.


def _sample(trees: EdgeTrees[Any], seeds: Array, count: int, patience: float | None) -> Any:
    """By a walk, or with no `patience` by elimination."""
    if patience is None:
        return trees._call("sample", seeds, tree_count=count)
    backend, dtype = trees._backend, trees._scores.dtype
    factors = backend.xp.full(
        trees.batch_shape, patience, dtype=dtype, device=backend.device_of(seeds)
    )
    return trees._call("walk", seeds, factors, tree_count=count)


def _later_patiences(trees: EdgeTrees[Any], count: int) -> Iterator[float | None]:
    skeleton = trees._graph.skeleton
    steps = skeleton.forecast.multiply_adds / _MULTIPLY_ADDS_IN_A_STEP / count
    patience = (steps if skeleton.fits else _MOST_STEPS) / trees._graph.nodes
    if patience > 3 * LEAST_PATIENCE + 1:
        yield patience
    if skeleton.fits:
        yield None


def draw(trees: EdgeTrees[Any], seeds: Array, count: int) -> tuple[Array, Array]:
    """Samples and their statuses. Where those cannot be seen, every sampler is called."""
    backend, xp = trees._backend, trees._backend.xp

    def is_done(statuses: Array) -> bool:
        seen = backend.values(statuses, wait=True)
        return seen is not None and TOO_SLOW not in seen

    samples, statuses = _sample(trees, seeds, count, LEAST_PATIENCE)
    if not is_done(statuses) and not trees._surely_has_trees():
        found = trees._call("best_tree")[1]  # A walk cannot tell that there is no tree.
        statuses = xp.where(xp.any(found != FOUND, axis=-1, keepdims=True), found, statuses)
    for patience in () if is_done(statuses) else _later_patiences(trees, count):
        is_slow = xp.any(statuses == TOO_SLOW, axis=-1, keepdims=True)
        pending = trees._with_scores(xp.where(is_slow, trees._scores, math.nan))  # NaN is no work.
        again = _sample(pending, seeds, count, patience)
        samples = xp.where(is_slow[..., None], again[0], samples)
        statuses = xp.where(is_slow, again[1], statuses)
        if is_done(statuses):
            break
    return samples, statuses


def estimate(trees: EdgeTrees[Any], seeds: Array, samples: int) -> tuple[Array, Array]:
    """The marginals and their standard errors. Parts are pooled as by Chan, Golub and LeVeque."""
    xp, mean, spread = trees._backend.xp, 0.0, 0.0
    nodes = math.prod(trees.batch_shape) * trees._graph.nodes
    step = max(_EDGES_AT_ONCE // (nodes + 1), _SAMPLES_AT_ONCE)
    for turn, done in enumerate(range(0, samples, step)):
        count = min(step, samples - done)
        own_seeds = [seeds[..., :1], seeds[..., 1:2] ^ turn, seeds[..., 2:]]
        drawn, statuses = draw(trees, xp.concat(own_seeds, axis=-1), count)
        trees._require_trees(statuses, True)
        own_mean, variance = trees._call("estimates", drawn)
        shift, share = own_mean - mean, count / (done + count)
        mean = mean + shift * share
        spread = spread + count * variance + shift**2 * (done * share)
    estimates = trees._from_parts(mean).clip(0, 1)
    unseen = estimates * (1 - estimates) * (4 / samples)  # For events too rare to have come up.
    return estimates, xp.sqrt((trees._from_parts(spread) / max(samples - 1, 1) + unseen) / samples)

"""Triton kernels for sums over non-projective trees, on CUDA tensors that stay on their device.

`requests` says what they serve, and `self_check` whether they work here. Neither imports Triton.
A call is at most four launches, and the host never looks at a value between them:

    reading    scores of any dtype and strides become each graph's `record`, with labels summed
    solver     `halving` in plain float64, on every graph
    solver     the same in wide numbers, on the graphs that the first could not vouch for
    writing    the results, in the dtype of the scores
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..ranges import Floor

# A graph is worked on in rows of one of these many words. Each width is compiled when first needed.
WIDTHS = (32, 64, 128, 256)
MOST_WORDS = WIDTHS[-1]

MARGINALS, LOG_MARGINALS, ENTROPY = range(3)  # What the solver is to find, beside log Z.


class Problem(NamedTuple):
    goal: int
    floor: Floor
    order: int = 0  # 1 for a gradient through the goal, and 2 for its derivative along `moves`.
    seeds: Any = None  # For each arc: a direction for marginals, or a cotangent for their logs.
    moves: Any = None


def width_for(words: int) -> int:
    return next(width for width in WIDTHS if words <= width)

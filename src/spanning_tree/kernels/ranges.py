"""When plain floats are trusted, and what is done about gaps too wide for any number type.

This is the policy of every kernel on every device. docs/accuracy.md gives the reasons.

A graph is computed in the cheapest number type first. Each solver reports its *exposure*: a bound
on how many times its own size a number lost to underflow can change any probability. If the least
normal float times the exposure exceeds the operation's floor, the next number type is tried. The
last has a separate exponent, and cannot underflow.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

LEAST = {name: float(np.finfo(name).tiny) for name in ("float32", "float64")}
LOWEST = {name: float(np.finfo(name).min) for name in LEAST}
ROUNDING = {name: float(np.finfo(name).eps) for name in LEAST}


class Floor(NamedTuple):
    """The error that underflow may put into a probability, by the dtype of the result."""

    float32: float
    float64: float


ABSOLUTE = Floor(1e-10, 1e-20)  # For log Z and its gradient.
AVERAGED = Floor(1e-30, 1e-30)  # For means of scores. It also keeps wide gaps out of float32.
RELATIVE = Floor(1e-30, 1e-280)  # For marginals.
LOG_ERROR = {"float32": 1e-6, "float64": 1e-12}  # What underflow may add to a log-marginal.
MOST_SCALE = {"float32": 1e30, "float64": 1e300}  # Seeds are divided by no more than this.

# Rounding builds up along chains of likely arcs, so sums that should be 1 are checked too.
DRIFT = {"float32": 4e-6, "float64": 1e-9}
MOST_FLOAT32_NODES = 4096

# Past this gap, the best tree has masks in it, and they are narrowed so that they cost no digits.
WIDE_GAP = 1e4
WIDEST_GAP = 1e14  # The exponents of wide numbers add exactly up to here.
MOST_MASKS_ON_A_PART = 8


def mask_room(arcs: Any, tame: Any) -> Any:
    """A mask that outweighs all else in a tree of `arcs` arcs whose scores are within ±`tame`.

    It leaves room for the number of trees, and for probabilities to underflow float64.
    """
    return 4 * (arcs * (tame + 16) + 400)

"""The arrays that kernels take and give. Each has the batch axes first, unless it is shared."""

from __future__ import annotations

from typing import Literal, NamedTuple

Axes = Literal["parts", "values", "summary", "components", "tree", "trees", "keys", ""]


class Role(NamedTuple):
    name: str
    axes: Axes = ""  # Of a result: what follows the batch axes. See `Request.result_shapes`.
    element: Literal["float", "index", "status"] = "float"
    is_shared: bool = False


SCORES = Role("scores")
LENGTHS = Role("lengths", element="index")
GRAPH = Role("graph", element="index", is_shared=True)  # A sparse graph's edges, sorted.
PLAN = Role("plan", element="index", is_shared=True)  # The order and shape of its elimination.
GIVEN_TREE = Role("given tree", element="index")  # One for each graph, or an axis of them.
GIVEN_LABELS = Role("given labels", element="index")
OTHER, OTHER_SUMMARY = Role("other scores"), Role("other summary")
SEEDS = Role("seeds", element="index")
FACTOR = Role("factor")
COTANGENT = Role("cotangent")  # Shaped like the result whose gradient is wanted.
DIRECTIONS = tuple(Role(f"direction {i}") for i in range(6))

VALUE = Role("value", "values")
PER_PART, VARIANCE = Role("per part", "parts"), Role("variance", "parts")
SUMMARY = Role("summary", "summary")  # The centred log Z in two floats, and the gap it crosses.
BEST_TREE, BEST_LABELS = Role("tree", "tree", "index"), Role("labels", "tree", "index")
TREES, LABELS = Role("tree", "trees", "index"), Role("labels", "trees", "index")
KEYS = Role("keys", "keys")  # The log of the time at which each distinct sample came.
STATUS = Role("status", "components", "status")

NAMES = tuple(
    {role.name: None for role in [*globals().values(), *DIRECTIONS] if type(role) is Role}
)

"""Required and forbidden edges, as changes that leave every edge its number."""

from __future__ import annotations

import numpy as np

from ...backends.interface import Array
from ...kernels.cpu.analysis.connection import connect
from ...kernels.cpu.analysis.skeleton import Skeleton
from ..no_tree import NoTreeError
from .edge_list import EdgeList


def conditioned(graph: EdgeList, required: Array, forbidden: Array) -> EdgeList:
    skeleton, earlier = graph.skeleton, graph.required
    added = np.setdiff1d(graph.kept_rows[required], earlier)
    required, ends = np.union1d(earlier, added), skeleton.ends
    ruled_out = np.zeros(len(ends), np.bool_) if graph.ruled_out is None else graph.ruled_out.copy()
    ruled_out[forbidden] = True
    is_rooted_into = graph.roots is not None and np.isin(ends[added, 1], graph.roots).any()
    if is_rooted_into or not connect(ends[added], graph.nodes)[1].all():
        if not graph.tree_size:
            raise NoTreeError("A required edge is a loop, and so is in no tree.")
        ruled_out[:] = True
    elif graph.directed:
        rivals = np.bincount(ends[required, 1], minlength=graph.nodes)[ends[:, 1]]
        rivals[required] -= 1
        ruled_out |= rivals > 0
    elif len(added):
        ends, closes_cycle = _contracted(ends, added, graph.nodes)
        ruled_out |= closes_cycle
        skeleton = Skeleton(ends, skeleton.components, skeleton.roots, False, 0)
    if graph.mirrors is not None:
        ruled_out[graph.kept_rows[forbidden]] = True
        ruled_out = ruled_out[graph.kept_rows]
    return graph.changed(required=required, ruled_out=ruled_out, skeleton=skeleton)


def _contracted(ends: Array, required: Array, nodes: int) -> tuple[Array, Array]:
    """Make one node of each group that the edges join, and hang its others from it by those edges.

    An edge within a group is laid beside one of them, not made a loop. KL needs the kernels to read
    the same edges with and without a condition.
    """
    groups = connect(ends[required], nodes)[0]
    leaders = np.unique(groups, return_index=True)[1][groups]
    followers = np.flatnonzero(leaders != np.arange(nodes))
    followers = followers[np.argsort(leaders[followers], kind="stable")]
    moved, some_follower = leaders[ends], np.arange(nodes)
    some_follower[leaders[followers]] = followers
    closes_cycle = (moved[:, 0] == moved[:, 1]) & (ends[:, 0] != ends[:, 1])
    moved[closes_cycle, 1] = some_follower[moved[closes_cycle, 0]]
    moved[required[np.argsort(moved[required, 0], kind="stable")], 1] = followers
    closes_cycle[required] = False
    return moved, closes_cycle

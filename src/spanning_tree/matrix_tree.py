"""The classic interface of Tim Vieira's reference implementation, over `DirectedTrees`."""

from __future__ import annotations

from typing import Any

from .backends import backend_of
from .backends.interface import Array
from .distributions import arguments
from .distributions.directed import DirectedTrees


def matrix_tree_theorem(A: Any, r: Any) -> tuple[Array, Array, Array]:
    """log Z, the root marginals and the arc marginals of the trees with one root child.

    `A[h, m]`, n by n, scores the arc from word h to word m; its diagonal is ignored. `r[m]` scores
    word m as the root's child. Both may have the same leading batch axes.

    >>> log_z, root, arcs = matrix_tree_theorem(np.zeros((2, 2)), np.log([3, 1]))
    >>> root
    array([0.75, 0.25])
    """
    backend = backend_of(A)
    xp, arcs = backend.xp, arguments.real_array(backend, "A", A)
    root = arguments.real_array(backend, "r", r, arcs)
    if root.ndim == 0 or tuple(arcs.shape) != (*root.shape, root.shape[-1]):
        raise ValueError(
            f"A has shape {tuple(arcs.shape)} and r has shape {tuple(root.shape)}, "
            "but they must have shapes (n, n) and (n,)."
        )
    into_words = xp.concat([root[..., None, :], arcs], axis=-2)
    scores = xp.concat([xp.sum(into_words[..., :0], axis=-1, keepdims=True), into_words], axis=-1)
    trees = DirectedTrees(scores, single_root=True)
    marginals = trees.marginals()
    return trees.log_partition(), marginals[..., 0, 1:], marginals[..., 1:, 1:]

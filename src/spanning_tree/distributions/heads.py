"""Trees as arrays of heads: `heads[..., d]` is the head of word d, and node 0 is the root."""

from __future__ import annotations

from typing import Any

from ..backends import Backend, backend_of
from ..backends.interface import Array
from ..kernels.operations import Request
from . import arguments
from .annotations import ArrayT, Integers, Lists, Scores


def node_numbers(backend: Backend, nodes: int, like: Array) -> Array:
    return backend.xp.arange(nodes, device=backend.device_of(like))


def is_word(backend: Backend, lengths: Array, nodes: int) -> Array:
    """For each graph and node, whether it is a word: not the root and not padding."""
    node = node_numbers(backend, nodes, lengths)
    return (node > 0) & (node <= lengths[..., None])


def adjacency(backend: Backend, heads: Array) -> Array:
    """Booleans of shape `(..., n+1, n+1)` that are true at `[heads[d], d]`."""
    return heads[..., None, :] == node_numbers(backend, heads.shape[-1], heads)[:, None]


def _checked(heads: Any, lengths: Any) -> tuple[Backend, Array, Array]:
    arguments.refuse_labeled(heads)
    backend = backend_of(heads)
    heads, xp = arguments.index_array(backend, "heads", heads, None), backend.xp
    if heads.ndim == 0 or heads.shape[-1] == 0:
        raise ValueError(
            f"heads has shape {tuple(heads.shape)}, but must have shape (..., n+1), "
            "with slot 0 for the root."
        )
    most = heads.shape[-1] - 1
    lengths = arguments.checked_lengths(
        backend, most if lengths is None else lengths, heads, most, "words"
    )
    batch = arguments.broadcast_shape("lengths", lengths.shape, heads.shape[:-1])
    return backend, xp.broadcast_to(heads, (*batch, most + 1)), xp.broadcast_to(lengths, batch)


def is_tree(
    heads: Scores[ArrayT] | Lists, *, single_root: bool = False, lengths: Integers | None = None
) -> ArrayT:
    """Whether `heads`, of shape `(..., n+1)`, is a tree, and if asked, has a single root child.

    Slot 0 and the padding beyond `lengths` words are ignored.

    >>> is_tree([[-1, 0, 1], [-1, 0, 0], [-1, 2, 1]], single_root=True)
    array([ True, False, False])
    """
    backend, heads, lengths = _checked(heads, lengths)
    request = Request("is_tree", "directed", arguments.flag("single_root", single_root), "lengths")
    return backend.call(request, (heads, lengths))[0] != 0


def is_projective(heads: Scores[ArrayT] | Lists, *, lengths: Integers | None = None) -> ArrayT:
    """Whether `heads` is a tree in which no arcs cross, with the root before the first word.

    >>> is_projective([[-1, 2, 0, 2], [-1, 3, 0, 2]])
    array([ True, False])
    """
    backend, heads, lengths = _checked(heads, lengths)
    return (
        backend.call(Request("is_tree", "projective", False, "lengths"), (heads, lengths))[0] != 0
    )


def to_adjacency(
    heads: Scores[ArrayT] | Lists, *, lengths: Integers | None = None, dtype: Any = None
) -> ArrayT:
    """A matrix shaped like scores, with 1 at `[..., heads[d], d]` and 0 elsewhere.

    A head of -1 gives an empty column. `dtype` defaults to the library's usual float.

    >>> to_adjacency([-1, 2, 0])
    array([[0., 0., 1.],
           [0., 0., 0.],
           [0., 1., 0.]])
    """
    backend, heads, lengths = _checked(heads, lengths)
    xp, words = backend.xp, is_word(backend, lengths, heads.shape[-1])
    arguments.check_range(backend, "heads", heads, words, lengths[..., None], "a head")
    matrix = adjacency(backend, xp.where(words, heads, -1))
    return xp.astype(matrix, xp.zeros(()).dtype if dtype is None else dtype)

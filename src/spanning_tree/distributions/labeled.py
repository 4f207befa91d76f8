"""Directed trees with a label on every arc."""

from __future__ import annotations

from typing import Any, Generic, NamedTuple

from ..backends.interface import Array
from . import arguments
from .annotations import ArrayT, Integers, Lists, Scores
from .base import Parts
from .dense import DenseTrees
from .heads import node_numbers


class LabeledTree(NamedTuple, Generic[ArrayT]):
    """Each word's head and the label of that arc. Both have shape `(..., n+1)`.

    >>> heads, labels = LabeledTree(heads=np.array([-1, 0]), labels=np.array([-1, 3]))
    """

    heads: ArrayT
    labels: ArrayT


class LabeledTrees(DenseTrees[ArrayT, LabeledTree[ArrayT]]):
    """Directed trees whose arcs each take one of several labels.

    Args:
        scores: Of shape `(..., n+1, n+1, labels)`, indexed by head, dependent and label.
        single_root: Whether the root has exactly one child.
        lengths: The words in each graph, without the root.
        projective: Whether arcs are kept from crossing.

    A tree is a pair `(heads, labels)`, and two labelings of the same heads are different trees.

    >>> trees = LabeledTrees(np.arange(18.0).reshape(3, 3, 2), single_root=True)
    >>> trees.argmax()
    LabeledTree(heads=array([-1,  2,  0]), labels=array([-1,  1,  1]))
    """

    __slots__ = ()
    _PART_AXES = 3
    _SHAPE = "(..., n+1, n+1, labels), with node 0 the root"

    def __init__(
        self,
        scores: Scores[ArrayT] | Lists,
        *,
        single_root: bool,
        lengths: Integers | None = None,
        projective: bool = False,
    ) -> None:
        family = "labeled projective" if arguments.flag("projective", projective) else "labeled"
        self._initialise(scores, family, single_root, lengths)

    def _named_parts(self, tree: Any) -> list[tuple[str, Any]]:
        if (
            not isinstance(tree, (tuple, list))
            or len(tree) != 2
            or tree[0] is None
            or tree[1] is None
        ):
            raise TypeError(
                "A labeled tree is a pair of arrays, (heads, labels). If the heads or the labels "
                "are unknown, fill their array with -1."
            )
        return [("heads", tree[0]), ("labels", tree[1])]

    def _limits(self) -> list[Any]:
        return [*super()._limits(), self._scores.shape[-1] - 1]

    def _tree(self, parts: Parts) -> LabeledTree[ArrayT]:
        return LabeledTree(*parts)

    def _agreeing(self, tree: Parts) -> Array:
        labels = tree[1][..., None, :, None]
        label = node_numbers(self._backend, self._scores.shape[-1], tree[1])
        return super()._agreeing(tree) & ((labels == label) | (labels == -1))

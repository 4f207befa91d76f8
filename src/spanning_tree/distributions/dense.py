"""What the families that take a matrix of scores have in common: lengths, and trees as heads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, overload

import numpy as np

from ..backends import backend_of
from ..backends.interface import Array
from ..kernels.operations import Request
from ..kernels.status import BAD_INPUT
from . import arguments, no_tree
from .annotations import ArrayT, Rng, SampleShape, TreeT
from .base import Parts, formula
from .decoding import TreeDistribution
from .heads import adjacency, is_word, node_numbers

# The families that have all the trees of another, which its KL can be taken to.
_WIDER = {
    "projective": ("directed",),
    "labeled projective": ("labeled",),
    "sibling": ("projective", "directed"),
}


class DenseTrees(TreeDistribution[ArrayT, TreeT]):
    """Scores of shape `(..., n+1, n+1)` or with one more axis. A subclass adds a constructor."""

    __slots__ = ("_family", "_lengths")
    _family: tuple[str, bool]  # Its name in `kernels.families`, and whether the root has one child.
    _lengths: Array | None  # With the batch shape of the scores.
    _PART_AXES = 2
    _SHAPE, _ROOT_NAME, _UNIT = "(..., n+1, n+1), with node 0 the root", "the root", "words"

    def _initialise(self, scores: Any, family: str, single_root: bool, lengths: Any) -> None:
        self._backend = backend = backend_of(scores)
        self._scores = scores = arguments.real_array(backend, "scores", scores)
        self._family, self._lengths = (family, arguments.flag("single_root", single_root)), None
        shape, axes = scores.shape, self._PART_AXES
        if len(shape) < axes or not self._is_square(shape[-axes:]):
            raise ValueError(f"scores has shape {tuple(shape)}, but must have shape {self._SHAPE}.")
        backend.register(type(self))
        if lengths is not None:
            most = shape[-axes] - int(self._UNIT == "words")
            self._lengths = lengths = arguments.checked_lengths(
                backend, lengths, scores, most, self._UNIT
            )
            if lengths.shape != shape[:-axes]:
                batch = arguments.broadcast_shape("lengths", lengths.shape, shape[:-axes])
                self._scores = backend.xp.broadcast_to(scores, (*batch, *shape[-axes:]))
                self._lengths = backend.xp.broadcast_to(lengths, batch)

    def _is_square(self, sides: Sequence[int]) -> bool:
        return sides[0] == sides[1] and 0 not in sides

    def _flatten(self) -> tuple[tuple[Array, Array | None], Any]:
        return (self._scores, self._lengths), (self._backend, self._family)

    @classmethod
    def _unflatten(cls, static: Any, arrays: Sequence[Any]) -> Self:
        trees = object.__new__(cls)
        (trees._backend, trees._family), (trees._scores, trees._lengths) = static, arrays
        return trees

    def _with_scores(self, scores: Array) -> Self:
        return self._unflatten((self._backend, self._family), (scores, self._lengths))

    def _mapped(self, change: Callable[[Array, int], Array]) -> Self:
        lengths = None if self._lengths is None else change(self._lengths, 0)
        return self._unflatten(
            (self._backend, self._family), (change(self._scores, self._PART_AXES), lengths)
        )

    def __reduce__(self) -> Any:
        return _restore, (type(self), self._family, self._scores, self._lengths)

    def __repr__(self) -> str:
        shape = getattr(self._scores, "shape", None)
        return f"<{type(self).__name__} over {self._backend.name} scores of shape {shape}>"

    @property
    def lengths(self) -> ArrayT:
        """Each graph's length, as the constructor counts it, of shape `(...)`.

        >>> DirectedTrees(np.zeros((2, 5, 5)), single_root=True).lengths
        array([4, 4])
        """
        if self._lengths is not None:
            return self._lengths
        device = self._backend.device_of(self._scores)
        most = self._nodes - int(self._UNIT == "words")
        return self._backend.xp.full(self.batch_shape, most, device=device)

    @property
    def _single_root(self) -> bool:
        return self._family[1]

    @property
    def _nodes(self) -> int:
        return self._scores.shape[-self._PART_AXES]

    def _as_words(self, lengths: Array) -> Array:
        return lengths

    @property
    def _word_counts(self) -> Array:
        return self._as_words(self.lengths)

    @property
    def _words(self) -> Array:
        return is_word(self._backend, self._word_counts, self._nodes)

    def _over_parts(self, per_arc: Array) -> Array:
        return per_arc[..., None] if self._PART_AXES == 3 else per_arc

    def _live(self) -> Array:
        words, node = self._words, node_numbers(self._backend, self._nodes, self._scores)
        is_arc = (words | (node == 0))[..., None] & words[..., None, :] & (node[:, None] != node)
        return self._over_parts(is_arc)

    def _call(self, operation: str, *more: Array, **options: Any) -> Sequence[Array]:
        if self._lengths is None:
            return self._backend.call(
                Request(operation, *self._family, **options), (self._scores, *more)
            )
        request = Request(operation, *self._family, "lengths", **options)
        return self._backend.call(request, (self._scores, self._as_words(self._lengths), *more))

    def _comparable(self, other: Any) -> tuple[Self, Any]:
        (family, single_root), kind = self._family, type(other).__name__
        is_alike = isinstance(other, DenseTrees) and other._UNIT == self._UNIT
        if not is_alike or other._family[0] not in (family, *_WIDER.get(family, ())):
            raise TypeError(
                f"other is a {kind} that lacks some trees of this {type(self).__name__}. "
                "It must be of the same family or a wider one."
            )
        ours, theirs = (tuple(t._scores.shape[-t._PART_AXES :]) for t in (self, other))
        if ours[: len(theirs)] != theirs or other._single_root > single_root:
            raise ValueError(
                f"other's graph shape and single_root are {theirs, other._single_root}, but "
                f"these are {ours, single_root}. It must have the same trees, or more."
            )
        p = self._expanded("other", other.batch_shape)
        q = other._expanded("other", self.batch_shape)
        if p._lengths is None and q._lengths is None:
            return p, q
        differ = p._word_counts != q._word_counts
        seen = self._backend.values(differ)
        if seen is not None and seen.any():
            where = arguments.position("lengths", np.argmax(seen), seen.shape)
            raise ValueError(f"other has a different {where}. Give both the same lengths.")
        return (p, q) if seen is not None else (p._spoiled(differ), q._spoiled(differ))

    def _spoiled(self, items: Array) -> Self:
        """With NaN for the results of these items, by way of an invalid length."""
        lengths = self._backend.xp.where(items, -1, self.lengths)
        return self._unflatten((self._backend, self._family), (self._scores, lengths))

    def _named_parts(self, tree: Any) -> list[tuple[str, Any]]:
        if isinstance(tree, tuple) and any(part is None for part in tree):
            raise TypeError("A tree has no part that is None. Mark what is unknown with -1.")
        arguments.refuse_labeled(tree)
        return [("heads", tree)]

    def _limits(self) -> list[Any]:
        """The largest valid number in each part of a tree."""
        return [self._word_counts[..., None]]

    def _tree(self, parts: Parts) -> Any:
        return parts[0]

    def _checked_tree(self, tree: Any) -> Parts:
        parts = []
        for name, value in self._named_parts(tree):
            parts.append(arguments.index_array(self._backend, name, value, self._scores))
            if parts[-1].shape[-1:] != (self._nodes,):
                raise ValueError(
                    f"{name} has shape {tuple(parts[-1].shape)}, but these scores need shape "
                    f"(..., {self._nodes}), with an ignored slot 0 for {self._ROOT_NAME}."
                )
        return parts

    def _partial_tree(self, tree: Parts) -> Parts:
        """A tree's parts with one shape, and with -1 in the slots that are ignored."""
        xp, words, shape = self._backend.xp, self._words, self.batch_shape
        for name, part, limit in zip(("heads", "labels"), tree, self._limits()):
            shape = arguments.broadcast_shape(name, part.shape[:-1], shape)
            arguments.check_range(self._backend, name, part, words, limit, f"a {name[:-1]}")
        return [xp.broadcast_to(xp.where(words, part, -1), (*shape, self._nodes)) for part in tree]

    def _explain_nan(self, tree: Parts) -> None:
        words, *parts = map(self._backend.values, (self._words, *self._partial_tree(tree)))
        unknown: Any = np.stack(parts) < 0  # type: ignore[arg-type]
        missing = words & unknown.any(axis=0) & ~unknown.all(axis=(0, -1))[..., None]
        if missing.any():
            raise ValueError(
                f"{arguments.position('tree', np.argmax(missing), missing.shape)} is -1. Pass "
                "lengths if that is padding, or partial=True to log_prob if it is unknown."
            )

    def _has_one_empty_tree(self) -> Array:
        return self._word_counts == 0

    def _failure(self, item: tuple[int, ...], status: int) -> Exception:
        graph = self[item]
        scores, live, length = (
            self._on_host(a, "An error") for a in (graph._scores, graph._live(), graph._word_counts)
        )
        if status != BAD_INPUT:
            allowed = (live & (scores > -np.inf)).reshape(self._nodes, self._nodes, -1).any(axis=-1)
            end = int(length) + 1
            return no_tree.explain(allowed[:end, :end], self._single_root, item, self._ROOT_NAME)
        bad = np.argwhere(live & ~(scores < np.inf))
        if not 0 <= length < self._nodes or not len(bad):
            return ValueError(
                f"Batch item {item} has a length or a known head that is out of range."
            )
        return ValueError(
            f"scores{[*item, *bad[0].tolist()]} is {scores[tuple(bad[0])]}, so there is no "
            "distribution to take a tree from. Scores must be finite, or -inf to forbid an arc."
        )

    def _agreeing(self, tree: Parts) -> Array:
        """Booleans for the parts that a partial tree does not rule out."""
        return self._over_parts(adjacency(self._backend, tree[0]) | (tree[0] == -1)[..., None, :])

    @formula
    def condition(self, tree: Any) -> Self:
        """The distribution given the known heads (and labels) of `tree`, where -1 is unknown.

        >>> trees = DirectedTrees(np.zeros((4, 4)), single_root=True)
        >>> round(float(np.exp(trees.condition([-1, 0, -1, -1]).log_count())))
        3
        """
        xp, parts = self._backend.xp, self._partial_tree(self._checked_tree(tree))
        trees = self._expanded("tree", parts[0].shape[:-1])
        wrong = [(part < -1) | (part > limit) for part, limit in zip(parts, trees._limits())]
        conditioned = trees._with_scores(
            trees._marked(trees._scores, ~self._agreeing(parts), -math.inf)
        )
        is_wrong = xp.any(wrong[0] | wrong[-1], axis=-1)  # Only where that could not raise.
        return conditioned._spoiled(is_wrong)

    def log_prob(self, tree: Any, *, partial: bool = False) -> ArrayT:
        """The log-probability of a tree: never positive, and -inf outside the support.

        With `partial`, -1 is unknown, and this is the log-probability of what is known. Where that
        is -inf, its gradient is 0.

        >>> trees = DirectedTrees(np.zeros((4, 4)), single_root=True)
        >>> np.exp([trees.log_prob([-1, 0, 1, 2]), trees.log_prob([-1, 0, -1, -1], partial=True)])
        array([0.11111111, 0.33333333])
        """
        if partial is False or not arguments.flag("partial", partial):
            return self._on_users_trees("log_prob", tree)
        return self._log_prob_of_known(self.condition(tree))

    @formula
    def _log_prob_of_known(self, given: Self) -> Array:
        # It is any agreeing tree's probability over its probability given what is known.
        xp, best = self._backend.xp, given._call("best_tree")[:-1]
        conditional = given._on_trees("log_prob", best)
        whole = self._expanded("tree", given.batch_shape)._on_trees("log_prob", best)
        return xp.where(
            conditional == -math.inf, -math.inf, -self._at_least_zero(conditional - whole)
        )

    def max_marginals(self) -> ArrayT:
        """The score of the best tree that has each arc, or -inf if none has. It has no derivative.

        >>> trees = DirectedTrees([[0, 1, 2], [0, 0, 5], [0, 3, 0]], single_root=True)
        >>> trees.max_marginals()[1:, 1:]
        array([[-inf,   6.],
               [  5., -inf]])
        """
        return self._from_parts(self._call("max_marginals")[0], "maxima")

    @overload
    def sample_without_replacement(
        self, k: int, *, rng: Rng = None, weights: Literal[False] = False, strict: bool = True
    ) -> TreeT: ...

    @overload
    def sample_without_replacement(
        self, k: int, *, rng: Rng = None, weights: Literal[True], strict: bool = True
    ) -> tuple[TreeT, ArrayT]: ...

    @formula
    def sample_without_replacement(
        self, k: int, *, rng: Rng = None, weights: bool = False, strict: bool = True
    ) -> Any:
        """`k` distinct trees, each drawn from those not drawn before it; -1 where they run out.

        With `weights`, the result is `(trees, log_weights)`, and the sum of `exp(log_weights)`
        times f of each tree is an unbiased estimate of the mean of f. Its gradient is unbiased too.

        >>> trees = DirectedTrees([[0, 900, 0], [0, 0, 0], [0, 0, 0]], single_root=True)
        >>> heads, log_weights = trees.sample_without_replacement(3, rng=0, weights=True)
        >>> heads.tolist(), log_weights.tolist()
        ([[-1, 0, 1], [-1, 2, 0], [-1, -1, -1]], [0.0, -900.0, -inf])
        """
        xp, k = self._backend.xp, arguments.count("k", k)
        weights = arguments.flag("weights", weights)
        *parts, statuses, keys = self._call(
            "distinct", self._seeds(rng), tree_count=max(k + weights, 1)
        )
        self._require_trees(statuses, strict)
        parts = self._with_leading((k,), parts)
        if not weights:
            return self._tree(parts)
        # A tree is drawn if it finishes the race before the first that is not (Kool et al., 2019).
        log_probs = self._unless_repeated(self._on_trees("log_prob", parts))
        lead = self._backend.constant(log_probs) + keys[..., k]
        log_drawn = xp.where(lead < -30, lead, xp.log(-xp.expm1(-xp.exp(lead))))
        return self._tree(parts), log_probs - xp.where(xp.isfinite(log_drawn), log_drawn, 0.0)

    def _gumbel_noise(self, rng: Rng) -> Array:
        xp = self._backend.xp
        return -xp.log(-xp.log(self._call("uniform", self._seeds(rng))[0]))

    def _scaled(self, factor: Any) -> Self:
        """The scores times a positive number, with the same arcs forbidden as before."""
        xp, finite = self._backend.xp, self._backend.xp.isfinite(self._scores)
        largest = xp.finfo(self._scores.dtype).max
        factor = min(factor, largest) if isinstance(factor, float) else factor
        # Replacing values before multiplying keeps NaN out of the factor's gradient.
        product = (xp.where(finite, self._scores, 0.0) * factor).clip(-largest, largest)
        return self._with_scores(xp.where(finite, product, self._scores))

    @formula
    def relaxed_sample(
        self,
        temperature: float | ArrayT = 1.0,
        *,
        hard: bool = False,
        rng: Rng = None,
        shape: SampleShape = (),
        strict: bool = True,
    ) -> ArrayT:
        """The marginals of `(scores + Gumbel noise) / temperature`: a differentiable soft tree.

        With `hard`, the value is the best tree of those scores as 0s and 1s, and the gradient is
        the soft tree's. That tree is close to a sample but not exact; `sample` is.

        >>> trees = DirectedTrees(np.zeros((4, 4)), single_root=True)
        >>> trees.relaxed_sample(0.5, rng=0, shape=2).sum(axis=1).round(6)
        array([[0., 1., 1., 1.],
               [0., 1., 1., 1.]])
        """
        backend, hard = self._backend, arguments.flag("hard", hard)
        factor = arguments.inverse_temperature(backend, temperature)
        # An offset or a mask would round the noise away, and noise must not outgrow a narrow mask.
        first = (
            min(factor, 1.0) if isinstance(factor, float) else backend.constant(factor).clip(max=1)
        )
        trees = self._tempered(first)._expanded(
            "shape", (*arguments.sample_shape(shape), *self.batch_shape)
        )
        perturbed = trees._with_scores(trees._scores + first * trees._gumbel_noise(rng))
        soft: Array = perturbed._scaled(factor / first).marginals()
        if not hard:
            return soft
        *parts, statuses = perturbed._call("best_tree")
        self._require_trees(backend.xp.reshape(statuses, (-1, *self.batch_shape))[:1], strict)
        tree = self._from_parts(perturbed._constant()._call("score", *parts, form="gradient")[0])
        return tree + (soft - backend.constant(soft))


def _restore(cls: type[DenseTrees[Any, Any]], family: Any, scores: Array, lengths: Array) -> Any:
    return cls._unflatten((backend_of(scores), family), (scores, lengths))

"""What every family has: scores over a batch, and the quantities that are sums over its trees."""

from __future__ import annotations

import abc
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar, cast

from ..backends import Backend
from ..backends.batching import with_axis_first
from ..backends.interface import Array
from . import arguments
from .annotations import ArrayT, TreeT, Values

Method = TypeVar("Method", bound=Callable[..., Any])
Parts = Sequence[Array]  # A tree as the kernels take it: its heads or edges, and any labels.

# Gauss-Legendre nodes and weights for the mean over an interval from 0 to 1.
_QUADRATURE = ((0.5 - 0.15**0.5, 5 / 18), (0.5, 8 / 18), (0.5 + 0.15**0.5, 5 / 18))
_NEARLY_SHANNON = {32: 0.03, 64: 0.001}  # By the bits of a float: how near 1 alpha has to be.
_NEARLY_INFINITE = 1e18  # A larger alpha moves the entropy by less than its rounding.


def formula(method: Method) -> Method:
    """Mark a method whose array code expects infinities and NaN."""

    @functools.wraps(method)
    def quiet(self: TreeSums[Any, Any], *args: Any, **kwargs: Any) -> Any:
        return self._backend.evaluate(method, self, *args, **kwargs)

    return cast(Method, quiet)


class TreeSums(abc.ABC, Generic[ArrayT, TreeT]):
    """A distribution in which a tree's probability is proportional to exp(its summed scores).

    Objects are immutable and cache no result. Results are in the library, device and dtype of the
    scores. Where no tree exists, log Z is -inf and the entropy is NaN.
    """

    __slots__ = ("_backend", "_scores")
    __iter__ = None  # JAX's indexing never raises, so a loop would never end.
    _backend: Backend
    _scores: Array  # As the kernels take them.
    _PART_AXES: int

    @abc.abstractmethod
    def _call(self, operation: str, *more: Array, **options: Any) -> Sequence[Array]:
        """Run an operation of `kernels.operations` on the scores."""

    @abc.abstractmethod
    def _with_scores(self, scores: Array) -> Self:
        """The same family, sizes and options with other scores, which are not checked."""

    @abc.abstractmethod
    def _mapped(self, change: Callable[[Array, int], Array]) -> Self:
        """Change each array that has batch axes, given it and the number of its other axes."""

    @abc.abstractmethod
    def _checked_tree(self, tree: Any) -> Parts:
        """A user's tree, with its types and shapes checked."""

    @abc.abstractmethod
    def _explain_nan(self, tree: Parts) -> None:
        """Raise if it is the tree's fault that it scored NaN."""

    @abc.abstractmethod
    def _comparable(self, other: Any) -> tuple[Self, Any]:
        """This distribution and `other` over one batch shape. Raises if `other` lacks its trees."""

    @property
    def _part_shape(self) -> tuple[int, ...]:
        """The trailing axes of a user's scores."""
        return tuple(self._scores.shape[-self._PART_AXES :])

    def _to_parts(self, values: Array) -> Array:
        """A user's value for each arc or edge, as the kernels take it."""
        return values

    def _from_parts(self, values: Array, combine: str = "add") -> Array:
        """The other way. `combine` says how the parts of one edge go together."""
        return values

    def _total(self, values: Array) -> Array:
        """A result over the whole graph, from the kernels' for each component."""
        return values if values.ndim else values[()]

    def _require_some_tree(self) -> None:
        """Raise if having no tree is an error for the marginals of this family."""

    @property
    def scores(self) -> ArrayT:
        """The scores as they are used: in floats, broadcast, and with any conditioning applied.

        >>> DirectedTrees([[0, 1], [0, 0]], single_root=True).scores.dtype
        dtype('float64')
        """
        return self._scores

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes of the scores, each item of which is a graph.

        >>> DirectedTrees(np.zeros((2, 3, 5, 5)), single_root=True)[:, 0].batch_shape
        (2,)
        """
        return tuple(self._scores.shape[: -self._PART_AXES])

    def __getitem__(self, index: Any) -> Self:
        """Some of the graphs. The index is over the batch axes."""
        index, xp = index if isinstance(index, tuple) else (index,), self._backend.xp
        anything = xp.zeros((), device=self._backend.device_of(self._scores))
        xp.broadcast_to(anything, self.batch_shape)[index]  # Raises if it goes past those axes.
        rest = () if any(each is Ellipsis for each in index) else (...,)
        return self._mapped(lambda array, axes: array[(*index, *rest, *[slice(None)] * axes)])

    def _expanded(self, name: str, batch: Sequence[int]) -> Self:
        """This distribution repeated to go with an argument of another batch shape."""
        xp, shape = self._backend.xp, arguments.broadcast_shape(name, batch, self.batch_shape)
        if shape == self.batch_shape:
            return self
        return self._mapped(lambda a, axes: xp.broadcast_to(a, (*shape, *a.shape[a.ndim - axes :])))

    def _marked(self, scores: Array, parts: Array, mark: float) -> Array:
        """The scores with -inf or NaN on some parts.

        Adding keeps a NaN, and saves nothing that the first backward pass would free.
        """
        xp, device = self._backend.xp, self._backend.device_of(scores)
        return scores + xp.where(parts, mark, xp.zeros((), dtype=scores.dtype, device=device))

    def _constant(self) -> Self:
        return self._with_scores(self._backend.constant(self._scores))

    def _per_part(self, name: str, values: Any) -> tuple[Self, Array]:
        """A user's array that is shaped like the scores, and this distribution, broadcast alike."""
        array = arguments.real_array(self._backend, name, values, self._scores)
        rank, shape = self._PART_AXES, (*self.batch_shape, *self._part_shape)
        if tuple(array.shape[-rank:]) != shape[-rank:]:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}, but must be shaped like the scores, "
                f"{shape}."
            )
        trees = self._expanded(name, array.shape[:-rank])
        return trees, self._backend.xp.broadcast_to(self._to_parts(array), trees._scores.shape)

    def _on_trees(self, operation: str, tree: Parts) -> Array:
        """An operation's value for given trees, whose leading axes broadcast against the batch."""
        batch = shape = self.batch_shape
        if tree[0].shape[:-1] == batch == tree[-1].shape[:-1]:
            return self._total(self._call(operation, *tree)[0])
        for part in tree:
            shape = arguments.broadcast_shape("tree", part.shape[:-1], shape)
        xp, leading = self._backend.xp, len(shape) - len(batch)
        tree = [xp.broadcast_to(part, (*shape, part.shape[-1])) for part in tree]
        trees = self._expanded("tree", shape[leading:])
        if not leading:
            return self._total(trees._call(operation, *tree)[0])
        # The kernel takes the leading axes as one, after the batch axes.
        flat = (math.prod(shape[:leading]), *tree[0].shape[leading:])
        order = (*range(1, len(flat) - 1), 0, len(flat) - 1)
        values = trees._call(
            operation, *[xp.permute_dims(xp.reshape(part, flat), order) for part in tree]
        )[0]
        return xp.reshape(with_axis_first(xp, self._total(values), len(batch)), shape)

    def _on_users_trees(self, operation: str, tree: Any) -> Array:
        parts = self._checked_tree(tree)
        result = self._on_trees(operation, parts)
        if (seen := self._backend.values(result)) is not None and (seen != seen).any():
            self._explain_nan(parts)
        return result

    def _at_least_zero(self, values: Array) -> Array:
        """Undo rounding below zero but keep the derivatives."""
        fixed = self._backend.constant(values)
        return values - self._backend.xp.where((fixed < 0) & (fixed > -math.inf), fixed, 0.0)

    def _tempered(self, factor: Any) -> Self:
        """The scores times a positive constant, with no offset or mask that would cost digits."""
        xp, scores = self._backend.xp, self._scores
        factors = xp.ones(
            self.batch_shape, dtype=scores.dtype, device=self._backend.device_of(scores)
        )
        tempered = self._constant()._call("tempered", factors * factor)[0]
        finite = xp.where(xp.isfinite(scores), scores, 0.0)
        return self._with_scores(tempered + (finite - self._backend.constant(finite)) * factor)

    def log_partition(self) -> ArrayT:
        """log Z, the log of the summed weight of all trees, of shape `(...)`.

        >>> trees = DirectedTrees(np.zeros((4, 4)), single_root=False)
        >>> round(float(np.exp(trees.log_partition())))  # Cayley's formula: 4² trees.
        16
        """
        return self._total(self._call("log_partition")[0])

    def marginals(self) -> ArrayT:
        """Each arc's probability, shaped like the scores, and right to its own size however small.

        >>> DirectedTrees(np.log([[1, 3, 1], [1, 1, 1], [1, 1, 1]]), single_root=True).marginals()
        array([[0.  , 0.75, 0.25],
               [0.  , 0.  , 0.75],
               [0.  , 0.25, 0.  ]])
        """
        self._require_some_tree()
        return self._from_parts(self._call("log_partition", form="gradient")[0], "chances")

    def log_marginals(self) -> ArrayT:
        """The log of each arc's probability, which never underflows. It is -inf in no tree.

        >>> trees = DirectedTrees([[0, 0, -5000], [0, 0, 0], [0, 0, 0]], single_root=True)
        >>> float(trees.log_marginals()[2, 1])
        -5000.0
        """
        self._require_some_tree()
        return self._log_marginals()

    def _log_marginals(self) -> Array:
        return self._from_parts(self._call("log_marginals")[0])

    def score(self, tree: Any) -> ArrayT:
        """The summed scores of a tree, and -inf for anything outside the support.

        The tree's leading axes broadcast against the batch shape.

        >>> trees = DirectedTrees(np.arange(9.0).reshape(3, 3), single_root=True)
        >>> trees.score([[-1, 0, 1], [-1, 0, 0]])  # The second has two root children.
        array([  6., -inf])
        """
        return self._on_users_trees("score", tree)

    def log_prob(self, tree: Any) -> ArrayT:
        """The log-probability of a tree: never positive, and -inf outside the support.

        >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], np.log([2, 1, 1]), directed=False)
        >>> round(float(np.exp(triangle.log_prob([0, 1]))), 3)
        0.4
        """
        return self._on_users_trees("log_prob", tree)

    def entropy(self) -> ArrayT:
        """Shannon entropy in nats, of shape `(...)`.

        >>> trees = DirectedTrees(np.zeros((4, 4)), single_root=True)
        >>> round(float(np.exp(trees.entropy())))  # Nine equally likely trees.
        9
        """
        return self._total(self._call("entropy")[0])

    @formula
    def renyi_entropy(self, alpha: float) -> ArrayT:
        """Rényi entropy of order `alpha`, a number from 0 to infinity, in nats.

        Order 0 is `log_count`, 1 is `entropy`, and infinity is minus the best log-probability.

        >>> trees = DirectedTrees(np.log([[1, 3, 1], [1, 1, 1], [1, 1, 1]]), single_root=True)
        >>> round(float(np.exp(-trees.renyi_entropy(2))), 3)  # Two samples agree: 0.75² + 0.25².
        0.625
        """
        alpha, xp = arguments.real_number("alpha", alpha), self._backend.xp
        if not alpha >= 0:
            raise ValueError(f"alpha must be from 0 to infinity, not {alpha}.")
        if alpha in (0, 1):
            entropy: Array = self.entropy() if alpha else self.log_count()
            return xp.where(entropy == -math.inf, math.nan, entropy)
        # All is measured from the best tree, so that no large number is ever formed.
        best = self._call("best_tree")[:-1]
        log_prob = self._on_trees("log_prob", best)
        if alpha > _NEARLY_INFINITE:
            entropy = 0.0 - log_prob
        elif abs(alpha - 1) < _NEARLY_SHANNON[xp.finfo(log_prob.dtype).bits]:
            # The quotient below would cancel. It is the mean slope of log Z from 1 to alpha.
            entropy = -log_prob
            for node, weight in _QUADRATURE:
                power = 1 + node * (alpha - 1)
                trees = self._tempered(power)
                entropy = entropy + (trees.entropy() + trees._on_trees("log_prob", best)) * (
                    weight / power
                )
        else:
            entropy = (alpha * log_prob - self._tempered(alpha)._on_trees("log_prob", best)) / (
                1 - alpha
            )
        return xp.where(log_prob == -math.inf, math.nan, self._at_least_zero(entropy))

    def _uniform(self) -> Self:
        xp = self._backend.xp
        return self._with_scores(
            xp.where(xp.isfinite(self._scores), 0.0, self._backend.constant(self._scores))
        )

    @formula
    def log_count(self) -> ArrayT:
        """The log of the number of trees that use no arc with a score of -inf.

        >>> round(float(np.exp(DirectedTrees(np.ones((5, 5)), single_root=True).log_count())))
        64
        """
        return self._at_least_zero(self._uniform().log_partition())

    @formula
    def cross_entropy(self, other: TreeSums[ArrayT, Any]) -> ArrayT:
        """The mean of `-other.log_prob` under this distribution. `other` may be of a wider family.

        It is +inf exactly when `other` forbids an arc that some tree of this one uses.

        >>> p = DirectedTrees(np.log([[1, 3, 1], [1, 1, 1], [1, 1, 1]]), single_root=True)
        >>> q = DirectedTrees(np.zeros((3, 3)), single_root=False)
        >>> round(float(np.exp(p.cross_entropy(q))))
        3
        """
        return self._surprise("likelihood", other)

    @formula
    def kl_divergence(self, other: TreeSums[ArrayT, Any]) -> ArrayT:
        """KL(self ‖ other) in nats: never negative, and +inf exactly when `cross_entropy` is.

        >>> uniform = DirectedTrees(np.zeros((3, 3)), single_root=True)
        >>> round(float(np.exp(uniform.condition([-1, 0, -1]).kl_divergence(uniform))))
        2
        """
        return self._surprise("likelihood_ratio", other)

    def _surprise(self, operation: str, other: Any) -> Array:
        if not isinstance(other, TreeSums):
            raise TypeError(f"other is a {type(other).__name__}, not a {type(self).__name__}.")
        if other._backend is not self._backend:
            raise TypeError(
                f"other holds {other._backend.name} scores, but these are {self._backend.name} "
                "scores. Convert them to one library."
            )
        xp, (p, q) = self._backend.xp, self._comparable(other)
        if p._scores.dtype != q._scores.dtype:
            p, q = (trees._with_scores(xp.astype(trees._scores, xp.float64)) for trees in (p, q))
        log_z_slope, summary = q._call("normaliser")  # The first is 0, with log Z's derivatives.
        mean = p._call(operation, p._aligned(q), summary, other_single_root=q._single_root)[0]
        return self._total(log_z_slope - mean)

    @property
    @abc.abstractmethod
    def _single_root(self) -> bool: ...

    def _aligned(self, other: Any) -> Array:
        """The scores of a comparable distribution, for this one's parts."""
        return other._scores

    @formula
    def expectation(self, f: Values) -> ArrayT:
        """The mean of `f` summed over a tree's arcs. `f` is shaped like the scores.

        >>> trees = DirectedTrees(np.zeros((3, 3)), single_root=True)
        >>> float(trees.expectation(abs(np.arange(3)[:, None] - np.arange(3))))  # Total length.
        2.5
        """
        trees, f = self._per_part("f", f)
        self._require_some_tree()
        return self._total(trees._call("log_partition", f, directions=1)[0])

    @formula
    def covariance(self, f: Values) -> ArrayT:
        """Each arc's covariance with the sum of `f` over a tree's arcs, shaped like the scores.

        It is the product of the Hessian of log Z with `f`, and costs about four `marginals`.

        >>> trees = DirectedTrees(np.zeros((3, 3)), single_root=True)
        >>> trees.covariance([[0, 1, 0], [0, 0, 0], [0, 0, 0]])
        array([[ 0.  ,  0.25, -0.25],
               [ 0.  ,  0.  ,  0.25],
               [ 0.  , -0.25,  0.  ]])
        """
        trees, f = self._per_part("f", f)
        self._require_some_tree()
        return self._from_parts(trees._call("log_partition", f, form="gradient", directions=1)[0])

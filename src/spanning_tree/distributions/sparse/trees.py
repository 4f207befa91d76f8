"""The public class."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...backends import backend_of
from ...backends.interface import Array
from .. import arguments
from ..annotations import ArrayT, Integers, Lists, OtherT, Rng, Scores, Values
from ..base import formula
from . import conversions, sampling
from .calls import EdgeTrees
from .conditions import conditioned
from .edge_list import EdgeList, check_indices, on_host
from .resistance import resistances


class SparseTrees(EdgeTrees[ArrayT]):
    """All spanning trees of one graph that is given as a list of edges.

    Args:
        edges: Integers of shape `(m, 2)`, each a source and a target. Nodes are numbered from 0.
            Parallel edges are distinct, and a self-loop is in no tree.
        scores: Each edge's log-weight, of shape `(..., m)`. 0 is an edge like any other, and -inf
            is none.
        directed: Whether trees must point away from their root, along the edges' directions.
        root: The root of directed trees. With None they range over every root.
        num_nodes: Needed only if the last nodes have no edges.
        forest: Take one tree in each component of `edges`. `root` may then name a node in each.
        mirrored: For an undirected list in which every edge also appears reversed. With True such
            a pair is one edge, whose results stand in both rows. With False it is two edges.

    A tree is the sorted indices of its edges, and results for each edge are in input order. A sum
    over trees costs about one sparse factorisation, and the best tree takes O(m log n).

    >>> square = SparseTrees([[0, 1], [1, 2], [2, 3], [3, 0]], np.zeros(4), directed=False)
    >>> square.marginals()
    array([0.75, 0.75, 0.75, 0.75])
    """

    __slots__ = ()

    def __init__(
        self,
        edges: Integers,
        scores: Scores[ArrayT] | Lists,
        *,
        directed: bool,
        root: Integers | None = None,
        num_nodes: int | None = None,
        forest: bool = False,
        mirrored: bool | None = None,
    ) -> None:
        directed, forest = arguments.flag("directed", directed), arguments.flag("forest", forest)
        graph = EdgeList(edges, num_nodes, directed, forest)
        graph.finish(root, None if mirrored is None else arguments.flag("mirrored", mirrored))
        self._set_scores(graph, scores)

    @classmethod
    def _of(cls, graph: EdgeList, scores: Any) -> Any:
        trees = object.__new__(cls)
        trees._set_scores(graph, scores)
        return trees

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: Hashable = None,
        score: Hashable = None,
        cost: Hashable = None,
        root: Hashable | list[Hashable] = None,
        forest: bool = False,
    ) -> SparseTrees[NDArray[Any]]:
        """The trees of a networkx graph of any class. Results follow `graph.edges`.

        `weight` names an edge attribute that multiplies over a tree, `score` one that adds, and
        `cost` one that is minus a score. With none of them, all trees are equally likely.

        >>> import networkx
        >>> round(float(np.exp(SparseTrees.from_networkx(networkx.petersen_graph()).log_count())))
        2000
        """
        edges, roots = conversions.from_networkx(graph, arguments.flag("forest", forest)), None
        if root is not None:
            is_several = forest and isinstance(root, (list, tuple, set)) and root not in graph
            names: Any = root if is_several else [root]
            roots = conversions.numbers_of(edges, "root", names)
        edges.finish(roots, False)
        return cls._of(
            edges, conversions.attribute_scores(edges, weight=weight, score=score, cost=cost)
        )

    @classmethod
    def from_scipy(
        cls,
        matrix: Any,
        *,
        directed: bool,
        entries: Literal["weight", "score", "cost"] | None = "weight",
        root: Integers | None = None,
        forest: bool = False,
    ) -> SparseTrees[NDArray[Any]]:
        """The trees of a SciPy sparse matrix whose stored entry `[u, v]` is an edge from u to v.

        `entries` says what their values are, and with None they are ignored. An undirected edge is
        stored once, in either triangle, or else symmetrically. Results follow `edges`.

        >>> import scipy.sparse
        >>> matrix = scipy.sparse.csr_array([[0, 1, 1], [1, 0, 2], [1, 2, 0]])
        >>> trees = SparseTrees.from_scipy(matrix, directed=False)
        >>> trees.to_scipy(trees.marginals()).toarray()[1]
        array([0.6, 0. , 0.8])
        """
        edges, scores = conversions.from_scipy(
            matrix, arguments.flag("directed", directed), entries
        )
        options: Any = {"root": root, "num_nodes": matrix.shape[0], "forest": forest}
        return cls(edges, scores, directed=directed, mirrored=False, **options)  # type: ignore[return-value]

    def with_scores(self, scores: Scores[OtherT] | Lists) -> SparseTrees[OtherT]:
        """The same graph and conditions with other scores. Its ordering is found once and shared.

        >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], np.zeros(3), directed=False)
        >>> triangle.with_scores(np.log([[2, 1, 1], [1, 1, 2]])).marginals()
        array([[0.8, 0.6, 0.6],
               [0.6, 0.6, 0.8]])
        """
        return self._of(self._graph, scores)

    def with_names(self, names: Sequence[Hashable]) -> Self:
        """The same distribution with a name for each node, for errors, pictures and networkx.

        >>> SparseTrees([[0, 1]], [0], directed=False).with_names(["Mill", "Farm"]).nodes
        ('Mill', 'Farm')
        """
        if len(set(names)) != len(names) or len(names) != self._graph.nodes:
            raise ValueError(
                f"names must be {self._graph.nodes} distinct names, one for each node."
            )
        graph = self._graph.changed(names=tuple(names), source=None)
        return self._unflatten((self._backend, graph), (self._scores,))

    def __repr__(self) -> str:
        kind = "directed" if self._graph.directed else "undirected"
        return f"<SparseTrees over {self._graph.nodes} nodes and {len(self.edges)} {kind} edges>"

    @property
    def scores(self) -> ArrayT:
        """The scores as they are used, with -inf for a loop and for an edge that is ruled out.

        >>> SparseTrees([[0, 1], [1, 1]], [2, 3], directed=False).scores
        array([  2., -inf])
        """
        graph, scores = self._graph, self._from_parts(self._scores)
        is_dead = graph.edges[:, 0] == graph.edges[:, 1]
        if graph.roots is not None:
            is_dead |= np.isin(graph.edges[:, 1], graph.roots)
        return self._backend.xp.where(self._backend.adopt(is_dead, scores), -math.inf, scores)

    @property
    def directed(self) -> bool:
        """Whether the trees are directed.

        >>> SparseTrees([[0, 1]], [0], directed=True).directed
        True
        """
        return self._graph.directed

    @property
    def edges(self) -> NDArray[np.int64]:
        """Each edge's source and target, as a NumPy array of shape `(m, 2)`.

        >>> SparseTrees([[0, 1]], [0], directed=True).edges
        array([[0, 1]])
        """
        return np.broadcast_to(self._graph.edges, self._graph.edges.shape)  # It is read-only.

    @property
    def nodes(self) -> Sequence[Hashable]:
        """Each node's name: its number, unless it came from networkx or `with_names`.

        >>> SparseTrees([[0, 1]], [0], directed=True).nodes
        range(0, 2)
        """
        return self._graph.names or range(self._graph.nodes)

    @property
    def components(self) -> NDArray[np.int64]:
        """Each node's component of `edges`, in a NumPy array. They go by their least nodes.

        >>> SparseTrees([[0, 2], [1, 3]], [0, 0], directed=False, forest=True).components
        array([0, 1, 0, 1])
        """
        return self._graph.components.astype(np.int64)

    def to_networkx(self, tree: Integers) -> Any:
        """A tree as a networkx graph, with the class, names and attributes of the original.

        >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], [3, 2, 1], directed=False)
        >>> list(triangle.to_networkx(triangle.argmax()).edges)
        [(0, 1), (1, 2)]
        """
        edges = self._on_host(self._checked_tree(tree)[0], "to_networkx")
        if edges.ndim != 1:
            raise ValueError(f"tree has shape {edges.shape}. Convert one tree at a time.")
        check_indices("tree", edges, len(self.edges), "edges")
        return conversions.to_networkx(self._graph, edges)

    def to_scipy(self, values: Values) -> Any:
        """A value for each edge, such as the marginals, as a sparse adjacency matrix.

        >>> SparseTrees([[0, 1]], [0], directed=False).to_scipy([7]).toarray()
        array([[0., 7.],
               [7., 0.]])
        """
        backend = backend_of(values)
        array = backend.values(
            backend.constant(arguments.real_array(backend, "values", values)), wait=True
        )
        if array is None or array.shape != (len(self.edges),):
            raise ValueError(
                f"values has shape {np.shape(values)}, but must be one row of {len(self.edges)} "
                "known numbers, one for each edge."
            )
        return conversions.to_scipy(self._graph, array)

    def condition(self, *, required: Any = (), forbidden: Any = ()) -> Self:
        """The distribution over the trees that have every `required` edge and no `forbidden` one.

        Both are edge indices. Its log Z less this one's is the log-probability of the condition.

        >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], np.zeros(3), directed=False)
        >>> triangle.condition(required=[0]).marginals()
        array([1. , 0.5, 0.5])
        """
        indices = (
            self._edge_indices("required", required),
            self._edge_indices("forbidden", forbidden),
        )
        return self._of(conditioned(self._graph, *indices), self._from_parts(self._scores))

    def _edge_indices(self, name: str, value: Any) -> Array:
        indices = on_host(name, value)
        if indices.ndim > 1:
            raise ValueError(f"{name} has shape {indices.shape}. List edges by index, not by ends.")
        check_indices(name, indices, len(self.edges), "edges")
        return indices.ravel()

    def _figure(self, operation: str, by_component: bool) -> Array:
        if not arguments.flag("by_component", by_component):
            return self._total(self._call(operation)[0])
        if not self._graph.forest and self._graph.components.any():
            raise ValueError("This graph is in pieces, so by_component needs forest=True.")
        return self._call(operation)[0]

    def log_partition(self, *, by_component: bool = False) -> ArrayT:
        """log Z, of shape `(...)`, or with `by_component` of shape `(..., components)`.

        >>> forest = SparseTrees([[0, 1], [2, 3]], [1, 2], directed=False, forest=True)
        >>> float(forest.log_partition()), forest.log_partition(by_component=True)
        (3.0, array([1., 2.]))
        """
        return self._figure("log_partition", by_component)

    def entropy(self, *, by_component: bool = False) -> ArrayT:
        """Shannon entropy in nats, of the whole or of each component.

        >>> forest = SparseTrees([[0, 1], [0, 1], [2, 3]], [1, 1, 5], directed=False, forest=True)
        >>> np.exp(forest.entropy(by_component=True))
        array([2., 1.])
        """
        return self._figure("entropy", by_component)

    @formula
    def log_count(self, *, by_component: bool = False) -> ArrayT:
        """The log of the number of trees with no score of -inf, in the whole or in each component.

        >>> forest = SparseTrees([[0, 1], [0, 1], [2, 3]], [1, 2, 5], directed=False, forest=True)
        >>> np.exp(forest.log_count(by_component=True))
        array([2., 1.])
        """
        return self._at_least_zero(self._uniform()._figure("log_partition", by_component))

    @formula
    def root_marginals(self) -> ArrayT:
        """Each node's probability of being a root of a directed tree, of shape `(..., nodes)`.

        >>> SparseTrees([[0, 1], [1, 0]], np.log([3, 1]), directed=True).root_marginals()
        array([0.75, 0.25])
        """
        graph, xp = self._graph, self._backend.xp
        if not graph.directed:
            raise ValueError("Undirected trees have no root, so they have no root_marginals.")
        self._require_some_tree()
        if graph.roots is None:  # Through the logs, which are right however small they are.
            return xp.exp(self._call("log_marginals")[0][..., len(graph.edges) :])
        is_root = self._backend.adopt(np.isin(np.arange(graph.nodes), graph.roots), self._scores)
        return xp.broadcast_to(is_root, (*self.batch_shape, graph.nodes)) * xp.ones_like(
            xp.sum(self._scores, axis=-1, keepdims=True)
        )

    @formula
    def resistance(self, pairs: Iterable[Iterable[Hashable]]) -> ArrayT:
        """The effective resistance between each pair of nodes, with the weights as conductances.

        Nodes go by name. The result has shape `(..., pairs)`, and is infinite where no path leads.

        >>> path = SparseTrees([[0, 1], [1, 2]], np.log([1, 2]), directed=False, num_nodes=4)
        >>> path.resistance([(0, 2), (0, 3)])
        array([1.5, inf])
        """
        graph = self._graph
        if graph.directed:
            raise ValueError("Resistance is defined only for undirected graphs.")
        numbers = conversions.numbered_pairs(graph, pairs)

        def solve(probed: EdgeList, scores: Array) -> Array:
            return self._of(probed, scores)._call("log_resistances")[0]

        return resistances(self._backend, graph, self._scores, numbers, solve)

    @formula
    def estimate_marginals(self, samples: int, *, rng: Rng = None) -> tuple[ArrayT, ArrayT]:
        """Estimates of the marginals from exact samples, and their standard errors, in O(m) memory.

        It is for graphs that fill in. Each sample gives every edge's chance given the rest of that
        tree, which varies far less than whether the tree has the edge.

        >>> triangle = SparseTrees([[0, 1], [1, 2], [2, 0]], np.log([2, 1, 1]), directed=False)
        >>> estimates, errors = triangle.estimate_marginals(100_000, rng=0)
        >>> estimates.round(2), bool(errors.max() < 0.002)
        (array([0.8, 0.6, 0.6]), True)
        """
        samples = arguments.count("samples", samples, least=1)
        return sampling.estimate(self._constant(), self._seeds(rng), samples)

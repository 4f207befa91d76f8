"""The table of operations, and the requests that backends pass on without looking inside.

To add an operation, give it a row here and write its kernel. Its shapes, its PyTorch operator, and
its derivative and batching rules in PyTorch and JAX all follow from that row.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from . import roles
from .families import FAMILIES
from .roles import Role

Shape = tuple[int, ...]


class Operation(NamedTuple):
    cpu: str  # The module of `cpu` and the name in it of what computes this.
    inputs: tuple[Role, ...]  # After the scores and the family's structure. Labels follow a tree.
    results: tuple[Role, ...]  # Only the first can have a derivative.
    derivative: Literal["smooth", "constant", "refused"]
    graphs: Literal["any", "dense", "symmetric", "sparse"] = "any"
    needs_plan: bool = True  # Whether it eliminates a sparse graph.
    first_axes: int | None = None  # The first input's own axes, if it is not the scores.

    @property
    def draws(self) -> bool:
        return roles.SEEDS in self.inputs


_VALUE, _PER_PART, _TREE = (roles.VALUE,), (roles.PER_PART,), (roles.GIVEN_TREE,)
_OTHER, _SEEDS, _FACTOR = (roles.OTHER, roles.OTHER_SUMMARY), (roles.SEEDS,), (roles.FACTOR,)
_TREES, _BEST = (roles.TREES, roles.STATUS), (roles.BEST_TREE, roles.STATUS)
_MOMENTS = roles.PER_PART, roles.VARIANCE

OPERATIONS = {
    # The gradient of log Z is the marginals, and its derivative along f is the expectation of f.
    "log_partition": Operation("sums.partition:LogPartition", (), _VALUE, "smooth"),
    "log_prob": Operation("sums.partition:LogProb", _TREE, _VALUE, "smooth"),
    "score": Operation("sums.partition:Score", _TREE, _VALUE, "smooth", needs_plan=False),
    # log Z less the offsets, with what the two likelihoods need to know of their `other`.
    "normaliser": Operation("sums.partition:Normaliser", (), (*_VALUE, roles.SUMMARY), "smooth"),
    "entropy": Operation("sums.information:Entropy", (), _VALUE, "smooth"),
    # Minus the cross-entropy and minus KL, as functions in which `other`'s log Z is a constant.
    "likelihood": Operation("sums.information:Likelihood", _OTHER, _VALUE, "smooth"),
    "likelihood_ratio": Operation("sums.information:LikelihoodRatio", _OTHER, _VALUE, "smooth"),
    "log_marginals": Operation("sums.logarithms:LogMarginals", (), _PER_PART, "smooth"),
    "log_edges": Operation(
        "sums.logarithms:LogEdgeMarginals", (), _PER_PART, "smooth", "symmetric"
    ),
    "log_resistances": Operation("sums.logarithms:Resistances", (), _PER_PART, "smooth", "sparse"),
    "max_marginals": Operation("sums.logarithms:MaxMarginals", (), _PER_PART, "refused", "dense"),
    # Moderate scores whose distribution is that of the given ones times a factor.
    "tempered": Operation(
        "sums.logarithms:Tempered", _FACTOR, _PER_PART, "constant", needs_plan=False
    ),
    "best_tree": Operation("trees.tasks:BestTree", (), _BEST, "constant", needs_plan=False),
    "top_k": Operation("trees.tasks:TopK", (), _TREES, "constant", needs_plan=False),
    "sample": Operation("trees.tasks:Sample", _SEEDS, _TREES, "constant"),
    "distinct": Operation(
        "trees.tasks:Distinct", _SEEDS, (*_TREES, roles.KEYS), "constant", "dense"
    ),
    # Its factor is the budget of steps for each node.
    "walk": Operation("trees.tasks:Walk", _SEEDS + _FACTOR, _TREES, "constant", "sparse", False),
    "estimates": Operation(
        "sparse.estimates:Estimates", _TREE, _MOMENTS, "constant", "sparse", False
    ),
    "uniform": Operation("randomness:Uniform", _SEEDS, _PER_PART, "constant", "dense"),
    "is_tree": Operation(
        "trees.checks:IsTree", (), (roles.STATUS,), "constant", "dense", first_axes=1
    ),
}

MOST_INPUTS, MOST_RESULTS = 6 + len(roles.DIRECTIONS), 4

_WITH_LABELS = {
    roles.GIVEN_TREE: roles.GIVEN_LABELS,
    roles.BEST_TREE: roles.BEST_LABELS,
    roles.TREES: roles.LABELS,
}
STRUCTURES = {
    "": (),
    "lengths": (roles.LENGTHS,),
    "graph": (roles.GRAPH,),
    "planned graph": (roles.GRAPH, roles.PLAN),
}

# What is asked of an operation's first result: itself; itself, and after the other results its
# gradient; the gradient of its sum; or the gradient of its product with a cotangent.
Form = Literal["value", "value and gradient", "gradient", "pullback"]


class Request(NamedTuple):
    operation: str
    family: str
    single_root: bool = False
    structure: str = ""
    form: Form = "value"
    directions: int = 0  # The result is differentiated along this many, which are the last inputs.
    tree_count: int = 1
    other_single_root: bool = False
    components: int = 0  # Of a sparse graph. Its values have an axis for them.
    tree_size: int = 0  # The edges in a tree of a sparse graph.

    @property
    def own_axes(self) -> int:
        """The axes of the first input that are not batch axes."""
        return OPERATIONS[self.operation].first_axes or FAMILIES[self.family].part_axes

    def _with_labels(self, listed: Sequence[Role]) -> tuple[Role, ...]:
        pairs = _WITH_LABELS if FAMILIES[self.family].labeled else {}
        return tuple([each for role in listed for each in (role, pairs.get(role)) if each])

    @property
    def inputs(self) -> tuple[Role, ...]:
        own = self._with_labels(OPERATIONS[self.operation].inputs)
        cotangent = (roles.COTANGENT,) if self.form == "pullback" else ()
        directions = roles.DIRECTIONS[: self.directions]
        return roles.SCORES, *STRUCTURES[self.structure], *own, *cotangent, *directions

    @property
    def results(self) -> tuple[Role, ...]:
        own = self._with_labels(OPERATIONS[self.operation].results)
        by_form = {"value": own, "value and gradient": (*own, roles.PER_PART)}
        return (by_form | {"gradient": _PER_PART, "pullback": _PER_PART})[self.form]

    def result_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """The shapes of the results, given those of the inputs."""
        rank = len(shapes[0]) - self.own_axes
        batch, parts = tuple(shapes[0][:rank]), tuple(shapes[0][rank:])
        given = dict(zip(self.inputs, shapes)).get(roles.GIVEN_TREE, ())
        components = (self.components,) if self.components else ()
        tree = self.tree_size if self.components else parts[0]
        axes = {
            "parts": parts,
            "values": (*given[rank:-1], *components),
            "summary": (*components, 3),
            "components": components,
            "tree": (tree,),
            "trees": (self.tree_count, tree),
            "keys": (self.tree_count,),
        }
        return [batch + axes[role.axes] for role in self.results]

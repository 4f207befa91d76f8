"""Other libraries, on our conventions. Each factory imports its peer and returns a call to time."""

import functools

import numpy as np


def jitted(function, *arrays):
    import jax

    compiled, on_jax = jax.jit(function), [jax.numpy.asarray(array) for array in arrays]
    return lambda: np.asarray(compiled(*on_jax))


def determinant(scores, lengths):
    """Marginals as the gradient of one shifted log-determinant, in JAX."""
    import jax
    import jax.numpy as jnp

    def log_z(scores, lengths):
        node = jnp.arange(scores.shape[-1])
        exists = node <= lengths[:, None]
        live = exists[:, :, None] & exists[:, None, 1:] & (node[:, None] != node[1:])
        columns = jnp.where(live, scores[..., 1:], -1e30)
        best = jax.lax.stop_gradient(columns.max(axis=1, keepdims=True))
        weights = jnp.where(live, jnp.exp(columns - best), 0)
        degrees = jnp.where(exists[:, 1:], weights[:, 1:].sum(axis=1), 1)
        laplacian = jax.vmap(jnp.diag)(degrees) - weights[:, 1:]
        return jnp.linalg.slogdet(laplacian.at[:, 0].set(weights[:, 0]))[1].sum()

    return jitted(jax.grad(log_z), scores, lengths)


def synjax(method, scores, lengths, projective=False):
    import jax
    from synjax import SpanningTreeCRF

    def run(scores, lengths):
        options = {"directed": True, "projective": projective, "single_root_edge": True}
        return method(SpanningTreeCRF(scores, lengths=lengths + 1, **options), jax.random.key(0))

    return jitted(run, scores, lengths.astype(np.int32))


def gradient(value_of, scores, lengths):
    """A call that takes a forward and a backward pass in PyTorch."""
    import torch

    scores, lengths = torch.tensor(scores), torch.tensor(lengths)

    def call():
        leaf = scores.detach().requires_grad_()
        value_of(leaf, lengths).sum().backward()
        return leaf.grad

    return call


def _by_dependent(scores):
    return np.ascontiguousarray(scores.swapaxes(1, 2))


def supar(name, quantity, scores, lengths):
    """The gradient of `quantity`, which is a function of one of SuPar's distributions."""
    from supar import structs

    def value_of(leaf, lengths):
        arcs = leaf.logsumexp(-1) if leaf.ndim == 4 else leaf
        return quantity(getattr(structs, name)(arcs, lengths))

    call = gradient(value_of, _by_dependent(scores), lengths)
    return lambda: call().transpose(1, 2)


def supar_siblings(scores, lengths):
    """The arcs' marginals, from SuPar's pair of scores that add up to the same."""
    import torch
    from supar.structs import Dependency2oCRF

    arcs = np.einsum("bhdh->bhd", scores)
    pair = [torch.tensor(_by_dependent(part)) for part in (arcs, scores - arcs[..., None])]

    def call():
        leaves = [part.detach().requires_grad_() for part in pair]
        Dependency2oCRF(leaves, torch.tensor(lengths)).log_partition.sum().backward()
        return leaves[0].grad.mT

    return call


def supar_best(name, scores, lengths):
    import torch
    from supar import structs

    scores, lengths = torch.tensor(_by_dependent(scores)), torch.tensor(lengths)
    is_word = (torch.arange(scores.shape[1]) - 1) % scores.shape[1] < lengths[:, None]
    trees = functools.partial(getattr(structs, name), lens=lengths)
    return lambda: trees(scores.clone().requires_grad_()).argmax.where(is_word, -1)


def torch_struct(scores, lengths):
    import torch
    from torch_struct.deptree import deptree_nonproj

    arcs = torch.tensor(scores[:, 1:, 1:])
    arcs.diagonal(0, 1, 2).copy_(torch.tensor(scores[:, 0, 1:]))

    def call():
        marginals = torch.nn.functional.pad(deptree_nonproj(arcs, False, lengths), (1, 0, 1, 0))
        marginals[:, 0] = marginals.diagonal(0, 1, 2)
        return marginals * (1 - torch.eye(scores.shape[1]))

    return call


def _one_at_a_time(decode, matrices, width):
    def call():
        heads = np.full((len(matrices), width), -1)
        for row, matrix in zip(heads, matrices):
            row[1 : len(matrix)] = decode(matrix)[1:]
        return heads

    return call


def _cropped(scores, lengths):
    return [matrix[: n + 1, : n + 1].astype(float) for matrix, n in zip(scores, lengths)]


def ufal(scores, lengths):
    from ufal.chu_liu_edmonds import chu_liu_edmonds

    matrices = _cropped(_by_dependent(scores), lengths)
    for matrix in matrices:
        matrix[:, 0] -= 1e4  # It has no option for a single root child.
    return _one_at_a_time(lambda matrix: chu_liu_edmonds(matrix)[0], matrices, scores.shape[1])


def scipy_best(scores, lengths):
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    def decode(costs):
        return breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)[1]

    costs = [np.triu(matrix.max() + 1 - matrix, 1) for matrix in _cropped(scores, lengths)]
    return _one_at_a_time(decode, costs, scores.shape[1])


def _complete_graphs(scores, lengths):
    import networkx

    weights = (np.triu(np.exp(matrix), 1) for matrix in _cropped(scores, lengths))
    return networkx, [networkx.from_numpy_array(matrix) for matrix in weights]


def networkx_best(scores, lengths):
    networkx, graphs = _complete_graphs(scores, lengths)

    def decode(graph):
        heads = dict(networkx.bfs_predecessors(networkx.maximum_spanning_tree(graph), 0))
        return [heads.get(node) for node in graph]

    return _one_at_a_time(decode, graphs, scores.shape[1])


def networkx_log_partition(scores, lengths):
    networkx, graphs = _complete_graphs(scores, lengths)
    return lambda: np.log([networkx.number_of_spanning_trees(g, weight="weight") for g in graphs])

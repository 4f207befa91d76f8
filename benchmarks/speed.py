"""Time the dense classes beside every peer that is installed, and check that they agree."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import peers
from timing import in_turns, milliseconds, print_header, print_row
from workloads import FILE_FORMAT, sentences, workload

from spanning_tree import (
    DirectedTrees,
    LabeledTrees,
    ProjectiveTrees,
    SiblingTrees,
    UndirectedTrees,
)


def trees(scores, lengths, family=DirectedTrees):
    if family is UndirectedTrees:
        return family(scores, lengths=lengths + 1)
    return family(scores, single_root=True, lengths=lengths)


def on_numpy(method, *arguments, family=DirectedTrees, **options):
    return lambda s, n: lambda: getattr(trees(s, n, family), method)(*arguments, **options)


def on_torch(method, family=DirectedTrees):
    return partial(peers.gradient, lambda s, n: getattr(trees(s, n, family), method)())


def on_jax(scores, lengths):
    import jax

    return peers.jitted(jax.grad(lambda s, n: trees(s, n).log_partition().sum()), scores, lengths)


def with_labels(scores):
    return scores[..., None] + np.random.default_rng(0).normal(size=(*scores.shape, 50)).astype("f")


def with_siblings(scores):
    noise = np.random.default_rng(0).normal(size=(*scores.shape, scores.shape[-1]))
    return scores[..., None] + noise.astype("f")


def symmetric(scores):
    return (scores + scores.mT) / 2


class Job(NamedTuple):
    ours: Callable
    peers: dict[str, Callable]
    workloads: tuple[str, ...] = ("1x20", "bucketed", "shuffled")
    prepare: Callable = np.asarray
    comparable: bool = True  # Samples are not.


def synjax(method, **options):
    return {"SynJax": partial(peers.synjax, method, **options)}


def supar(name, quantity="log_partition"):
    return {"SuPar": partial(peers.supar, name, attrgetter(quantity))}


def crf_loss(scores, lengths, by_supar=False):
    import torch

    gold = torch.tensor(trees(scores, lengths).argmax()).clamp(min=0)
    if by_supar:
        return peers.supar("MatrixTree", lambda t: t.log_prob(gold), scores, lengths)
    return peers.gradient(lambda s, n: trees(s, n).log_prob(gold), scores, lengths)


def distillation(scores, lengths, by_supar=False):
    import torch

    teacher, words = torch.tensor(scores / 2), torch.tensor(lengths)
    if by_supar:
        teacher = teacher.mT.contiguous()
        return peers.supar("MatrixTree", lambda t: type(t)(teacher, words).kl(t), scores, lengths)
    return peers.gradient(
        lambda s, n: trees(teacher, n).kl_divergence(trees(s, n)), scores, lengths
    )


def under_jit(method):
    return partial(peers.jitted, lambda s, n: getattr(trees(s, n), method)())


MARGINALS = {"determinant": peers.determinant, **synjax(lambda t, _: t.marginals())}
SIZES = ("1x20", "bucketed", "shuffled", "256x10", "256x40", "16x160", "4x512")
JOBS = {
    "marginals": Job(
        on_numpy("marginals"), MARGINALS | {"torch-struct": peers.torch_struct}, SIZES
    ),
    "log-marginals": Job(on_numpy("log_marginals"), MARGINALS, comparable=False),
    "jax-gradient": Job(on_jax, MARGINALS),
    "torch-gradient": Job(on_torch("log_partition"), supar("MatrixTree")),
    "torch-loss": Job(crf_loss, {"SuPar": partial(crf_loss, by_supar=True)}),
    "torch-kl": Job(distillation, {"SuPar": partial(distillation, by_supar=True)}),
    "jax-log-z": Job(under_jit("log_partition"), synjax(lambda t, _: t.log_partition())),
    "jax-entropy": Job(under_jit("entropy"), synjax(lambda t, _: t.entropy())),
    "entropy-gradient": Job(on_torch("entropy"), supar("MatrixTree", "entropy")),
    "argmax": Job(
        on_numpy("argmax"), {"ufal": peers.ufal, "SuPar": partial(peers.supar_best, "MatrixTree")}
    ),
    "sample": Job(
        on_numpy("sample", rng=0),
        synjax(lambda t, key: t.sample(key)),
        ("bucketed",),
        comparable=False,
    ),
    "sample-100": Job(
        on_numpy("sample", 100, rng=0),
        synjax(lambda t, key: t.sample(key, 100)),
        ("bucketed",),
        comparable=False,
    ),
    "distinct-10": Job(
        on_numpy("sample_without_replacement", 10, rng=0),
        synjax(lambda t, key: t.sample_without_replacement(key, 10)[0]),
        ("bucketed",),
        comparable=False,
    ),
    "top-10": Job(
        on_numpy("top_k", 10),
        synjax(lambda t, _: t.top_k(10, approximate=True)[0]),
        ("bucketed",),
        comparable=False,
    ),
    "projective-gradient": Job(
        on_torch("log_partition", ProjectiveTrees),
        supar("DependencyCRF") | synjax(lambda t, _: t.marginals(), projective=True),
        ("1x20", "bucketed"),
    ),
    "projective-argmax": Job(
        on_numpy("argmax", family=ProjectiveTrees),
        {"SuPar": partial(peers.supar_best, "DependencyCRF")},
        ("1x20", "bucketed"),
    ),
    "sibling-gradient": Job(
        on_torch("log_partition", SiblingTrees),
        {"SuPar": peers.supar_siblings},
        ("1x20", "bucketed"),
        with_siblings,
    ),
    "labeled-gradient": Job(
        on_torch("log_partition", LabeledTrees), supar("MatrixTree"), prepare=with_labels
    ),
    "undirected-argmax": Job(
        on_numpy("argmax", family=UndirectedTrees),
        {"SciPy": peers.scipy_best, "networkx": peers.networkx_best},
        ("1x20", "bucketed", "1x500"),
        symmetric,
    ),
    "undirected-log-z": Job(
        on_numpy("log_partition", family=UndirectedTrees),
        {"networkx": peers.networkx_log_partition},
        ("1x20", "bucketed", "1x100"),
        symmetric,
    ),
}


def agreement(ours, theirs):
    """The share of graphs with the same result. The peers are wrong on some hard sentences."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    close = np.isclose(
        ours.sum(-1) if ours.ndim > theirs.ndim else ours, theirs, rtol=1e-2, atol=1e-4
    )
    return f"{close.reshape(len(close), -1).all(axis=1).mean():.0%}"


def compare(name, job, size, matrices):
    scores, lengths = workload(size, matrices)
    inputs, calls = (job.prepare(scores), lengths), {}
    for library, factory in {"ours": job.ours, **job.peers}.items():
        try:
            calls[library] = factory(*inputs)
        except ImportError:
            if library == "ours":
                return
    results = [call() for call in calls.values()]
    ours, *others = in_turns(calls.values())
    if not others:
        print_row(name, size, milliseconds(ours), "none installed", "", "", "")
        return
    fastest = int(np.argmin(others))
    agrees = agreement(results[0], results[1 + fastest]) if job.comparable else ""
    peer, ratio = list(calls)[1 + fastest], f"{others[fastest] / ours:.1f}x"
    print_row(name, size, milliseconds(ours), peer, milliseconds(others[fastest]), ratio, agrees)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--scores", help=FILE_FORMAT)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()!r}")
    warnings.simplefilter("ignore")
    matrices = sentences(options.scores)
    print_header("Job", "Batch", "Ours, ms", "Fastest peer", "Its ms", "Ratio", "Agree")
    for name in options.jobs or JOBS:
        for size in JOBS[name].workloads:
            compare(name, JOBS[name], size, matrices)


if __name__ == "__main__":
    main()

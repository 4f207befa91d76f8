"""Time the loss, marginals with their gradient, and decoding on a GPU, beside the usual formulas.

Run as `python benchmarks/gpu.py`. It prints Markdown tables of median milliseconds.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from workloads import FILE_FORMAT, sentences, workload

from spanning_tree import DirectedTrees, LabeledTrees


class Batch(NamedTuple):
    scores: Tensor
    lengths: Tensor
    heads: Tensor
    weights: Tensor  # For the marginals, standing for the layers after them.


def _laplacian(arcs: Tensor, roots: Tensor, is_word: Tensor) -> Tensor:
    """Koo et al.'s, for a single root child, padded with the identity."""
    laplacian = torch.diag_embed(arcs.sum(1) + ~is_word) - arcs
    return torch.cat([roots, laplacian[:, 1:]], 1)


def _live_scores(scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    node = torch.arange(scores.shape[-1], device=scores.device)
    present = node <= lengths[:, None]
    live = present[:, :, None] & present[:, None, 1:] & (node[:, None] != node[1:])
    return scores[:, :, 1:].masked_fill(~live, -torch.inf), present[:, 1:]


def slogdet(scores: Tensor, lengths: Tensor) -> Tensor:
    """log Z in the scores' own dtype, with each word's best score taken out."""
    scores, is_word = _live_scores(scores, lengths)
    shifts = scores.detach().amax(1).masked_fill(~is_word, 0)
    weights = (scores - shifts[:, None]).exp()
    laplacian = _laplacian(weights[:, 1:], weights[:, :1], is_word)
    return torch.linalg.slogdet(laplacian).logabsdet + shifts.sum(1)


def supar(scores: Tensor, lengths: Tensor) -> Tensor:
    """log Z as SuPar finds it: by a determinant in float64, with no shift."""
    live, is_word = _live_scores(scores, lengths)
    weights = live.double().exp()
    laplacian = _laplacian(weights[:, 1:], weights[:, :1], is_word)
    return torch.linalg.slogdet(laplacian).logabsdet.to(scores.dtype)


def _trees(batch: Batch) -> DirectedTrees[Tensor]:
    return DirectedTrees(batch.scores, single_root=True, lengths=batch.lengths)


def loss(batch: Batch, log_z: Callable[[Tensor, Tensor], Tensor] | None = None) -> Tensor:
    """The gradient of the training loss, by our kernels or through a formula for log Z."""
    if log_z is None:
        log_prob = _trees(batch).log_prob(batch.heads)
    else:
        gold = batch.scores.gather(1, batch.heads.clamp(min=0)[:, None])[:, 0]
        log_prob = gold.masked_fill(batch.heads < 0, 0).sum(1) - log_z(batch.scores, batch.lengths)
    return torch.autograd.grad(-log_prob.sum(), batch.scores)[0]


def attention(batch: Batch, log_z: Callable[[Tensor, Tensor], Tensor] | None = None) -> Tensor:
    """The marginals, and a gradient through them."""
    if log_z is None:
        marginals = _trees(batch).marginals()
    else:
        total = log_z(batch.scores, batch.lengths).sum()
        (marginals,) = torch.autograd.grad(total, batch.scores, create_graph=True)
    return torch.autograd.grad(marginals, batch.scores, batch.weights)[0]


def through_cpu(job: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
    with mock.patch.dict(os.environ, SPANNING_TREE_CUDA="cpu"):
        return job(batch)


def methods(job: Callable[..., Tensor]) -> dict[str, Callable[[Batch], Tensor]]:
    return {
        "ours": job,
        "slogdet": partial(job, log_z=slogdet),
        "SuPar's formula": partial(job, log_z=supar),
        "ours through the CPU": partial(through_cpu, job),
    }


def best_labeled(scores: Tensor, lengths: Tensor) -> Tensor:
    return LabeledTrees(scores, single_root=True, lengths=lengths).argmax().labels


def decoders(batch: Batch, labels: int) -> dict[str, Callable[[], Tensor]]:
    """No formula gives a tree, so labeled decoding stands beside copying all the labels first."""
    scores = batch.scores.detach()[..., None]
    scores = scores + torch.randn((*batch.scores.shape, labels), device=scores.device)
    return {
        "argmax": _trees(batch).argmax,
        "mbr": _trees(batch).mbr,
        "labeled argmax": partial(best_labeled, scores, batch.lengths),
        "labeled, all copied": lambda: best_labeled(scores.cpu(), batch.lengths.cpu()).to(
            scores.device
        ),
    }


def batch_of(scores: np.ndarray, lengths: np.ndarray, device: str) -> Batch:
    heads = DirectedTrees(scores, single_root=True, lengths=lengths).argmax()
    weights = np.random.default_rng(0).normal(size=scores.shape).astype(scores.dtype)
    batch = Batch(
        *(torch.tensor(array, device=device) for array in (scores, lengths, heads, weights))
    )
    batch.scores.requires_grad_()
    return batch


def milliseconds(call: Callable[[], Tensor], repeats: int) -> float:
    """By the clock, since some calls spend their time on the host."""
    times = []
    for _ in range(3 + repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def gradient_row(job: Callable[..., Tensor], batch: Batch, repeats: int) -> dict[str, str]:
    times = {
        name: milliseconds(partial(call, batch), repeats) for name, call in methods(job).items()
    }
    return {name: f"{value:.3f}" for name, value in times.items()} | {
        "slogdet over ours": f"{times['slogdet'] / times['ours']:.1f}",
        "difference from the CPU": f"{(job(batch) - through_cpu(job, batch)).abs().max():.0e}",
    }


def decoding_row(labels: int, batch: Batch, repeats: int) -> dict[str, str]:
    return {
        name: f"{milliseconds(call, repeats):.3f}" for name, call in decoders(batch, labels).items()
    }


def table(title: str, rows: Iterator[tuple[str, dict[str, str]]]) -> None:
    for number, (name, cells) in enumerate(rows):
        if not number:
            print(f"\n| {title} |", " | ".join(cells), "|\n" + "|---" * (1 + len(cells)) + "|")
        print(f"| {name} |", " | ".join(cells.values()), "|", flush=True)


def report(options: argparse.Namespace, device: str) -> None:
    matrices = sentences(options.scores)
    batches = {name: batch_of(*workload(name, matrices), device) for name in options.workloads}
    for title, row in {
        "Loss and its gradient": partial(gradient_row, loss),
        "Marginals and their gradient": partial(gradient_row, attention),
        "Decoding": partial(decoding_row, options.labels),
    }.items():
        table(title, ((name, row(batch, options.repeats)) for name, batch in batches.items()))


def main() -> None:
    sizes = ["32x20", "32x40", "256x20", "256x40", "256x64", "256x128", "4096x20"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=["bucketed", "shuffled", *sizes], help=workload.__doc__
    )
    parser.add_argument("--scores", help=FILE_FORMAT)
    parser.add_argument("--labels", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU, and PyTorch finds none.")
    # Otherwise the CPU's times could be printed as the kernels'.
    warnings.filterwarnings("error", "spanning_tree is using the CPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, float32 scores")
    report(options, "cuda")


if __name__ == "__main__":
    main()

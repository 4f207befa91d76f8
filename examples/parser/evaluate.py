"""Measure a parser on gold CoNLL-U: what its probabilities know, and where its time goes."""

from __future__ import annotations

import argparse
import collections
import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import train
import treebank
from model import Parser
from tensors import inputs, on_arcs, padded
from torch import Tensor


@torch.inference_mode()
def confidence(parser: Parser, examples: Sequence[train.Example]) -> tuple[Tensor, Tensor]:
    """For each annotated word, its best-tree head's probability and whether it is right."""
    chances, right = [], []
    for group in parser.batches([len(each.heads) for each in examples]):
        features, lengths = inputs([examples[i].features for i in group])
        trees, gold = (
            parser.trees(parser(features, lengths), lengths),
            padded([examples[i].heads for i in group], -1),
        )
        heads = trees.argmax().heads
        chosen = on_arcs(trees.marginals(), heads).sum(-1)
        chances.append(chosen[gold >= 0])
        right.append((heads == gold)[gold >= 0])
    return torch.cat(chances), torch.cat(right)


def area_under_curve(chances: Tensor, right: Tensor) -> float:
    """How often a right head is more probable than a wrong one, with ties counting half."""
    wrong = chances[~right].sort().values
    below = sum(torch.searchsorted(wrong, chances[right], right=side) for side in (False, True))
    return float((below / 2 / len(wrong)).mean())


def time_shares(parser: Parser, examples: Sequence[train.Example]) -> tuple[float, float]:
    """The loss's share of a training step, and decoding's share of a parsing step."""
    spent: dict[str, float] = collections.defaultdict(float)

    @contextlib.contextmanager
    def timing(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        spent[name] += time.perf_counter() - start

    learner = train.Learner(parser)
    known = [train.within_support(parser, each) for each in examples]
    for repeat in range(4):
        if repeat == 1:  # The first pass loads the kernels.
            spent.clear()
        for group in parser.batches([len(each.heads) for each in known], train.WORDS_PER_STEP):
            features, heads, labels = zip(*(known[i] for i in group))
            with timing("training"):
                batch, gold = inputs(features), (padded(heads, -1), padded(labels, -1))
                scores = parser.train()(*batch)
                with timing("loss"):
                    loss = train.crf_loss(parser, scores, batch[1], gold)
                    gradient = torch.autograd.grad(loss, scores)
                torch.autograd.backward(scores, gradient)
                learner.step(rate=0)
            with torch.inference_mode(), timing("parsing"):
                scores = parser.eval()(*batch)
                with timing("decoding"):
                    parser.trees(scores, batch[1]).argmax()
    return spent["loss"] / spent["training"], spent["decoding"] / spent["parsing"]


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("file", type=Path)
    command.add_argument("--model", type=Path, required=True)
    options = command.parse_args()
    try:
        parser = Parser.load(options.model)
        sentences = train.annotated(options.file, parser.settings.siblings)
    except treebank.InputError as error:
        sys.exit(str(error))
    examples = [train.example(parser, sentence) for sentence in sentences]
    chances, right = confidence(parser, examples)
    print(f"Mean head probability {chances.mean():.3f}, accuracy {right.float().mean():.3f}")
    print(
        f"Area under the ROC curve for finding wrong heads {area_under_curve(chances, right):.3f}"
    )
    loss, decoding = time_shares(parser, examples)
    print(f"The CRF loss is {loss:.1%} of a training step, and decoding {decoding:.1%} of parsing")


if __name__ == "__main__":
    main()

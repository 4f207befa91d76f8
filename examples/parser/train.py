"""Train a dependency parser with the labeled tree CRF loss. It also runs under torchrun."""

from __future__ import annotations

import argparse
import math
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.distributed as distributed
import treebank
from model import Parser, Scores, Settings, most_words
from tensors import inputs, padded
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from spanning_tree import DirectedTrees, ProjectiveTrees

WORDS_PER_STEP = 700


class Example(NamedTuple):
    features: Tensor
    heads: Tensor  # -1 where unknown.
    labels: Tensor


def example(parser: Parser, sentence: treebank.Sentence) -> Example:
    known = {label: number for number, label in enumerate(parser.labels)}
    heads = [-1 if word["head"] is None else word["head"] for word in sentence.words]
    labels = [known.get(word["deprel"], -1) for word in sentence.words]
    return Example(parser.encode(sentence), torch.tensor([-1, *heads]), torch.tensor([-1, *labels]))


def within_support(parser: Parser, gold: Example) -> Example:
    """Keep as many gold arcs as one valid tree can have, and make the others unknown."""
    node = torch.arange(len(gold.heads))
    fits_head = (gold.heads < 0) | (gold.heads == node[:, None])
    fits_label = (gold.labels < 0) | parser.root_rule(len(node))[:, gold.labels]
    consistent = (fits_head & fits_label).any(0)  # If not, the head is believed.
    fits = fits_head & (fits_label | ~consistent)
    family = ProjectiveTrees if parser.settings.projective else DirectedTrees
    kept = fits[family(fits.float(), single_root=True).argmax(), node]
    return Example(
        gold.features, gold.heads.where(kept, -1), gold.labels.where(kept & consistent, -1)
    )


def crf_loss(
    parser: Parser, scores: Scores, lengths: Tensor, gold: tuple[Tensor, Tensor]
) -> Tensor:
    has_unknowns = bool((torch.minimum(*gold) >= 0).sum() < lengths.sum())
    return -parser.trees(scores, lengths).log_prob(gold, partial=has_unknowns).sum()


def softmax_loss(
    parser: Parser, scores: Scores, lengths: Tensor, gold: tuple[Tensor, Tensor]
) -> Tensor:
    """Each word chooses its head and label alone, with no notion of a tree."""
    labeled = parser.within_root_rule(scores[0])
    (heads, labels), node = gold, torch.arange(labeled.shape[1])
    absent = (node[:, None] > lengths[:, None, None]) | (node[:, None] == node)
    by_word = labeled.masked_fill(absent[..., None], -math.inf).transpose(1, 2)
    known = heads >= 0
    chances = by_word[known].flatten(1).log_softmax(-1).unflatten(1, by_word.shape[2:])
    by_label, label = chances[torch.arange(len(chances)), heads[known]], labels[known, None]
    agrees = (label < 0) | (label == torch.arange(labeled.shape[3]))
    return -by_label.masked_fill(~agrees, -math.inf).logsumexp(-1).sum()


LOSSES = {"crf": crf_loss, "softmax": softmax_loss}


def backward(network: nn.Module, parser: Parser, batch: Sequence[Example], loss: str) -> float:
    """Add the gradient of the batch's loss per word, of which each process computes a share."""
    rank, processes = 0, 1
    if distributed.is_initialized():
        rank, processes = distributed.get_rank(), distributed.get_world_size()
    share = batch[rank::processes]
    # The processes' gradients are averaged. One with no share still has to take part.
    weight = processes / sum(len(gold.heads) - 1 for gold in batch) if share else 0.0
    features, heads, labels = zip(*(share or batch[:1]))
    padded_features, lengths = inputs(features)
    scores, gold = network(padded_features, lengths), (padded(heads, -1), padded(labels, -1))
    value = weight * LOSSES[loss](parser, scores, lengths, gold)
    value.backward()
    return value.item()


class Learner:
    """Adam, and a moving average of the weights."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        self.adam = torch.optim.Adam(parser.parameters(), betas=(0.9, 0.9), fused=True)
        self.average = AveragedModel(parser, multi_avg_fn=get_ema_multi_avg_fn(0.99)).eval()

    def step(self, rate: float) -> bool:
        """Use up the gradients. Say whether they were finite, and so were followed."""
        is_finite = bool(nn.utils.clip_grad_norm_(self.parser.parameters(), 5.0).isfinite())
        if is_finite:
            self.adam.param_groups[0]["lr"] = rate
            self.adam.step()
            self.average.update_parameters(self.parser)
        self.adam.zero_grad()
        return is_finite

    def current(self) -> Parser:
        # Early on, the average still remembers the untrained weights.
        return self.average.module if self.average.n_averaged > 300 else self.parser.eval()


@torch.inference_mode()
def attachment_scores(
    parser: Parser, sentences: Sequence[treebank.Sentence]
) -> tuple[float, float]:
    """The percentages of annotated words with the right head, and with the right label too."""
    words = right_heads = right_arcs = 0
    for group in parser.batches([len(sentence.words) for sentence in sentences]):
        features, lengths = inputs([parser.encode(sentences[i]) for i in group])
        best = parser.trees(parser(features, lengths), lengths).argmax()
        for i, heads, labels in zip(group, best.heads.tolist(), best.labels.tolist()):
            for word, head, label in zip(sentences[i].words, heads[1:], labels[1:]):
                words += word["head"] is not None
                right_heads += head == word["head"]
                right_label = word["deprel"] in ("_", parser.labels[label])
                right_arcs += head == word["head"] and right_label
    return 100 * right_heads / words, 100 * right_arcs / words


def annotated(path: Path, siblings: bool) -> list[treebank.Sentence]:
    sentences = treebank.read(path, most_words(siblings))
    if all(word["head"] is None for sentence in sentences for word in sentence.words):
        raise treebank.InputError(f"{path}: no word has a HEAD.")
    return sentences


def train(options: argparse.Namespace) -> None:
    is_first = not distributed.is_initialized() or distributed.get_rank() == 0
    sentences, development = (
        annotated(path, options.siblings) for path in (options.train, options.dev)
    )
    options.model.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(options.seed)
    shuffler = random.Random(options.seed)  # The same in every process.
    parser = Parser(Settings.from_treebank(sentences, options.projective, options.siblings))
    network: nn.Module = parser
    if distributed.is_initialized():
        network = nn.parallel.DistributedDataParallel(parser)
        torch.manual_seed(options.seed + distributed.get_rank())  # For dropout.

    gold = [example(parser, sentence) for sentence in sentences]
    examples = [within_support(parser, each) for each in gold]
    outside = sum(not all(map(torch.equal, a, b)) for a, b in zip(gold, examples))
    learner, best, skipped = Learner(parser), (-1.0, 0.0), 0

    progress = tqdm(range(options.epochs), unit="epoch", disable=not is_first)
    for epoch in progress:
        rate = 3e-3 * min(1, 2 * (1 - epoch / options.epochs))
        noisy_lengths = [len(each.heads) * shuffler.uniform(0.9, 1.1) for each in examples]
        groups = list(parser.batches(noisy_lengths, WORDS_PER_STEP))
        shuffler.shuffle(groups)
        for group in groups:
            loss = backward(network, parser, [examples[i] for i in group], options.loss)
            skipped += not learner.step(rate)
        if is_first:
            candidate = learner.current()
            uas, las = attachment_scores(candidate, development)
            progress.set_postfix(loss=f"{loss:.3f}", UAS=f"{uas:.2f}", LAS=f"{las:.2f}")
            if (las, uas) > best:
                best = las, uas
                candidate.save(options.model)
            parser.train()
    if is_first:
        print(f"Kept the best model in {options.model}: dev UAS {best[1]:.2f}, LAS {best[0]:.2f}.")
        print(f"Gold trees outside the support, trained on in part: {outside} of {len(gold)}.")
        print(f"Non-finite steps: {skipped}.")


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--train", type=Path, required=True, help="CoNLL-U; a HEAD may be _")
    command.add_argument("--dev", type=Path, required=True, help="CoNLL-U, to choose the model by")
    command.add_argument("--model", type=Path, required=True, help="the folder to save it in")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--epochs", type=int, default=70)
    command.add_argument("--projective", action="store_true", help="forbid crossing arcs")
    command.add_argument(
        "--siblings", action="store_true", help="also score neighbouring children; projective"
    )
    command.add_argument("--loss", choices=LOSSES, default="crf")
    options = command.parse_args()
    if options.epochs < 1:
        command.error("--epochs must be at least 1")
    if options.siblings and options.loss != "crf":
        command.error(
            "--siblings needs --loss crf, since a word that chooses alone has no siblings"
        )
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("gloo")
    try:
        train(options)
    except (treebank.InputError, OSError, MemoryError) as error:
        sys.exit(str(error))
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


if __name__ == "__main__":
    main()

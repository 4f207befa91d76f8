"""Parse CoNLL-U that is already tokenised and tagged (UPOS, XPOS and FEATS, as in training).

Writes CoNLL-U to standard output, with each arc's probability in MISC and each sentence's entropy,
in nats, in a comment.
"""

from __future__ import annotations

import argparse
import copy
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
import treebank
from model import Parser, most_words
from tensors import inputs, of_labels, on_arcs
from treebank import Sentence

_OWN_COMMENTS = ("# tree_entropy =", "# tree_rank =", "# tree_probability =")
_OWN_FIELDS = ("HeadProb=", "ArcProb=")


def _annotated(sentence: Sentence, notes: dict[str, str], arcs: Sequence[tuple]) -> Sentence:
    result = copy.deepcopy(sentence)
    comments = (
        sentence.comments_of_copy(int(notes["rank"])) if "rank" in notes else sentence.comments
    )
    result.comments = [line for line in comments if not line.startswith(_OWN_COMMENTS)]
    result.comments += [f"# tree_{name} = {value}" for name, value in notes.items()]
    for word, (head, label, head_chance, arc_chance) in zip(result.words, arcs):
        kept = [
            f
            for f in word["misc"].split("|")
            if f not in ("", "_") and not f.startswith(_OWN_FIELDS)
        ]
        misc = [*kept, f"HeadProb={head_chance:.4g}", f"ArcProb={arc_chance:.4g}"]
        word.update(head=head, deprel=label, misc="|".join(misc))
    return result


@torch.inference_mode()
def parse(parser: Parser, sentences: Sequence[Sentence], k: int | None, mbr: bool) -> list[str]:
    """The text of each sentence's tree, or of its `k` best."""
    texts = [""] * len(sentences)
    for group in parser.batches([len(sentence.words) for sentence in sentences]):
        features, lengths = inputs([parser.encode(sentences[i]) for i in group])
        scores = parser(features, lengths)
        trees = parser.trees(scores, lengths)
        if k:
            heads, labels = trees.top_k(k)[0]
        else:
            best = parser.mbr(scores, lengths) if mbr else trees.argmax()
            heads, labels = (part[None] for part in best)
        log_probs, entropies = trees.log_prob((heads, labels)).tolist(), trees.entropy().tolist()
        by_label = on_arcs(trees.marginals(), heads)
        chances = by_label.sum(-1), of_labels(by_label, labels)
        columns = [part[..., 1:].tolist() for part in (heads, labels, *chances)]

        for rank, (*ranked, ranked_log_probs) in enumerate(zip(*columns, log_probs), start=1):
            for i, *arcs, log_prob, entropy in zip(group, *ranked, ranked_log_probs, entropies):
                notes = {"entropy": f"{entropy:.4g}"}
                if k:
                    notes |= {"rank": str(rank), "probability": f"{math.exp(log_prob):.4g}"}
                if log_prob > -math.inf:  # A short sentence may have fewer than k trees.
                    arcs[1] = [parser.labels[label] for label in arcs[1]]
                    texts[i] += _annotated(sentences[i], notes, list(zip(*arcs))).serialize()
    return texts


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("file", type=Path)
    command.add_argument("--model", type=Path, required=True, help="a folder that train.py wrote")
    decoding = command.add_mutually_exclusive_group()
    decoding.add_argument("--mbr", action="store_true", help="the most expected correct arcs")
    decoding.add_argument("--k-best", type=int, metavar="K", help="repeat each sentence K times")
    options = command.parse_args()
    if options.k_best is not None and options.k_best < 1:
        command.error("--k-best must be at least 1")
    try:
        parser = Parser.load(options.model)
        sentences = treebank.read(options.file, most_words(parser.settings.siblings))
        if all(word["upos"] == "_" for sentence in sentences for word in sentence.words):
            raise treebank.InputError(f"{options.file}: no word has a UPOS tag. Tag it first.")
        treebank.add_required_comments(sentences)
        texts = parse(parser, sentences, options.k_best, options.mbr)
    except (treebank.InputError, MemoryError) as error:
        sys.exit(str(error))
    sys.stdout.buffer.write("".join(texts).encode())


if __name__ == "__main__":
    main()

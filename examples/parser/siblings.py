"""Labeled second-order trees, without a label axis on the cubic scores.

A label depends only on its own arc, so p(heads, labels) is p(heads) times each p(label | arc).
The heads follow `SiblingTrees`, in which an arc scores the logsumexp of its labels.
"""

from __future__ import annotations

import math

import torch
from tensors import of_labels, on_arcs
from torch import Tensor

from spanning_tree import LabeledTree, SiblingTrees


class LabeledSiblingTrees:
    """The methods of `LabeledTrees` that the parser uses.

    `scores` is indexed by sentence, head, dependent and label, and `siblings` by sentence, head,
    dependent and sibling.
    """

    def __init__(self, scores: Tensor, siblings: Tensor, lengths: Tensor) -> None:
        self._scores, self._siblings, self._lengths = scores, siblings, lengths
        self._arcs = scores.logsumexp(-1)

    def _heads(self, arcs: Tensor) -> SiblingTrees:
        parts = self._siblings + arcs[..., None]
        return SiblingTrees(parts, single_root=True, lengths=self._lengths)

    def log_prob(self, tree: tuple[Tensor, Tensor], *, partial: bool = False) -> Tensor:
        (heads, labels), trees = tree, self._heads(self._arcs)
        labeling = of_labels(on_arcs(self._scores, heads).log_softmax(-1), labels)
        total = labeling.where(heads >= 0, 0.0).sum(-1)
        headless = labels.where(heads < 0, -1)
        if (headless >= 0).any():  # Such a label is evidence about its word's head.
            evidence = of_labels(self._scores.log_softmax(-1), headless[:, None])
            given = self._heads(self._arcs + evidence)
            trees, total = given, total + given.log_partition() - trees.log_partition()
        return total + trees.log_prob(heads, partial=partial)

    def marginals(self) -> Tensor:
        return self._arc_marginals() * self._scores.softmax(-1)

    def _arc_marginals(self) -> Tensor:
        return self._heads(self._arcs).marginals().sum(-1, keepdim=True)

    def entropy(self) -> Tensor:
        labeling = self._arc_marginals() * torch.special.entr(self._scores.softmax(-1))
        return self._heads(self._arcs).entropy() + labeling.sum((1, 2, 3))

    def argmax(self) -> LabeledTree:
        heads = self._heads(self._scores.amax(-1)).argmax()
        return LabeledTree(heads, on_arcs(self._scores, heads).argmax(-1).where(heads >= 0, -1))

    def top_k(self, k: int) -> tuple[LabeledTree, Tensor]:
        """The k best trees have their heads among the k that are best with their best labels.

        Start from those, and free one word's label at a time. Keeping the k best at each step is
        exact, since freeing a later word cannot raise a score.
        """
        heads, totals = self._heads(self._scores.amax(-1)).top_k(k)
        labels, sentence = torch.full_like(heads, -1), torch.arange(heads.shape[1])
        for word in range(1, heads.shape[-1]):
            by_label = self._scores[sentence, heads[..., word], word]
            change = by_label - by_label.amax(-1, keepdim=True)
            change[:, word > self._lengths] = -math.inf
            change[:, word > self._lengths, 0] = 0  # Padding has one way to go on.
            totals, chosen = (totals[..., None] + change).mT.flatten(0, 1).topk(k, dim=0)
            rank = chosen // by_label.shape[-1]
            heads, labels = heads[rank, sentence], labels[rank, sentence]
            labels[..., word] = chosen % by_label.shape[-1]
        heads = heads.where(totals[..., None] > -math.inf, -1)
        return LabeledTree(heads, labels.where(heads >= 0, -1)), totals

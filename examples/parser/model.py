"""A small biaffine parser (Dozat and Manning, 2017) that scores every labeled arc."""

from __future__ import annotations

import collections
import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from conllu import Token
from siblings import LabeledSiblingTrees
from torch import Tensor, nn
from treebank import MOST_WORDS, InputError, Sentence, as_in_ud, is_root

from spanning_tree import LabeledTree, LabeledTrees

_UNKNOWN, _ROOT, _FIRST_KNOWN = range(3)
_FARTHEST = 12  # Longer arcs count as this long.
_SIBLING_WIDTH = 64
_MOST_WORDS_WITH_SIBLINGS = 400  # Each tensor of sibling scores then takes 260 MB.
_FILE_NAME, _FORMAT = "parser.safetensors", "2"
_IMPLIED_BY_FORMAT = {"1": {"trained_with_root_rule": False}, _FORMAT: {}}

Scores = tuple[Tensor, ...]  # Of labeled arcs, and then of siblings if the model has them.


def most_words(siblings: bool) -> int:
    return _MOST_WORDS_WITH_SIBLINGS if siblings else MOST_WORDS


def _with_both_kinds(labels: list[str]) -> list[str]:
    """A tree needs a label for the root's arc, and one for the other arcs."""
    kinds = set(map(is_root, labels))
    return labels + [label for label in ("dep", "root") if is_root(label) not in kinds]


def _features(word: Token) -> tuple[str, ...]:
    form = word["form"].lower()
    return form, form[-3:], word["upos"], word["xpos"], word["feats"]


@dataclasses.dataclass
class Settings:
    features: list[list[str]]  # The known values of each feature.
    labels: list[str]
    projective: bool
    siblings: bool = False
    trained_with_root_rule: bool = True
    width: int = 160
    depth: int = 2
    dropout: float = 0.45

    @staticmethod
    def from_treebank(
        sentences: Sequence[Sentence], projective: bool, siblings: bool = False
    ) -> Settings:
        words = [word for sentence in sentences for word in sentence.words]
        counts = map(collections.Counter, zip(*map(_features, words)))
        # Leaving out what is seen once is what trains the embedding of the unknown.
        features = [sorted(value for value in seen if seen[value] > 1) for seen in counts]
        # Any other label of the root's child is one that the parser could never give it.
        usable = {word["deprel"] for word in words if word["head"] != 0 or is_root(word["deprel"])}
        labels = _with_both_kinds(sorted(usable - {"_"}))
        return Settings(features, labels, projective or siblings, siblings)


class _BidirectionalLayer(nn.Module):
    """Two LSTMs over padded sentences, which on a CPU is quicker than one over packed ones."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, width, batch_first=True)
        self.leftward = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        mirror = (lengths[:, None] - torch.arange(states.shape[1])) % states.shape[1]

        def mirrored(states: Tensor) -> Tensor:
            return states.gather(1, mirror[..., None].expand_as(states))

        leftward = mirrored(self.leftward(mirrored(states))[0])
        return torch.cat([self.rightward(states)[0], leftward], dim=-1)


class Parser(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.labels = _with_both_kinds(list(map(as_in_ud, settings.labels)))
        self._numbers = [
            {value: number for number, value in enumerate(known, _FIRST_KNOWN)}
            for known in settings.features
        ]
        self.embeddings = nn.ModuleList(
            nn.Embedding(_FIRST_KNOWN + len(known), 48) for known in settings.features
        )
        for embedding in self.embeddings.parameters():
            nn.init.normal_(embedding, std=0.3)
        sizes = [48 * len(settings.features)] + [2 * width] * (settings.depth - 1)
        self.layers = nn.ModuleList(_BidirectionalLayer(size, width) for size in sizes)
        self._roles = (width, width, 48, 48)  # As a head and as a dependent, for arcs and labels.
        self._roles += (_SIBLING_WIDTH,) * 3 * settings.siblings
        self.project = nn.Linear(2 * width, sum(self._roles))
        self.arc = nn.Linear(width, width)
        self.distance = nn.Linear(width, 2 * _FARTHEST + 2)
        self.label = nn.Linear(48, (48 + 1) * len(settings.labels))
        for layer in (self.arc, self.label):
            nn.init.zeros_(layer.weight)
        if settings.siblings:
            self.sibling = nn.Linear(_SIBLING_WIDTH, _SIBLING_WIDTH)
            for parameter in self.sibling.parameters():
                nn.init.zeros_(parameter)

    def encode(self, sentence: Sentence) -> Tensor:
        """The features of the root and the words, of shape (n+1, features)."""
        rows = [
            [known.get(value, _UNKNOWN) for known, value in zip(self._numbers, _features(word))]
            for word in sentence.words
        ]
        return torch.tensor([[_ROOT] * len(self._numbers), *rows])

    def _drop(self, states: Tensor, axis: int) -> Tensor:
        """Dropout whose mask is shared along one axis."""
        mask = torch.ones_like(states.narrow(axis, 0, 1))
        return states * nn.functional.dropout(mask, self.settings.dropout, self.training)

    def forward(self, features: Tensor, lengths: Tensor) -> Scores:
        """Scores by (sentence, head, dependent, label), which `trees` holds to the root rule.

        A model with siblings adds scores by (sentence, head, dependent, sibling).
        """
        embedded = [embed(features[..., i]) for i, embed in enumerate(self.embeddings)]
        states = torch.cat([self._drop(embedding, axis=2) for embedding in embedded], dim=-1)
        for layer in self.layers:
            states = self._drop(layer(states, lengths), axis=1)
        roles = self._drop(nn.functional.leaky_relu(self.project(states), 0.1), axis=1)
        head, dependent, label_head, label_dependent, *triple = roles.split(self._roles, dim=-1)
        node = torch.arange(head.shape[1])
        distances = (node[:, None] - node).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        distances[0] = 2 * _FARTHEST + 1  # The root has a class of its own.
        by_distance = self.distance(dependent).mT.gather(1, distances.expand(len(head), -1, -1))
        arcs = head @ self.arc(dependent).mT + by_distance
        by_label = self.label(label_dependent).unflatten(-1, (len(self.settings.labels), -1))
        labels = nn.functional.pad(label_head, (0, 1), value=1.0) @ by_label.flatten(1, 2).mT
        labeled = arcs[..., None] + labels.unflatten(-1, by_label.shape[1:3])
        if len(self.labels) > len(self.settings.labels):
            # A model of format 1 may lack one kind of label. That one takes the whole arc's score.
            labeled = torch.cat([labeled, labeled.logsumexp(-1, keepdim=True)], dim=-1)
        return (labeled, self._sibling_scores(*triple)) if triple else (labeled,)

    def _sibling_scores(self, head: Tensor, dependent: Tensor, sibling: Tensor) -> Tensor:
        pairs = head[:, :, None] * dependent[:, None]
        scores = torch.einsum("bhdk,bsk->bhds", pairs, self.sibling(sibling))
        scores.diagonal(dim1=1, dim2=3).zero_()  # A first child has only its arc's score.
        return scores

    def root_rule(self, nodes: int) -> Tensor:
        """Whether each head may give each label: node 0 gives `root`, and no other node does."""
        return (torch.arange(nodes)[:, None] == 0) == torch.tensor(list(map(is_root, self.labels)))

    def within_root_rule(self, labeled: Tensor) -> Tensor:
        return labeled + torch.where(self.root_rule(labeled.shape[1]), 0.0, -math.inf)[:, None]

    def _first_order(self, labeled: Tensor, lengths: Tensor) -> LabeledTrees:
        projective = self.settings.projective
        return LabeledTrees(labeled, single_root=True, lengths=lengths, projective=projective)

    def trees(self, scores: Scores, lengths: Tensor) -> LabeledTrees | LabeledSiblingTrees:
        labeled = self.within_root_rule(scores[0])
        if self.settings.siblings:
            return LabeledSiblingTrees(labeled, scores[1], lengths)
        return self._first_order(labeled, lengths)

    def mbr(self, scores: Scores, lengths: Tensor) -> LabeledTree:
        """The valid tree with the most expected correct arcs, under the model as it was trained."""
        if self.settings.trained_with_root_rule:
            chances = self.trees(scores, lengths).marginals()
        else:
            chances = self._first_order(scores[0], lengths).marginals()
        return self._first_order(self.within_root_rule(chances), lengths).argmax()

    def batches(self, lengths: Sequence[float], words: int = 2000) -> Iterator[list[int]]:
        """The sentences' positions, in groups of like length and about this many words."""
        if self.settings.siblings:  # Memory is cubic, so a long sentence counts for more.
            lengths = [length * max(1, length / 100) ** 2 for length in lengths]
        group: list[int] = []
        for position in sorted(range(len(lengths)), key=lengths.__getitem__):
            if group and (len(group) + 1) * lengths[position] > words:
                yield group
                group = []
            group.append(position)
        yield group

    def save(self, folder: Path) -> None:
        """Write one file of tensors and JSON, which cannot hold code."""
        metadata = {"format": _FORMAT, "settings": json.dumps(dataclasses.asdict(self.settings))}
        unfinished = folder / f"{_FILE_NAME}.part"
        safetensors.torch.save_file(self.state_dict(), unfinished, metadata)
        unfinished.replace(folder / _FILE_NAME)

    @staticmethod
    def load(folder: Path) -> Parser:
        try:
            with safetensors.safe_open(folder / _FILE_NAME, "pt") as file:
                metadata = file.metadata()
            if metadata["format"] not in _IMPLIED_BY_FORMAT:
                raise InputError(f"{folder}: a later train.py wrote this, in another format.")
            settings = json.loads(metadata["settings"]) | _IMPLIED_BY_FORMAT[metadata["format"]]
            parser = Parser(Settings(**settings))
            parser.load_state_dict(safetensors.torch.load_file(folder / _FILE_NAME))
        except (OSError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
            raise InputError(f"{folder}: not a model that train.py wrote: {error}") from None
        return parser.eval()

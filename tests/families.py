"""Every dense family of trees, each with its brute-force twin."""

from typing import NamedTuple

import numpy as np
from libraries import to_numpy
from oracles import Enumerated

from spanning_tree import (
    DirectedTrees,
    LabeledTrees,
    ProjectiveTrees,
    SiblingTrees,
    UndirectedTrees,
)


class Family(NamedTuple):
    single_root: bool = False
    projective: bool = False
    labels: int = 0
    undirected: bool = False
    siblings: bool = False

    def __str__(self):
        return "-".join(name for name, value in self._asdict().items() if value) or "directed"

    def shape(self, words):
        return (
            words + 1,
            words + 1,
            *[self.labels] * bool(self.labels),
            *[words + 1] * self.siblings,
        )

    def valid(self, scores):
        """These scores, made symmetric if they have to be."""
        upper = np.arange(len(scores))[:, None] < np.arange(len(scores))
        return np.where(upper, scores, scores.T) if self.undirected else scores

    def trees(self, scores, words=None):
        if self.undirected:
            return UndirectedTrees(scores, lengths=None if words is None else np.add(words, 1))
        options = {"single_root": self.single_root, "lengths": words}
        if self.siblings:
            return SiblingTrees(scores, **options)
        if self.labels:
            return LabeledTrees(scores, projective=self.projective, **options)
        return (ProjectiveTrees if self.projective else DirectedTrees)(scores, **options)

    def enumerated(self, scores):
        return Enumerated(scores, self.single_root, self.projective, self.undirected, self.siblings)

    def tree(self, parts):
        return tuple(parts) if self.labels else parts[0]

    def parts(self, tree):
        return [to_numpy(part) for part in (tree if self.labels else [tree])]

    def padded(self, graphs, fill=np.nan):
        """One batch, with `fill` in every entry that must not be read."""
        batch = np.full((len(graphs), *self.shape(max(map(len, graphs)) - 1)), fill, float)
        for slot, graph in zip(batch, graphs):
            slot[tuple(map(slice, graph.shape))] = graph
            if self.siblings:
                h, d, s = np.indices(slot.shape)
                slot[(s - h) * (d - s) < (s != h)] = fill
            slot[np.arange(len(graph)), np.arange(len(graph))] = fill
            if not self.undirected:
                slot[:, 0] = fill
        return batch


FAMILIES = [
    *(Family(single, projective) for single in (True, False) for projective in (False, True)),
    Family(True, False, labels=2),
    Family(False, True, labels=2),
    Family(undirected=True),
    Family(True, True, siblings=True),
]

"""The user's trees: whether each is one, and its score. A vector has an entry for each word."""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from .centring import centred_top, saved, widened
from .reading import Scores, read
from .reals import INFINITY, in_steps
from .record import ALL_WORDS, LOG_Z, Record, arc_index


class Tree(NamedTuple):
    head: tl.tensor
    word: tl.tensor
    label: tl.tensor
    score: tl.tensor  # Of each part, and 0 where it is not `used`.
    used: tl.tensor  # Nothing is, unless this is a tree.
    share: tl.tensor  # How it counts in a gradient: 1, 0 if it is impossible, or NaN if malformed.


@triton.jit
def _misses_root(head: tl.tensor, words: tl.tensor) -> tl.tensor:
    """For each word, whether it is on or under a cycle. Each round doubles the steps looked at."""
    ancestor, steps = head, 1
    while steps < words:
        ancestor = tl.where(ancestor > 0, tl.gather(ancestor, tl.maximum(ancestor - 1, 0), 0), 0)
        steps *= 2
    return ancestor > 0


@triton.jit
def read_tree(
    record: Record,
    scores: Scores,
    heads: tl.tensor,
    labels: tl.tensor | None,
    single_root: tl.tensor,
) -> Tree:
    """A row of nothing but -1 is how ranking and sampling say that the trees ran out."""
    word = 1 + tl.arange(0, ALL_WORDS)
    is_word = word <= record.words
    head = tl.load(heads + word, is_word, 0)
    label = tl.minimum(head, 0) if labels is None else tl.load(labels + word, is_word, 0)
    is_known = (head >= 0) & (head <= record.words) & (label >= 0) & (label < scores.labels)
    known = tl.sum((is_word & is_known).to(tl.int32), 0)
    missing = tl.sum(((head == -1) & (label == -1)).to(tl.int32), 0)
    head, label = tl.where(is_known, head, 0).to(tl.int32), tl.where(is_known, label, 0)
    score = read(scores, head, word, label, is_word & is_known & (head != word))
    # Each fault counts as two root children, so that one sum finds either.
    is_fault = (score == -INFINITY) | _misses_root(head, record.words)
    children = tl.where(is_fault, 2, (head == 0) & single_root)
    is_tree = tl.sum(tl.where(is_word, children, 0), 0) < 2
    is_malformed = (known < record.words) & (missing < record.words)
    share, used = tl.where(is_malformed, float("nan"), is_tree.to(tl.float64)), is_word & is_tree
    return Tree(head, word, label, tl.where(used, score, 0.0), used, share)


@triton.jit
def log_prob(record: Record, tree: Tree) -> tl.tensor:
    """That of a possible tree, in large units. Labels join in only after masks are widened."""
    centring = saved(record)
    high, low = centred_top(record, centring, tree.head, tree.word)
    high, low = in_steps(tl.where(tree.used, high, 0.0), tl.where(tree.used, low, 0.0))
    high = tl.sum(high, 0) - tl.load(record.notes + LOG_Z)
    low = tl.sum(low, 0) - tl.load(record.notes + LOG_Z + 1)
    top = tl.load(record.tops + arc_index(record, tree.head, tree.word), tree.used, 0.0)
    # Only rounding could put a tree's score above log Z.
    return tl.minimum(widened(centring, (high, low)) + tl.sum(tree.score - top, 0), 0.0)

"""The first launch: from the user's scores to each graph's record. A program takes a few words."""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from .. import ranges
from .compilation import kernel
from .reals import INFINITY, NAT, NATS_PER_UNIT
from .record import WORDS, arc_index, is_live, record_at

_LOWEST = tl.constexpr(ranges.LOWEST["float64"] * NAT.value)


class Scores(NamedTuple):
    """One graph's scores, with their strides. Unlabeled ones have one label."""

    start: tl.tensor
    by_head: tl.tensor
    by_word: tl.tensor
    by_label: tl.tensor
    labels: tl.tensor


@triton.jit
def read(
    scores: Scores, head: tl.tensor, word: tl.tensor, label: tl.tensor, wanted: tl.tensor
) -> tl.tensor:
    """The wanted scores in large units, and -inf for the others."""
    place = head * scores.by_head + word * scores.by_word + label * scores.by_label
    values = tl.load(scores.start + place, wanted & (label < scores.labels), -INFINITY)
    return values.to(tl.float64) * NAT


@triton.jit
def own_tile(heads: tl.constexpr, words: tl.constexpr, labels: tl.constexpr) -> tl.tuple:
    """The first heads, this program's words, and the first labels, each along its own axis."""
    word = tl.program_id(1) * words + tl.arange(0, words)[None, :, None]
    return tl.arange(0, heads)[:, None, None], word, tl.arange(0, labels)[None, None, :]


@triton.jit
def _tops(scores: Scores, tile: tl.tuple, live: tl.tensor) -> tl.tensor:
    head, word, label = tile
    top = tl.full((head.shape[0], word.shape[1], label.shape[2]), -INFINITY, tl.float64)
    for first in range(0, scores.labels, label.shape[2]):
        score = read(scores, head, word, first + label, live)
        # A maximum skips NaN, so +inf stands for both kinds of bad score.
        top = tl.maximum(top, tl.where(score < INFINITY, score, INFINITY))
    return tl.max(top, 2, keep_dims=True)


@triton.jit
def _rests(scores: Scores, tile: tl.tuple, top: tl.tensor) -> tl.tensor:
    head, word, label = tile
    is_finite = tl.abs(top) < INFINITY
    weight = tl.full((head.shape[0], word.shape[1], label.shape[2]), 0, tl.float64)
    for first in range(0, scores.labels, label.shape[2]):
        weight += tl.exp((read(scores, head, word, first + label, is_finite) - top) * NATS_PER_UNIT)
    return tl.where(is_finite, tl.log(tl.sum(weight, 2, keep_dims=True)) * NAT, 0.0)


@kernel
def read_batch(
    start: tl.tensor,
    by_item: tl.int64,
    by_head: tl.int64,
    by_word: tl.int64,
    by_label: tl.int64,
    labels: tl.int32,
    records: tl.tensor,
    record_size: tl.int32,
    nodes: tl.int32,
    single_root: tl.int32,
    lengths: tl.tensor | None,
    has_rests: tl.constexpr,
    head_tile: tl.constexpr,
    word_tile: tl.constexpr,
    label_tile: tl.constexpr,
) -> None:
    """Scores that `has_rests` have their labels summed already, as `composed.arcs` says."""
    item = tl.program_id(0).to(tl.int64)
    length = nodes - 1 if lengths is None else tl.load(lengths + item)
    is_sound = (length >= 0) & (length < nodes)
    words = tl.where(is_sound, length, nodes - 1).to(tl.int32)
    record = record_at(records + item * record_size, nodes, words)
    scores = Scores(start + item * by_item, by_head, by_word, by_label, labels)
    heads, word, label = own_tile(head_tile, word_tile, label_tile)
    best = tl.full((head_tile, word_tile, 1), _LOWEST, tl.float64)
    for first in range(0, words + 1, head_tile):
        head = first + heads
        live = is_live(record, head, word)
        top = _tops(scores, (head, word, label), live)
        if label_tile > 1:
            rest = _rests(scores, (head, word, label), top)
        else:
            rest = read(scores, head, nodes + word, label, live) if has_rests else 0.0
        tl.store(record.tops + arc_index(record, head, word), top, live)
        tl.store(record.rests + arc_index(record, head, word), rest, live)
        is_counted = (head > 0) | (single_root == 0) | (top == INFINITY)
        best = tl.maximum(best, tl.where(is_counted, top, -INFINITY))
    best = tl.where(is_sound, tl.max(best, 0, keep_dims=True), INFINITY)
    tl.store(record.bests + word, best, word <= words)
    tl.store(record.notes + WORDS, words.to(tl.float64), tl.program_id(1) == 0)

"""The last launch: from each graph's record to the results. A program takes a few words.

An arc's result is shared out among its labels by their weights. The gradient of a given tree's
log-probability is 1 for each of its parts, less the marginals.
"""

from __future__ import annotations

import triton
import triton.language as tl

from .compilation import kernel
from .given_trees import Tree, log_prob, read_tree
from .reading import Scores, own_tile, read
from .reals import INFINITY, NATS_PER_UNIT
from .record import FOUND, STATUS, VALUE, Record, arc_index, filled_record, is_bad, is_live


@triton.jit
def _write_parts(
    record: Record,
    scores: Scores,
    tile: tl.tuple,
    target: tl.tensor,
    columns: tl.tensor,
    is_solved: tl.tensor,
    factor: tl.tensor,
    dead: tl.tensor,
) -> None:
    """Write `factor` times the results, which are `dead` if unsolved, and `dead` in padding."""
    heads, word, labels = tile
    for first_head in range(0, record.nodes, heads.shape[0]):
        head = first_head + heads
        live, index = is_live(record, head, word), arc_index(record, head, word)
        result = tl.load(record.results + index, live & is_solved, dead)
        result = tl.where(live, result * factor, dead)
        for first_label in range(0, scores.labels, labels.shape[2]):
            label, value = first_label + labels, result
            if labels.shape[2] > 1:
                top = tl.load(record.tops + index, live & is_solved, -INFINITY)
                lead = read(scores, head, word, label, top > -INFINITY) - top
                log_share = lead - tl.load(record.rests + index, top > -INFINITY, 0.0)
                value = result * tl.where(top > -INFINITY, tl.exp(log_share * NATS_PER_UNIT), 0.0)
            inside = (head < record.nodes) & (word < columns) & (label < scores.labels)
            tl.store(target + (head * columns + word) * scores.labels + label, value, inside)


@kernel
def write_sums(
    start: tl.tensor,
    by_item: tl.int64,
    by_head: tl.int64,
    by_word: tl.int64,
    by_label: tl.int64,
    labels: tl.int32,
    records: tl.tensor,
    record_size: tl.int32,
    nodes: tl.int32,
    columns: tl.int64,
    dead: tl.float32,
    values: tl.tensor | None,
    per_part: tl.tensor | None,
    head_tile: tl.constexpr,
    word_tile: tl.constexpr,
    label_tile: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64)
    record = filled_record(records + item * record_size, nodes)
    scores = Scores(start + item * by_item, by_head, by_word, by_label, labels)
    is_sound = ~is_bad(record)
    if values is not None:
        tl.store(
            values + item,
            tl.load(record.notes + VALUE, is_sound, float("nan")),
            tl.program_id(1) == 0,
        )
    if per_part is not None:
        tile = own_tile(head_tile, word_tile, label_tile)
        target = per_part + item * nodes * columns * labels
        is_solved = tl.load(record.notes + STATUS) == FOUND
        factor = tl.where(is_sound, 1.0, float("nan"))
        _write_parts(record, scores, tile, target, columns, is_solved, factor, dead)


@triton.jit
def _tree_at(
    record: Record,
    scores: Scores,
    heads: tl.tensor,
    labels: tl.tensor | None,
    number: tl.tensor,
    single_root: tl.tensor,
) -> Tree:
    row = number * record.nodes
    return read_tree(
        record, scores, heads + row, None if labels is None else labels + row, single_root
    )


@triton.jit
def _cotangent(cotangents: tl.tensor | None, number: tl.tensor) -> tl.tensor:
    return tl.full((), 1, tl.float64) if cotangents is None else tl.load(cotangents + number)


@triton.jit
def _add_tree(
    scores: Scores,
    tree: Tree,
    own: tl.tensor,
    target: tl.tensor,
    columns: tl.tensor,
    weight: tl.tensor,
) -> None:
    parts = target + (tree.head * columns + tree.word) * scores.labels + tree.label
    tl.debug_barrier()
    before = tl.load(parts, own & tree.used)
    tl.debug_barrier()
    tl.store(parts, before + weight, own & tree.used)


@kernel
def write_for_trees(
    start: tl.tensor,
    by_item: tl.int64,
    by_head: tl.int64,
    by_word: tl.int64,
    by_label: tl.int64,
    labels: tl.int32,
    records: tl.tensor,
    record_size: tl.int32,
    nodes: tl.int32,
    columns: tl.int64,
    single_root: tl.int32,
    trees: tl.int32,
    given_heads: tl.tensor,
    given_labels: tl.tensor | None,
    cotangents: tl.tensor | None,
    values: tl.tensor | None,
    per_part: tl.tensor | None,
    has_log_z: tl.constexpr,
    head_tile: tl.constexpr,
    word_tile: tl.constexpr,
    label_tile: tl.constexpr,
) -> None:
    """The trees' scores, less log Z if it `has_log_z`, and the gradient of their weighted sum."""
    item, own = tl.program_id(0).to(tl.int64), tl.program_id(1)
    record = filled_record(records + item * record_size, nodes)
    scores = Scores(start + item * by_item, by_head, by_word, by_label, labels)
    is_sound, first, single = ~is_bad(record), item * trees, single_root != 0
    counts = tl.load(record.notes + STATUS) == FOUND if has_log_z else is_sound
    if values is not None:
        for number in range(own, trees, tl.num_programs(1)):
            tree = _tree_at(record, scores, given_heads, given_labels, first + number, single)
            value = log_prob(record, tree) if has_log_z else tl.sum(tree.score, 0)
            value = tl.where(
                counts & (tree.share != 0), value * NATS_PER_UNIT * tree.share, -INFINITY
            )
            tl.store(values + first + number, tl.where(is_sound, value, float("nan")))
    if per_part is not None:
        tile = own_tile(head_tile, word_tile, label_tile)
        target = per_part + item * nodes * columns * labels
        weight = tl.where(is_sound, tl.full((), 0, tl.float64), float("nan"))
        for number in range(tl.where(counts, trees, 0)):
            share = _tree_at(
                record, scores, given_heads, given_labels, first + number, single
            ).share
            weight += tl.where(share == 0, 0.0, share * _cotangent(cotangents, first + number))
        _write_parts(record, scores, tile, target, columns, counts & has_log_z, -weight, 0.0)
        for number in range(tl.where(counts, trees, 0)):
            tree = _tree_at(record, scores, given_heads, given_labels, first + number, single)
            is_own = tree.word // word_tile == own
            _add_tree(scores, tree, is_own, target, columns, _cotangent(cotangents, first + number))

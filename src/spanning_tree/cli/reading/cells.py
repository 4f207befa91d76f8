"""Cells as spans of one buffer, since a Python string for each would cost most of the reading."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]

_WORD = 8  # Bytes in the widest integer.
_LONGEST_SORTED = 8 * _WORD
_LOW_BYTES = np.array([256**count - 1 for count in range(_WORD + 1)], np.uint64)
_BLOCK = 1 << 14  # Cells to copy at a time, which bounds the array of their bytes' positions.


@dataclass(frozen=True)
class Cells:
    data: NDArray[np.uint8]  # UTF-8, with spare bytes at the end for `_words` to read.
    starts: Integers
    lengths: Integers

    @classmethod
    def cut(cls, text: str, terminators: str) -> Cells:
        """The pieces of `text`, each of which is followed by one of these ASCII characters."""
        data = np.frombuffer(text.encode() + b"\xff" * _LONGEST_SORTED, np.uint8)
        stops = np.flatnonzero(
            functools.reduce(np.logical_or, (data == ord(t) for t in terminators))
        )
        starts = np.append(0, stops + 1)[:-1]
        return cls(data, starts, stops - starts)

    @classmethod
    def of(cls, texts: Sequence[str]) -> Cells:
        return cls.cut("\0".join([*texts, ""]), "\0")

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Any) -> Cells:
        return Cells(self.data, self.starts[chosen], self.lengths[chosen])

    def text(self, index: int) -> str:
        return self.data[self.starts[index] :][: self.lengths[index]].tobytes().decode()

    def joined(self) -> str:
        """Every cell followed by NUL, for searches over a whole column at once."""
        blocks = (self[start : start + _BLOCK] for start in range(0, len(self), _BLOCK))
        return b"".join(block._terminated() for block in blocks).decode()

    def _terminated(self) -> bytes:
        sizes = self.lengths + 1
        stops = np.cumsum(sizes)
        copied = self.data[np.repeat(self.starts + sizes - stops, sizes) + np.arange(stops[-1])]
        copied[stops - 1] = 0
        return copied.tobytes()

    def tolist(self) -> list[str]:
        return self.joined().split("\0")[:-1]

    def begin_with(self, characters: str) -> Mask:
        return np.isin(self.data[self.starts], list(characters.encode())) & (self.lengths > 0)

    def equal(self, text: str) -> Mask:
        wanted = text.encode()
        same: Mask = self.lengths == len(wanted)
        left = np.flatnonzero(same)
        for offset, byte in enumerate(wanted):
            left = left[self.data[self.starts[left] + offset] == byte]
        return np.bincount(left, minlength=len(same)) > 0

    def numbered(self) -> tuple[list[str], Integers]:
        """The distinct texts in order of appearance, and each cell's number among them."""
        if self.lengths.max() <= _LONGEST_SORTED:  # Several times as fast as a dictionary.
            words = self._words()
            earliest = _earliest_alike(functools.reduce(_mixed, words))
            if all((word == word[earliest]).all() for word in words[1:]):  # No keys collide.
                is_first = earliest == np.arange(len(self))
                return self[is_first].tolist(), (np.cumsum(is_first) - 1)[earliest]
        numbers: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, self.tolist()), np.int64, len(self))
        return list(numbers), codes

    def _words(self) -> list[Words]:
        """The integers that the cells' first eight bytes spell, their next eight, and so on."""
        spelled = np.ndarray(len(self.data) - _WORD + 1, "<u8", self.data, strides=(1,))
        return [
            spelled[self.starts + offset] & _LOW_BYTES[(self.lengths - offset).clip(0, _WORD)]
            for offset in range(0, max(self.lengths.max(), 1), _WORD)
        ]


def _mixed(keys: Words, word: Words) -> Words:
    """A hash from which, given `word`, `keys` could be recovered."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(29)) ^ word


def _earliest_alike(keys: Words) -> Integers:
    """For each key, where it first appears."""
    order = np.argsort(keys)
    keys = keys[order]
    runs = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    earliest = np.empty_like(order)
    earliest[order] = np.repeat(np.minimum.reduceat(order, runs), np.diff(runs, append=len(keys)))
    return earliest


@dataclass(frozen=True)
class Rows:
    """Rows of any widths. A row's width leaves out the empty cells at its end."""

    cells: Cells
    firsts: Integers  # The index of each row's first cell.
    widths: Integers
    lines: Integers  # Each row's place in the file, from 1.

    @classmethod
    def of(cls, cells: Cells, counts: Integers, lines: Integers) -> Rows:
        """`cells` dealt into rows of these `counts`, less the rows that are blank."""
        stops = np.cumsum(counts)
        firsts = stops - counts
        if not cells.lengths.all():
            filled = np.append(0, np.flatnonzero(cells.lengths) + 1)
            counts = filled[np.searchsorted(filled, stops, "right") - 1] - firsts
        return cls(cells, firsts, counts, lines)[counts > 0]

    @classmethod
    def of_columns(cls, columns: Sequence[Sequence[str]], lines: Sequence[int] | Integers) -> Rows:
        cells = Cells.of(list(itertools.chain.from_iterable(zip(*columns))))
        widths = np.full(len(lines), len(columns))
        return cls(cells, np.cumsum(widths) - widths, widths, np.asarray(lines, np.int64))

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, chosen: Any) -> Rows:
        return Rows(self.cells, self.firsts[chosen], self.widths[chosen], self.lines[chosen])

    def row(self, index: int) -> list[str]:
        return self.cells[self.firsts[index] + np.arange(self.widths[index])].tolist()

    def columns(self, *positions: int) -> Cells:
        """These columns' cells, row by row. They are empty where a row is too short."""
        indices = np.stack([self.firsts + position for position in positions], axis=1).ravel()
        if max(positions) < self.widths.min(initial=max(positions) + 1):
            return self.cells[indices]
        present = (self.widths[:, None] > positions).ravel()
        cells = self.cells[indices * present]
        return Cells(cells.data, cells.starts, cells.lengths * present)

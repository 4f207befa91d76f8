"""Padding sentences into a batch, and reading a tree's entries out of one."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def padded(rows: Sequence[Tensor], value: int = 0) -> Tensor:
    return nn.utils.rnn.pad_sequence(list(rows), batch_first=True, padding_value=value)


def inputs(features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """A batch of encoded sentences and their lengths."""
    return padded(features), torch.tensor([len(rows) - 1 for rows in features])


def on_arcs(values: Tensor, heads: Tensor) -> Tensor:
    """`values[sentence, head, word]` at the given heads, which may have more leading axes."""
    return values[torch.arange(len(values))[:, None], heads, torch.arange(heads.shape[-1])]


def of_labels(values: Tensor, labels: Tensor) -> Tensor:
    """Each label's entry on the last axis, and 0 where the label is -1."""
    chosen = values.take_along_dim(labels.clamp(min=0)[..., None], dim=-1)[..., 0]
    return chosen.where(labels >= 0, 0.0)

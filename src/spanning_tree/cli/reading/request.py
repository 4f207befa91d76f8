"""What the user said about the file, and the two ways of answering back."""

from __future__ import annotations

from dataclasses import dataclass, field


class InputError(Exception):
    """A fault in the user's file or options, to be shown as one line."""


@dataclass(frozen=True)
class Request:
    """The options that bear on reading. None leaves a matter to the file."""

    directed: bool = False
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    score: str | None = None
    cost: str | None = None
    unweighted: bool = False
    header: bool | None = None
    comments: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    exact_names: bool = False
    names: str | None = None
    mirrored: str | None = None
    notes: list[str] = field(default_factory=list)  # What was assumed, for standard error.

    @property
    def values(self) -> tuple[str, str] | None:
        """The kind of the edges' values and their column, if one was named."""
        kinds = {"weight": self.weight, "score": self.score, "cost": self.cost}
        return next(((kind, name) for kind, name in kinds.items() if name is not None), None)


def quoted(text: str) -> str:
    """The user's text, made short and harmless enough for a one-line message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")

"""The titles that people give to columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

ENDS, VALUES = ("source", "target"), ("weight", "score")
_THING = "(?:node|vertex|id|index|name|label|protein|gene|user|item|interactor|col|column|var|v|n)"
_PAIRS = [  # The pattern of the source's title, and the target's title in terms of it.
    *(
        (re.compile(rf"({_THING}*){source}({_THING}*)"), rf"\g<1>{target}\g<2>")
        for source, target in [
            ENDS,
            ("from", "to"),
            ("src", "dst"),
            ("src", "dest"),
            ("source", "destination"),
            ("origin", "destination"),
            ("start", "end"),
            ("parent", "child"),
        ]
    ),
    (re.compile(rf"({_THING}+)1"), r"\g<1>2"),
    (re.compile(rf"({_THING}+)a"), r"\g<1>b"),
    (re.compile("u"), "v"),
]


def is_position(name: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,8}", name))


def usual_ends(titles: Sequence[str]) -> tuple[int, int] | None:
    """The first columns with a well-known pair of titles, such as from and to, or id_1 and id_2."""
    plain = [re.sub(r"[\s#_.-]", "", title[:40].casefold()) for title in titles]
    for column, title in enumerate(plain):
        for source, target in _PAIRS:
            if (match := source.fullmatch(title)) and match.expand(target) in plain:
                return column, plain.index(match.expand(target))
    return None


def family(name: str) -> str:
    """What node1, node2 and node17 have in common."""
    return re.sub(r"\d+", "0", name)

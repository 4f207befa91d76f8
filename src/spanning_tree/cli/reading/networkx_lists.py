"""The edge lists that networkx writes, in which a dictionary follows each pair of nodes.

networkx's own reader reorders the edges, skips malformed rows, cuts names at a #, and cannot read
the NumPy numbers that its writer writes.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import re

from .request import InputError, Request, quoted
from .splitting import COMMENT
from .table import Table

_EDGE = r"([^{\n]*[^{\s])([ \t,;|])(\{(?:['\"].*)?\})[ \t]*$"
EDGE_LIST = re.compile(rf"(?:\s*+[#%]++\s.*\n)*+\s*+{_EDGE}", re.M)
_ONE_NUMBER = re.compile(r"\{'(\w+)': ([-+.\de]+)\}")
_NUMPY_NUMBER = re.compile(r"np\.\w+\(([^()]*)\)")


def read_edge_list(text: str, request: Request) -> Table:
    sources, targets, attributes, numbers = [], [], [], []
    pattern, parse = re.compile(_EDGE), functools.lru_cache(1024)(_attributes)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or COMMENT.match(line):
            continue
        match = pattern.match(line)
        ends = match[1].split(match[2].strip(" ") or None) if match else []
        if not match or len(ends) != 2 or (found := parse(match[3])) is None:
            raise InputError(
                f"row {number}: {quoted(line)} is not two names and a dictionary. If names have "
                "spaces, write the file with delimiter=','."
            )
        sources.append(ends[0].strip())
        targets.append(ends[1].strip())
        attributes.append(found)
        numbers.append(number)
    return Table.of_attributes((sources, targets), attributes, numbers)


def _attributes(text: str) -> dict[str, str] | None:
    if simple := _ONE_NUMBER.fullmatch(text):  # The usual case, several times as fast.
        return {simple[1]: simple[2]}
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
        if isinstance(found := ast.literal_eval(_NUMPY_NUMBER.sub(r"\1", text)), dict):
            return {str(title): repr(value).strip("'") for title, value in found.items()}
    return None

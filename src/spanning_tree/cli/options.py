"""The command's arguments."""

from __future__ import annotations

import argparse
import functools
import importlib.metadata
from pathlib import Path

_COMMANDS = {
    "summary": "the number of trees, log Z, the entropy and the best tree's score",
    "marginals": "each edge's probability of being in the tree",
    "best": "the edges of the most probable tree",
    "sample": "the edges of exact random trees",
}
_FILE = (
    "a list of edges, or KONECT, Matrix Market, DIMACS, GraphML or GEXF, perhaps as .gz, .bz2 or "
    ".xz; standard input if left out"
)
_SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " "}


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="spanning-tree", description="Probabilities over the spanning trees of a graph."
    )
    version = importlib.metadata.version("spanning-tree")
    main.add_argument("--version", action="version", version=f"%(prog)s {version}")
    subparsers = main.add_subparsers(dest="command", required=True)
    commands = {
        name: subparsers.add_parser(name, help=meaning, description=meaning)
        for name, meaning in _COMMANDS.items()
    }
    for command in commands.values():
        _add_general(command)
        _add_columns(command)
        _add_doubts(command)
    counted = functools.partial(_at_least, 1)
    commands["sample"].add_argument("-n", "--count", type=counted, default=1, help="how many trees")
    commands["best"].add_argument("-k", type=counted, metavar="N", help="rank the N best trees")
    add = commands["marginals"].add_mutually_exclusive_group().add_argument
    add("--log", action="store_true", help="write logs, which stay exact for tiny probabilities")
    add(
        "--samples",
        type=functools.partial(_at_least, 2),
        metavar="N",
        help="estimate from N random trees, for a graph that is too dense for exact sums",
    )
    return main


def _at_least(least: int, text: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def _separator(name: str) -> str:
    if name not in _SEPARATORS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {' '.join(_SEPARATORS)}")
    return _SEPARATORS[name]


def _add_general(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", nargs="?", default="-", help=_FILE)
    kind = command.add_mutually_exclusive_group(required=True).add_argument
    kind("--directed", action="store_true", help="trees point away from their root")
    kind("--undirected", action="store_false", dest="directed")
    add(
        "--root",
        action="append",
        default=[],
        metavar="NAME",
        help="the root of directed trees, once for each component; any node if left out",
    )
    add("--seed", type=functools.partial(_at_least, 0), help="makes samples repeatable")
    add("--json", action="store_true", help="write JSON instead of CSV")
    add("--plot", type=Path, metavar="FILE", help="also draw the graph, as .png, .svg or .pdf")


def _add_columns(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("columns", "A COLUMN is a title, or a position from 1.")
    group.add_argument("--source", metavar="COLUMN", help="default: source, or the first column")
    group.add_argument("--target", metavar="COLUMN", help="default: target, or the second column")
    values = group.add_mutually_exclusive_group().add_argument
    values("--weight", metavar="COLUMN", help="values that multiply over a tree (default: weight)")
    values("--score", metavar="COLUMN", help="values that add over a tree (default: score)")
    values("--cost", metavar="COLUMN", help="values that add, where the least sum is best")
    values("--unweighted", action="store_true", help="ignore every other column")
    group.add_argument("--names", metavar="ATTRIBUTE", help="names for GraphML and GEXF nodes")


def _add_doubts(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("ambiguous files", "Asked for when needed.").add_argument
    yes_or_no = argparse.BooleanOptionalAction
    add("--header", action=yes_or_no, help="whether the first row holds titles")
    add("--comments", action=yes_or_no, help="whether rows that begin with # or %% are skipped")
    add("--mirrored", choices=["merge", "parallel"], help="an edge and its reverse: one, or two")
    add("--separator", type=_separator, metavar="MARK", help=f"one of {' '.join(_SEPARATORS)}")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    add("--exact-names", action="store_true", help="let names differ only in letter case")
    add("--encoding", help="for a file that is not Unicode")

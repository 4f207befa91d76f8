"""Read a graph, compute, and write the result or one line that says what is wrong."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import os
import sys

import numpy as np

from .. import SparseTrees
from . import progress
from .options import parser
from .output import as_csv, as_json
from .reading import Graph, InputError, Request, read_graph
from .results import COMMANDS, Job


def main(arguments: list[str] | None = None) -> int | str:
    """Run the command. Returns what `sys.exit` takes: 0, or one line that says what is wrong."""
    options = parser().parse_args(arguments)
    known = {field.name for field in dataclasses.fields(Request)}
    request = Request(**{name: value for name, value in vars(options).items() if name in known})
    prefix = f"spanning-tree: {'standard input' if options.file == '-' else options.file}:"
    try:
        with progress.shown() as bar:
            text = _run(options, request, bar)
        for note in request.notes:
            print(prefix, note, file=sys.stderr)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except InputError as error:
        return f"{prefix} {error}"
    except MemoryError as error:
        return f"spanning-tree: {str(error) or 'There is too little memory.'}"
    except (OSError, ValueError, ModuleNotFoundError) as error:
        return f"spanning-tree: {error}"
    return 0


def _run(options: argparse.Namespace, request: Request, bar: progress.Progress) -> str:
    bar.stage("Reading")
    graph = read_graph(options.file, request)
    bar.stage("Computing")
    trees, components = _forests(graph, options.root, request)
    if options.plot:
        from .. import plot

        plot.require_drawable(trees)

    results, tree = COMMANDS[options.command](Job(trees, graph, components, options, bar))
    if options.plot:
        bar.stage("Drawing")
        plot.save(plot.graph(trees, tree=tree), options.plot)
    if options.json:
        return as_json(results, bar, single_row=options.command == "summary")
    return as_csv(results, bar)


def _forests(graph: Graph, root_names: list[str], request: Request) -> tuple[SparseTrees, int]:
    """The distribution with a tree in each component, and the number of components."""
    build = functools.partial(
        SparseTrees,
        graph.edges,
        graph.scores,
        directed=request.directed,
        num_nodes=len(graph.names),
        forest=True,
        mirrored=False,  # Reading has merged whatever should be.
    )
    trees, roots = build(), [graph.number_of(name) for name in root_names]
    components = np.asarray(trees.components)
    count = int(components.max()) + 1
    if count > 1:
        request.notes.append(
            f"the graph has {count:,} components, so it is taken as a forest with a tree in each."
        )
    if roots and request.directed:
        roots_in = np.bincount(components[roots], minlength=count)[components]
        if (roots_in != 1).any():
            node = np.argmax(roots_in != 1)
            raise InputError(
                f"--root names {roots_in[node]} nodes in the component of {graph.names[node]!r}. "
                "Pass it once for each component, or not at all."
            )
        trees = build(root=sorted(roots, key=components.__getitem__))
    return trees.with_names(graph.names), count

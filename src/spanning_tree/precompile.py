"""Compile the CPU kernels into Numba's cache, so that no later process waits for the compiler.

Run it as `python -m spanning_tree.precompile`.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import itertools
import multiprocessing
from collections.abc import Iterable, Iterator
from typing import Any

from . import SparseTrees
from .kernels.cpu.programs import compile_kernel, task_for
from .kernels.cpu.runtime import entry, xla
from .kernels.cpu.runtime.compilation import native
from .kernels.cpu.runtime.process import thread_count
from .kernels.cpu.task import Size
from .kernels.families import FAMILIES
from .kernels.operations import OPERATIONS, Request


def _requests(family: str, order: int) -> Iterator[Request]:
    kinds = {"any", "sparse" if FAMILIES[family].part_axes == 1 else "dense"}
    kinds |= {"symmetric"} if family == "directed" else set()
    for name, operation in OPERATIONS.items():
        request = Request(name, family)
        if operation.graphs in kinds:
            yield request
            # The marginals are already a derivative.
            most = (order + (name == "log_partition")) * (operation.derivative == "smooth")
            for directions in range(most):
                yield request._replace(form="pullback", directions=directions)
                yield request._replace(directions=directions + 1)


def kernels(families: Iterable[str], order: int) -> list[Any]:
    """All that these families need for derivatives up to an order, each once."""
    sizes = list(map(Size._make, itertools.product([False, True], repeat=len(Size._fields))))
    found: dict[Any, None] = {}
    for name in families:
        for task in map(task_for, _requests(name, order)):
            for element, size in itertools.product(["float32", "float64"], sizes):
                rungs = task.rungs(FAMILIES[name], element, size)
                found.update({(task.bundle, FAMILIES[name], rung): None for rung in rungs})
    return list(found)


def main() -> None:
    names = {name.replace(" ", "-"): name for name in FAMILIES}
    parser = argparse.ArgumentParser("python -m spanning_tree.precompile", description=__doc__)
    parser.add_argument("--families", nargs="+", choices=names, default=list(names))
    parser.add_argument("--order", type=int, default=1, help="the highest derivative (default: 1)")
    options = parser.parse_args()
    jobs = kernels([names[name] for name in options.families], options.order)
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(thread_count(), context) as pool:
        compiled = pool.map(compile_kernel, *zip(*jobs))
        native(entry.from_numpy)
        native(xla.handler)
        if any(name.startswith("sparse") for name in options.families):
            SparseTrees([[0, 1]], [0.0], directed=True, forest=True).log_marginals()
        print(f"{len(list(compiled))} kernels are in the cache.")


if __name__ == "__main__":
    main()

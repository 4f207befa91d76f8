"""Compile the kernels for real GPUs, which takes no GPU, and count what is in the result.

Run as `python tests/gpu/compiler.py`, it prints a table of every kind of solver.
"""

import collections
import contextlib
import itertools
import re
import subprocess
import tempfile
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock


class Compiled(NamedTuple):
    name: str
    ptx: str
    registers: int
    spilled_bytes: int  # For each thread.


def _described(kernel):
    import triton

    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = re.search(r"REG:(\d+) STACK:(\d+)", subprocess.check_output(command, text=True))
    return Compiled(kernel.name, kernel.asm["ptx"], int(usage[1]), int(usage[2]))


@contextlib.contextmanager
def compiling(architecture):
    """Turn each launch into a compilation, and list the results."""
    import triton

    target, launched = triton.backends.compiler.GPUTarget("cuda", architecture, 32), []
    driver = SimpleNamespace(
        get_current_device=lambda: target,
        get_current_stream=lambda _: None,
        get_current_target=lambda: target,
    )
    run = triton.JITFunction.run

    def compile_only(self, *arguments, warmup, **options):
        launched.append(_described(run(self, *arguments, warmup=True, **options)))

    with (
        mock.patch.object(triton.runtime.driver, "_active", driver),
        mock.patch.object(triton.JITFunction, "run", compile_only),
    ):
        yield launched


def loops(ptx):
    """The text of each loop, with the loops within it, as LLVM's comments mark them."""
    found, parents, loop, label = collections.defaultdict(str), {}, None, None
    for line in ptx.splitlines():
        if start := re.match(r"\$L__(BB\d+_\d+):|// %bb\.\d+:", line):
            loop, label = None, start[1]
        if parent := re.search(r"Parent Loop (BB\d+_\d+)", line):
            parents[label] = parent[1]
        elif inside := re.search(r"in Loop: Header=(BB\d+_\d+)", line):
            loop = inside[1]
        elif "Loop Header: Depth" in line:
            loop = label
        outer = loop
        while outer:
            found[outer] += line + "\n"
            outer = parents.get(outer)
    return list(found.values())


def step_loop(ptx):
    """The loop in which each block removes a word: the shortest that inverts and multiplies."""
    marks = "fma.rn.f64", "st.global", "shfl", "bar.sync"
    candidates = [text for text in loops(ptx) if all(mark in text for mark in marks)]
    return min((text for text in candidates if re.search(r"(div|rcp)\.rn\.f64", text)), key=len)


def main():
    import torch

    from spanning_tree.kernels.gpu import WIDTHS
    from spanning_tree.kernels.gpu.requests import run_on_gpu
    from spanning_tree.kernels.operations import Request

    print("| GPU | Width | Directions | Numbers | Registers | Spilled bytes |\n" + "|---" * 6 + "|")
    for architecture, width, order in itertools.product((80, 90), WIDTHS, range(3)):
        request = Request("log_partition", "directed", form="gradient", directions=order)
        with compiling(architecture) as kernels:
            run_on_gpu(request, [torch.empty(width + 1, width + 1, device="meta")] * (1 + order))
        for numbers, kernel in zip(("plain", "wide"), kernels[1:]):
            cells = (
                f"sm_{architecture}",
                width,
                order,
                numbers,
                kernel.registers,
                kernel.spilled_bytes,
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()

"""Run the GPU kernels on CPU tensors, in Triton's interpreter.

Triton decides on import whether to interpret, so this is a process of its own. It answers each
pickled (fault, request, tensors) on its input with the pickled results, or a traceback.
"""

import contextlib
import dataclasses
import os
import pickle
import sys
import traceback
from unittest import mock

import numpy as np


def start_interpreter():
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.runtime import interpreter

    np.seterr(all="ignore")  # The kernels expect infinities and NaN.

    # Two savings of time that change no result. The interpreter patches the language again on every
    # call of a helper, and computes integer overflow checks that it never looks at.
    patch = interpreter._patch_lang

    def patch_once(function):
        language = tl.core if function.__module__.startswith("triton.") else tl
        return patch(function) if tl.core.is_builtin(language.where) else None

    interpreter._patch_lang, builder = patch_once, interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)

    # It gives a comparison of scalars the type of its operands, and then cannot use that as a mask.
    splat = builder.create_splat
    builder.create_splat = lambda shape, scalar: splat(
        shape,
        interpreter.TensorHandle(scalar.data, tl.int1) if scalar.data.dtype == bool else scalar,
    )
    forbid_races(builder)
    poison_new_memory()


def forbid_races(builder):
    """Fail if an address is written and touched again with no barrier between.

    The interpreter has no threads, so a missing barrier would not otherwise change a result.
    """
    read, written = set(), set()
    load, store = builder.create_masked_load, builder.create_masked_store
    start_program = builder.set_grid_idx

    def addresses(pointers, mask):
        return pointers.data[np.broadcast_to(mask.data, pointers.data.shape) != 0].tolist()

    def checked_load(pointers, mask, *rest):
        touched = addresses(pointers, mask)
        assert written.isdisjoint(touched), "A read races a write."
        read.update(touched)
        return load(pointers, mask, *rest)

    def checked_store(pointers, values, mask, *rest):
        touched = addresses(pointers, mask)
        assert read.isdisjoint(touched), "A write races a read."
        assert written.isdisjoint(touched), "A write races another."
        assert len(set(touched)) == len(touched), "A write races itself."
        written.update(touched)
        return store(pointers, values, mask, *rest)

    def barrier():
        read.clear()
        written.clear()

    def next_program(*index):
        barrier()
        start_program(*index)

    builder.create_masked_load, builder.create_masked_store = checked_load, checked_store
    builder.create_barrier, builder.set_grid_idx = barrier, next_program


def poison_new_memory():
    """Fill new tensors with NaN, so that reading what was never written shows."""
    import torch

    torch.use_deterministic_algorithms(True)


def _faults():
    """Ways to break the kernels, each as the function to replace and its replacement."""
    from spanning_tree.kernels.gpu import halving, reals

    return {
        "pivots": (halving, "_block_sums", lambda sheet, a, step: a),
        "wide numbers": (reals, "_aligned", lambda a, exponent: a[0]),
        "reverse sweep": (halving, "minus", halving.plus),
    }


def serve():
    from spanning_tree.kernels.gpu import launches
    from spanning_tree.kernels.gpu.requests import run_on_gpu

    launches.MOST_SPACE_FLOATS = 2**19  # So that in some batches a program takes graphs in turn.
    while sys.stdin.buffer.peek(1):
        fault, *job = pickle.load(sys.stdin.buffer)
        try:
            with mock.patch.object(*_faults()[fault]) if fault else contextlib.nullcontext():
                answer = run_on_gpu(*job)
        except Exception:
            answer = traceback.format_exc()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    start_interpreter()
    serve()

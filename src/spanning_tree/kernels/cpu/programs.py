"""From a request to its native program, and running that on NumPy arrays."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import roles
from ..families import FAMILIES, Family
from ..operations import OPERATIONS, Request, Shape
from .runtime import call as outcomes
from .runtime.call import Program
from .runtime.capacity import require_memory, too_large
from .runtime.compilation import compiler_lock, native
from .runtime.entry import from_numpy
from .runtime.process import Process, settings
from .runtime.system import lasting_words
from .task import Rung, Size, Task


def task_for(request: Request) -> Task:
    module, name = OPERATIONS[request.operation].cpu.split(":")
    with compiler_lock:  # Kernels are imported on first use, and a fork must wait for that too.
        return getattr(importlib.import_module(f"{__package__}.{module}"), name).of(request)


def compile_kernel(bundle: tuple[Task, ...], family: Family, rung: Rung) -> int:
    return native(type(bundle[0]).kernel, bundle, family, rung)


class NativeProgram:
    """A task and its ladder of kernels, in memory that native code can read."""

    def __init__(
        self, request: Request, item_bytes: tuple[int, ...], rungs: tuple[Rung, ...]
    ) -> None:
        self._task, self._rungs, self._family = task_for(request), rungs, FAMILIES[request.family]
        self._words = words = lasting_words(Program.SIZE)
        self.address = ctypes.addressof(words)
        # The key is the same in every process, so JAX's persistent compilation cache stays valid.
        digest = hashlib.sha256(repr((request, item_bytes, rungs)).encode()).digest()
        self.key = words[Program.key] = int.from_bytes(digest[:7])
        words[Program.task] = self._task.bundle.index(self._task)
        words[Program.single_root] = request.single_root
        words[Program.other_single_root] = request.other_single_root
        words[Program.own_axes], words[Program.rung_count] = request.own_axes, len(rungs)
        words[Program.array_count] = len(item_bytes)
        for position, role in enumerate(request.inputs + request.results):
            slot = roles.NAMES.index(role.name)
            words[Program.slots + position] = -slot if role.is_shared else slot
            words[Program.item_bytes + position] = item_bytes[position]
        with compiler_lock:
            words[Program.next] = settings[Process.programs]
            settings[Process.programs] = self.address

    def compile(self, rung: int) -> None:
        address = compile_kernel(self._task.bundle, self._family, self._rungs[rung])
        self._words[Program.rungs + rung] = address

    def compile_all(self) -> None:
        for rung in range(len(self._rungs)):
            self.compile(rung)


_programs = functools.cache(NativeProgram)


@functools.lru_cache(maxsize=1024)
def _program(request: Request, item_bytes: tuple[int, ...], size: Size) -> NativeProgram:
    sizes = [size for role, size in zip(request.inputs, item_bytes) if role.element == "float"]
    family, element = FAMILIES[request.family], f"float{8 * max(sizes)}"
    with compiler_lock:
        return _programs(request, item_bytes, task_for(request).rungs(family, element, size))


def program_for(request: Request, shape: Shape, item_bytes: Sequence[int]) -> NativeProgram:
    """The program for scores of this shape, and inputs and results of these item sizes."""
    rank = len(shape) - request.own_axes
    size = Size.of(math.prod(shape[:rank]), shape[rank])
    sizeless = request._replace(tree_count=1, components=0, tree_size=0)
    return _program(sizeless, tuple(item_bytes), size)


@functools.cache
def _entry() -> Any:
    word = ctypes.c_int64
    return ctypes.CFUNCTYPE(word, word, ctypes.py_object, word, word)(native(from_numpy))


class Plan:
    """What is the same for all calls of one request on NumPy arrays of one shape and dtype."""

    def __init__(self, request: Request, shapes: Sequence[Shape], dtypes: Sequence[Any]) -> None:
        by_element = {"float": dtypes[0], "index": np.dtype(np.int64), "status": np.dtype(np.int32)}
        result_dtypes = [by_element[role.element] for role in request.results]
        self._results = list(zip(request.result_shapes(shapes), result_dtypes))
        require_memory(sum([math.prod(shape) * dtype.itemsize for shape, dtype in self._results]))
        item_bytes = [dtype.itemsize for dtype in (*dtypes, *result_dtypes)]
        self._program, self._enter = program_for(request, shapes[0], item_bytes), _entry()
        self._batch = batch = shapes[0][: len(shapes[0]) - request.own_axes]
        self._batched = [not role.is_shared for role in request.inputs] if len(batch) != 1 else None

    def _with_one_batch_axis(self, inputs: Sequence[Any]) -> list[Any]:
        """The same arrays, copied only where their batch axes have no common stride."""
        count, rank = math.prod(self._batch), len(self._batch)
        if not rank:  # Arithmetic turns an array of no axes into a scalar.
            return list(map(np.asarray, inputs))
        return [
            array.reshape(count, *array.shape[rank:]).reshape(array.shape) if is_batched else array
            for array, is_batched in zip(inputs, self._batched or ())
        ]

    def run(self, inputs: Sequence[Any], lent_threads: int = 0) -> list[Any]:
        results = [np.empty(shape, dtype) for shape, dtype in self._results]
        arrays = (*(self._with_one_batch_axis(inputs) if self._batched else inputs), *results)
        if outcome := self._enter(self._program.address, arrays, lent_threads, 0):
            self._persist(outcome, arrays, lent_threads)
        return results

    def _persist(self, outcome: int, arrays: tuple[Any, ...], lent_threads: int) -> None:
        """Supply what a call lacked, and start it again until it is done."""
        is_long = False
        while outcome:
            detail, reason = divmod(outcome, 8)
            if reason == outcomes.OUT_OF_MEMORY:
                raise too_large(detail)
            if reason == outcomes.OVERRAN_MEMORY:
                raise RuntimeError("A kernel wrote outside its memory. Please report this input.")
            if reason == outcomes.NEEDS_RUNG:
                self._program.compile(detail)
            is_long |= reason == outcomes.TAKES_LONG
            enter = functools.partial(self._enter, self._program.address, arrays, lent_threads)
            outcome = _interruptibly(enter) if is_long else enter(0)


def _interruptibly(enter: Any) -> int:
    """Leave a call to another thread, and wait in Python, where signals are handled."""
    interruption, outcome = ctypes.c_int64(), []
    thread = threading.Thread(target=lambda: outcome.append(enter(ctypes.addressof(interruption))))
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.1)  # Windows cannot interrupt an endless wait.
    finally:
        interruption.value = 1
    return outcome[0]


_plans: dict[Any, Plan] = {}
_MOST_PLANS = 4096


def run_on_cpu(request: Request, inputs: Sequence[Any], lent_threads: int = 0) -> list[Any]:
    """Allocate the results of a request on NumPy arrays, and compute them."""
    # A last axis follows from the scores, or else is a sparse graph's and changes nothing.
    key = request, inputs[0].shape, *[(array.shape[:-1], array.itemsize) for array in inputs]
    if (plan := _plans.get(key)) is None:
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        plan = _plans[key] = Plan(request, [a.shape for a in inputs], [a.dtype for a in inputs])
    return plan.run(inputs, lent_threads)

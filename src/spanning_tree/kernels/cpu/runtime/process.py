"""The settings and state that Python and native code share, one copy for the whole process."""

from __future__ import annotations

import ctypes
import operator
import os

import llvmlite.binding
from llvmlite import ir

from ..simd.memory import Pointer
from ..simd.records import Cell, Record
from ..simd.staging import ELEMENTS, emit
from .capacity import memory_limit
from .system import lasting_words

MOST_THREADS = 256
WORDS_PER_WORKER = 16  # Two cache lines, so that no two workers share one.
_SYMBOL = "spanning_tree_process"


class Process(Record):
    default_threads = Cell()
    chosen_threads = Cell()  # By `set_num_threads`, or 0.
    memory_limit = Cell()
    lent_fork_join = Cell()  # A framework's own, if it is safe to use.
    programs = Cell()  # The first of a linked list.
    spare_block = Cell()
    pool_is_taken = Cell()
    started_workers = Cell()
    workers = Cell(WORDS_PER_WORKER * MOST_THREADS)


settings = lasting_words(Process.SIZE)
llvmlite.binding.add_symbol(_SYMBOL, ctypes.addressof(settings))


def this_process() -> Process:
    module = emit().module
    symbol = module.globals.get(_SYMBOL) or ir.GlobalVariable(module, ELEMENTS["int64"], _SYMBOL)
    return Process(Pointer(symbol, "int64*"))


def _default_thread_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(outermost) or cores) if outermost.isdecimal() else cores


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, nor those of a framework."""
    settings[Process.default_threads] = min(_default_thread_count(), MOST_THREADS)
    settings[Process.memory_limit] = memory_limit()
    for field in (Process.lent_fork_join, Process.pool_is_taken, Process.started_workers):
        settings[field] = 0


_start_afresh()
_first_process = os.getpid()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def borrow_threads(fork_join: int) -> None:
    """Run the calls that a framework makes on its own threads, through its `GOMP_parallel`."""
    if os.getpid() == _first_process:
        settings[Process.lent_fork_join] = fork_join


def thread_count() -> int:
    return settings[Process.chosen_threads] or settings[Process.default_threads]


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads for each call. Results do not depend on the count.

    The default, which None restores, is the number of cores that the process may use, or
    OMP_NUM_THREADS if that is smaller. For tensors it is also at most `torch.get_num_threads()`.

    >>> set_num_threads(1)
    >>> set_num_threads(None)
    """
    if count is not None:
        if isinstance(count, bool) or not hasattr(count, "__index__"):
            raise TypeError(f"The number of threads must be an integer or None, not {count!r}.")
        if (count := operator.index(count)) < 1:
            raise ValueError(f"The number of threads must be at least 1, not {count}.")
    settings[Process.chosen_threads] = min(count or 0, MOST_THREADS)

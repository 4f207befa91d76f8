"""What native code needs of the process: memory, locks, threads and atomic operations.

CPython's own portable wrappers supply the first three. They are in its stable ABI, and need no GIL.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import llvmlite.binding
from llvmlite import ir

from ..simd.bridge import staged
from ..simd.control import when
from ..simd.memory import Pointer
from ..simd.staging import ELEMENTS, call_symbol, emit
from ..simd.vector import Vector, index

_PAGE, _WORTH_HUGE_PAGES, _MADV_HUGEPAGE = 1 << 16, 1 << 22, 14
_FUNCTIONS = {
    "allocate": ctypes.pythonapi.PyMem_RawMalloc,
    "release": ctypes.pythonapi.PyMem_RawFree,
    "new_lock": ctypes.pythonapi.PyThread_allocate_lock,
    "lock": ctypes.pythonapi.PyThread_acquire_lock,
    "unlock": ctypes.pythonapi.PyThread_release_lock,
    "start_thread": ctypes.pythonapi.PyThread_start_new_thread,
}
if sys.platform == "win32":
    _FUNCTIONS["yield"] = ctypes.windll.kernel32.SwitchToThread
else:
    _FUNCTIONS["yield"] = ctypes.CDLL(None).sched_yield
IS_LINUX = sys.platform == "linux"
if IS_LINUX:
    _FUNCTIONS["advise"] = ctypes.CDLL(None).madvise
    _FUNCTIONS["current_core"] = ctypes.CDLL(None).sched_getcpu
    _FUNCTIONS["allowed_cores"] = ctypes.CDLL(None).sched_getaffinity
    _FUNCTIONS["clock_of"] = ctypes.CDLL(None).pthread_getcpuclockid
    _FUNCTIONS["read_clock"] = ctypes.CDLL(None).clock_gettime
    _FUNCTIONS["allow_cores"] = ctypes.CDLL(None).pthread_setaffinity_np
for _name, _function in _FUNCTIONS.items():
    llvmlite.binding.add_symbol(
        f"spanning_tree_{_name}", ctypes.cast(_function, ctypes.c_void_p).value
    )


def lasting_words(count: int) -> Any:
    """Zeroed int64 that are never freed, since native threads can outlive the interpreter."""
    allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
    address = allocate(("PyMem_RawCalloc", ctypes.pythonapi))(count, 8)
    return (ctypes.c_int64 * count).from_address(address)


def system_call(name: str, *arguments: Any) -> Vector:
    words = (index(argument).value for argument in arguments)
    return Vector(call_symbol(f"spanning_tree_{name}", ELEMENTS["int64"], *words), "int64")


@staged
def prefer_huge_pages(address: Vector, byte_count: Vector) -> None:
    """As NumPy does for its arrays. Faults and misses of small pages can cost a third of a call."""
    if IS_LINUX:
        with when(byte_count >= _WORTH_HUGE_PAGES):
            start = (index(address) + (_PAGE - 1)) & -_PAGE
            system_call("advise", start, byte_count - _PAGE, _MADV_HUGEPAGE)


@staged
def call_address(address: Vector, arguments: tuple[Any, ...]) -> Vector:
    """Call a C function of int64 or pointers."""
    words = [index(argument).value for argument in arguments]
    kind = ir.FunctionType(ELEMENTS["int64"], [word.type for word in words])
    return Vector(emit().call(emit().inttoptr(address.value, kind.as_pointer()), words), "int64")


def address_of(symbol: ir.GlobalValue) -> Vector:
    return Vector(emit().ptrtoint(symbol, ELEMENTS["int64"]), "int64")


def read_shared(cell: Pointer) -> Vector:
    return Vector(emit().load_atomic(cell.value, "acquire", 8), "int64")


def exchange(cell: Pointer, value: Any) -> Vector:
    return Vector(emit().atomic_rmw("xchg", cell.value, index(value).value, "acq_rel"), "int64")


def fetch_and_add(cell: Pointer, amount: Any) -> Vector:
    return Vector(emit().atomic_rmw("add", cell.value, index(amount).value, "acq_rel"), "int64")


def replace(cell: Pointer, expected: Any, value: Any) -> Vector:
    """Store `value` if the cell holds `expected`, and say whether it did."""
    operands = cell.value, index(expected).value, index(value).value
    return Vector(emit().extract_value(emit().cmpxchg(*operands, "acq_rel", "acquire"), 1), "bool")

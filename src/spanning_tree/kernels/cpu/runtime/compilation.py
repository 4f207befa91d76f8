"""Compile kernels on first use, and keep the machine code on disk where that is possible."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding
import numba
from numba import types
from numba.extending import intrinsic

from ..simd.staging import emitting
from ..simd.vector import CPU_FEATURES, Vector, index

# A fork waits for this lock, since a child cannot finish what another thread was compiling.
compiler_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )

_compiled: dict[Any, Any] = {}  # Never emptied: native code holds the addresses.


@functools.cache
def _setting() -> bytes:
    """All that machine code depends on but Numba's cache does not name its files after."""
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    digest = hashlib.sha256(f"{processor} {CPU_FEATURES} {numba.__version__}".encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        if "gpu" not in path.parts[-3:]:
            digest.update(path.read_bytes())
    return digest.digest()


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging the user's code. Ours cannot run uncompiled."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


def _through_cache(key: Any, template: Any, names: Any, compile_: Callable[..., Any]) -> Any:
    """`compile_(function, cache)`, where the function is `template` with these global `names`."""
    with compiler_lock, _jit_enabled():
        if key in _compiled:
            return _compiled[key]
        # With a name of its own, a kernel shares its files with no other, nor with another version
        # of itself, so processes that compile at the same time can only write the same code.
        tag = hashlib.sha256(_setting() + repr(key).encode()).hexdigest()[:20]
        function = FunctionType(template.__code__, names)
        function.__qualname__ = f"kernel_{tag}"
        try:
            _compiled[key] = compile_(function, True)
        except Exception:  # A cache that is damaged, full or read-only fails in any way at all.
            _compiled[key] = compile_(function, False)
            with contextlib.suppress(OSError, RuntimeError):
                for path in Path(numba.njit(cache=True)(function).stats.cache_path).glob(
                    f"*{tag}*"
                ):
                    path.unlink()
        return _compiled[key]


_body: Any = None  # Each copy of the two functions below has its own.


def _take_one(a: int) -> int:
    return _body((a,))


def _take_four(a: int, b: int, c: int, d: int) -> int:
    return _body((a, b, c, d))


def native(function: Callable[..., Any], *constants: Any) -> int:
    """The address of a C function of one or four int64, whose body is a staged function.

    That is called with the `constants`, which must have a stable `repr`, and then the integers.
    """
    arity = len(inspect.signature(function).parameters) - len(constants)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with emitting(context, builder):
            words = [Vector(builder.extract_value(values[0], i), "int64") for i in range(arity)]
            result = function(*constants, *words)
            return index(0 if result is None else result).value

    def compile_(entry: Any, cache: bool) -> Any:
        return numba.cfunc(types.int64(*[types.int64] * arity), cache=cache)(entry)

    names = {
        "__name__": __name__,
        "_body": intrinsic(lambda _, words: (types.int64(words), generate)),
    }
    key = function.__module__, function.__qualname__, constants
    return _through_cache(key, {1: _take_one, 4: _take_four}[arity], names, compile_).address


def from_python(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have Numba compile a function of NumPy arrays, for the types of its first call."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = function.__module__, function.__qualname__
        if key not in _compiled:

            def compile_(entry: Any, cache: bool) -> Any:
                signature = tuple(map(numba.typeof, arguments))
                return numba.njit(signature, cache=cache, nogil=True, error_model="numpy")(entry)

            _through_cache(key, function, function.__globals__, compile_)
        return _compiled[key](*arguments)

    return call

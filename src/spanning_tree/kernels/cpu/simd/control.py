"""Loops, branches, variables and functions for staged code.

Staged code runs once, so the body of `for i in span(n)` is emitted once and repeated by the
processor. A plain `range` or `if` acts while the kernel compiles. What one turn of a loop passes to
the next, or a branch to the code after it, must be in a `Variable` or in memory.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from llvmlite import ir

from .staging import Kind, emit, emitting, numba_context, packed, registers
from .vector import Vector, as_register, index

Function = TypeVar("Function", bound=Callable[..., Any])


def on_stack(kind: ir.Type, count: int = 1) -> ir.Value:
    """Room in the frame of the function being compiled."""
    builder = emit()
    block = builder.block
    builder.position_at_start(builder.function.entry_basic_block)
    address = builder.alloca(kind, count if count > 1 else None)
    builder.position_at_end(block)
    return address


class Variable:
    """A staged value that can change while the kernel runs: read and assign its `value`."""

    def __init__(self, initial: Any) -> None:
        initial = as_register(initial)
        self._kind = Kind.of(initial)
        self._cells = [on_stack(kind) for kind in self._kind.llvm_types]
        self.value = initial

    @property
    def value(self) -> Any:
        return self._kind.build(emit().load(cell) for cell in self._cells)

    @value.setter
    def value(self, value: Any) -> None:
        for cell, leaf in zip(self._cells, registers(as_register(value)), strict=True):
            emit().store(leaf.value, cell)


def _close_loop(head: ir.Block) -> None:
    """Jump back, and keep LLVM from unrolling or vectorising: our loops are short, and tuned."""
    module = emit().module
    hints = [["llvm.loop.unroll.disable"], ["llvm.loop.vectorize.enable", ir.IntType(1)(0)]]
    operands = [module.add_metadata(hint) for hint in hints]
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, *operands)  # LLVM knows a loop's hints by their pointing to themselves.
    emit().branch(head).set_metadata("llvm.loop", loop)


def span(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Vector]:
    """`range`, when the kernel runs. A negative step must be a constant."""
    start, stop = (index(0), index(start)) if stop is None else (index(start), index(stop))
    builder = emit()
    before = builder.block
    head, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    counter = start.holding(builder.phi(start.value.type))
    counter.value.add_incoming(start.value, before)
    goes_on = counter > stop if isinstance(step, int) and step < 0 else counter < stop
    builder.cbranch(goes_on.value, body, after)
    builder.position_at_end(body)
    yield counter
    counter.value.add_incoming((counter + step).value, builder.block)
    _close_loop(head)
    builder.position_at_end(after)


def ordered(start: Any, stop: Any, descending: bool) -> Iterator[Vector]:
    """The numbers of `span(start, stop)`, in either order."""
    return span(stop - 1, start - 1, -1) if descending else span(start, stop)


@contextlib.contextmanager
def repeat_while(condition: Callable[[], Vector]) -> Iterator[None]:
    builder = emit()
    head, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(condition().value, body, after)
    builder.position_at_end(body)
    yield
    _close_loop(head)
    builder.position_at_end(after)


@contextlib.contextmanager
def when(condition: Any) -> Iterator[None]:
    """`if`, when the kernel runs."""
    builder = emit()
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(as_register(condition).value, body, after)
    builder.position_at_end(body)
    yield
    builder.branch(after)
    builder.position_at_end(after)


def choose(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """The result of one of two functions. Unlike `where`, this runs only that one."""
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    builder, outcomes = emit(), []
    *branches, after = (builder.append_basic_block() for _ in range(3))
    builder.cbranch(condition.value, *branches)
    for branch, function in zip(branches, (if_true, if_false)):
        builder.position_at_end(branch)
        outcomes.append((as_register(function()), builder.block))
        builder.branch(after)
    builder.position_at_end(after)
    if outcomes[0][0] is None:
        return None
    kind = Kind.of(outcomes[0][0])
    merged = [builder.phi(leaf) for leaf in kind.llvm_types]
    for outcome, block in outcomes:
        for phi, leaf in zip(merged, registers(outcome), strict=True):
            phi.add_incoming(leaf.value, block)
    return kind.build(iter(merged))


@contextlib.contextmanager
def new_function(name: str, result: ir.Type, parameters: list[ir.Type]) -> Iterator[ir.Function]:
    """Emit the body of a function that is private to the kernel."""
    module = emit().module
    function = ir.Function(
        module, ir.FunctionType(result, parameters), module.get_unique_name(name)
    )
    function.linkage = "internal"
    function.attributes.add("noinline")
    with emitting(numba_context(), ir.IRBuilder(function.append_basic_block())):
        yield function


_emitted: weakref.WeakKeyDictionary[ir.Module, dict[Any, Any]] = weakref.WeakKeyDictionary()


def outlined(function: Function) -> Function:
    """Emit a staged function once and call it, which keeps kernels small and allows recursion.

    Integer arguments become run-time values. Booleans and other constants pick a version.
    """

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        arguments = tuple([index(a) if type(a) is int else a for a in arguments])
        kind, known = Kind.of(arguments), _emitted.setdefault(emit().module, {})
        if (function, kind) not in known:
            room = ir.IntType(8).as_pointer()  # For the result, whose type is not yet known.
            with new_function(function.__name__, ir.VoidType(), [room, *kind.llvm_types]) as body:
                known[function, kind] = body, None
                result = as_register(function(*kind.build(iter(body.args[1:]))))
                if result is not None:
                    known[function, kind], structure = (body, Kind.of(result)), packed(result)
                    emit().store(
                        structure, emit().bitcast(body.args[0], structure.type.as_pointer())
                    )
                emit().ret_void()
        body, result_kind = known[function, kind]
        values = [leaf.value for leaf in registers(arguments)]
        if result_kind is None:
            emit().call(body, [body.args[0].type(ir.Undefined), *values])
            return None
        cell = on_stack(ir.LiteralStructType(result_kind.llvm_types))
        emit().call(body, [emit().bitcast(cell, body.args[0].type), *values])
        return result_kind.unpack(emit().load(cell))

    return cast(Function, call)

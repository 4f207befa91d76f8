"""One handler of XLA's foreign function interface, for every program and shape.

It is native code, so it runs on XLA's threads with no GIL, and no signal or exit can catch it in
Python. The records mirror xla/ffi/api/c_api.h, which comes with jaxlib, one word to a field.
"""

from __future__ import annotations

from llvmlite import ir

from ..simd.control import Variable, choose, repeat_while, when
from ..simd.memory import Pointer, stack_cells
from ..simd.records import Cell, Record
from ..simd.staging import ELEMENTS, emit
from ..simd.vector import Vector, where
from .call import DONE, OUT_OF_MEMORY, Program
from .capacity import SMALLER_CALL
from .entry import Description, new_call, run
from .process import this_process
from .system import address_of, call_address

_ABI_VERSION = 0 | 1 << 32  # Major and minor.
_METADATA_EXTENSION, _UNKNOWN_ERROR = 1, 2


class _Frame(Record):
    header = Cell()
    extension = Cell()
    api = Cell()
    context_and_stage = Cell(2)
    inputs_header = Cell(2)
    input_count = Cell()
    input_types = Cell()
    inputs = Cell()
    results_header = Cell(4)
    results = Cell()
    attributes_header = Cell(5)
    attributes = Cell()


class _Buffer(Record):
    header_and_dtype = Cell(3)
    address = Cell()
    rank = Cell()
    shape = Cell()


def _words(address: Vector) -> Pointer:
    return Pointer.at(address, "int64")


def _text(message: str) -> Vector:
    data, module = bytearray(message.encode() + b"\0"), emit().module
    kind = ir.ArrayType(ELEMENTS["int8"], len(data))
    symbol = ir.GlobalVariable(module, kind, module.get_unique_name("message"))
    symbol.initializer, symbol.global_constant, symbol.linkage = kind(data), True, "internal"
    return address_of(symbol)


def _error(frame: _Frame, message: Vector) -> Vector:
    arguments = stack_cells("int64", 4)
    arguments[0], arguments[1], arguments[2], arguments[3] = 32, 0, message, _UNKNOWN_ERROR
    return call_address(_words(frame.api)[6], (arguments.address,))


def _describe_handler(extension: Pointer) -> int:
    metadata = _words(extension[3])
    metadata[1], metadata[2], metadata[3] = 24, 0, _ABI_VERSION
    (metadata + 4).cast("int32")[0] = 0  # No traits.
    return 0


def _execute(frame: _Frame, program: Program) -> Vector:
    def array_at(position: Vector) -> Description:
        inputs = frame.input_count
        listed = where(position < inputs, frame.inputs, frame.results - 8 * inputs)
        buffer = _Buffer(_words(_words(listed)[position]))
        return buffer.address, buffer.rank, _words(buffer.shape), None

    outcome = run(new_call(program, array_at))
    too_large = _text(f"spanning_tree: This call needs more memory than there is. {SMALLER_CALL}")
    message = where(
        outcome % 8 == OUT_OF_MEMORY, too_large, _text("spanning_tree: A kernel failed.")
    )
    return choose(outcome == DONE, lambda: 0, lambda: _error(frame, message))


def _dispatch(frame: _Frame) -> Vector:
    """Run the program whose key is the call's only attribute."""
    key, found = _words(_words(_words(frame.attributes)[0])[1])[0], Variable(0)
    candidate = Variable(this_process().programs)
    with repeat_while(lambda: (candidate.value != 0) & (found.value == 0)):
        program = Program(_words(candidate.value))
        found.value, candidate.value = where(program.key == key, candidate.value, 0), program.next
    unknown = "spanning_tree: This function was traced in another process. Trace it here."
    return choose(
        found.value != 0,
        lambda: _execute(frame, Program(_words(found.value))),
        lambda: _error(frame, _text(unknown)),
    )


def handler(address: Vector) -> Vector:
    """Returns an `XLA_FFI_Error`, or 0."""
    frame, is_query = _Frame(_words(address)), Variable(False)
    with when(frame.extension != 0):
        is_query.value = (_words(frame.extension) + 1).cast("int32")[0] == _METADATA_EXTENSION
    return choose(
        is_query.value, lambda: _describe_handler(_words(frame.extension)), lambda: _dispatch(frame)
    )

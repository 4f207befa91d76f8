"""The number types and the working memory that kernels are made of, by themselves."""

import ctypes

import mpmath
import numpy as np
import pytest

from spanning_tree.kernels.cpu.runtime.call import DONE, OVERRAN_MEMORY, Call
from spanning_tree.kernels.cpu.runtime.compilation import native
from spanning_tree.kernels.cpu.runtime.workspace import workspace
from spanning_tree.kernels.cpu.simd.control import span
from spanning_tree.kernels.cpu.simd.exponential import Precise, exp, log
from spanning_tree.kernels.cpu.simd.memory import Pointer, stack_cells
from spanning_tree.kernels.cpu.simd.vector import lanes_of
from spanning_tree.kernels.cpu.simd.wide import Wide
from spanning_tree.kernels.operations import Request

FUNCTIONS = {
    "exp": lambda a, b: exp(a, a.zero()),
    "log": lambda a, b: log(a),
    "logaddexp": lambda a, b: (_wide(a) + _wide(b)).normalised().log().high,
    "ratio": lambda a, b: (_wide(a) * _wide(b).reciprocal()).rounded(),
}


def _wide(power):
    return Wide.exp(Precise(power, power.zero()))


def _kernel(name, element, count, first, second, result):
    for i in span(0, count, lanes_of(element)):
        a, b, out = (Pointer.at(address, element) + i for address in (first, second, result))
        out.store(FUNCTIONS[name](a.load(lanes_of(element)), b.load(lanes_of(element))))


def mapped(name, a, b):
    entry = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(native(_kernel, name, a.dtype.name))
    result = np.empty_like(a)
    entry(len(a), *(array.ctypes.data for array in (a, b, result)))
    return result


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp_and_log_are_within_a_few_roundings(dtype, rng):
    info = np.finfo(dtype)
    powers = np.r_[0, -np.inf, rng.uniform(np.log(info.tiny) + 2, 0, 4094)].astype(dtype)
    expected = np.exp(powers.astype(np.longdouble))
    np.testing.assert_allclose(mapped("exp", powers, powers), expected, rtol=2 * info.eps)
    values = np.exp(powers[2:-14] * rng.choice([-1, 1, 1e-6], 4080)).astype(dtype)
    expected = np.log(values.astype(np.longdouble))
    np.testing.assert_allclose(mapped("log", values, values), expected, rtol=3 * info.eps)


@pytest.mark.parametrize("size", [1, 1e3, 1e12])
def test_wide_numbers_keep_their_digits_at_any_size(size, rng):
    a = -size * rng.uniform(1, 2, 64)
    b = a + rng.normal(size=64)
    with mpmath.workdps(40):
        sums = [float(mpmath.log(mpmath.exp(x) + mpmath.exp(y))) for x, y in zip(a, b)]
    np.testing.assert_allclose(mapped("logaddexp", a, b), sums, rtol=3e-16, atol=1e-15)
    np.testing.assert_allclose(mapped("ratio", a, b), np.exp(a - b), rtol=2e-15)


def _write_at(position):
    call = Call(stack_cells("int64", Call.SIZE))
    call.cells.clear(Call.SIZE)
    with workspace(call, lambda arena: [arena.take("int32", 5), arena.take("int8", 3)]) as pieces:
        pieces[0][position] = 7
    return call.outcome


def test_a_write_past_a_piece_of_working_memory_is_caught():
    write_at = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(native(_write_at))
    assert [write_at(position) for position in (0, 4, 5)] == [DONE, DONE, OVERRAN_MEMORY]


@pytest.mark.parametrize("names", [("marginal", "directed"), ("entropy", "planar")])
def test_an_unknown_operation_or_family_raises(names):
    with pytest.raises(KeyError):
        Request(*names).result_shapes([(3, 3)])

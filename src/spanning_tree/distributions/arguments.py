"""Turn what users pass into arrays of one library, or say what is wrong with it."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends import NUMPY, Backend, backend_of
from ..backends.interface import Array

Shape = tuple[int, ...]
_SUM_ULPS = 64
_MOST_MAGNIFIED = 300  # So that a large offset cannot hide a real difference.


def _own(backend: Backend, name: str, value: Any, like: Array | None, *, from_numpy: bool) -> Array:
    source = backend_of(value)
    if source is NUMPY and type(value) is not np.ndarray:
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array. Use .filled(); -inf forbids an arc.")
        if like is None or backend is NUMPY or not isinstance(value, (list, tuple, int)):
            try:
                value = np.asarray(value)
            except (ValueError, TypeError, RuntimeError) as error:
                raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    elif source is not backend and not (source is NUMPY and from_numpy):
        raise TypeError(
            f"{name} is a {source.name} array, but the others are {backend.name} arrays. "
            "Convert them to one library."
        )
    return backend.adopt(value, like)


def real_array(backend: Backend, name: str, value: Any, like: Array | None = None) -> Array:
    """`value` as floats: in the dtype of `like` if that is given."""
    if like is None and backend.is_ready(value, "f"):
        return value
    if like is not None and isinstance(value, (list, tuple)):
        if backend.is_compiling():
            return backend.xp.asarray(value, dtype=like.dtype, device=backend.device_of(like))
        value = backend.adopt(real_array(NUMPY, name, value), like)
    array = _own(backend, name, value, like, from_numpy=False)
    if backend.dtype_kind(array) not in "fiub":
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold real numbers.")
    return (
        backend.as_floats(array)
        if like is None
        else backend.xp.astype(array, like.dtype, copy=False)
    )


def index_array(backend: Backend, name: str, value: Any, like: Array | None) -> Array:
    """`value` as integers. These alone may be NumPy arrays whatever the library."""
    if backend.is_ready(value, "i", like):
        return value
    array = _own(backend, name, value, like, from_numpy=True)
    if backend.dtype_kind(array) not in "iu" and math.prod(array.shape):
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold integers.")
    return backend.as_indices(array)


def broadcast_shape(name: str, shape: Sequence[int], batch: Sequence[int]) -> Shape:
    """The shape to which the batch shapes of an argument and of the scores broadcast."""
    rank = max(len(shape), len(batch))
    pairs = list(zip(*((1,) * (rank - len(side)) + tuple(side) for side in (shape, batch))))
    if any(a != b and a != 1 and b != 1 for a, b in pairs):
        raise ValueError(
            f"{name} has batch shape {tuple(shape)}, which does not broadcast with {tuple(batch)}."
        )
    return tuple(b if a == 1 else a for a, b in pairs)


def position(name: str, flat_index: Any, shape: Shape) -> str:
    """An entry as a user would write it, such as `lengths[2, 0]`."""
    index = np.unravel_index(flat_index, shape)
    return f"{name}[{', '.join(map(str, index))}]" if shape else name


def checked_lengths(backend: Backend, lengths: Any, like: Array, most: int, unit: str) -> Array:
    """`lengths` as indices from 0 to `most`, where their values can be seen."""
    source = backend_of(lengths)
    indices = index_array(backend, "lengths", lengths, like)
    # Lengths that come from the host can be checked even when they are bound for a trace or a GPU.
    if source is NUMPY and backend is not NUMPY:
        values = None if backend.is_compiling() else np.asarray(lengths)
    else:
        values = backend.values(indices if source is NUMPY else lengths)
    if values is not None and values.size:
        few = values.ravel().tolist() if values.size <= 128 else (values.min(), values.max())
        if min(few) < 0 or max(few) > most:
            first = np.argmax((values < 0) | (values > most))
            hint = "words without the root" if unit == "words" else unit
            raise ValueError(
                f"{position('lengths', first, values.shape)} is {values.flat[first]}, but an array "
                f"of shape {tuple(like.shape)} holds from 0 to {most} {unit}. "
                f"lengths counts {hint}."
            )
    return indices


def refuse_labeled(tree: Any) -> None:
    """A `LabeledTree` is a pair of arrays, and so would pass for a batch of two rows of heads."""
    if getattr(tree, "_fields", None) == ("heads", "labels"):
        raise TypeError("This takes heads alone, but was given a LabeledTree. Pass its .heads.")


def rounding_of(backend: Backend, given: Any, scores: Array) -> tuple[float, float]:
    """The relative rounding of a sum of scores as they were given, and of a function of one."""
    xp, eps = backend.xp, float(backend.xp.finfo(scores.dtype).eps)
    is_float = hasattr(given, "dtype") and backend.dtype_kind(given) == "f"
    return max(_SUM_ULPS * eps, float(xp.finfo(given.dtype).eps) if is_float else 0), eps**0.5


def differ(xp: Any, a: Array, b: Array, terms: Any, rounding: tuple[float, float]) -> Array:
    """Where two scores of one edge differ by more than rounding. `terms` is the size of its sums.

    A function such as log(1 - r²) magnifies rounding, so up to half the digits may differ.
    """
    size, gap = xp.abs(a / 2) + xp.abs(b / 2), xp.abs(a - b)
    allowed = rounding[0] * (size + terms) + rounding[1] * size.clip(max=_MOST_MAGNIFIED)
    return (gap > allowed) | ((gap == math.inf) & (xp.maximum(a, b) < math.inf))


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return operator.index(value)


def real_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a Python number, not {value!r}.")
    return float(value)


def sample_shape(shape: Any) -> Shape:
    sizes = shape if isinstance(shape, (tuple, list)) else (shape,)
    return tuple(count("The number of samples", size) for size in sizes)


def seeds(backend: Backend, rng: Any, batch: Shape, like: Array) -> Array:
    """Three int32 for each batch item: two from `rng`, and the item's position."""
    xp, device = backend.xp, backend.device_of(like)
    if isinstance(rng, (int, np.integer)):
        seed = count("rng", rng)
        if seed >= 2**64:
            raise ValueError(f"rng is {seed}, but a seed must be less than 2**64.")
        halves = [(half + 2**31) % 2**32 - 2**31 for half in (seed, seed // 2**32)]
        key = xp.asarray(halves, dtype=xp.int32, device=device)
    else:
        key = backend.key(rng, like)
    items = xp.reshape(xp.arange(math.prod(batch), dtype=xp.int32, device=device), (*batch, 1))
    return xp.concat([xp.broadcast_to(key, (*batch, 2)), items], axis=-1)


def check_range(
    backend: Backend, name: str, indices: Array, live: Array, most: Array | int, what: str
) -> None:
    """Raise if a `live` index is below -1 or above `most`, where the values can be seen."""
    wrong = backend.values(live & ((indices < -1) | (indices > most)))
    if wrong is not None and wrong.any():
        first = np.argmax(wrong)
        value, limit = (
            np.broadcast_to(array if isinstance(array, int) else backend.values(array), wrong.shape)  # type: ignore[arg-type]
            for array in (indices, most)
        )
        raise ValueError(
            f"{position(name, first, wrong.shape)} is {value.flat[first]}, but {what} there must "
            f"be from 0 to {limit.flat[first]}."
        )


def inverse_temperature(backend: Backend, value: Any) -> Any:
    """`value` may be the library's own scalar, so that it can be learnt or vary under `jit`."""
    is_scalar = backend_of(value) is backend is not NUMPY and getattr(value, "shape", None) == ()
    seen: Any = backend.values(value) if is_scalar else real_number("temperature", value)
    if seen is not None and not 0 < seen < math.inf:
        raise ValueError(f"temperature must be positive and finite, not {seen}.")
    return backend.xp.where(value > 0, 1 / value, math.nan) if is_scalar else 1 / seen

"""What the distributions need from an array library beyond the array API standard."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..kernels.operations import Request

Array: TypeAlias = Any  # A NumPy array, a PyTorch tensor or a JAX array.


class Backend(abc.ABC):
    name: str
    xp: Any  # The library's array API namespace.

    @abc.abstractmethod
    def adopt(self, array: Any, like: Array | None) -> Array:
        """A list or a NumPy array as this library's array, on the device of `like`."""

    @abc.abstractmethod
    def dtype_kind(self, array: Array) -> str:
        """NumPy's letter for the array's kind of dtype, such as f, i or b."""

    @abc.abstractmethod
    def as_floats(self, array: Array) -> Array:
        """A real array in float32 or float64, which is all that the kernels take."""

    @abc.abstractmethod
    def as_indices(self, array: Array) -> Array:
        """An integer array in the library's usual index dtype."""

    @abc.abstractmethod
    def values(self, array: Array, *, wait: bool = False) -> np.ndarray[Any, Any] | None:
        """The array's values, or None under a transform. Only `wait` lets this stall a GPU."""

    @abc.abstractmethod
    def constant(self, array: Array) -> Array:
        """The same values with no derivative."""

    @abc.abstractmethod
    def key(self, rng: Any, like: Array) -> Array:
        """Two random int32, drawn from the library's own generator or from its default."""

    @abc.abstractmethod
    def call(self, request: Request, arrays: Sequence[Array]) -> Sequence[Array]:
        """Run an operation, with every derivative that it has."""

    def is_ready(self, value: Any, kind: str, like: Array | None = None) -> bool:
        """A quick yes for the usual floats ("f") or indices ("i"), which need no conversion."""
        return False

    def shared(self, holder: Any, name: str) -> Array:
        """A NumPy array that an object computes once and keeps, as an input to `call`."""
        return getattr(holder, name)

    def halved(self, array: Array) -> Array:
        """Half the array, by a step that any number of backward passes can go through."""
        return array / 2

    def is_compiling(self) -> bool:
        """Whether even lists and NumPy arrays are being traced."""
        return False

    def device_of(self, array: Array) -> Any:
        """The `device` argument with which to create arrays that go with this one."""
        return None

    def evaluate(self, formula: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Run array code in which infinities and NaN are expected."""
        return formula(*args, **kwargs)

    def register(self, cls: type) -> None:  # noqa: B027
        """Let objects of `cls` pass through transforms, by its `_flatten` and `_unflatten`."""


def bad_rng(rng: Any, generator: str) -> TypeError:
    return TypeError(f"rng is {rng!r}. Pass an integer seed or {generator}.")

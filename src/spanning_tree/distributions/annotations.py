"""The types that users' checkers see. They import no framework, so they work with any installed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class AnyArray(Protocol):
    """An array of NumPy, PyTorch or JAX."""

    @property
    def shape(self) -> Any: ...

    @property
    def dtype(self) -> Any: ...


class TorchGenerator(Protocol):
    def initial_seed(self) -> int: ...


if TYPE_CHECKING:
    from typing_extensions import TypeVar

    ArrayT = TypeVar("ArrayT", default=NDArray[Any])
    OtherT = TypeVar("OtherT", default=NDArray[Any])
    TreeT = TypeVar("TreeT", default=Any)
else:
    from typing import TypeVar

    ArrayT, OtherT, TreeT = TypeVar("ArrayT"), TypeVar("OtherT"), TypeVar("TreeT")

_Own_co = TypeVar("_Own_co", covariant=True)


class Scores(Protocol[_Own_co]):
    """An array of this type. Beside a bare type variable, mypy would take a list for an array."""

    @property
    def T(self) -> _Own_co: ...


Lists: TypeAlias = Sequence[float] | Sequence["Lists"]  # They become NumPy arrays.
Values: TypeAlias = AnyArray | Lists
Integers: TypeAlias = AnyArray | Lists | int
Rng: TypeAlias = (
    int | np.random.Generator | np.random.RandomState | TorchGenerator | AnyArray | None
)
SampleShape: TypeAlias = int | Sequence[int]

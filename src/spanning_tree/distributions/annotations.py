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

    ArrayT = TypeVar("ArrayT", bound=AnyArray, default=NDArray[Any])
    TreeT = TypeVar("TreeT", default=Any)
else:
    from typing import TypeVar

    ArrayT, TreeT = TypeVar("ArrayT"), TypeVar("TreeT")

Lists: TypeAlias = Sequence[float] | Sequence["Lists"]  # They become NumPy arrays.
Values: TypeAlias = AnyArray | Lists
Integers: TypeAlias = AnyArray | Lists | int
Rng: TypeAlias = (
    int | np.random.Generator | np.random.RandomState | TorchGenerator | AnyArray | None
)
SampleShape: TypeAlias = int | Sequence[int]

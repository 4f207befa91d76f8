"""A cached property that is safe across a fork."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


def cached_property(method: Callable[[Any], Value]) -> functools.cached_property[Value]:
    """Python 3.11's has one lock for all instances, which a forked child can find held forever."""
    descriptor = functools.cached_property(method)
    vars(descriptor)["lock"] = contextlib.nullcontext()
    return descriptor

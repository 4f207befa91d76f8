"""All that the kernels ask of a family, made from its grammar."""

from __future__ import annotations

import functools
from typing import Any

from ..trees.checks import read_heads
from .decoding import Decoder, Racer, Ranker, Sampler
from .grammar import Rule
from .solver import Solver

IS_PROJECTIVE = True
read_tree = functools.partial(read_heads, projective=IS_PROJECTIVE)


def classes_for(rules: tuple[Rule, ...]) -> list[Any]:
    return [
        type(cls.__name__, (cls,), {"RULES": rules})
        for cls in (Solver, Decoder, Ranker, Racer, Sampler)
    ]

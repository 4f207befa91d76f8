"""Every derivative of an operation, of any order, as another request for the same operation.

Let F be an operation's first result, differentiated along the directions v1 … vk, and let P be the
gradient by the scores of u · F. Both are linear in u and in each direction, and the order of
differentiation does not matter. So a derivative of F or P by the scores is F or P with one more
direction, and a derivative by u or by a direction is F or P with that input replaced.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import roles
from .operations import OPERATIONS, Request


class Call(NamedTuple):
    request: Request
    arrays: tuple[Any, ...]


class _Split(NamedTuple):
    """A call's arrays, by how the result depends on them."""

    request: Request
    fixed: tuple[Any, ...]
    cotangent: Any
    directions: tuple[Any, ...]

    def joined(self, **changes: Any) -> Call:
        request, fixed, cotangent, directions = self._replace(**changes)
        if len(directions) > len(roles.DIRECTIONS):
            raise NotImplementedError(f"At most {len(roles.DIRECTIONS)} derivatives can be taken.")
        unweighted = "gradient" if self.request.form == "gradient" else "value"
        form: Any = unweighted if cotangent is None else "pullback"
        weights = () if cotangent is None else (cotangent,)
        request = request._replace(form=form, directions=len(directions))
        return Call(request, (*fixed, *weights, *directions))


def variables(request: Request) -> list[int]:
    """The positions of the inputs by which a request varies. A refused one raises when asked."""
    varying = roles.SCORES, roles.OTHER, roles.COTANGENT, *roles.DIRECTIONS
    is_constant = OPERATIONS[request.operation].derivative == "constant"
    return [i for i, role in enumerate(request.inputs) if role in varying and not is_constant]


def has_one_value(request: Request, ranks: Sequence[int]) -> bool:
    """Whether a request gives one number for each item, whose gradient can come with it."""
    operation = OPERATIONS[request.operation]
    if request.form != "value" or request.directions or operation.results[0] is not roles.VALUE:
        return False
    has_trees = roles.GIVEN_TREE in operation.inputs and ranks[-1] > ranks[0] - request.own_axes + 1
    return request.components <= 1 and not has_trees


def _split(request: Request, arrays: Sequence[Any], position: int) -> tuple[_Split, int | None]:
    """Also gives the number of the direction at `position`, or None if it is not one."""
    if OPERATIONS[request.operation].derivative != "smooth":
        raise NotImplementedError(
            f"{request.operation} has no derivative. Detach the scores, or stop their gradient."
        )
    first_direction, weighted = len(arrays) - request.directions, request.form == "pullback"
    fixed, directions = tuple(arrays[: first_direction - weighted]), tuple(arrays[first_direction:])
    cotangent = arrays[first_direction - 1] if weighted else None
    if request.inputs[position] == roles.OTHER:
        # Only the mean of the other scores depends on them, and that is a derivative of log Z.
        mean = request._replace(operation="log_partition")
        return _Split(mean, fixed[:position], cotangent, (fixed[position], *directions)), 0
    number = position - first_direction if position >= first_direction else None
    return _Split(request, fixed, cotangent, directions), number


def _without(directions: tuple[Any, ...], number: int) -> tuple[Any, ...]:
    return (*directions[:number], *directions[number + 1 :])


def tangent(request: Request, arrays: Sequence[Any], position: int, along: Any) -> Call:
    """The call that gives the first result's derivative when one input moves `along`."""
    split, number = _split(request, arrays, position)
    if number is not None:
        return split.joined(directions=(along, *_without(split.directions, number)))
    if position == 0:
        return split.joined(directions=(*split.directions, along))
    return split.joined(cotangent=along)


def gradient(request: Request, arrays: Sequence[Any], position: int, weights: Any) -> Call:
    """The call that gives the gradient, by one input, of the first result times `weights`."""
    split, number = _split(request, arrays, position)
    others = split.directions if number is None else _without(split.directions, number)
    if request.form in ("value", "value and gradient"):
        return split.joined(cotangent=weights, directions=others)
    if number is not None or position == 0:
        return split.joined(directions=(weights, *others))
    return split.joined(cotangent=None, directions=(weights, *others))

"""The structure of what a variable holds: tuples and composites, whose leaves are tensors and compile-time values."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError
from ..language import _ranges
from ..language._compile_time import tuple_like, unwrap
from ..language._literals import fits, is_number, literal, to_tensor
from ..language._promotion import adopts
from ..language._tensor import Anchored, Composite, describe, tensor

Variables = dict[str, Any]


@dataclass(frozen=True)
class Unbound:
    """Stands for a variable that has no value here, and says why."""

    reason: str
    advice: str


class Conflict(Unbound):
    """Stands for a variable whose values on two paths differ in type."""


def _children(value: Any) -> tuple[Any, ...] | None:
    return value if isinstance(value, tuple) else value._parts() if isinstance(value, Composite) else None


def map_leaves(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Rebuilds `first` from `function` of its leaves and theirs. Where the structures differ, they count as leaves."""
    groups = [group for group in map(_children, (first, *others)) if group is not None]
    if len(groups) <= len(others) or len({len(group) for group in groups}) != 1:
        return function(first, *others)
    if isinstance(first, Composite) and any(type(other) is not type(first) for other in others):
        return function(first, *others)
    if any(isinstance(other, tuple) != isinstance(first, tuple) for other in others):
        return function(first, *others)
    parts = [map_leaves(function, *children) for children in zip(*groups, strict=True)]
    return tuple_like(first, parts) if isinstance(first, tuple) else first._rebuilt(parts)


def replace_all(kind: type, function: Callable[[Any], Any], value: Any) -> Any:
    """Rebuilds `value` with `function` of each outermost part of that kind."""
    if isinstance(value, kind):
        return function(value)
    if (children := _children(value)) is None:
        return value
    parts = [replace_all(kind, function, child) for child in children]
    return tuple_like(value, parts) if isinstance(value, tuple) else value._rebuilt(parts)


def moved_anchor(before: Any, after: Any) -> Anchored | None:
    """An object in `before` that cannot be carried, and in whose place `after` has another."""
    moved: list[Anchored] = []

    def compare(x: Any, y: Any) -> Any:
        if isinstance(x, Anchored) and x is not y:
            moved.append(x)
        return x

    map_leaves(compare, before, after)
    return moved[0] if moved else None


def tensors_in(value: Any) -> list[tensor]:
    children = _children(value)
    if children is None:
        return [value] if isinstance(value, tensor) else []
    return [leaf for child in children for leaf in tensors_in(child)]


def items_of(value: Any) -> Collection[Any]:
    """The items of a sequence whose length is known at compile time."""
    if isinstance(value, _ranges.range):
        return _ranges.static_range(value.start, value.end, value.step)
    if isinstance(value, (tuple, range, _ranges.static_range)):
        return value
    if not isinstance(value, Collection):
        raise CompilationError(
            f"cannot loop over {describe(value)}", notes=["help: use range, tl.range, tl.static_range or a tuple"]
        )
    return tuple(map(unwrap, value))


def strengthen(value: Any) -> Any:
    """Makes run-time scalars of numbers, as assigning or returning them does."""
    if isinstance(value, tuple):
        return tuple_like(value, map(strengthen, value))
    return to_tensor(value) if is_number(value) else value


def same_constant(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, float) and isinstance(b, float):
        return a.hex() == b.hex()
    return type(a) is type(b) and not isinstance(a, (tensor, tuple, Composite)) and bool(a == b)


def strengthen_like(value: Any, model: Any) -> Any:
    """Makes a run-time value of a number, with the type of `model` if that can stand for it."""
    if not is_number(value):
        return value
    if (
        isinstance(model, tensor)
        and adopts(value, model.dtype)
        and (model.dtype.is_floating() or fits(value, model.dtype))
    ):
        return literal(value, model.dtype, model.shape)
    return to_tensor(value)


def interchangeable(a: Any, b: Any) -> bool:
    """Whether two values differ only in which tensors they hold."""
    agreed: list[bool] = []

    def compare(x: Any, y: Any) -> Any:
        agreed.append(same_type(x, y) or same_constant(x, y))
        return x

    if a is not b:
        map_leaves(compare, a, b)
    return all(agreed)


def same_type(a: Any, b: Any) -> bool:
    return isinstance(a, tensor) and isinstance(b, tensor) and a.type == b.type

"""Steps: how far one bit of a thread's number, a CTA's number or an offset moves along each axis of a tile."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import CompilationError
from ..language._tensor import Shape, constant

Step = tuple[int, ...]
Steps = tuple[Step, ...]


class Record:
    """A frozen dataclass of compile-time values. Its lists become tuples, so it can be part of a launch's key."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            object.__setattr__(self, field.name, () if value is None else _frozen(value, field.name))
        self._check()

    def _check(self) -> None:
        """Refuses fields that make no layout."""

    def _default(self, **values: Any) -> None:
        """Sets those of the fields that were given as None."""
        for name, value in values.items():
            if getattr(self, name) == ():
                object.__setattr__(self, name, value)

    def _require(self, holds: bool, complaint: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {complaint}")

    def _require_powers(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            values = value if isinstance(value, tuple) else (value,)
            self._require(all(map(is_power_of_2, values)), f"{name} takes only powers of two, not {value}")

    def _require_order(self, order: Sequence[int]) -> None:
        self._require(sorted(order) == list(range(len(order))), f"the order {order} must name each axis once")

    def _require_steps(self, steps: Any, rank: int, name: str) -> None:
        fit = all(isinstance(step, tuple) and len(step) == rank for step in steps)
        self._require(fit, f"each step of {name} needs {rank} entries")
        moves = [(axis, size) for step in steps for axis, size in enumerate(step) if size]
        self._require(
            len(set(moves)) == sum(map(any, steps)) == len(moves) and all(is_power_of_2(size) for _, size in moves),
            f"each step of {name} must be zero, or a power of two along one axis that no other step takes",
        )

    def _require_cga_layout(self, steps: Steps, rank: int) -> None:
        self._require_steps(steps, rank, "cga_layout")
        for sizes in zip(*steps, strict=True):
            is_dense = sum(sizes) + 1 == 1 << sum(map(bool, sizes))
            self._require(is_dense, "the steps of cga_layout along an axis must be 1, 2, 4 and so on, in any order")


def _frozen(value: Any, name: str) -> Any:
    value = constant(value, name)
    return tuple(_frozen(item, name) for item in value) if isinstance(value, tuple) else value


def is_power_of_2(number: Any) -> bool:
    return isinstance(number, int) and number > 0 and number & (number - 1) == 0


def along(axis: int, rank: int, size: int) -> Step:
    return tuple(size if other == axis else 0 for other in range(rank))


def doubling(axis: int, rank: int, first: int, count: int) -> Steps:
    """The steps that reach `count` places along `axis`, `first` apart."""
    return tuple(along(axis, rank, first << bit) for bit in range(count.bit_length() - 1))


def share_of(shape: Shape, ctas: Steps) -> Shape:
    """What one CTA holds of `shape`, if each step of `ctas` halves the axis that it moves along."""
    parts = [1 << sum(bool(step[axis]) for step in ctas) for axis in range(len(shape))]
    for axis, (extent, count) in enumerate(zip(shape, parts, strict=True)):
        if count > 1 and not (is_power_of_2(extent) and extent >= count):
            raise CompilationError(
                f"{count} CTAs cannot share out axis {axis} of {list(shape)}",
                notes=[f"help: make its extent a power of two, and at least {count}"],
            )
    return tuple(extent // count for extent, count in zip(shape, parts, strict=True))


def scaled(steps: Steps, unit: Shape) -> Steps:
    return tuple(tuple(size * extent for size, extent in zip(step, unit, strict=True)) for step in steps)


def shape_text(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def steps_text(steps: Steps) -> str:
    return str([list(step) for step in steps])

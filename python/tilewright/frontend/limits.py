"""The limits on what one compile may expand and compute, which docs/limits.md lists."""

from __future__ import annotations

import contextlib
import operator
import re
from collections.abc import Callable, Iterator, Sized
from typing import Any

from ..errors import CompilationError

#: The most iterations that a nest of loops may unroll, and the most items of a sequence.
MAX_UNROLLED = 1 << 16
#: The most bits of a compile-time integer, and the most characters of a string.
_MAX_CONSTANT_SIZE = 1 << 20


class Depth:
    """Counts how deeply one kind of thing nests."""

    def __init__(self, what: str, limit: int, note: str) -> None:
        self._what, self._limit, self._note = what, limit, note
        self._depth = 0

    def change(self, levels: int) -> None:
        self._depth += levels
        if self._depth > self._limit:
            raise CompilationError(
                f"{self._what} are nested too deeply: the limit is {self._limit}", notes=[self._note]
            )

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self.change(1)
        yield
        self.change(-1)


def length_of(items: Sized) -> int:
    try:
        return len(items)
    except OverflowError:
        raise CompilationError(f"this range is too long to unroll: the limit is {MAX_UNROLLED} items") from None


def check_items(count: int) -> None:
    if count > MAX_UNROLLED:
        raise CompilationError(f"a sequence in a kernel can have {MAX_UNROLLED} items, but this has {count}")


def count_items(items: tuple[Any, ...]) -> int:
    """Those of inner tuples count too, each time that they appear."""
    return sum(max(count_items(item), 1) if isinstance(item, tuple) else 1 for item in items)


def _check_size(size: int, unit: str) -> None:
    if size > _MAX_CONSTANT_SIZE:
        raise CompilationError(f"this compile-time value is too large: the limit is {_MAX_CONSTANT_SIZE} {unit}")


def _check_sequence(parts: list[Any], times: int) -> None:
    if all(isinstance(part, tuple) for part in parts):
        if sum(map(count_items, parts)) * times > MAX_UNROLLED:
            raise CompilationError(f"this compile-time value is too large: the limit is {MAX_UNROLLED} items")
    elif all(isinstance(part, (str, bytes)) for part in parts):
        _check_size(sum(map(len, parts)) * times, "characters")


def check_format(specification: str) -> None:
    for width in re.findall(r"[1-9][0-9]{0,19}", specification):
        _check_size(int(width), "characters")


def bounded(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """One of Python's `+`, `*`, `**` and `<<`, which first checks how large its result will be."""

    def apply(a: Any, b: Any) -> Any:
        if function is operator.add:
            _check_sequence([a, b], 1)
        elif isinstance(a, int) and isinstance(b, int):
            top = a.bit_length() - 1
            bits = {operator.mul: top + b.bit_length(), operator.pow: max(top, 0) * b + 1, operator.lshift: top + b + 1}
            _check_size(bits[function], "bits")
        elif function is operator.mul and (isinstance(a, int) or isinstance(b, int)):
            _check_sequence(*(([b], a) if isinstance(a, int) else ([a], b)))
        return function(a, b)

    return apply

"""Values that are known while compiling.

Inside a kernel they are plain Python values, and every sequence is a tuple. `constexpr` only marks them on the host.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import CompileTimeAssertionFailure


class constexpr:
    """Annotates a parameter or variable as a compile-time value, or wraps a global as one."""

    def __init__(self, value: Any) -> None:
        self.value: Any = value.value if isinstance(value, constexpr) else value

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)


def _lifted(function: Callable[..., Any], reflected: bool = False) -> Callable[..., constexpr]:
    def method(*operands: Any) -> constexpr:
        return constexpr(function(*(constexpr(x).value for x in operands[:: -1 if reflected else 1])))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    setattr(constexpr, f"__{_name}__", _lifted(getattr(operator, f"__{_name}__")))
    setattr(constexpr, f"__r{_name}__", _lifted(getattr(operator, f"__{_name}__"), reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "invert", "getitem"):
    setattr(constexpr, f"__{_name}__", _lifted(getattr(operator, _name)))


def unwrap(value: Any) -> Any:
    """The form that a value from the host has inside a kernel."""
    if isinstance(value, constexpr):
        value = value.value
    if isinstance(value, (tuple, list)):
        return tuple_like(value, map(unwrap, value))
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return value.item()
    return value


def tuple_like(model: Any, items: Iterable[Any]) -> tuple[Any, ...]:
    """A tuple of `items`, which is named if `model` is."""
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


class PropagateNan(enum.Enum):
    """Whether `maximum`, `minimum` and `clamp` prefer a NaN (`ALL`) or the number (`NONE`)."""

    NONE = 0
    ALL = 0xFFFF


def static_assert(cond: Any, msg: str = "") -> None:
    """Stops the compile unless the compile-time condition holds."""
    if not cond:
        raise CompileTimeAssertionFailure(f"static assertion failed: {msg}" if msg else "static assertion failed")


def static_print(*values: Any, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False) -> None:
    """Prints while compiling. A run-time value shows as its type."""
    print(*values, sep=sep, end=end, file=file, flush=flush)

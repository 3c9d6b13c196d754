"""Which Python functions a kernel may call, and what Python's builtins mean there."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

from ..errors import CompilationError
from ..language import _arithmetic, _functions, _ranges
from ..language._compile_time import constexpr
from ..language._tensor import constant, describe, tensor
from .values import tensors_in


def _extremum(python: Callable[..., Any], elementwise: Callable[..., tensor]) -> Callable[..., Any]:
    def function(*values: Any, **options: Any) -> Any:
        if not tensors_in(values):
            return python(*values)
        operands = values[0] if len(values) == 1 and isinstance(values[0], tuple) else values
        if len(operands) < 2:
            name = python.__name__
            raise CompilationError(f"{name}() needs two or more values", notes=[f"help: tl.{name} reduces a tile"])
        return functools.reduce(functools.partial(elementwise, **options), operands)

    return function


def _at_compile_time(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: python(*(constant(value, f"the argument of {python.__name__}()") for value in values))


def _isinstance(value: Any, kinds: Any) -> bool:
    if constexpr in (kinds if isinstance(kinds, tuple) else (kinds,)) and not tensors_in(value):
        return True
    return isinstance(value, kinds)


_BUILTINS: dict[Any, Callable[..., Any]] = {
    range: _ranges.range,
    min: _extremum(min, _arithmetic.minimum),
    max: _extremum(max, _arithmetic.maximum),
    abs: lambda x: _functions.abs(x) if isinstance(x, tensor) else abs(x),
    isinstance: _isinstance,
    list: tuple,
    **{python: python for python in (getattr, hasattr, len, str, tuple)},
    **{python: _at_compile_time(python) for python in (bool, float, int, round)},
}


def implementation(function: Any) -> Callable[..., Any]:
    """What to run while compiling when a kernel calls `function`, which is not itself a kernel."""
    if not callable(function):
        raise CompilationError(f"cannot call {describe(function)}")
    if function in _BUILTINS:
        return _BUILTINS[function]
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    is_record = isinstance(function, type) and issubclass(function, (tuple, enum.Enum))
    is_method_of_constant = isinstance(getattr(function, "__self__", None), (int, float, str, tuple))
    if package in ("tilewright", "math") or is_record or is_method_of_constant:
        return function  # type: ignore[no-any-return]
    name = getattr(function, "__name__", type(function).__name__)
    if function is print:
        advice = "help: tl.static_print prints while compiling"
    else:
        advice = "help: a kernel can call @jit functions and those of tilewright.language"
    raise CompilationError(f"a kernel cannot call the Python function '{name}'", notes=[advice])

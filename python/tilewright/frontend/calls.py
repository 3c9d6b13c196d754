"""Which Python functions a kernel may call, and what Python's builtins mean there."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from .. import language
from ..errors import CompilationError
from ..language import _arithmetic, _ranges
from ..language._compile_time import constexpr, tuple_like, unwrap
from ..language._emitter import emitter
from ..language._literals import to_tensor
from ..language._tensor import Composite, constant, describe, tensor
from .constexpr_functions import ConstexprFunction
from .dependencies import is_ours
from .expressions import OPERATORS, connect
from .limits import check_items, length_of
from .values import items_of, tensors_in


def _items(value: Any) -> Collection[Any]:
    items = items_of(value)
    check_items(length_of(items))
    return items


def _extremum(python: Callable[..., Any], elementwise: Callable[..., tensor]) -> Callable[..., Any]:
    def function(*values: Any, **options: Any) -> Any:
        name = python.__name__
        if len(values) == 1 and isinstance(values[0], tensor):
            raise CompilationError(f"{name}() needs two or more values", notes=[f"help: tl.{name} reduces a tile"])
        operands = tuple(_items(values[0])) if len(values) == 1 else values
        if not tensors_in(operands):
            return python(operands, **options)
        return functools.reduce(functools.partial(elementwise, **options), operands)

    return function


def _conversion(python: Callable[..., Any]) -> Callable[..., Any]:
    def function(*values: Any, **options: Any) -> Any:
        try:
            return python(*(constant(value, f"the argument of {python.__name__}()") for value in values), **options)
        except CompilationError as error:
            error.notes.append("help: convert a run-time value with .to(), as in x.to(tl.float32)")
            raise

    return function


def _sum(items: Any, start: Any = 0) -> Any:
    if isinstance(items, tensor):
        raise CompilationError(f"sum() cannot add up {describe(items)}", notes=["help: tl.sum reduces a tile"])
    return functools.reduce(OPERATORS[ast.Add], _items(items), start)


def _print(*values: Any, **options: Any) -> Any:
    has_prefix = values and isinstance(values[0], str)
    return language.device_print(*(values if has_prefix else ("", *values)), **options)


def _tuple(items: Any = ()) -> tuple[Any, ...]:
    return tuple(_items(items))


def _isinstance(value: Any, kinds: Any) -> bool:
    # Lists are tuples here. As in Triton, a compile-time value has its own Python type, and is no `constexpr`.
    return isinstance(
        value, tuple(tuple if kind is list else kind for kind in (kinds if type(kinds) is tuple else [kinds]))
    )


_BUILTINS: dict[Any, Callable[..., Any]] = {
    range: _ranges.range,
    min: _extremum(min, _arithmetic.minimum),
    max: _extremum(max, _arithmetic.maximum),
    pow: lambda x, y, mod=None: OPERATORS[ast.Pow](x, y) if mod is None else pow(x, y, mod),
    divmod: lambda x, y: (x // y, x % y),
    sum: _sum,
    all: lambda items: _truth(connect([True, *_items(items)], is_and=True)),
    any: lambda items: _truth(connect([False, *_items(items)], is_and=False)),
    print: _print,
    isinstance: _isinstance,
    list: _tuple,
    tuple: _tuple,
    zip: lambda *sequences, strict=False: tuple(zip(*map(_items, sequences), strict=strict)),
    enumerate: lambda items, start=0: tuple(enumerate(_items(items), start)),
    reversed: lambda items: _tuple(items)[::-1],
    map: lambda f, *sequences: tuple(emitter().call(f, *row) for row in zip(*map(_items, sequences), strict=False)),
    **{python: python for python in (abs, getattr, hasattr, len, str, repr, slice, type)},
    **{python: _conversion(python) for python in (bool, float, int, round)},
}


def _truth(value: Any) -> Any:
    return _arithmetic.logical_and(value, True) if isinstance(value, tensor) else bool(value)


class _Context:
    """What a function that extends the language gets as `_semantic` and `_generator`."""

    @staticmethod
    def to_tensor(value: Any) -> tensor:
        return to_tensor(value)

    @staticmethod
    def call_JitFunction(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return emitter().call(function, *args, **kwargs)


def _wrapped(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple_like(value, map(_wrapped, value))
    return constexpr(value) if value is None or isinstance(value, (int, float, str, enum.Enum)) else value


def _context_parameters(function: Callable[..., Any]) -> dict[str, _Context]:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    return {name: _Context() for name in ("_semantic", "_generator") if name in parameters}


def call_python(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs `function`, which is not itself a kernel, where a kernel calls it."""
    if not callable(function):
        raise CompilationError(f"cannot call {describe(function)}")
    if isinstance(function, (type, types.BuiltinFunctionType)) and function in _BUILTINS:
        return _BUILTINS[function](*args, **kwargs)
    unbound, owner = getattr(function, "__func__", function), getattr(function, "__self__", None)
    if isinstance(unbound, ConstexprFunction) or is_ours(getattr(unbound, "__module__", None)):
        return function(*args, **kwargs)

    context = _context_parameters(function)
    if context or getattr(function, "__triton_builtin__", False) or isinstance(owner, Composite):
        result = function(*map(_wrapped, args), **{name: _wrapped(x) for name, x in kwargs.items()}, **context)
        # This finds a field that an aggregate's constructor has left out.
        tensors_in(unwrap(result))
        return result

    name = getattr(function, "__name__", type(function).__name__)
    is_record = isinstance(function, type) and issubclass(function, tuple)
    if is_record or isinstance(owner, (str, tuple)) or name == "<lambda>":
        return function(*args, **kwargs)
    run_time = [value for value in tensors_in((*args, *kwargs.values())) if value._literal is None]
    if run_time:
        advice = "help: decorate it with @jit"
        if not inspect.isfunction(function):
            advice = (
                f"help: use tl.{name}" if hasattr(language, name) else "help: use the functions of tilewright.language"
            )
        raise CompilationError(
            f"a kernel cannot call the Python function '{name}' on {describe(run_time[0])}", notes=[advice]
        )
    return function(*map(_known, args), **{name: _known(value) for name, value in kwargs.items()})


def _known(value: Any) -> Any:
    return tuple_like(value, map(_known, value)) if isinstance(value, tuple) else constant(value, "an argument")

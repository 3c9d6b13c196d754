"""Python functions that run while a kernel is compiled."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from ..language._compile_time import constexpr, tuple_like
from .dependencies import Function
from .text import find_definition


class ConstexprFunction(Function):
    """A function of compile-time values, which both the host and kernels can call."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise TypeError(f"constexpr_function takes a function, not {fn!r}")
        super().__init__(fn)
        functools.update_wrapper(self, fn, updated=())
        self.__globals__ = getattr(self._defined, "__globals__", {})

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.fn)

    @functools.cached_property
    def src(self) -> str:
        return find_definition(self._defined).src

    def __call__(self, *args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        return self.fn(*map(_plain, args), **{name: _plain(value) for name, value in kwargs.items()})

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.fn.__qualname__

    def __repr__(self) -> str:
        return f"ConstexprFunction({self.fn!r})"


def constexpr_function(fn: Callable[..., Any]) -> ConstexprFunction:
    """Lets kernels call `fn`, which may be any Python, while they compile. Its result is a compile-time value."""
    return ConstexprFunction(fn)


def _plain(value: Any) -> Any:
    """`value` without `constexpr` wrappers. Unlike in a kernel, a list stays one."""
    if isinstance(value, constexpr):
        value = value.value
    if type(value) is list and any(isinstance(item, constexpr) for item in value):
        return [_plain(item) for item in value]
    return tuple_like(value, map(_plain, value)) if isinstance(value, tuple) else value

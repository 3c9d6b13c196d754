"""Classes whose instances are values in a kernel."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import CompilationError
from ._compile_time import constexpr, unwrap
from ._emitter import emitter
from ._tensor import Composite, describe, tensor


class Aggregate(Composite):
    """A record of the fields that its class annotates. Loops and branches carry the tensors in them."""

    __triton_builtin__ = True
    __triton_aggregate__ = True
    _annotated: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        defaults = {name: getattr(type(self), name, inspect.Parameter.empty) for name in self._annotated}
        signature = inspect.Signature([inspect.Parameter(name, kind, default=x) for name, x in defaults.items()])
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._annotated:
            raise CompilationError(
                f"'{type(self).__name__}' has no field '{name}'", notes=[f"its fields are {', '.join(self._annotated)}"]
            )
        wanted, plain = self._annotated[name], unwrap(value)
        if wanted in (tensor, constexpr) and isinstance(plain, tensor) != (wanted is tensor):
            raise CompilationError(
                f"the field '{name}' of '{type(self).__name__}' is a tl.{wanted.__name__}, but gets {describe(plain)}",
                notes=["help: make a run-time value with tl.to_tensor"] if wanted is tensor else [],
            )
        vars(self)[name] = value

    def _parts(self) -> tuple[Any, ...]:
        if missing := [name for name in self._annotated if not hasattr(self, name)]:
            raise CompilationError(f"the constructor of '{type(self).__name__}' does not set '{missing[0]}'")
        return tuple(unwrap(getattr(self, name)) for name in self._annotated)

    def _rebuilt(self, parts: Sequence[Any]) -> Aggregate:
        copy = object.__new__(type(self))
        for name, part in zip(self._annotated, parts, strict=True):
            was_wrapped = isinstance(getattr(self, name), constexpr) and not isinstance(part, tensor)
            vars(copy)[name] = constexpr(part) if was_wrapped else part
        return copy

    def __repr__(self) -> str:
        return f"an instance of '{type(self).__name__}'"


class _KernelMethod:
    """Binds a @jit function to an instance, as Python binds its own functions."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self._must_use_result = getattr(function, "_must_use_result", False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return emitter().call(self.function, *args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., Any]:
        return self.function if instance is None else types.MethodType(self, instance)

    __name__ = "method"


def _aggregate(cls: type) -> type:
    """Makes a class usable in kernels. Its annotations name the fields, and its methods may be @jit functions."""
    annotated: dict[str, Any] = {}
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        annotated |= {} if base is Aggregate else inspect.get_annotations(base)
        if not issubclass(Aggregate, base):
            members |= vars(base)
    members = {
        name: _KernelMethod(member) if hasattr(member, "arg_names") and not hasattr(member, "__get__") else member
        for name, member in members.items()
        if name not in ("__dict__", "__weakref__", "_abc_impl")
    }
    members |= {"_annotated": annotated, "__qualname__": cls.__qualname__}
    return types.new_class(cls.__name__, (Aggregate,), exec_body=lambda namespace: namespace.update(members))

"""`@jit`, which makes a Python function a kernel."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, overload

from .. import _C, language
from ..compiler import compiler
from ..compiler.options import Options
from ..compiler.source import ASTSource
from ..frontend.source import KernelSource
from .arguments import with_placeholder
from .driver import target_of

__all__ = ["JITFunction", "KernelInterface", "jit"]


class KernelInterface:
    """Something that is launched as `kernel[grid](...)`, through its `run`."""

    run: Callable[..., Any]

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return functools.partial(self.run, grid=grid, warmup=False)


class JITFunction(_C.Dispatcher, KernelSource, KernelInterface):
    """A kernel. `kernel[grid](...)` compiles it for the arguments if need be, launches it, and returns what it ran."""

    def __init__(
        self,
        fn: Callable[..., Any],
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
    ) -> None:
        KernelSource.__init__(self, fn)
        functools.update_wrapper(self, fn, updated=())
        del self.__wrapped__  # type: ignore[attr-defined]  # A kernel is not called as its function is.
        self.__globals__ = fn.__globals__
        self.do_not_specialize = list(do_not_specialize or ())
        self.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        self.debug = debug

        rules = [
            (
                param.name,
                "constexpr" if param.is_constexpr else param.annotation_type,
                not {param.num, param.name}.intersection(self.do_not_specialize),
                not {param.num, param.name}.intersection(self.do_not_specialize_on_alignment),
                param.name in Options.NAMES,
            )
            for param in self.params
        ]
        kinds = [parameter.kind for parameter in self.signature.parameters.values()]
        positional = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        self._configure(self.name, rules, positional, {p.name: p.default for p in self.params if p.has_default})

    def __init_subclass__(cls) -> None:
        # The launcher does not call `run`, so a subclass that has its own needs the way through Python.
        if "run" in vars(cls) and "__getitem__" not in vars(cls):
            cls.__getitem__ = KernelInterface.__getitem__  # type: ignore[assignment,method-assign]

    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> compiler.CompiledKernel:
        """Launches on `grid`, or with `warmup` only compiles."""
        launch = self._warmer() if warmup else _C.Dispatcher.__getitem__(self, grid)
        kernel: compiler.CompiledKernel = launch(*args, **kwargs)
        return kernel

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> compiler.CompiledKernel:
        """Compiles for these arguments, and launches nothing. A dtype of NumPy or PyTorch may stand for an array."""
        arguments = {name: with_placeholder(value) for name, value in kwargs.items()}
        return self.run(*map(with_placeholder, args), grid=grid, warmup=True, **arguments)

    def __repr__(self) -> str:
        return f"JITFunction({self.fn.__module__}:{self.fn.__qualname__})"

    def _compile(
        self,
        device: int,
        signature: dict[str, Any],
        constexprs: dict[Any, Any],
        attrs: dict[Any, Any],
        keywords: dict[str, Any],
    ) -> tuple[compiler.CompiledKernel, list[tuple[Any, str, Any]]]:
        """Called by the launcher on a miss. Also returns the outside variables whose values the result holds."""
        options = Options.parse(self.name, {"debug": self.debug} | keywords)
        source = ASTSource(self, signature, constexprs, attrs)
        watched = [binding for each in _kernels_in([self, *constexprs.values()]) for binding in each.watched_bindings()]
        return compiler.build(source, target_of(device), options, needs_binary=device != _C.SIMULATOR), watched


def _kernels_in(value: Any) -> Iterator[KernelSource]:
    if isinstance(value, KernelSource):
        yield value
    elif isinstance(value, language.constexpr):
        yield from _kernels_in(value.value)
    elif isinstance(value, (tuple, list)):
        for item in value:
            yield from _kernels_in(item)


@overload
def jit(fn: Callable[..., Any]) -> JITFunction: ...


@overload
def jit(
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
) -> Callable[[Callable[..., Any]], JITFunction]: ...


def jit(
    fn: Callable[..., Any] | None = None,
    *,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
) -> JITFunction | Callable[[Callable[..., Any]], JITFunction]:
    """Makes `fn` a kernel, which the host can launch and other kernels can call.

    A kernel is compiled anew when an integer argument is 1 or a multiple of 16, or an array is 16-byte aligned.
    Parameters listed, by name or number, in `do_not_specialize` are exempt from both rules, and those in
    `do_not_specialize_on_alignment` from the second.
    """

    def decorate(function: Callable[..., Any]) -> JITFunction:
        return JITFunction(function, do_not_specialize, do_not_specialize_on_alignment, debug)

    return decorate if fn is None else decorate(fn)

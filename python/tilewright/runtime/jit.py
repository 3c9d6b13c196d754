"""`@jit`, which makes a Python function a kernel."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, overload

from .. import _C, frontend, knobs
from .._tracebacks import without_own_frames
from ..backends.devices import target_of
from ..compiler import batch, compiler, options
from ..compiler.source import ASTSource
from ..errors import hides_frames
from ..frontend import ConstexprFunction, KernelSource, constexpr_function
from .arguments import mangle_type, native_specialize_impl
from .interface import KernelInterface
from .wrappers import MockTensor, TensorWrapper, reinterpret

__all__ = [
    "ConstexprFunction",
    "JITFunction",
    "KernelInterface",
    "KernelParam",
    "MockTensor",
    "TensorWrapper",
    "constexpr_function",
    "jit",
    "mangle_type",
    "native_specialize_impl",
    "reinterpret",
]


@dataclasses.dataclass(eq=False)
class KernelParam(frontend.source.KernelParam):
    """A parameter, and how a launch treats it."""

    do_not_specialize: bool = False
    do_not_specialize_on_alignment: bool = False

    @property
    def annotation(self) -> str:
        return "constexpr" if self.is_constexpr else self.annotation_type


class JITFunction(_C.Dispatcher, KernelSource, KernelInterface):
    """A kernel. `kernel[grid](...)` compiles it for the arguments if need be, launches it, and returns what it ran."""

    def __init__(
        self,
        fn: Callable[..., Any],
        version: object = None,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        repr: Callable[[Any], str] | None = None,
        launch_metadata: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        KernelSource.__init__(self, fn)
        functools.update_wrapper(self, fn, updated=())
        del self.__wrapped__  # type: ignore[attr-defined]  # A kernel is not called as its function is.
        self.__globals__ = fn.__globals__
        #: PyTorch reads this. The launcher keeps the globals that it watches to itself.
        self.used_global_vals: dict[Any, Any] = {}
        self.module = fn.__module__
        self.version = version
        self.do_not_specialize = list(do_not_specialize or ())
        self.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        self.debug = debug
        self.noinline = noinline
        self._repr = repr
        self.launch_metadata = launch_metadata
        #: Each is called with the arguments of every launch and warmup.
        self.pre_run_hooks: list[Callable[..., object]] = []

        params = [
            KernelParam(
                **vars(param),
                do_not_specialize=_is_listed(param, self.do_not_specialize),
                do_not_specialize_on_alignment=_is_listed(param, self.do_not_specialize_on_alignment),
            )
            for param in self.params
        ]
        self.params[:] = params
        self.constexprs = [param.num for param in params if param.is_constexpr]
        rules = [
            (
                p.name,
                p.annotation,
                not p.do_not_specialize,
                not p.do_not_specialize_on_alignment,
                p.name in options.NAMES,
            )
            for p in params
        ]
        kinds = [parameter.kind for parameter in self.signature.parameters.values()]
        positional = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        defaults = {param.name: param.default for param in params if param.has_default}
        self._configure(self.name, rules, positional, defaults)

    def add_pre_run_hook(self, hook: Callable[..., object]) -> None:
        if not callable(hook):
            raise TypeError(f"a hook must be callable, not {hook!r}")
        self.pre_run_hooks.append(hook)

    def repr(self, specialization: Any) -> str:
        """The kernel's name for one `signature` and set of `constants`."""
        return self._repr(specialization) if self._repr else f"{self.module}.{self._defined.__qualname__}"

    def parse(self) -> ast.Module:
        """The syntax tree of `src`."""
        return ast.parse(self.src)

    def __repr__(self) -> str:
        return f"JITFunction({self.module}:{self._defined.__qualname__})"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name. PyTorch's compile workers clear `fn`, and then want what describes a kernel that is compiled."""
        if self.fn is not None:
            return str(self._defined.__qualname__)
        fields = {
            name: getattr(self, name) for name in ("__name__", "name", "src", "arg_names", "params", "constexprs")
        }
        cleared = dict.fromkeys(("fn", "__globals__", "used_global_vals"))
        return SimpleNamespace, (), fields | cleared | {"repr": self.repr}

    @hides_frames
    @without_own_frames
    def _compile(
        self,
        key: bytes,
        device: int,
        signature: dict[str, Any],
        constexprs: dict[Any, Any],
        attrs: dict[Any, Any],
        factors: dict[int, int],
        keywords: dict[str, Any],
    ) -> tuple[compiler.CompiledKernel, list[tuple[Any, str, Any]]]:
        """Called by the launcher on a miss. Also returns the outside variables whose values the result holds."""

        def prepare() -> Callable[[], tuple[compiler.CompiledKernel, list[tuple[Any, str, Any]]]]:
            debug = knobs.runtime.debug
            target = target_of(device)
            given = {"debug": self.debug} | keywords | ({"debug": True} if debug else {})
            chosen = options.Options.parse(self.name, given, target)
            source = ASTSource(self, signature, constexprs, attrs)
            watched = [*frontend.watched_bindings((self, *constexprs.values())), (vars(knobs.runtime), "debug", debug)]
            finish = compiler.prepare(source, target, chosen, device != _C.SIMULATOR, factors)
            return lambda: (finish(), watched)

        return batch.obtain((id(self), key, *factors.items()), prepare)


def _is_listed(param: frontend.source.KernelParam, listed: list[int | str]) -> bool:
    return param.num in listed or param.name in listed


@overload
def jit(fn: Callable[..., Any]) -> JITFunction: ...


@overload
def jit(
    *,
    version: object = None,
    repr: Callable[[Any], str] | None = None,
    launch_metadata: Callable[..., dict[str, Any]] | None = None,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
) -> Callable[[Callable[..., Any]], JITFunction]: ...


def jit(
    fn: Callable[..., Any] | None = None,
    *,
    version: object = None,
    repr: Callable[[Any], str] | None = None,
    launch_metadata: Callable[..., dict[str, Any]] | None = None,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
) -> JITFunction | Callable[[Callable[..., Any]], JITFunction]:
    """Makes `fn` a kernel, which the host can launch and other kernels can call.

    A kernel is compiled anew when an integer argument is 1 or a multiple of 16, or an array is 16-byte aligned.
    Parameters listed, by name or number, in `do_not_specialize` are exempt from both rules, and those in
    `do_not_specialize_on_alignment` from the second. `repr` names each compiled kernel, given an object with its
    `signature` and `constants`. `launch_metadata(grid, metadata, arguments)` returns a dict for the launch hooks.
    Every call is inlined, whatever `noinline` says.
    """

    def decorate(function: Callable[..., Any]) -> JITFunction:
        from .interpreter import InterpretedFunction  # That module imports this one.

        kind = InterpretedFunction if knobs.runtime.interpret else JITFunction
        return kind(
            function, version, do_not_specialize, do_not_specialize_on_alignment, debug, noinline, repr, launch_metadata
        )

    return decorate if fn is None else decorate(fn)

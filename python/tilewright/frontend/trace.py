"""One compile of a kernel's source: builds its function, inlines each call, and places ops and errors."""

from __future__ import annotations

import ast
import contextlib
import enum
import inspect
import linecache
import os
import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import _C
from ..backends.compiler import GPUTarget
from ..errors import CompilationError, Position
from ..language._compile_time import unwrap
from ..language._emitter import Emitter
from .calls import call_python
from .expressions import Evaluator, Lambda, Unrolling
from .parameters import Attributes, IndexPath, Parameters
from .source import KernelSource
from .statements import Walker

#: Where the frames are that an error never shows.
_NOT_THE_USERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    contextlib.__file__,
    enum.__file__,
    inspect.__file__,
)


def generate(
    kernel: KernelSource,
    signature: Mapping[str, Any],
    constexprs: Mapping[IndexPath, Any],
    attrs: Attributes,
    options: Any,
    name: str = "",
    target: GPUTarget | None = None,
) -> str:
    """The text of a verified module that holds the kernel, with locations. Raises `CompilationError`.

    `signature` maps each parameter's name to a type ("*fp32", "i32", "tensordesc<bf16[128,64]>"), to "constexpr" or to
    a tuple of those. `constexprs` and `attrs` are keyed by index paths into the parameters, such as (3,) or (3, 0).
    `name` replaces the kernel's own in the module. `target` is what `tl.target_info` tells the kernel.
    """
    trace = _Trace(options, target)
    try:
        with trace.activated():
            return trace.build(kernel, Parameters(signature, constexprs, attrs), name or kernel.name)
    except CompilationError as error:
        failure, inner = error, _python_frames(error)
    except RecursionError:
        inner = []
        failure = CompilationError(
            "calls or expressions are nested too deeply",
            notes=["every call is inlined, so a recursion must end under a compile-time 'if'"],
        )
    except Exception as error:
        # Python evaluates what is known at compile time, so its errors are about the kernel's code.
        is_plain = isinstance(error, (TypeError, AttributeError))
        failure = CompilationError(str(error) if is_plain else f"{type(error).__name__}: {error}")
        inner = _python_frames(error)
    failure.stack = failure.stack or inner + trace.stack()
    failure.__context__ = None
    raise failure.with_traceback(None) from None


def _python_frames(error: Exception) -> list[Position]:
    """The lines of the user's own Python, such as a constexpr function, that `error` came through, innermost first."""
    places: list[Position] = []
    for frame, number in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if frame.f_code is _Trace.call.__code__:
            places.clear()
        elif not file.startswith(_NOT_THE_USERS) and (line := linecache.getline(file, number)):
            places.insert(0, Position(file, number, len(line) - len(line.lstrip()) + 1, len(line.strip())))
    return places


def symbol_name(name: str) -> str:
    """A kernel's name in the characters that every assembler accepts."""
    symbol = re.sub(r"[^A-Za-z0-9_]", lambda match: f"_u{ord(match[0]):04x}", name)
    return symbol if re.match(r"[A-Za-z]|_.", symbol) else f"kernel{symbol}"


@dataclass
class _Frame:
    walker: Evaluator
    #: The location of the call; None for the kernel itself.
    caller: int | None
    locations: dict[ast.AST, int] = field(default_factory=dict)


class _Trace(Emitter):
    def __init__(self, options: Any, target: GPUTarget | None) -> None:
        super().__init__(_C.Builder(), options, target)
        self._unrolling = Unrolling()
        self._frames: list[_Frame] = []

    def build(self, kernel: KernelSource, parameters: Parameters, name: str) -> str:
        walker = Walker(kernel, {}, self._unrolling, is_entry=True)
        self._frames.append(_Frame(walker, None))
        if kernel.tree.args.vararg or kernel.tree.args.kwarg:
            raise CompilationError("a launched kernel cannot take *args or **kwargs", notes=["help: pass a tuple"])
        walker.variables = {param.name: parameters.declare(param) for param in kernel.params}

        arguments, here = parameters.arguments, self.location()
        typed = [(argument.value.type._ir, self.builder.name_location(argument.name, here)) for argument in arguments]
        body, handles = self.builder.create_block(typed)
        for argument, handle in zip(arguments, handles, strict=True):
            argument.value.handle = handle
        with self.inside(body):
            walker.walk()
            self.create("func.return")
        attributes = {
            "sym_name": f'"{symbol_name(name)}"',
            "function_type": f"({', '.join(type for type, _ in typed)}) -> ()",
            "arg_attrs": f"[{', '.join(argument.attributes() for argument in arguments)}]",
        }
        self.create("func.func", attributes=attributes, regions=[body])

        if fault := self.builder.verify():
            raise CompilationError(*fault)
        return str(self.builder.print())

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        function = unwrap(function)
        if not isinstance(function, (KernelSource, Lambda)):
            return unwrap(call_python(function, args, kwargs))
        try:
            bound = function.signature.bind(*args, **kwargs)
        except TypeError as error:
            name = "the lambda" if isinstance(function, Lambda) else f"'{function.name}'"
            notes = [f"its parameters are ({', '.join(function.signature.parameters)})"]
            raise CompilationError(f"cannot call {name}: {error}", notes=notes) from None
        bound.apply_defaults()
        variables = {name: unwrap(value) for name, value in bound.arguments.items()}
        self._unrolling.step()
        if isinstance(function, Lambda):
            evaluator = Evaluator(function.owner.kernel, function.variables | variables, self._unrolling)
            self._frames.append(_Frame(evaluator, self.location()))
            result = evaluator.visit(function.node.body)
        else:
            walker = Walker(function, variables, self._unrolling, is_entry=False)
            self._frames.append(_Frame(walker, self.location()))
            result = walker.walk()
        self._frames.pop()
        return result

    def location(self) -> int:
        frame = self._frames[-1]
        node = frame.walker.node
        if node not in frame.locations:
            file, line, column, *_ = frame.walker.kernel.position(node)
            place = self.builder.file_location(file.encode(errors="backslashreplace"), line, column)
            frame.locations[node] = place if frame.caller is None else self.builder.call_location(place, frame.caller)
        return frame.locations[node]

    def stack(self) -> list[Position]:
        """The place that the walk has reached, then each call that led there."""
        return [frame.walker.kernel.position(frame.walker.node) for frame in reversed(self._frames)]

"""Where the language's functions put their ops: the module that this thread is building."""

from __future__ import annotations

import abc
import contextlib
import contextvars
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..backends.compiler import GPUTarget
from ._types import dtype

_active: contextvars.ContextVar[Emitter] = contextvars.ContextVar("emitter")


class Emitter(abc.ABC):
    """Appends ops to the current block. Values, blocks and locations are indices into the builder's tables."""

    def __init__(self, builder: Any, options: Any, target: GPUTarget | None) -> None:
        self.builder = builder
        #: The options of the compile.
        self.options = options
        self.target = target
        self.block = 0
        #: Whether assertions are compiled here. A combining function has none, since it can have no effects.
        self.checks_assertions = bool(getattr(options, "debug", False))
        #: The warps that run the code that is being compiled.
        self.num_warps: int = getattr(options, "num_warps", 4)

    @abc.abstractmethod
    def location(self) -> int:
        """The user's line that is being compiled."""

    @abc.abstractmethod
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `function` as a kernel would."""

    def create(
        self,
        name: str,
        operands: Sequence[int] = (),
        results: Sequence[dtype] = (),
        attributes: Mapping[str, str] | None = None,
        regions: Sequence[int] = (),
    ) -> list[int]:
        """Appends an op. Attributes are given as text, and each region as its one finished block."""
        types = [result._ir for result in results]
        made: list[int] = self.builder.create(
            self.block, self.location(), name, operands, types, attributes or {}, regions
        )
        return made

    def new_block(self, arguments: Sequence[dtype] = ()) -> tuple[int, list[int]]:
        """A block and its arguments. It is part of the module only once an op takes it as a region."""
        location = self.location()
        block, values = self.builder.create_block([(argument._ir, location) for argument in arguments])
        return block, values

    @contextlib.contextmanager
    def inside(self, block: int) -> Iterator[None]:
        outer, self.block = self.block, block
        yield
        self.block = outer

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


def quoted(text: str) -> str:
    """The string attribute that holds `text`."""
    plain = range(ord(" "), ord("~") + 1)
    data = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(b) if b in plain and b not in b'"\\' else f"\\{b:02X}" for b in data) + '"'


def compile_target() -> GPUTarget | None:
    """The target of the kernel that is being compiled, if there is one."""
    active = _active.get(None)
    return active.target if active else None


def emitter() -> Emitter:
    """The emitter of the kernel that is being compiled."""
    try:
        return _active.get()
    except LookupError:
        raise RuntimeError("the functions of tilewright.language can be called only in a @jit function") from None

"""Run-time values, and the checks that functions make on their arguments."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ..errors import CompilationError
from ._compile_time import unwrap
from ._emitter import emitter
from ._types import block_type, dtype

Shape = tuple[int, ...]
Function = TypeVar("Function", bound=Callable[..., Any])

MAX_ELEMENTS = 1 << 20


class tensor:
    """A tile or a scalar. Its operators and methods are added beside the functions that they call."""

    def __init__(self, handle: int, type: dtype) -> None:
        if not isinstance(type, dtype):
            raise CompilationError(
                f"a tensor needs a type such as tl.int32, not {type!r}; tl.full makes one from a value"
            )
        self.handle = handle
        self.type = type
        self.dtype = type.scalar
        self.shape: Shape = type.shape if isinstance(type, block_type) else ()
        #: The literal that this scalar was made from. It lets a plain variable serve as a shape or an axis.
        self._literal: Any = None

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return repr(self.type)

    def __bool__(self) -> bool:
        return bool(constant(self, "this condition"))

    def __index__(self) -> int:
        return constant_int(self, "this index")

    def __iter__(self) -> Iterator[Any]:
        raise CompilationError(f"cannot unpack or iterate over {describe(self)}")


class Composite(abc.ABC):
    """A run-time object that is made of other values, and can pass through loops and branches as those."""

    @abc.abstractmethod
    def _parts(self) -> tuple[Any, ...]:
        """The values that it is made of: tensors, compile-time values, and tuples or composites of those."""

    def _rebuilt(self, parts: Sequence[Any]) -> Composite:
        """The same kind of object with other parts. Unless overridden, the parts are the constructor's arguments."""
        return type(self)(*parts)


class Anchored:
    """A run-time object that loops and branches cannot carry. To them it is a compile-time value."""

    #: What to do instead.
    _advice: str


def method(function: Function) -> Function:
    """Makes `function` a method of tensors too."""
    setattr(tensor, function.__name__, function)
    return function


def emit(name: str, operands: Sequence[tensor], result: dtype, **attributes: str) -> tensor:
    """Appends an op that has one result."""
    (handle,) = emitter().create(name, [operand.handle for operand in operands], [result], attributes)
    return tensor(handle, result)


def describe(value: Any) -> str:
    """Names a value in an error."""
    if isinstance(value, tensor):
        article = "an" if value.dtype.name.startswith("int") else "a"
        return f"{article} {value.type!r} {'tile' if value.shape else 'scalar'}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if isinstance(value, dtype):
        return f"the type {value!r}"
    if value is None or isinstance(value, (int, float, str, Composite, Anchored)):
        return repr(value)
    return f"a value of type '{type(value).__name__}'"


def constant(value: Any, what: str) -> Any:
    """The compile-time value of the argument that `what` names."""
    value = unwrap(value)
    if not isinstance(value, tensor):
        return value
    if value._literal is None:
        raise CompilationError(
            f"{what} must be known at compile time, but it is {describe(value)} computed at run time",
            notes=["help: annotate the parameters and variables that it comes from with tl.constexpr"],
        )
    return value._literal


def constant_int(value: Any, what: str) -> int:
    value = constant(value, what)
    if not isinstance(value, int):
        raise CompilationError(f"{what} must be an integer, not {describe(value)}")
    return int(value)


def constant_ints(values: Any, what: str) -> tuple[int, ...]:
    """Accepts one integer, a sequence of them, or the `*args` that hold either."""
    values = unwrap(values)
    if isinstance(values, tuple) and len(values) == 1:
        (values,) = values
    return tuple(constant_int(value, what) for value in (values if isinstance(values, tuple) else [values]))


def constant_shape(values: Any) -> Shape:
    shape = constant_ints(values, "each extent of a shape")
    if any(extent < 1 for extent in shape):
        raise CompilationError(f"the extents of a tile must be positive, but the shape is {list(shape)}")
    if math.prod(shape) > MAX_ELEMENTS:
        raise CompilationError(
            f"a tile of shape {list(shape)} has {math.prod(shape)} elements, but the limit is {MAX_ELEMENTS}"
        )
    return shape


def constant_axis(value: Any, rank: int) -> int:
    """An axis among `rank`, counted from the front."""
    axis = constant_int(value, "the axis")
    if not -rank <= axis < rank:
        raise CompilationError(f"axis {axis} is out of range for a tile of rank {rank}")
    return axis % rank


def scalar_type(value: Any) -> dtype:
    value = unwrap(value)
    if not isinstance(value, dtype):
        raise CompilationError(f"expected a type such as tl.float32, not {describe(value)}")
    return value.scalar


def choice(value: Any, options: Mapping[Any, Any], what: str) -> Any:
    """What `options` maps the compile-time argument `what` to."""
    value = constant(value, what)
    if value not in options:
        listed = ", ".join(repr(option) for option in options if option not in (None, ""))
        raise CompilationError(f"{what} cannot be {describe(value)}", notes=[f"help: use one of {listed}"])
    return options[value]

"""Elementwise arithmetic, comparison and selection, and the operators of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..errors import CompilationError
from ._casts import convert, to_bool
from ._compile_time import PropagateNan, unwrap
from ._emitter import emitter, quoted
from ._literals import literal, to_tensor, type_of
from ._promotion import promote_types, unify, widen_bfloat16
from ._shapes import broadcast_all
from ._tensor import choice, describe, emit, method, tensor
from ._types import dtype, float32, int1, int32, int64, shaped, uint64

APPROXIMATE = "#arith.fastmath<afn>"

# Operation: the ops for signed integers, unsigned integers and floats.
_OPS = {
    "+": ("addi", "addi", "addf"),
    "-": ("subi", "subi", "subf"),
    "*": ("muli", "muli", "mulf"),
    "/": (None, None, "divf"),
    "//": ("divsi", "divui", None),
    "%": ("remsi", "remui", "remf"),
    "&": ("andi", "andi", None),
    "|": ("ori", "ori", None),
    "^": ("xori", "xori", None),
    "<<": ("shli", "shli", None),
    "arithmetic >>": ("shrsi", "shrsi", None),
    "logical >>": ("shrui", "shrui", None),
    "maximum": ("maxsi", "maxui", "maxnumf"),
    "minimum": ("minsi", "minui", "minnumf"),
    "propagating maximum": ("maxsi", "maxui", "maximumf"),
    "propagating minimum": ("minsi", "minui", "minimumf"),
}

# Likewise the values of arith's predicates. Only '!=' holds for a NaN.
_PREDICATES = {"==": (0, 0, 1), "!=": (1, 1, 13), "<": (2, 6, 4), "<=": (3, 7, 5), ">": (4, 8, 2), ">=": (5, 9, 3)}


def _column(type: dtype) -> int:
    return 0 if type.is_int_signed() else 1 if type.is_int() else 2


def apply(operation: str, x: tensor, y: tensor, **attributes: str) -> tensor:
    """Applies one of `_OPS` to operands of one type, which the result has too."""
    if x.dtype.is_fp8():
        return convert(apply(operation, convert(x, float32), convert(y, float32), **attributes), x.dtype)
    name = None if x.dtype.is_ptr() else _OPS[operation][_column(x.dtype)]
    if name is None:
        raise CompilationError(f"'{operation.split()[-1]}' does not apply to {x.dtype!r}")
    return emit(f"arith.{name}", [x, y], x.type, **attributes)


def _binary(operation: str, x: Any, y: Any) -> tensor:
    return apply(operation, *unify(x, y, dividing=operation in ("//", "%")))


def _wrapping(operation: str, x: Any, y: Any, sanitize: bool) -> tensor:
    """Under `debug=True`, also asserts that a result of fewer than 64 bits did not wrap."""
    ir, (x, y) = emitter(), unify(x, y)
    result = apply(operation, x, y)
    is_narrow = result.dtype.is_int() and 1 < result.dtype.int_bitwidth < 64
    if is_narrow and sanitize and ir.checks_assertions and getattr(ir.options, "sanitize_overflow", True):
        exact = compare("==", convert(result, int64), apply(operation, convert(x, int64), convert(y, int64)))
        ir.create("tile.assert", [exact.handle], (), {"message": quoted(f"{result.dtype!r} overflow in '{operation}'")})
    return result


def _is_pointer(value: Any) -> bool:
    return isinstance(value, tensor) and value.dtype.is_ptr()


def _offset(value: Any) -> tensor:
    """An offset to a pointer, in a signed type of 32 or 64 bits that holds its value."""
    offset = to_tensor(value)
    if not offset.dtype.is_int():
        raise CompilationError(f"a pointer can move only by an integer, not by {describe(value)}")
    return convert(offset, int32 if offset.dtype == int32 or offset.dtype.int_bitwidth < 32 else int64)


def add(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    """`x + y`."""
    if _is_pointer(y):
        x, y = y, x
    if not _is_pointer(x):
        return _wrapping("+", x, y, sanitize_overflow)
    pointer, offset = broadcast_all(x, _offset(y))
    return emit("tile.addptr", [pointer, offset], pointer.type)


def sub(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    """`x - y`."""
    return add(x, negate(_offset(y))) if _is_pointer(x) else _wrapping("-", x, y, sanitize_overflow)


def mul(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    """`x * y`."""
    return _wrapping("*", x, y, sanitize_overflow)


def divide(x: Any, y: Any, exact: bool = False) -> tensor:
    """`x / y`, in a floating type."""
    x, y = unify(x, y, dividing=True)
    if x.dtype.is_int():
        x, y = convert(x, float32), convert(y, float32)
    return apply("/", x, y) if exact or x.dtype.is_fp64() else apply("/", x, y, fastmath=APPROXIMATE)


def _shift_right(x: Any, y: Any) -> tensor:
    is_signed = type_of(x if isinstance(x, tensor) else y).is_int_signed()
    return _binary("arithmetic >>" if is_signed else "logical >>", x, y)


def negate(x: tensor) -> tensor:
    """`0 - x`, which is never a negative zero."""
    return apply("-", literal(0, x.dtype, x.shape), x)


def _invert(x: tensor) -> tensor:
    if not x.dtype.is_int():
        raise CompilationError(f"'~' does not apply to {x.dtype!r}")
    return apply("^", x, literal(-1, x.dtype, x.shape))


def compare(relation: str, x: Any, y: Any) -> tensor:
    """Applies one of `_PREDICATES`. Numbers are strong here."""
    x, y = (convert(value, uint64) if _is_pointer(value) else to_tensor(value) for value in (x, y))
    x, y = unify(x, y)
    if x.dtype.is_fp8():
        x, y = convert(x, float32), convert(y, float32)
    name = "arith.cmpi" if x.dtype.is_int() else "arith.cmpf"
    return emit(name, [x, y], shaped(int1, x.shape), predicate=f"{_PREDICATES[relation][_column(x.dtype)]} : i64")


@method
def logical_and(x: Any, other: Any) -> tensor:
    return _binary("&", to_bool(x), to_bool(other))


@method
def logical_or(x: Any, other: Any) -> tensor:
    return _binary("|", to_bool(x), to_bool(other))


def logical_not(x: Any) -> tensor:
    return _invert(to_bool(x))


def where(condition: Any, x: Any, y: Any) -> tensor:
    """`x` where `condition` holds, and `y` elsewhere. Both are evaluated."""
    operands = broadcast_all(to_bool(condition), *unify(x, y))
    return emit("arith.select", operands, operands[1].type)


def _extremum(operation: str, x: Any, y: Any, propagate_nan: PropagateNan) -> tensor:
    prefix = choice(propagate_nan, {PropagateNan.NONE: "", PropagateNan.ALL: "propagating "}, "propagate_nan")
    return _binary(prefix + operation, widen_bfloat16(to_tensor(x)), widen_bfloat16(to_tensor(y)))


def maximum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The greater of each pair. By default a number wins over a NaN."""
    return _extremum("maximum", x, y, propagate_nan)


def minimum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The lesser of each pair. By default a number wins over a NaN."""
    return _extremum("minimum", x, y, propagate_nan)


def clamp(x: Any, min: Any, max: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """Limits `x` to the range from `min` to `max`."""
    return minimum(maximum(x, min, propagate_nan), max, propagate_nan)


def common_type(*values: Any) -> dtype:
    """The type that all of `values` promote to, with numbers taken as strong."""
    return functools.reduce(promote_types, (type_of(unwrap(value)) for value in values))


def _install_operators() -> None:
    def forward(function: Callable[..., tensor]) -> Callable[..., tensor]:
        return lambda self, other: function(self, other)

    def reflected(function: Callable[..., tensor]) -> Callable[..., tensor]:
        return lambda self, other: function(other, self)

    operators: dict[str, Callable[..., tensor]]
    operators = {"add": add, "sub": sub, "mul": mul, "truediv": divide, "rshift": _shift_right}
    for name, symbol in {"floordiv": "//", "mod": "%", "and": "&", "or": "|", "xor": "^", "lshift": "<<"}.items():
        operators[name] = functools.partial(_binary, symbol)
    for name, function in operators.items():
        setattr(tensor, f"__{name}__", forward(function))
        setattr(tensor, f"__r{name}__", reflected(function))
    for name, symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        setattr(tensor, f"__{name}__", forward(functools.partial(compare, symbol)))
    for name, function in {"neg": negate, "pos": to_tensor, "invert": _invert}.items():
        setattr(tensor, f"__{name}__", function)


_install_operators()

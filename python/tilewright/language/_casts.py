"""Converting values from one element type to another."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._compile_time import unwrap
from ._literals import is_number, literal, to_tensor
from ._shapes import expand, with_shape
from ._tensor import choice, constant_shape, describe, emit, method, scalar_type, tensor
from ._types import dtype, float16, float32, int1, int64, shaped

# Values of arith's enums.
_TOWARD_ZERO, _INT_NOT_EQUAL, _FLOAT_NOT_EQUAL = "3 : i32", "1 : i64", "13 : i64"


def _step(name: str, x: tensor, to: dtype, **attributes: str) -> tensor:
    return emit(name, [x], shaped(to, x.shape), **attributes)


def _relabel(x: tensor, to: dtype) -> tensor:
    return tensor(x.handle, shaped(to, x.shape))


def convert(x: tensor, to: dtype, toward_zero: bool = False) -> tensor:
    """The values of `x` in the type `to`."""
    source = x.dtype
    if source == to:
        return x
    if (source.is_fp8e4b15() or to.is_fp8e4b15()) and not (source.is_ptr() or to.is_ptr()):
        from ._float8 import decode, encode

        if source.is_fp8e4b15():
            return convert(decode(x), to, toward_zero)
        return encode(convert(x, float32, toward_zero), toward_zero)
    if source._ir == to._ir:
        return _relabel(x, to)
    if source.is_ptr() or to.is_ptr():
        if source.is_floating() or to.is_floating():
            raise CompilationError(f"cannot convert {source!r} to {to!r}")
        if to.is_ptr():
            return _step("tile.ptr_cast", x if source.is_ptr() else convert(x, int64), to)
        return convert(_step("tile.ptr_cast", x, int64), to)

    have, want = source.primitive_bitwidth, to.primitive_bitwidth
    if source.is_floating() and to.is_floating():
        if have == want:
            return convert(convert(x, float16 if have == 8 else float32), to, toward_zero)
        if have < want:
            return _step("arith.extf", x, to)
        return _step("arith.truncf", x, to, **({"roundingmode": _TOWARD_ZERO} if toward_zero else {}))
    if (source.is_floating() and have < 32) or to.is_fp8():
        return convert(convert(x, float32), to)
    if to.is_bool():
        name, predicate = ("arith.cmpi", _INT_NOT_EQUAL) if source.is_int() else ("arith.cmpf", _FLOAT_NOT_EQUAL)
        return emit(name, [x, literal(0, source, x.shape)], shaped(int1, x.shape), predicate=predicate)
    if source.is_floating():
        return _step("arith.fptosi" if to.is_int_signed() else "arith.fptoui", x, to)
    if to.is_floating():
        return _step("arith.sitofp" if source.is_int_signed() else "arith.uitofp", x, to)
    return _step("arith.trunci" if want < have else "arith.extsi" if source.is_int_signed() else "arith.extui", x, to)


def reinterpret(x: tensor, to: dtype) -> tensor:
    """The bits of `x` in the type `to`."""
    have, want = x.dtype.primitive_bitwidth, to.primitive_bitwidth
    if have != want:
        raise CompilationError(f"cannot bitcast {x.dtype!r} ({have} bits) to {to!r} ({want} bits)")
    if x.dtype._ir == to._ir:
        return _relabel(x, to)
    if x.dtype.is_ptr() or to.is_ptr():
        return convert(x, to)
    return _step("arith.bitcast", x, to)


def to_bool(x: Any) -> tensor:
    return convert(to_tensor(x), int1)


@method
def cast(input: Any, dtype: Any, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor:
    """Converts to `dtype`, or with `bitcast` keeps the bits. Floats narrow to nearest even, or by "rtz" toward zero."""
    x, to = to_tensor(input), scalar_type(dtype)
    if bitcast:
        return reinterpret(x, to)
    return convert(x, to, choice(fp_downcast_rounding, {None: False, "rtne": False, "rtz": True}, "the rounding"))


@method
def to(
    self: tensor, dtype: Any, fp_downcast_rounding: str | None = None, bitcast: bool = False, _semantic: Any = None
) -> tensor:
    """The same as `cast`."""
    return cast(self, dtype, fp_downcast_rounding, bitcast)


def full(shape: Any, value: Any, dtype: Any) -> tensor:
    """A tile whose elements all equal `value`."""
    extents, value, element = constant_shape(shape), unwrap(value), scalar_type(dtype)
    if is_number(value):
        return literal(value, element, extents)
    if not isinstance(value, tensor) or value.numel != 1:
        raise CompilationError(f"a tile must be filled with one number, not {describe(value)}")
    return expand(convert(with_shape(value, ()), element), extents)


def zeros(shape: Any, dtype: Any) -> tensor:
    """A tile of zeros."""
    return full(shape, 0, dtype)


def zeros_like(input: Any) -> tensor:
    """Zeros with the shape and type of `input`."""
    x = to_tensor(input)
    return literal(0, x.dtype, x.shape)

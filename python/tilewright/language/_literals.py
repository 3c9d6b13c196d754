"""Python numbers as run-time values, and tiles that are made from nothing."""

from __future__ import annotations

import math
import struct
from typing import Any

from ..errors import CompilationError
from ._compile_time import unwrap
from ._tensor import Shape, choice, constant_int, constant_shape, describe, emit, tensor
from ._types import FLOAT8_MAX, block_type, dtype, float32, float64, int1, int32, int64, shaped, uint32, uint64

_FLOAT32_MAX = (2 - 2.0**-23) * 2.0**127


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float))


def fits(value: int, type: dtype) -> bool:
    return type.get_int_min_value() <= value <= type.get_int_max_value()


def type_of(value: Any) -> dtype:
    """The element type of a tensor, or the type that a number has when nothing else decides it."""
    if isinstance(value, tensor):
        return value.dtype
    if isinstance(value, bool):
        return int1
    if isinstance(value, int):
        for type in (int32, uint32, int64, uint64):
            if fits(value, type):
                return type
        raise CompilationError(f"{value} does not fit in 64 bits")
    if isinstance(value, float):
        is_ordinary = value == 0 or not math.isfinite(value) or 2.0**-126 <= abs(value) <= _FLOAT32_MAX
        return float32 if is_ordinary else float64
    raise CompilationError(f"expected a number or a tile, not {describe(value)}")


def to_tensor(x: Any) -> tensor:
    """A tensor as it is, or a number as a run-time scalar."""
    x = unwrap(x)
    if isinstance(x, tensor):
        return x
    result = literal(x, type_of(x))
    result._literal = x
    return result


def literal(value: float, element: dtype, shape: Shape = ()) -> tensor:
    """The number in the given type, repeated to `shape`."""
    type = shaped(element, shape)
    if element.is_ptr():
        return emit("tile.ptr_cast", [literal(value, int64, shape)], type)
    if element._is_emulated():
        from ._casts import convert

        return convert(literal(value, float32, shape), element)
    text = _float_text(float(value), element) if element.is_floating() else _int_text(value, element)
    return emit("arith.constant", [], type, value=f"dense<{text}> : {type._ir}" if shape else f"{text} : {type._ir}")


def _int_text(value: float, type: dtype) -> str:
    if type.is_bool():
        return str(int(value != 0))
    if isinstance(value, float) and not math.isfinite(value):
        raise CompilationError(f"{type!r} cannot hold {value}")
    half = 1 << (type.int_bitwidth - 1)
    return str((int(value) + half) % (2 * half) - half)


def _float_text(value: float, type: dtype) -> str:
    bits, fraction = type.primitive_bitwidth, type.fp_mantissa_width
    sign = 1 << (bits - 1)
    if math.isnan(value):
        return hex(sign - 1 if type.is_fp8() else sign - (1 << (fraction - 1)))
    if type.is_fp8():
        value = math.copysign(min(abs(value), FLOAT8_MAX[type.name]), value)
    if math.isinf(value):
        return hex(sign - (1 << fraction) + (sign if value < 0 else 0))
    if bits < 32 and abs(value) <= _FLOAT32_MAX:
        # A narrow literal rounds as a float32 variable with that value would.
        (value,) = struct.unpack("f", struct.pack("f", value))
    return f"{value:.17e}"


def arange(start: int, end: int) -> tensor:
    """The int32 tile `start`, `start + 1`, ... `end - 1`."""
    start, end = constant_int(start, "the start of arange"), constant_int(end, "the end of arange")
    if end <= start:
        raise CompilationError(f"arange({start}, {end}) is empty: the end must be greater than the start")
    if not (fits(start, int32) and fits(end - 1, int32)):
        raise CompilationError(f"arange({start}, {end}) does not fit in int32")
    return emit("tile.arange", [], block_type(int32, constant_shape(end - start)), start=f"{start} : i32")


_GRID_AXES = {axis: f"{axis} : i32" for axis in range(3)}


def program_id(axis: int) -> tensor:
    """This program's index along axis 0, 1 or 2 of the grid."""
    return emit("tile.program_id", [], int32, axis=choice(axis, _GRID_AXES, "the grid's axis"))


def num_programs(axis: int) -> tensor:
    """The grid's extent along axis 0, 1 or 2."""
    return emit("tile.num_programs", [], int32, axis=choice(axis, _GRID_AXES, "the grid's axis"))

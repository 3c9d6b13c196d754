"""Matrix products of block-scaled operands."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..errors import CompilationError
from ._compile_time import unwrap
from ._literals import literal, to_tensor
from ._rearranging import join, split
from ._shapes import permute, with_shape
from ._tensor import Shape, choice, constant, constant_shape, describe, emit, scalar_type, tensor
from ._types import bfloat16, dtype, float8e4nv, float8e5, float16, float32, int8, uint8, uint16


class _Format(NamedTuple):
    #: The value of the tile dialect's enum.
    number: int
    types: tuple[dtype, ...]
    values_per_element: int = 1


_FORMATS = {
    "e2m1": _Format(0, (uint8,), 2),
    "e4m3": _Format(1, (float8e4nv, uint8)),
    "e5m2": _Format(2, (float8e5, uint8)),
    "bf16": _Format(3, (bfloat16, uint16)),
    "fp16": _Format(4, (float16, uint16)),
}


def dot_scaled(
    lhs: Any,
    lhs_scale: Any,
    lhs_format: str,
    rhs: Any,
    rhs_scale: Any,
    rhs_format: str,
    acc: Any = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: dtype = float32,
) -> tensor:
    """`lhs @ rhs + acc`, where each block of values along K has a scale.

    Scales are [M, K / block] and [N, K / block]: uint8 (e8m0) for blocks of 32, float8e4nv for blocks of 16, or None.
    "e2m1" packs two values in a uint8, the first in the low bits: along K, or along M or N if `k_pack` is false.
    """
    if scalar_type(out_dtype) != float32:
        raise CompilationError(
            f"dot_scaled cannot accumulate in {scalar_type(out_dtype)!r}",
            notes=["help: leave out_dtype at tl.float32, and convert the result with .to()"],
        )
    a, b = to_tensor(lhs), to_tensor(rhs)
    shapes = f"dot_scaled cannot multiply the shapes {list(a.shape)} and {list(b.shape)}"
    if len(a.shape) != len(b.shape) or len(a.shape) not in (2, 3):
        raise CompilationError(f"{shapes}: both operands must have rank 2, or both rank 3")
    if a.shape[:-2] != b.shape[:-2]:
        raise CompilationError(f"{shapes}: the batch sizes {a.shape[0]} and {b.shape[0]} differ")
    a, a_format = _operand(a, lhs_format, lhs_k_pack, "lhs")
    b, b_format = _operand(b, rhs_format, rhs_k_pack, "rhs")
    depth, other_depth = a.shape[-1] * a_format.values_per_element, b.shape[-2] * b_format.values_per_element
    if depth != other_depth:
        raise CompilationError(
            f"{shapes}: the first has {depth} values along K, but the second has {other_depth}",
            notes=["each byte of an e2m1 operand holds two values"] if _FORMATS["e2m1"] in (a_format, b_format) else [],
        )
    scales = [
        _scales(lhs_scale, a.shape[:-1], depth, "lhs_scale", "M"),
        _scales(rhs_scale, (*b.shape[:-2], b.shape[-1]), depth, "rhs_scale", "N"),
    ]

    shape, acc = constant_shape((*a.shape[:-1], b.shape[-1])), unwrap(acc)
    if acc is None:
        acc = literal(0, float32, shape)
    elif not isinstance(acc, tensor) or (acc.dtype, acc.shape) != (float32, shape):
        raise CompilationError(
            f"this dot_scaled gives {float32!r}{list(shape)}, but its accumulator is {describe(acc)}"
        )
    attributes = {
        "lhs_format": f"{a_format.number} : i32",
        "rhs_format": f"{b_format.number} : i32",
        "operandSegmentSizes": f"array<i32: 1, 1, 1, {len(scales[0])}, {len(scales[1])}>",
    }
    if constant(fast_math, "fast_math"):
        attributes["fast_math"] = "unit"
    return emit("tile.dot_scaled", [a, b, acc, *scales[0], *scales[1]], acc.type, **attributes)


def _operand(x: tensor, name: Any, k_pack: Any, side: str) -> tuple[tensor, _Format]:
    """The operand, packed along K, and its format."""
    format: _Format = choice(name, _FORMATS, f"{side}_format")
    if x.dtype not in format.types:
        wanted = " or ".join(map(repr, format.types))
        raise CompilationError(f"in the format {unwrap(name)!r}, {side} must hold {wanted}, not {x.dtype!r}")
    if constant(k_pack, f"{side}_k_pack"):
        return x, format
    if format.values_per_element == 1:
        raise CompilationError(f"{side}_k_pack can be false only for the format 'e2m1', which alone is packed")
    return _packed_along_k(x) if side == "lhs" else _transposed(_packed_along_k(_transposed(x))), format


def _transposed(x: tensor) -> tensor:
    return permute(x, *range(len(x.shape) - 2), -1, -2)


def _packed_along_k(x: tensor) -> tensor:
    """From [rows / 2, K] to [rows, K / 2]."""
    *batch, rows, depth = x.shape
    if depth % 2:
        raise CompilationError(f"K must be even for the format 'e2m1', but it is {depth}")
    halves: Any = split(with_shape(x, (*batch, rows, depth // 2, 2)))
    even, odd = halves
    both = join((even & 0x0F) | (odd << 4), (even >> 4) | (odd & 0xF0))
    return with_shape(_transposed(both), (*batch, 2 * rows, depth // 2))


def _scales(scale: Any, rows: Shape, depth: int, what: str, axis: str) -> list[tensor]:
    """The checked scales, or nothing."""
    scale = unwrap(scale)
    if scale is None:
        return []
    if not isinstance(scale, tensor) or scale.dtype not in (uint8, int8, float8e4nv):
        raise CompilationError(f"{what} must be a tile of uint8 (e8m0) or float8e4nv, or None, not {describe(scale)}")
    block = 16 if scale.dtype == float8e4nv else 32
    rule = f"{scale.dtype!r} scales stand for {block} values each"
    if depth % block:
        raise CompilationError(f"K must be a multiple of {block}, but it is {depth}", notes=[rule])
    if scale.shape != (*rows, depth // block):
        raise CompilationError(
            f"{what} must have the shape {[*rows, depth // block]}, not {list(scale.shape)}",
            notes=[f"{rule}, so the shape is [{axis}, K / {block}]"],
        )
    return [scale]

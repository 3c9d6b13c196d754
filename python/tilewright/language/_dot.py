"""Matrix products."""

from __future__ import annotations

import math
import os
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, compare, sub, where
from ._casts import convert
from ._compile_time import unwrap
from ._emitter import emitter
from ._functions import abs
from ._literals import literal, to_tensor
from ._tensor import choice, constant, constant_shape, describe, emit, scalar_type, tensor
from ._types import bfloat16, dtype, float16, float32, float64, int8, int32

#: The environment variable that replaces the default precision.
PRECISION_VARIABLE = "TRITON_F32_DEFAULT"

# Values of the tile dialect's enum.
_PRECISIONS = {"ieee": 0, "tf32": 1, "tf32x3": 2}
# The other precisions, and into how many bfloat16 terms each splits a float32.
_BFLOAT16_TERMS = {"bf16x3": 2, "bf16x6": 3}


def dot(
    input: Any,
    other: Any,
    acc: Any = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: dtype = float32,
) -> tensor:
    """`input @ other + acc`, for two matrices or two batches of them."""
    a, b, acc = to_tensor(input), to_tensor(other), unwrap(acc)
    shape = _result_shape(a, b)
    element = _result_type(a.dtype, b.dtype, scalar_type(out_dtype))
    precision = _precision(input_precision, allow_tf32)
    if acc is None:
        acc = literal(0, element, shape)
    elif not isinstance(acc, tensor) or (acc.dtype, acc.shape) != (element, shape):
        is_half = isinstance(acc, tensor) and acc.dtype == float16 == _result_type(a.dtype, b.dtype, float16) != element
        raise CompilationError(
            f"this dot gives {element!r}{list(shape)}, but its accumulator is {describe(acc)}",
            notes=["help: pass out_dtype=tl.float16 to accumulate in float16"] if is_half else [],
        )
    is_limited = element == float32 and constant(max_num_imprecise_acc, "max_num_imprecise_acc") is not None
    if a.dtype.is_fp8() and (is_limited or a.dtype.is_fp8e4b15() or b.dtype.is_fp8e4b15()):
        # float16 holds every 8-bit float, and its products accumulate in full precision, which meets any limit.
        a, b = convert(a, float16), convert(b, float16)
    if a.dtype == float32 and precision in _BFLOAT16_TERMS:
        return add(acc, _product_of_terms(a, b, _BFLOAT16_TERMS[precision]))
    attributes = {"precision": f"{_PRECISIONS[precision]} : i32"} if a.dtype == float32 else {}
    return emit("tile.dot", [a, b, acc], acc.type, **attributes)


def _bfloat16_terms(x: tensor, count: int) -> list[tensor]:
    """Each term is the nearest bfloat16 to what those before it leave of `x`."""
    term = convert(x, bfloat16)
    return [term] if count == 1 else [term, *_bfloat16_terms(sub(x, term), count - 1)]


def _product_of_terms(a: tensor, b: tensor, count: int) -> tensor:
    """Adds up the products of terms that are large enough to matter, the smallest first."""
    left, right = _bfloat16_terms(a, count), _bfloat16_terms(b, count)
    total = literal(0, float32, _result_shape(a, b))
    for rank in reversed(range(1, count)):
        for position in range(rank + 1):
            total = dot(left[position], right[rank - position], total)
    # An infinite operand makes these corrections meaningless, and the leading product is then the whole answer.
    return dot(left[0], right[0], where(compare("<", abs(total), math.inf), total, 0.0))


def _result_shape(a: tensor, b: tensor) -> tuple[int, ...]:
    if len(a.shape) != len(b.shape) or len(a.shape) not in (2, 3):
        reason = "both operands must have rank 2, or both rank 3"
    elif a.shape[:-2] != b.shape[:-2]:
        reason = f"the batch sizes {a.shape[0]} and {b.shape[0]} differ"
    elif a.shape[-1] != b.shape[-2]:
        reason = f"the first has {a.shape[-1]} columns, but the second has {b.shape[-2]} rows"
    else:
        return constant_shape((*a.shape[:-1], b.shape[-1]))
    raise CompilationError(f"dot cannot multiply the shapes {list(a.shape)} and {list(b.shape)}: {reason}")


def _result_type(a: dtype, b: dtype, requested: dtype) -> dtype:
    if a != b and not (a.is_fp8() and b.is_fp8()):
        raise CompilationError(
            f"the operands of dot must have one type, but they are {a!r} and {b!r}",
            notes=["help: convert one of them with .to()"],
        )
    if a == int8:
        return int32
    if not a.is_floating():
        raise CompilationError(f"dot takes floats or int8, not {a!r}")
    if requested.is_bf16() or not requested.is_standard_floating():
        raise CompilationError(
            f"dot cannot accumulate {a!r} in {requested!r}",
            notes=["help: leave out_dtype at tl.float32, and convert the result with .to()"],
        )
    if a == float64:
        return float64
    return float16 if requested == float16 and (a == float16 or a.is_fp8()) else float32


def _precision(input_precision: Any, allow_tf32: Any) -> str:
    name, allowed = constant(input_precision, "input_precision"), constant(allow_tf32, "allow_tf32")
    if name is not None and allowed is not None:
        raise CompilationError("dot takes input_precision or allow_tf32, not both")
    what = "input_precision"
    if name is None:
        what = PRECISION_VARIABLE
        default = getattr(emitter().options, "default_dot_input_precision", "tf32")
        name = os.environ.get(PRECISION_VARIABLE) or (default if allowed is None else "tf32" if allowed else "ieee")
    known = {precision: precision for precision in (*_PRECISIONS, *_BFLOAT16_TERMS)}
    return str(choice(name.lower() if isinstance(name, str) else name, known, what))

"""What the generations share under different names."""

from __future__ import annotations

from typing import Any

from ..... import gpu
from ..... import language as tl
from .....errors import CompilationError
from .....gpu._operands import count, known
from .....language._compile_time import unwrap
from .....language._tensor import describe, tensor


def addresses(ptr: Any, offsets: Any) -> Any:
    if not (isinstance(ptr, tensor) and ptr.dtype.is_ptr() and not ptr.shape):
        raise CompilationError(f"the base of a buffer access must be one pointer, not {describe(ptr)}")
    return ptr + offsets


def copy(dest: Any, pointers: Any, mask: Any, other: Any) -> None:
    if unwrap(other) is not None and str(known(unwrap(other))) not in ("0", "0.0"):
        raise CompilationError("an asynchronous copy writes zeros where it is masked, so other must be 0 or None")
    gpu.copy(dest, pointers, mask)


def wait_group(num_outstanding: Any = 0) -> None:
    """`gpu.wait_copies`. With 0, it also waits for copies that are in no group yet."""
    if count(num_outstanding, "num_outstanding", 0) == 0:
        gpu.commit_copies()
    gpu.wait_copies(num_outstanding)


def product(a: Any, b: Any, acc: Any) -> tensor:
    if not isinstance(acc, tensor):
        raise CompilationError(f"the accumulator must be a tile, not {describe(acc)}")
    return tl.dot(a, b, acc, out_dtype=acc.dtype)


def scaled_product(a: Any, a_scale: Any, a_format: Any, b: Any, b_scale: Any, b_format: Any, acc: Any) -> tensor:
    left, right = _spread(a_scale, a, a_format, 0), _spread(b_scale, b, b_format, 1)
    return tl.dot_scaled(a, left, a_format, b, right, b_format, acc)


def _spread(scale: Any, operand: Any, format: Any, index: int) -> Any:
    """One scale for each block, if `scale` is one for all. An integer is an e8m0 code, and a float an e4m3 value."""
    scale = unwrap(scale)
    is_single = isinstance(scale, (int, float)) or (isinstance(scale, tensor) and not scale.shape)
    if not is_single or not isinstance(operand, tensor) or len(operand.shape) < 2:
        return scale
    element = scale.dtype if isinstance(scale, tensor) else tl.uint8 if isinstance(scale, int) else tl.float8e4nv
    depth = operand.shape[-1 - index] << (unwrap(format) == "e2m1")
    blocks = max(depth // (16 if element == tl.float8e4nv else 32), 1)
    return tl.full((*operand.shape[:-2], operand.shape[index - 2], blocks), scale, element)


def scale_layout(dot_operand_layout: Any, shape: Any, scale_factor: int = 32) -> gpu.AutoLayout:
    """Leaves the layout of an operand's scales to the compiler, which takes the one that the product needs."""
    return gpu.AutoLayout()

"""Asynchronous matrix products."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ..language._dot import _result_shape, _result_type
from ..language._emitter import emitter
from ..language._tensor import describe, tensor
from ..language._types import float16, float32
from ._buffers import Buffer, one_buffer
from ._operands import count, predicate


def mma(a: Any, b: Any, acc: Any, accumulate: Any = True) -> tensor:
    """Starts `a @ b + acc`, or where `accumulate` is false `a @ b`. `a` is a tile or a buffer, and `b` a buffer.

    Until it has passed through `wait_mmas`, the result can only be the `acc` of another `mma`.
    """
    one_buffer(b, "the right operand of mma")
    if not isinstance(a, tensor):
        one_buffer(a, "a left operand of mma that is no tile")
    if a.dtype._is_emulated() or b.dtype._is_emulated():
        raise CompilationError(f"no matrix instruction multiplies {a.dtype!r} and {b.dtype!r}")
    shape = _result_shape(a, b)
    element = _result_type(a.dtype, b.dtype, float16 if getattr(acc, "dtype", None) == float16 else float32)
    if not isinstance(acc, tensor) or (acc.dtype, acc.shape) != (element, shape):
        raise CompilationError(f"this mma gives {element!r}{list(shape)}, but its accumulator is {describe(acc)}")
    operands = [a.handle, b.handle, acc.handle, *predicate(accumulate, "accumulate")]
    return tensor(emitter().create("tile_gpu.async_dot", operands, [acc.type])[0], acc.type)


def wait_mmas(pending: Any, *values: Any) -> Any:
    """Waits for all but the newest `pending` `mma`s, and returns `values`, their results, ready for use."""
    for value in values:
        if not (isinstance(value, Buffer) or (isinstance(value, tensor) and value.shape)):
            raise CompilationError(f"wait_mmas takes the results of mma, not {describe(value)}")
    tiles = [value for value in values if isinstance(value, tensor)]
    attributes = {"pending": f"{count(pending, 'pending', 0)} : i32"}
    handles = iter(
        emitter().create("tile_gpu.mma_wait", [x.handle for x in tiles], [x.type for x in tiles], attributes)
    )
    ready = tuple(tensor(next(handles), value.type) if isinstance(value, tensor) else value for value in values)
    return ready[0] if len(ready) == 1 else ready or None

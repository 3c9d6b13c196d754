"""What one thread starts on tensor memory: copies, products, and the arrivals that follow them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..errors import CompilationError
from ..language import _types
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._tensor import choice, describe
from ._barriers import barrier_operand
from ._buffers import Buffer, one_buffer
from ._operands import array, flags, predicate
from ._roles import cluster_steps

_FORMATS = {"e2m1": _types.uint8, "e4m3": _types.float8e4nv, "e5m2": _types.float8e5}
#: What one instruction reads along K.
_STEP_BYTES = 32


def tensor_copy(source: Any, buffer: Any) -> None:
    """Starts to copy `source` from shared memory to `buffer` in tensor memory. Later products see it."""
    one_buffer(source, "the source of tensor_copy")._unpadded("copy")
    one_buffer(buffer, "the target of tensor_copy", True)
    if (source.dtype, source.shape) != (buffer.dtype, buffer.shape):
        raise CompilationError(f"cannot copy {source!r} to {buffer!r}")
    emitter().create("tile_gpu.tensor_copy", [source.handle, buffer.handle])


def tensor_mma(
    a: Any, b: Any, acc: Any, scales: Any = None, formats: Any = None, accumulate: Any = True, pred: Any = True
) -> None:
    """Starts `acc += a @ b`, or where `accumulate` is false `acc = a @ b`. `commit` tells when it is done.

    `scales` are those of `a` and of `b`. `formats` then default to the buffers' types, with uint8 as e2m1.
    """
    a, b = one_buffer(a, "the left operand", None), one_buffer(b, "the right operand")
    one_buffer(acc, "the accumulator", True)
    if a.rank != 2 or b.rank != 2:
        raise CompilationError(f"tensor_mma multiplies matrices, not {a!r} and {b!r}")
    factors = [] if unwrap(scales) is None else [one_buffer(x, "each of scales", True) for x in _two(scales, "scales")]
    if factors:
        a, b = _in_formats(a, b, (None, None) if unwrap(formats) is None else _two(formats, "formats"))
    elif unwrap(formats) is not None or any(x.dtype.is_int_unsigned() or x.dtype._is_emulated() for x in (a, b)):
        raise CompilationError(f"without scales, no instruction multiplies {a.dtype!r} and {b.dtype!r} in any format")
    (rows, left), (right, columns) = a._placement.shape, b._placement.shape
    if left != right or (rows, columns) != acc.shape:
        raise CompilationError(f"cannot multiply {a!r} and {b!r} into {acc!r}")
    if left * a.dtype.itemsize % _STEP_BYTES:
        raise CompilationError(f"K must be a multiple of {_STEP_BYTES} bytes, but is {left * a.dtype.itemsize}")
    groups = [[a.handle], [b.handle], [acc.handle], [x.handle for x in factors], []]
    groups += [predicate(accumulate, "accumulate"), predicate(pred)]
    attributes = flags(pair=getattr(acc.layout, "two_ctas", False), manual=True)
    attributes["operandSegmentSizes"] = array(32, map(len, groups))
    emitter().create("tile_gpu.tensor_mma", [handle for group in groups for handle in group], (), attributes)


def _two(values: Any, what: str) -> tuple[Any, ...]:
    values = unwrap(values)
    if not isinstance(values, tuple) or len(values) != 2:
        raise CompilationError(f"{what} needs one entry for each operand, not {describe(values)}")
    return values


def _in_formats(a: Buffer, b: Buffer, formats: tuple[Any, ...]) -> list[Buffer]:
    """The operands, with the types of their formats."""
    views = []
    for operand, format in zip((a, b), formats, strict=True):
        element = operand.dtype if unwrap(format) is None else choice(format, _FORMATS, "a format")
        if operand.dtype not in (element, _types.uint8) or element not in _FORMATS.values():
            raise CompilationError(f"{operand!r} does not hold {unwrap(format) or 'e2m1, e4m3 or e5m2'} values")
        same = element == operand.dtype
        views.append(
            operand if same else replace(operand, dtype=element)._view("tile_gpu.buffer_cast", operand._placement)
        )
    is_mixed = views[0].dtype.is_int() != views[1].dtype.is_int()
    if any((view._padded_axis is not None) != (is_mixed and view.dtype.is_int()) for view in views):
        raise CompilationError("an e2m1 operand's layout must be fp4_padded if, and only if, the other has 8 bits")
    return views


def copying_ctas(buffer: Any) -> int:
    """The bits of a CTA's number along which `buffer` has copies."""
    if not isinstance(buffer, Buffer):
        raise CompilationError(f"expected a buffer, not {describe(buffer)}")
    return sum((not any(step)) << bit for bit, step in enumerate(cluster_steps(buffer._placement.ctas, 1)))


def commit(bar: Any, pred: Any = True, multicast: Any = ()) -> None:
    """Arrives on `bar` once this role's `tensor_mma`s and `tensor_copy`s so far are done; for a pair, in both CTAs.

    So do the CTAs that hold copies of one of the buffers in `multicast`.
    """
    buffers = unwrap(multicast)
    masks = [
        mask for buffer in (buffers if isinstance(buffers, tuple) else [buffers]) if (mask := copying_ctas(buffer))
    ]
    attributes = {"copying": array(32, masks)} if masks else {}
    emitter().create("tile_gpu.tensor_commit", [barrier_operand(bar, "commit"), *predicate(pred)], (), attributes)

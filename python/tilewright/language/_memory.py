"""Loads and stores through pointers."""

from __future__ import annotations

import math
from typing import Any

from ..errors import CompilationError
from ._block_pointers import block_pointer
from ._casts import convert
from ._compile_time import unwrap
from ._emitter import emitter
from ._literals import to_tensor
from ._shapes import common_shape, expand
from ._tensor import choice, describe, emit, method, tensor
from ._types import dtype, int8, pointer_type, shaped

# Values of the tile dialect's enums.
_LOAD_CACHE = {"": 0, None: 0, ".ca": 1, ".cg": 2, ".cs": 3, ".cv": 4}
_STORE_CACHE = {"": 0, None: 0, ".cg": 2, ".cs": 3, ".wb": 5, ".wt": 6}
_EVICTION = {"": 0, None: 0, "evict_first": 1, "evict_last": 2}


def _pointee(pointer: Any, verb: str) -> dtype:
    if not (isinstance(pointer, tensor) and isinstance(pointer.dtype, pointer_type)):
        raise CompilationError(f"{verb} needs a pointer or a tile of pointers, not {describe(pointer)}")
    return pointer.dtype.element_ty


def writable_pointee(pointer: Any, verb: str) -> dtype:
    pointee = _pointee(pointer, verb)
    if pointer.dtype.is_const():
        raise CompilationError("cannot store through a const pointer")
    return pointee


def padding_value(option: Any, element: dtype) -> float | None:
    """The `other` of a load that pads as `option` says."""
    value: float | None = choice(option, {"": None, None: None, "zero": None, "nan": math.nan}, "padding_option")
    if value is not None and not element.is_floating():
        raise CompilationError(f"cannot pad {element!r} with NaN")
    return value


def _in_memory(type: dtype) -> dtype:
    return int8 if type.is_bool() else type


def _to_memory(value: Any, pointee: dtype) -> tensor:
    return convert(convert(to_tensor(value), pointee), _in_memory(pointee))


def as_mask(value: Any) -> tensor:
    mask = to_tensor(value)
    if not mask.dtype.is_bool():
        raise CompilationError(f"a mask must be boolean, not {describe(value)}", notes=["help: compare it with 0"])
    return mask


def _policy(cache_modifier: Any, modifiers: dict[str | None, int], eviction_policy: Any) -> dict[str, str]:
    chosen = {
        "cache": choice(cache_modifier, modifiers, "cache_modifier"),
        "eviction": choice(eviction_policy, _EVICTION, "eviction_policy"),
    }
    return {name: f"{value} : i32" for name, value in chosen.items() if value}


def load(
    pointer: Any,
    mask: Any = None,
    other: Any = None,
    boundary_check: Any = (),
    padding_option: str = "",
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> tensor:
    """Reads memory. Where `mask` is false nothing is read, and the result is `other`, or zero.

    A block pointer takes `boundary_check`, the axes along which to stay inside its array, and `padding_option` instead.
    """
    mask, other = unwrap(mask), unwrap(other)
    if isinstance(pointer, block_pointer):
        pointer, mask = pointer._locate(other if mask is None else mask, boundary_check)
        padding = padding_value(padding_option, _pointee(pointer, "load"))
        other = None if mask is None else padding
    elif boundary_check or padding_option:
        raise CompilationError("boundary_check and padding_option are for block pointers; use mask and other")
    pointee = _pointee(pointer, "load")
    if mask is None and other is not None:
        raise CompilationError("a load with 'other' needs a mask to say where it applies")
    operands = {"the pointers": pointer}
    if mask is not None:
        operands["the mask"] = as_mask(mask)
    if other is not None:
        operands["'other'"] = _to_memory(other, pointee)
    shape = common_shape(*(operand.shape for operand in operands.values())) if pointer.shape else ()

    attributes = _policy(cache_modifier, _LOAD_CACHE, eviction_policy)
    attributes["operandSegmentSizes"] = f"array<i32: 1, {int(mask is not None)}, {int(other is not None)}>"
    if volatile:
        attributes["is_volatile"] = "unit"
    expanded = [expand(operand, shape, what) for what, operand in operands.items()]
    return convert(emit("tile.load", expanded, shaped(_in_memory(pointee), shape), **attributes), pointee)


@method
def store(
    pointer: Any,
    value: Any,
    mask: Any = None,
    boundary_check: Any = (),
    cache_modifier: str = "",
    eviction_policy: str = "",
) -> None:
    """Writes `value`, converted to the pointee type, wherever `mask` is true."""
    mask = unwrap(mask)
    if isinstance(pointer, block_pointer):
        pointer, mask = pointer._locate(mask, boundary_check)
    elif boundary_check:
        raise CompilationError("boundary_check is for block pointers; use mask")
    pointee = writable_pointee(pointer, "store")
    operands = {"the value": _to_memory(value, pointee)}
    if mask is not None:
        operands["the mask"] = as_mask(mask)
    try:
        handles = [expand(operand, pointer.shape, what).handle for what, operand in operands.items()]
    except CompilationError as error:
        error.notes.append(f"the store goes through {describe(pointer)}")
        raise
    emitter().create(
        "tile.store", [pointer.handle, *handles], (), _policy(cache_modifier, _STORE_CACHE, eviction_policy)
    )


def debug_barrier() -> None:
    """Makes the program's earlier memory accesses visible to all of its later ones."""
    emitter().create("tile.barrier")

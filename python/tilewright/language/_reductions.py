"""Reductions and scans."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import CompilationError
from ._arithmetic import add, apply, compare, mul, where
from ._casts import convert
from ._compile_time import unwrap
from ._emitter import emitter
from ._literals import arange, to_tensor
from ._promotion import widen_bfloat16
from ._shapes import broadcast_all, expand, with_shape
from ._tensor import constant, constant_axis, describe, method, scalar_type, tensor
from ._types import float32, get_int_dtype, int32, shaped

#: Takes one scalar of each source, then one more of each, and returns one of each.
Combiner = Callable[..., Any]


def _combine(
    name: str, sources: Sequence[tensor], shape: Sequence[int], combiner: Combiner, attributes: dict[str, str]
) -> list[tensor]:
    """Emits a reduce or a scan whose results have `shape`."""
    ir = emitter()
    elements = [source.dtype for source in sources]
    block, arguments = ir.new_block(elements * 2)
    with ir.inside(block):
        checked, ir.checks_assertions = ir.checks_assertions, False
        returned = combiner(*map(tensor, arguments, elements * 2))
        ir.checks_assertions = checked
        values = [to_tensor(value) for value in (returned if isinstance(returned, tuple) else [returned])]
        if [value.type for value in values] != elements:
            raise CompilationError(f"the combining function must return {elements}, but it returns {values}")
        ir.create("tile.yield", [value.handle for value in values])
    types = [shaped(element, shape) for element in elements]
    return list(map(tensor, ir.create(name, [source.handle for source in sources], types, attributes, [block]), types))


def fold(sources: Sequence[tensor], axis: Any, combiner: Combiner, keep_dims: Any = False) -> Sequence[tensor]:
    shape, axis = sources[0].shape, constant(axis, "the axis")
    axes = range(len(shape)) if axis is None else [constant_axis(axis, len(shape))]
    kept = tuple(1 if position in axes else extent for position, extent in enumerate(shape))
    if len(axes) > 1 and math.prod(shape).bit_count() == 1:
        # Flattening is free for powers of two, and leaves one exchange between threads instead of one per axis.
        sources, axes = [with_shape(source, (source.numel,)) for source in sources], [0]
    for position in reversed(axes):
        rest = sources[0].shape[:position] + sources[0].shape[position + 1 :]
        sources = _combine("tile.reduce", sources, rest, combiner, {"axis": f"{position} : i32"})
    return [with_shape(result, kept) for result in sources] if keep_dims else sources


def _scan(sources: Sequence[tensor], axis: Any, combiner: Combiner, reverse: Any) -> Sequence[tensor]:
    shape = sources[0].shape
    attributes = {"axis": f"{constant_axis(axis, len(shape))} : i32"} | ({"reverse": "unit"} if reverse else {})
    return _combine("tile.scan", sources, shape, combiner, attributes)


def _with_user_combiner(run: Callable[..., Sequence[tensor]], input: Any, axis: Any, function: Any, flag: Any) -> Any:
    input = unwrap(input)
    sources = [to_tensor(source) for source in (input if isinstance(input, tuple) else [input])]
    if len({source.shape for source in sources}) != 1:
        raise CompilationError(f"expected tiles of one shape, not {sources}")
    results = run(sources, axis, functools.partial(emitter().call, function), flag)
    return tuple(results) if isinstance(input, tuple) else results[0]


@method
def reduce(input: Any, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Any:
    """Folds a tile, or a tuple of them, with an associative and commutative @jit function. No axis means all."""
    return _with_user_combiner(fold, input, axis, combine_fn, keep_dims)


@method
def associative_scan(input: Any, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    """The inclusive running fold of a tile, or a tuple of them, with an associative @jit function."""
    return _with_user_combiner(_scan, input, axis, combine_fn, reverse)


def only_element(x: tensor) -> tensor:
    """The scalar in a tile of one element."""
    return fold([x], None, lambda first, second: first)[0]


def reduce_with(operation: str, x: tensor, axis: Any, keep_dims: Any = False) -> tensor:
    """Folds with one of the operations of `apply`, in the type of `x`."""
    return fold([x], axis, functools.partial(apply, operation), keep_dims)[0]


def widen_to_word(x: tensor) -> tensor:
    return convert(x, float32 if x.dtype.is_floating() else int32) if x.dtype.primitive_bitwidth < 32 else x


def _numbers(name: str, input: Any) -> tensor:
    x = to_tensor(input)
    if x.dtype.is_ptr():
        raise CompilationError(f"{name} needs numbers, not {describe(x)}")
    return x


def _summands(x: tensor, dtype: Any) -> tensor:
    if unwrap(dtype) is not None:
        return convert(x, scalar_type(dtype))
    if x.dtype.is_int() and x.dtype.int_bitwidth < 32:
        return convert(x, get_int_dtype(32, x.dtype.is_int_signed()))
    return x


@method
def sum(input: Any, axis: int | None = None, keep_dims: bool = False, dtype: Any = None) -> tensor:
    """The sum along `axis`, or of all elements. Narrow integers widen to 32 bits; floats keep their type."""
    return fold([_summands(_numbers("sum", input), dtype)], axis, add, keep_dims)[0]


@method
def xor_sum(input: Any, axis: int | None = None, keep_dims: bool = False) -> tensor:
    """The bitwise exclusive or along `axis`, or of all elements."""
    return reduce_with("^", to_tensor(input), axis, keep_dims)


@method
def reduce_or(input: Any, axis: int | None, keep_dims: bool = False) -> tensor:
    """The bitwise or along `axis`, or of all elements."""
    return reduce_with("|", to_tensor(input), axis, keep_dims)


def _extremum(operation: str, input: Any, axis: Any, return_indices: Any, keep_dims: Any) -> Any:
    x = widen_bfloat16(_numbers(operation[:3], input))
    if return_indices:
        return tuple(fold([x, _positions(x, axis)], axis, functools.partial(_choose, operation), keep_dims))
    return reduce_with(operation, widen_to_word(x), axis, keep_dims)


def _positions(x: tensor, axis: Any) -> tensor:
    """Each element's index along `axis`, or without one its row-major position."""
    rank = len(x.shape)

    def along(axis: int) -> tensor:
        return with_shape(arange(0, x.shape[axis]), (x.shape[axis],) + (1,) * (rank - axis - 1))

    if constant(axis, "the axis") is not None:
        return expand(along(constant_axis(axis, rank)), x.shape)
    terms = (mul(along(axis), math.prod(x.shape[axis + 1 :])) for axis in range(rank))
    return broadcast_all(to_tensor(builtins.sum(terms)), x)[0]


def _choose(operation: str, a: tensor, a_index: tensor, b: tensor, b_index: tensor) -> tuple[tensor, tensor]:
    """The extremum and its index. A NaN loses to a number and ties go to the lower index, in either order."""
    best = apply(operation, a, b)
    a_wins, b_wins = compare("==", a, best), compare("==", b, best)
    decided = where(a_wins, a_index, b_index)
    return best, where(apply("^", a_wins, b_wins), decided, apply("minimum", a_index, b_index))


@method
def max(
    input: Any,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The greatest value along `axis`, or of all elements; with `return_indices`, also its lowest index."""
    return _extremum("maximum", input, axis, return_indices, keep_dims)


@method
def min(
    input: Any,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The least value along `axis`, or of all elements; with `return_indices`, also its lowest index."""
    return _extremum("minimum", input, axis, return_indices, keep_dims)


@method
def argmax(input: Any, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Any:
    """The lowest index of the greatest value."""
    return _extremum("maximum", input, axis, True, keep_dims)[1]


@method
def argmin(input: Any, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> Any:
    """The lowest index of the least value."""
    return _extremum("minimum", input, axis, True, keep_dims)[1]


@method
def cumsum(input: Any, axis: int = 0, reverse: bool = False, dtype: Any = None) -> tensor:
    """The running sum along `axis`. bfloat16 and narrow integers widen to 32 bits."""
    return _scan([_summands(widen_bfloat16(_numbers("cumsum", input)), dtype)], axis, add, reverse)[0]


@method
def cumprod(input: Any, axis: int = 0, reverse: bool = False) -> tensor:
    """The running product along `axis`. bfloat16 widens to float32."""
    return _scan([widen_bfloat16(_numbers("cumprod", input))], axis, mul, reverse)[0]

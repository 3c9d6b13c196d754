"""Running a function of scalars, with its own branches and loops, for each element of a tile."""

from __future__ import annotations

from typing import Any

from ..errors import CompilationError
from ._emitter import emitter
from ._literals import literal, to_tensor
from ._rearranging import join
from ._reductions import fold
from ._shapes import broadcast_all
from ._tensor import constant_int, describe, tensor


def map_elementwise(scalar_fn: Any, *args: Any, pack: int = 1) -> Any:
    """Calls a @jit function that touches no memory for each element of `args`.

    The function takes `pack` scalars of the first argument, then as many of the next, and returns its results likewise.
    """
    ir, count = emitter(), constant_int(pack, "pack")
    if count < 1 or not args:
        raise CompilationError("map_elementwise needs at least one tile, and a pack of at least 1")
    operands = broadcast_all(*map(to_tensor, args))

    def call(*scalars: tensor) -> tuple[list[tensor], bool]:
        returned = ir.call(scalar_fn, *(scalar for scalar in scalars for _ in range(count)))
        values = returned if isinstance(returned, tuple) else (returned,)
        if len(values) % count or not all(isinstance(value, tensor) and not value.shape for value in values):
            raise CompilationError(
                f"the mapped function must return {count} scalar(s) for each result, not {describe(returned)}"
            )
        return list(values[::count]), isinstance(returned, tuple)

    # A call in a block that is then dropped tells the types of the results.
    elements = [operand.dtype for operand in operands]
    trial, arguments = ir.new_block(elements)
    with ir.inside(trial):
        results, is_tuple = call(*map(tensor, arguments, elements))

    # A combiner is code that runs for single elements. Folding two copies of each element runs it, and as the copies
    # are equal, the order does not matter. Further sources make room for the results.
    def combiner(*scalars: tensor) -> tuple[tensor, ...]:
        inputs = scalars[: len(operands)]
        return (*inputs, *call(*inputs)[0])

    sources = [*operands, *(literal(0, result.dtype, operands[0].shape) for result in results)]
    mapped = fold([join(source, source) for source in sources], -1, combiner)[len(operands) :]
    return tuple(mapped) if is_tuple else mapped[0]

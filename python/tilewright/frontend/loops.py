"""Run-time loops, as `scf.for` and `scf.while`.

A loop carries the tensors in each variable that has a value before it and that its body may assign. A compile-time
number stays one unless the body turns out to change it; then it becomes a tensor, and the body is walked again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import CompilationError
from ..language import _ranges
from ..language._arithmetic import compare, negate, where
from ..language._casts import convert
from ..language._emitter import emitter
from ..language._literals import is_number, literal, to_tensor
from ..language._promotion import promote_integers
from ..language._tensor import describe, tensor
from ..language._types import int32
from .branches import scalar_condition
from .values import Unbound, map_leaves, same_constant, same_type, strengthen_like, tensors_in

Variables = dict[str, Any]


class _Carried:
    """The variables that one loop may change."""

    def __init__(self, before: Variables, assigned: Sequence[str], line: int) -> None:
        self._before = before
        lost = Unbound(f"it is first assigned inside the loop on line {line}", "help: give it a value before the loop")
        self._initial = {name: before[name] for name in assigned if not isinstance(before.get(name, lost), Unbound)}
        self._lost = {name: lost for name in assigned if name not in self._initial}

    @property
    def tensors(self) -> list[tensor]:
        return tensors_in(tuple(self._initial.values()))

    def bind(self, handles: Sequence[int]) -> Variables:
        """All variables, with `handles` in place of the carried tensors."""
        remaining = iter(handles)

        def replace(leaf: Any) -> Any:
            return tensor(next(remaining), leaf.type) if isinstance(leaf, tensor) else leaf

        return self._before | {name: map_leaves(replace, value) for name, value in self._initial.items()}

    def after(self, handles: Sequence[int]) -> Variables:
        return self.bind(handles) | self._lost

    def close(self, block: int, start: Variables, end: Variables) -> bool:
        """Ends the body's block, or returns False if more must be carried."""
        count = len(self.tensors)
        yielded: list[int] = []
        for name, initial in self._initial.items():
            final = end[name]
            if isinstance(final, Unbound):
                self._lost[name], final = final, start[name]
            carry = functools.partial(self._carry, name, block, yielded)
            self._initial[name] = map_leaves(carry, initial, final)
        if len(self.tensors) != count:
            return False
        with emitter().inside(block):
            emitter().create("scf.yield", yielded)
        return True

    @staticmethod
    def _carry(name: str, block: int, yielded: list[int], initial: Any, final: Any) -> Any:
        """Yields `final` if it is carried, and returns what the loop must start from."""
        if not isinstance(initial, tensor) and same_constant(initial, final):
            return initial
        if is_number(initial) and (is_number(final) or isinstance(final, tensor)):
            return strengthen_like(initial, final)
        with emitter().inside(block):
            value = strengthen_like(final, initial)
        if not same_type(initial, value):
            raise CompilationError(
                f"'{name}' is {describe(initial)} before the loop, but {describe(final)} after an iteration",
                notes=["help: a variable keeps its type and shape through a loop; start it with tl.zeros or tl.full"],
            )
        yielded.append(value.handle)
        return initial


def _bounds(loop: _ranges.range) -> tuple[list[tensor], Callable[[tensor], tensor]]:
    """The start, end and positive step of the `scf.for`, and how to get the user's index from its counter."""
    given = [to_tensor(bound) for bound in (loop.start, loop.end, loop.step)]
    for bound, value in zip(given, (loop.start, loop.end, loop.step), strict=True):
        if bound.shape or not bound.dtype.is_int():
            raise CompilationError(f"the bounds and step of a range must be integer scalars, not {describe(value)}")
    if given[2]._literal == 0:
        raise CompilationError("the step of a range cannot be zero")
    index_type = functools.reduce(promote_integers, (bound.dtype for bound in given))
    counter_type = index_type if index_type.int_bitwidth >= 32 else int32
    start, end, step = (convert(bound, counter_type) for bound in given)

    if is_number(loop.step) and loop.step < 0:
        # Counting up through the negated indices keeps what is known about their divisibility.
        bounds = [negate(start), negate(end), literal(-loop.step, counter_type)]
        return bounds, lambda counter: convert(negate(counter), index_type)
    if given[2]._literal is None:
        end = where(compare(">", step, 0), end, start)
    elif given[2]._literal < 0:
        end, step = start, literal(1, counter_type)
    return [start, end, step], lambda counter: convert(counter, index_type)


def emit_for(
    loop: _ranges.range,
    before: Variables,
    assigned: Sequence[str],
    line: int,
    body: Callable[[Variables, tensor], Variables],
) -> Variables:
    """`body` takes the variables and the index, and returns the variables. Gives those after the loop."""
    ir, carried = emitter(), _Carried(before, assigned, line)
    bounds, index_of = _bounds(loop)
    while True:
        types = [value.type for value in carried.tensors]
        block, (counter, *arguments) = ir.new_block([bounds[0].type, *types])
        start = carried.bind(arguments)
        with ir.inside(block):
            end = body(dict(start), index_of(tensor(counter, bounds[0].type)))
        if carried.close(block, start, end):
            operands = [value.handle for value in (*bounds, *carried.tensors)]
            return carried.after(ir.create("scf.for", operands, types, loop._attributes, [block]))


def emit_while(
    before: Variables,
    assigned: Sequence[str],
    line: int,
    test: Callable[[Variables], Any],
    body: Callable[[Variables], Variables],
) -> Variables:
    """Likewise; `test` evaluates the condition for the given variables."""
    ir, carried = emitter(), _Carried(before, assigned, line)
    while True:
        types = [value.type for value in carried.tensors]
        test_block, arguments = ir.new_block(types)
        with ir.inside(test_block):
            condition = test(carried.bind(arguments))
            if isinstance(condition, tensor):
                ir.create("scf.condition", [scalar_condition(condition).handle, *arguments])
            elif not condition:
                return before
        block, arguments = ir.new_block(types)
        start = carried.bind(arguments)
        with ir.inside(block):
            end = body(dict(start))
        if carried.close(block, start, end):
            if not isinstance(condition, tensor):
                raise CompilationError("this loop never ends: its condition is always true")
            operands = [value.handle for value in carried.tensors]
            return carried.after(ir.create("scf.while", operands, types, regions=[test_block, block]))

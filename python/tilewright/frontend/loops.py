"""Run-time loops, as `scf.for` and `scf.while`.

A loop carries the tensors in each variable that has a value before it and that its body may assign. A compile-time
number stays one unless the body turns out to change it; then it becomes a tensor, and the body is walked again.
Likewise a descriptor is carried only if it changes. A variable whose buffer changes has no value until it is assigned.

Whether the body has broken or returned are two such variables, False to begin with. A `for` loop in which either
changes becomes an `scf.while` that also tests them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError
from ..language import _ranges
from ..language._arithmetic import add, compare, logical_and, logical_not, logical_or, negate, where
from ..language._casts import convert
from ..language._descriptors import tensor_descriptor
from ..language._emitter import emitter
from ..language._literals import is_number, literal, to_tensor
from ..language._promotion import promote_integers
from ..language._tensor import Anchored, describe, tensor
from ..language._types import get_int_dtype, int32
from .branches import RESULT, Branch, Exit, Path, scalar_condition
from .values import (
    Conflict,
    Unbound,
    Variables,
    interchangeable,
    map_leaves,
    moved_anchor,
    replace_all,
    same_constant,
    same_type,
    strengthen_like,
    tensors_in,
)

_FLAGS = {Exit.BREAK: "whether the loop has broken", Exit.RETURN: "whether the loop has returned"}


@dataclass
class Loop:
    """What the syntax says about a loop."""

    line: int
    #: The variables that its body may assign.
    assigned: Sequence[str]
    #: Variables that may have no value before it, but should keep the one that they have at a `break`.
    kept: Sequence[str]
    #: The index of a `for`, if it should keep its last value.
    index: str | None = None


@dataclass(eq=False)
class _Unchanged:
    """Hides the tensors of a descriptor that the body is not known to change."""

    value: tensor_descriptor

    def still_is(self, other: Any) -> bool:
        pairs = zip(tensors_in(self.value), tensors_in(other), strict=False)
        return interchangeable(self.value, other) and all(a is b for a, b in pairs)


class _Carried:
    """The variables that one loop may change."""

    def __init__(self, before: Variables, loop: Loop) -> None:
        self._before = before
        self._line = loop.line
        reason = f"it is first assigned inside the loop on line {loop.line}"
        lost = Unbound(reason, "help: give it a value before the loop")
        known = {name: before[name] for name in loop.assigned if not isinstance(before.get(name, lost), Unbound)}
        self._lost = {name: lost for name in loop.assigned if name not in known}
        self._kept = [name for name in loop.kept if name not in known]
        self._named = list(known)
        known = {name: replace_all(tensor_descriptor, _Unchanged, value) for name, value in known.items()}
        #: Also under (exit, name), the values that leave with an exit. They start as zeros that nothing reads.
        self._initial: dict[Any, Any] = known | dict.fromkeys(_FLAGS.values(), False)

    @property
    def tensors(self) -> list[tensor]:
        return tensors_in(tuple(self._initial.values()))

    def _values(self, handles: Sequence[int]) -> dict[Any, Any]:
        remaining = iter(handles)

        def replace(leaf: Any) -> Any:
            if isinstance(leaf, _Unchanged):
                return leaf.value
            return tensor(next(remaining), leaf.type) if isinstance(leaf, tensor) else leaf

        return {key: map_leaves(replace, value) for key, value in self._initial.items()}

    def bind(self, handles: Sequence[int]) -> Variables:
        """All variables, with `handles` in place of the carried tensors."""
        values = self._values(handles)
        return self._before | {name: values[name] for name in self._named}

    @property
    def may_stop(self) -> bool:
        return any(self._initial[flag] is not False for flag in _FLAGS.values())

    def goes_on(self, handles: Sequence[int]) -> tensor:
        """Whether the body has neither broken nor returned, if it `may_stop`."""
        values = self._values(handles)
        return logical_not(functools.reduce(logical_or, tensors_in(tuple(values[flag] for flag in _FLAGS.values()))))

    def after(self, handles: Sequence[int], is_endless: bool = False) -> Path:
        """The state after the loop. A loop that has run out takes the exit `CONTINUE`."""
        values, variables = self._values(handles), self.bind(handles) | self._lost
        path = Path(emitter().block, {} if is_endless else {Exit.CONTINUE: variables})
        for exit, flag in _FLAGS.items():
            if values[flag] is not False:
                own = {key[1]: value for key, value in values.items() if isinstance(key, tuple) and key[0] is exit}
                path.states[exit], path.flags[exit] = variables | own if exit is Exit.BREAK else own, values[flag]
        if self.may_stop and not is_endless:
            path.flags[Exit.CONTINUE] = self.goes_on(handles)
        return path

    def close(self, start: Variables, path: Path) -> list[int] | None:
        """What the body yields, or None if more must be carried."""
        with emitter().inside(path.block):
            end = self._at_end(start, path)
        for name in self._named:
            if not isinstance(end[name], Unbound) and (anchor := moved_anchor(start[name], end[name])):
                self._give_up(name, anchor)
                return None
        count, is_complete = len(self.tensors), True
        for key, final in end.items():
            if isinstance(key, tuple) and not (key in self._initial and interchangeable(self._initial[key], final)):
                self._initial[key], is_complete = map_leaves(_zero_like, final), False
        yielded: list[int] = []
        for key, initial in self._initial.items():
            final = end.get(key, initial)
            if isinstance(final, Conflict) and isinstance(key, str):
                raise CompilationError(final.reason, notes=[final.advice])
            if isinstance(final, Unbound) and isinstance(key, str):
                self._lost[key], final = final, start[key]
            self._initial[key] = map_leaves(functools.partial(self._carry, key, path.block, yielded), initial, final)
        return yielded if is_complete and len(self.tensors) == count else None

    def _give_up(self, name: str, anchor: Anchored) -> None:
        self._lost[name] = Unbound(f"it holds {anchor!r}, which the loop on line {self._line} changes", anchor._advice)
        self._before = self._before | {name: self._lost[name]}
        self._named.remove(name)
        del self._initial[name]

    def _at_end(self, start: Variables, path: Path) -> dict[Any, Any]:
        """What to carry out of an iteration, whichever exit it takes."""
        broken = path.states.get(Exit.BREAK)
        going = path.states.get(Exit.CONTINUE, broken or start)
        end: dict[Any, Any] = {name: going[name] for name in self._named}
        if broken is not None:
            if differing := [name for name in self._named if broken[name] is not going[name]]:
                branch = Branch()
                end |= {name: branch.merge_variable(name, broken[name], going[name], False) for name in differing}
                branch.emit(path.flags[Exit.BREAK])
            end |= {(Exit.BREAK, name): broken[name] for name in self._kept if name in broken}
        if Exit.RETURN in path.states:
            end[Exit.RETURN, RESULT] = path.states[Exit.RETURN][RESULT]
        return end | {flag: path.takes(exit) for exit, flag in _FLAGS.items()}

    @staticmethod
    def _carry(name: str, block: int, yielded: list[int], initial: Any, final: Any) -> Any:
        """Yields `final` if it is carried, and returns what the loop must start from."""
        if isinstance(initial, _Unchanged):
            return initial if initial.still_is(final) else initial.value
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


def _zero_like(leaf: Any) -> Any:
    return literal(0, leaf.dtype, leaf.shape) if isinstance(leaf, tensor) else leaf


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


def emit_for(loop: Loop, over: _ranges.range, before: Variables, body: Callable[[Variables, tensor], Path]) -> Path:
    """`body` takes the variables and the index, and ends in `CONTINUE`, `BREAK` or `RETURN`. So does the result."""
    ir = emitter()
    (first, end, step), index_of = _bounds(over)
    if loop.index is not None:
        index = index_of(first)
        earlier = strengthen_like(before.get(loop.index), index)
        before = before | {loop.index: earlier if same_type(earlier, index) else index}
    carried, yielded = _Carried(before, loop), None
    while yielded is None:
        types = [value.type for value in carried.tensors]
        block, (counter, *arguments) = ir.new_block([first.type, *types])
        start = carried.bind(arguments)
        with ir.inside(block):
            path = body(dict(start), index_of(tensor(counter, first.type)))
        yielded = carried.close(start, path)
    initial = [value.handle for value in carried.tensors]
    if not carried.may_stop:
        with ir.inside(block):
            ir.create("scf.yield", yielded)
        operands = [first.handle, end.handle, step.handle, *initial]
        return carried.after(ir.create("scf.for", operands, types, over._attributes, [block]))

    # As in an `scf.for`, the counter is signed.
    signed = get_int_dtype(first.dtype.int_bitwidth, True)
    with ir.inside(block):
        ir.create("scf.yield", [add(tensor(counter, first.type), step).handle, *yielded])
    test_block, arguments = ir.new_block([first.type, *types])
    with ir.inside(test_block):
        in_range = compare("<", tensor(arguments[0], signed), tensor(end.handle, signed))
        ir.create("scf.condition", [logical_and(in_range, carried.goes_on(arguments[1:])).handle, *arguments])
    results = ir.create("scf.while", [first.handle, *initial], [first.type, *types], regions=[test_block, block])
    return carried.after(results[1:])


def emit_while(
    loop: Loop, before: Variables, test: Callable[[Variables], Any], body: Callable[[Variables], Path]
) -> Path:
    """Likewise; `test` evaluates the condition for the given variables."""
    ir, carried, yielded = emitter(), _Carried(before, loop), None
    while yielded is None:
        types = [value.type for value in carried.tensors]
        test_block, arguments = ir.new_block(types)
        # The condition may read memory, so it is not evaluated once the loop has stopped.
        guard = Branch() if carried.may_stop else None
        with ir.inside(guard.blocks[0] if guard else test_block):
            condition = test(carried.bind(arguments))
            is_endless = not isinstance(condition, tensor)
            if is_endless and not condition:
                return Path(ir.block, {Exit.CONTINUE: before})
            condition = scalar_condition(to_tensor(True) if is_endless else condition)
        with ir.inside(test_block):
            if guard:
                condition = guard.merge(condition, False, "the condition")
                guard.emit(carried.goes_on(arguments))
            ir.create("scf.condition", [condition.handle, *arguments])
        block, arguments = ir.new_block(types)
        start = carried.bind(arguments)
        with ir.inside(block):
            path = body(dict(start))
        yielded = carried.close(start, path)
    if is_endless and not carried.may_stop:
        raise CompilationError(
            "this loop never ends: its condition is always true", notes=["help: leave it with 'break' or 'return'"]
        )
    with ir.inside(block):
        ir.create("scf.yield", yielded)
    operands = [value.handle for value in carried.tensors]
    return carried.after(ir.create("scf.while", operands, types, regions=[test_block, block]), is_endless)

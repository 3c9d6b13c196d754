"""Joins the two paths of a run-time branch into an `scf.if`.

A path may end in several ways, and keeps its variables apart for each, so one way never constrains the types of
another. Where only one path ends in some way, the other yields values that nothing reads. If it can, it yields its own
value of the same variable, so that all ways share one result and a tile is never held twice.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any

from ..errors import CompilationError
from ..language._casts import to_bool
from ..language._emitter import emitter
from ..language._literals import literal
from ..language._shapes import with_shape
from ..language._tensor import Anchored, describe, tensor
from .values import (
    Conflict,
    Unbound,
    Variables,
    interchangeable,
    map_leaves,
    moved_anchor,
    same_constant,
    same_type,
    strengthen_like,
    tensors_in,
)

#: The value of a path on which it is never read.
UNREAD: Any = object()

#: The one variable of a path that has returned.
RESULT = "the returned value"


class Exit(enum.Enum):
    """Where a path goes on."""

    NEXT = "at the next statement"
    CONTINUE = "at the loop's next iteration, if there is one"
    BREAK = "after the loop whose body it is in"
    LEFT = "after the loop whose 'else' is being walked"
    RETURN = "in the caller"


@dataclass
class Path:
    """The state at the end of a block."""

    block: int
    #: The variables for each exit that it may take.
    states: dict[Exit, Variables]
    #: If there are several, whether it takes each.
    flags: dict[Exit, tensor] = field(default_factory=dict)

    def takes(self, exit: Exit) -> bool | tensor:
        return exit in self.states and (len(self.states) == 1 or self.flags[exit])

    def renamed(self, old: Exit, new: Exit) -> Path:
        states = {new if exit is old else exit: state for exit, state in self.states.items()}
        return Path(self.block, states, {new if exit is old else exit: flag for exit, flag in self.flags.items()})


def scalar_condition(value: tensor) -> tensor:
    if value.numel != 1:
        raise CompilationError(
            f"a condition must be a scalar, not {describe(value)}",
            notes=["help: choose element by element with tl.where, or reduce the tile first"],
        )
    return to_bool(with_shape(value, ()))


class Branch:
    """An `scf.if` whose blocks are walked and whose results are being collected."""

    def __init__(self, then_block: int | None = None, else_block: int | None = None) -> None:
        self.blocks = [emitter().new_block()[0] if block is None else block for block in (then_block, else_block)]
        self._rows: dict[tuple[int, int, Any], tensor] = {}

    def merge(self, a: Any, b: Any, what: str) -> Any:
        """The value that is `a` after the first block and `b` after the second. It is usable after `emit`."""
        if a is b:
            return a
        if a is UNREAD:
            return map_leaves(lambda leaf: self._merge_leaves(UNREAD, leaf, what), b)
        if b is UNREAD:
            return map_leaves(lambda leaf: self._merge_leaves(leaf, UNREAD, what), a)
        return map_leaves(lambda x, y: self._merge_leaves(x, y, what), a, b)

    def merge_variable(self, name: str, a: Any, b: Any, strict: bool) -> Any:
        """Unless `strict`, values that cannot be merged are an error only once the variable is needed."""
        if isinstance(a, Unbound) or isinstance(b, Unbound):
            return b if isinstance(b, Conflict) or not isinstance(a, Unbound) else a
        try:
            return self.merge(a, b, name if name == RESULT else f"'{name}'")
        except CompilationError as error:
            if strict:
                raise
            anchor = moved_anchor(a, b)
            return Conflict(
                error.message, anchor._advice if anchor else "help: give it one type and shape on every path"
            )

    def _merge_leaves(self, a: Any, b: Any, what: str) -> Any:
        if same_constant(a, b):
            return a
        if a is UNREAD or b is UNREAD:
            read = b if a is UNREAD else a
            if not isinstance(read, tensor):
                return read
        if isinstance(a, Anchored):
            raise CompilationError(f"a run-time branch changes {what}, which holds {a!r}", notes=[a._advice])
        yielded = []
        for block, value, other in zip(self.blocks, (a, b), (b, a), strict=True):
            with emitter().inside(block):
                yielded.append(
                    literal(0, other.dtype, other.shape) if value is UNREAD else strengthen_like(value, other)
                )
        first, second = yielded
        if not same_type(first, second):
            raise CompilationError(
                f"{what} is {describe(a)} on one path and {describe(b)} on the other",
                notes=["help: the condition is known only at run time, so give both paths one type and shape"],
            )
        return self._rows.setdefault((first.handle, second.handle, first.type), tensor(-1, first.type))

    def emit(self, condition: tensor) -> None:
        ir = emitter()
        for side, block in enumerate(self.blocks):
            with ir.inside(block):
                ir.create("scf.yield", [row[side] for row in self._rows])
        results = list(self._rows.values())
        handles = ir.create("scf.if", [condition.handle], [result.type for result in results], regions=self.blocks)
        for result, handle in zip(results, handles, strict=True):
            result.handle = handle


def join(condition: tensor, before: Variables, then: Path, otherwise: Path, line: int) -> Path:
    """Emits the branch on `line`, which began with the variables `before`, and gives the state after it."""
    branch = Branch(then.block, otherwise.block)
    joined = Path(emitter().block, {})
    for exit in Exit:
        if exit in then.states and exit in otherwise.states:
            a, b, lost = then.states[exit], otherwise.states[exit], _lost(exit, line)
            state = joined.states[exit] = {}
            for name in a | b:
                pair = a.get(name, lost), b.get(name, lost)
                # Existing kernels give a name a compile-time value, such as None, that suits only one path.
                strict = exit is Exit.RETURN or (exit is Exit.NEXT and all(map(tensors_in, pair)))
                state[name] = branch.merge_variable(name, *pair, strict)
        elif exit in then.states or exit in otherwise.states:
            owner, other = (then, otherwise) if exit in then.states else (otherwise, then)
            state = joined.states[exit] = {}
            for name, value in owner.states[exit].items():
                spare = _stand_in(value, name, other, before)
                state[name] = branch.merge(*((value, spare) if owner is then else (spare, value)), name)
    if len(joined.states) > 1:
        joined.flags = {exit: branch.merge(then.takes(exit), otherwise.takes(exit), "") for exit in joined.states}
    branch.emit(condition)
    return joined


def _lost(exit: Exit, line: int) -> Unbound:
    if exit is Exit.NEXT:
        reason = f"only one path of the run-time 'if' on line {line} assigns it"
        return Unbound(reason, "help: give it a value before the 'if'")
    return Unbound(f"it is not assigned on every path from line {line}", "help: give it a value before the loop")


def _stand_in(value: Any, name: str, path: Path, before: Variables) -> Any:
    """What `path` yields beside `value`, which is read only if `path` is not taken."""
    for state in path.states.values():
        if name in state and interchangeable(value, state[name]):
            return state[name]
    return value if name in before and value is before[name] else UNREAD

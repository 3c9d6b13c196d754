"""Joins the two paths of a run-time branch into an `scf.if`.

A path that has returned carries no variables, and one that has not carries no result. Where only one path has a value,
the other yields a zero that nothing reads.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..errors import CompilationError
from ..language._casts import to_bool
from ..language._emitter import emitter
from ..language._literals import literal
from ..language._shapes import with_shape
from ..language._tensor import describe, tensor
from .values import Unbound, map_leaves, same_constant, same_type, strengthen_like

#: The value of a path on which it is never read.
UNREAD: Any = object()


@dataclass
class Path:
    """The state at the end of a block."""

    block: int
    variables: dict[str, Any] = field(default_factory=dict)
    #: A tensor if it is known only at run time.
    returned: bool | tensor = False
    result: Any = UNREAD


def scalar_condition(value: tensor) -> tensor:
    if value.numel != 1:
        raise CompilationError(
            f"a condition must be a scalar, not {describe(value)}",
            notes=["help: choose element by element with tl.where, or reduce the tile first"],
        )
    return to_bool(with_shape(value, ()))


class Branch:
    """An `scf.if` whose blocks are walked and whose results are being collected."""

    def __init__(self, then_block: int, else_block: int) -> None:
        self._blocks = then_block, else_block
        self._rows: list[tuple[tensor, tensor, tensor]] = []

    def merge(self, a: Any, b: Any, what: str) -> Any:
        """The value that is `a` after the first block and `b` after the second. It is usable after `emit`."""
        if a is b:
            return a
        if a is UNREAD:
            return map_leaves(lambda leaf: self._merge_leaves(UNREAD, leaf, what), b)
        if b is UNREAD:
            return map_leaves(lambda leaf: self._merge_leaves(leaf, UNREAD, what), a)
        return map_leaves(lambda x, y: self._merge_leaves(x, y, what), a, b)

    def _merge_leaves(self, a: Any, b: Any, what: str) -> Any:
        if same_constant(a, b):
            return a
        if a is UNREAD or b is UNREAD:
            read = b if a is UNREAD else a
            if not isinstance(read, tensor):
                return read
        yielded = []
        for block, value, other in zip(self._blocks, (a, b), (b, a), strict=True):
            with emitter().inside(block):
                yielded.append(
                    literal(0, other.dtype, other.shape) if value is UNREAD else strengthen_like(value, other)
                )
        if not same_type(*yielded):
            raise CompilationError(
                f"{what} is {describe(a)} on one path and {describe(b)} on the other",
                notes=["help: the condition is known only at run time, so give both paths one type and shape"],
            )
        result = tensor(-1, yielded[0].type)
        self._rows.append((yielded[0], yielded[1], result))
        return result

    def emit(self, condition: tensor) -> None:
        ir = emitter()
        for side, block in enumerate(self._blocks):
            with ir.inside(block):
                ir.create("scf.yield", [row[side].handle for row in self._rows])
        results = [row[2] for row in self._rows]
        handles = ir.create("scf.if", [condition.handle], [result.type for result in results], regions=self._blocks)
        for result, handle in zip(results, handles, strict=True):
            result.handle = handle


def join(condition: tensor, before: dict[str, Any], then: Path, otherwise: Path, line: int) -> Path:
    """Emits the branch on `line`, which began with the variables `before`, and gives the state after it."""
    branch = Branch(then.block, otherwise.block)
    live = [path for path in (then, otherwise) if path.returned is not True]
    lost = Unbound(
        f"only one path of the run-time 'if' on line {line} assigns it", "help: give it a value before the 'if'"
    )
    variables = {}
    for name in {name: None for path in live for name in path.variables}:
        a, b = (UNREAD if path.returned is True else path.variables.get(name, lost) for path in (then, otherwise))
        if isinstance(a, Unbound) or isinstance(b, Unbound):
            variables[name] = a if isinstance(a, Unbound) else b
        elif name in before and all(path.variables[name] is before[name] for path in live):
            variables[name] = before[name]
        else:
            variables[name] = branch.merge(a, b, f"'{name}'")
    returned = branch.merge(then.returned, otherwise.returned, "whether the function has returned")
    result = branch.merge(then.result, otherwise.result, "the returned value")
    branch.emit(condition)
    return Path(emitter().block, variables, returned, result)

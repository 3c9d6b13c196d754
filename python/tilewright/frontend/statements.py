"""Walks the statements of one call of a kernel.

Structured IR has no early return. When one path of a run-time `if` returns, the statements after the `if` are emitted
into its other path, and the `scf.if` is closed at the end of the enclosing path or function. When a path may or may not
have returned, a second `if` on that fact guards what follows in the same way.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError, CompileTimeAssertionFailure
from ..language import _hints, _ranges
from ..language._compile_time import constexpr
from ..language._emitter import emitter
from ..language._tensor import describe, tensor
from . import loops
from .branches import UNREAD, Path, join, scalar_condition
from .expressions import OPERATORS, Evaluator
from .source import KernelSource, assigned_names
from .values import Unbound, strengthen


@dataclass
class _Returned:
    """What a statement gives when every path through it returns."""

    value: Any


@dataclass
class _Fork:
    """A run-time branch of which one path has returned, while the other is still being walked."""

    node: ast.If
    condition: tensor
    outer_block: int
    before: dict[str, Any]
    finished: Path
    finished_is_then: bool


class Walker(Evaluator):
    """Emits the body of one call."""

    def __init__(self, kernel: KernelSource, variables: dict[str, Any], debug: bool, is_entry: bool) -> None:
        super().__init__(kernel, variables)
        self._debug = debug
        self._is_entry = is_entry
        self._forks: list[_Fork] = []
        self._loop_depth = 0

    def walk(self) -> Any:
        """Emits the whole function, and gives what it returns."""
        return self._close(self._run(self.kernel.tree.body) or _Returned(None)).result

    def _run(self, statements: list[ast.stmt]) -> _Returned | None:
        for statement in statements:
            returned: _Returned | None = self.visit(statement)
            if returned:
                return returned
        return None

    # Assignments

    def visit_Assign(self, node: ast.Assign) -> None:
        value = strengthen(self.visit(node.value))
        for target in node.targets:
            self.bind(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            value = self.visit(node.value)
            self.bind(node.target, value if self._is_constexpr(node.annotation) else strengthen(value))

    def _is_constexpr(self, annotation: ast.expr) -> bool:
        if isinstance(annotation, ast.Name) and self.kernel.look_up(annotation.id) is constexpr:
            return True
        return "constexpr" in ast.unparse(annotation)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            value = OPERATORS[type(node.op)](self.visit(node.target), self.visit(node.value))
            self.bind(node.target, strengthen(value))
        else:
            self.bind(node.target, None)

    def visit_Expr(self, node: ast.Expr) -> None:
        value = self.visit(node.value)
        match node.value:
            case ast.Call(function, [ast.Name() as variable, *_]) if self._names_hint(function):
                self.bind(variable, value)

    def _names_hint(self, function: ast.expr) -> bool:
        owner = function.value if isinstance(function, ast.Attribute) else function
        return isinstance(owner, ast.Name) and self.visit(function) in _hints.VALUE_HINTS

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    # Failing

    def visit_Assert(self, node: ast.Assert) -> None:
        if not self._debug:
            return
        holds = self.visit(node.test)
        if isinstance(holds, tensor):
            raise CompilationError(
                "a run-time 'assert' cannot be checked", notes=["help: without debug=True, it is left out"]
            )
        if not holds:
            raise CompileTimeAssertionFailure("assertion failed" + (f": {self.visit(node.msg)}" if node.msg else ""))

    def visit_Raise(self, node: ast.Raise) -> None:
        raise CompilationError(
            "the kernel reaches a 'raise'",
            notes=["a 'raise' is allowed only under a compile-time 'if' that is not taken"],
        )

    # Branches

    def visit_Return(self, node: ast.Return) -> _Returned:
        if self._loop_depth:
            raise CompilationError(
                "'return' inside a run-time loop is not supported",
                notes=["help: move the loop's body into a @jit function, which may return early"],
            )
        value = self.visit(node.value) if node.value else None
        if self._is_entry and value is not None:
            raise CompilationError("a launched kernel cannot return a value", notes=["help: write it with tl.store"])
        return _Returned(strengthen(value))

    def visit_If(self, node: ast.If) -> _Returned | None:
        test = self.visit(node.test)
        if not isinstance(test, tensor):
            return self._run(node.body if test else node.orelse)
        self.node = node.test
        condition, before = scalar_condition(test), self.variables
        self.node = node
        then, otherwise = self._walk_path(node.body), self._walk_path(node.orelse)
        if (then.returned is True) == (otherwise.returned is True):
            path = join(condition, before, then, otherwise, node.lineno)
        else:
            finished, path = (then, otherwise) if then.returned is True else (otherwise, then)
            self._forks.append(_Fork(node, condition, emitter().block, before, finished, finished is then))
        if path.returned is True:
            return _Returned(path.result)

        emitter().block, self.variables = path.block, dict(path.variables)
        if isinstance(path.returned, tensor):
            finished = Path(emitter().new_block()[0], returned=True, result=path.result)
            self._forks.append(_Fork(node, path.returned, path.block, path.variables, finished, True))
            emitter().block = emitter().new_block()[0]
        return None

    def _walk_path(self, statements: list[ast.stmt]) -> Path:
        outer = self.variables, self._forks
        self.variables, self._forks = dict(self.variables), []
        with emitter().inside(emitter().new_block()[0]):
            path = self._close(self._run(statements))
        self.variables, self._forks = outer
        return path

    def _close(self, returned: _Returned | None) -> Path:
        """Ends the current path, and with it each branch that it continues."""
        path = Path(emitter().block, self.variables, returned is not None, returned.value if returned else UNREAD)
        outer = self.node
        for fork in reversed(self._forks):
            emitter().block, self.node = fork.outer_block, fork.node
            then, otherwise = (fork.finished, path) if fork.finished_is_then else (path, fork.finished)
            path = join(fork.condition, fork.before, then, otherwise, fork.node.lineno)
        self.node = outer
        return path

    # Loops

    def visit_For(self, node: ast.For) -> _Returned | None:
        items = self.visit(node.iter)
        if isinstance(items, (_ranges.static_range, tuple)):
            for item in items:
                self.bind(node.target, item)
                if returned := self._run(node.body):
                    return returned
        elif isinstance(items, _ranges.range):
            self._walk_range(node, items)
        else:
            self.node = node.iter
            raise CompilationError(
                f"cannot loop over {describe(items)}", notes=["help: use range, tl.range, tl.static_range or a tuple"]
            )
        return self._run(node.orelse)

    def _walk_range(self, node: ast.For, loop: _ranges.range) -> None:
        def body(variables: loops.Variables, index: tensor) -> loops.Variables:
            self.variables = variables
            self.bind(node.target, index)
            return self._walk_loop_body(node, variables)

        indices = assigned_names(node.target)
        assigned = [name for name in assigned_names(node) if name not in indices]
        lost = Unbound(f"it is the index of the loop on line {node.lineno}", "help: copy it to another variable")
        self.variables = loops.emit_for(loop, self.variables, assigned, node.lineno, body) | dict.fromkeys(
            indices, lost
        )

    def visit_While(self, node: ast.While) -> _Returned | None:
        def test(variables: loops.Variables) -> Any:
            self.variables = variables
            return self.visit(node.test)

        self.variables = loops.emit_while(
            self.variables, assigned_names(node), node.lineno, test, lambda start: self._walk_loop_body(node, start)
        )
        return self._run(node.orelse)

    def _walk_loop_body(self, node: ast.For | ast.While, variables: loops.Variables) -> loops.Variables:
        self.variables = variables
        self._loop_depth += 1
        self._run(node.body)
        self._loop_depth -= 1
        return self.variables

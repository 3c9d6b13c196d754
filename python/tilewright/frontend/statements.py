"""Walks the statements of one call of a kernel.

Structured IR has no jumps. When one path of a run-time `if` returns, breaks or continues, the statements after the `if`
are emitted into its other path, and the `scf.if` is closed at the end of the enclosing scope: a path, an iteration or
the function. When a path may or may not have jumped, a second `if` on that fact guards what follows in the same way.

A statement gives None if the walk goes on after it, and otherwise the `Path` that ends there.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from .. import language
from ..errors import CompilationError
from ..language import _hints, _ranges
from ..language._compile_time import constexpr, unwrap
from ..language._emitter import emitter
from ..language._tensor import describe, tensor
from . import loops
from .branches import RESULT, UNREAD, Exit, Path, join, scalar_condition
from .expressions import OPERATORS, Evaluator, Node, Unrolling
from .limits import length_of
from .source import KernelSource, assigned_names
from .values import Unbound, Variables, items_of, strengthen


@dataclass
class _Fork:
    """A run-time branch of which one path has jumped, while the other is still being walked."""

    node: Node
    condition: tensor
    outer_block: int
    before: Variables
    finished: Path
    finished_is_then: bool


class Walker(Evaluator):
    """Emits the body of one call."""

    def __init__(self, kernel: KernelSource, variables: Variables, unrolling: Unrolling, is_entry: bool) -> None:
        super().__init__(kernel, variables, unrolling)
        self._is_entry = is_entry
        self._forks: list[_Fork] = []
        self._static_indices: set[str] = set()

    def walk(self) -> Any:
        """Emits the whole function, and gives what it returns."""
        # Existing kernels return a value under every `elif` but have no `else`. Reaching the end then gives zeros.
        path = self._scope(lambda: self._run(self.kernel.tree.body) or self._jump(Exit.RETURN, {RESULT: UNREAD}))
        result = path.states[Exit.RETURN][RESULT]
        return None if result is UNREAD else result

    def _run(self, statements: list[ast.stmt]) -> Path | None:
        for statement in statements:
            ended: Path | None = self.visit(statement)
            if ended:
                return ended
        return None

    def _jump(self, exit: Exit, state: Variables | None = None) -> Path:
        return Path(emitter().block, {exit: self.variables if state is None else state})

    def _scope(self, walk: Callable[[], Path | None], end: Exit = Exit.NEXT) -> Path:
        """Runs `walk`, takes the exit `end` if that does not jump, and closes each branch that it left open."""
        outer, self._forks = (self._forks, self.node), []
        path = walk() or self._jump(end)
        for fork in reversed(self._forks):
            emitter().block, self.node = fork.outer_block, fork.node
            then, otherwise = (fork.finished, path) if fork.finished_is_then else (path, fork.finished)
            path = join(fork.condition, fork.before, then, otherwise, fork.node.lineno)
        self.unrolling.branches.change(-len(self._forks))
        self._forks, self.node = outer
        return path

    def _open(self, fork: _Fork) -> None:
        self.unrolling.branches.change(1)
        self._forks.append(fork)

    def _resume(self, path: Path, exit: Exit) -> Path | None:
        """Goes on after `path`, but only where it takes `exit`."""
        ir = emitter()
        ir.block = path.block
        if exit not in path.states:
            return path
        others = {other: state for other, state in path.states.items() if other is not exit}
        if others:
            finished = Path(ir.new_block()[0], others, path.flags)
            self._open(_Fork(self.node, path.flags[exit], path.block, path.states[exit], finished, False))
            ir.block = ir.new_block()[0]
        self.variables = dict(path.states[exit])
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
        self.bind(node.target, strengthen(OPERATORS[type(node.op)](self.visit(node.target), self.visit(node.value))))

    def visit_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise CompilationError("'del' applies only to variables in a kernel")
            self.visit(target)
            self.variables[target.id] = Unbound(f"line {node.lineno} deletes it", "help: assign it again")

    def visit_Expr(self, node: ast.Expr) -> None:
        value = self.visit(node.value)
        if not isinstance(node.value, ast.Call):
            return
        if advice := getattr(self.last_called, "_must_use_result", False):
            message = f"the result of {ast.unparse(node.value.func)} is not used"
            raise CompilationError(message, notes=[advice] if isinstance(advice, str) else [])
        match node.value.args:
            case [ast.Name() as variable, *_] if any(self.last_called is hint for hint in _hints.VALUE_HINTS):
                self.bind(variable, value)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_With(self, node: ast.With) -> Path | None:
        managers = []
        for item in node.items:
            manager = self.visit(item.context_expr)
            if not hasattr(manager, "__enter__"):
                self.node = item.context_expr
                raise CompilationError(f"'with' needs a context manager, not {describe(manager)}")
            managers.append(manager)
            entered = unwrap(manager.__enter__())
            if item.optional_vars:
                self.bind(item.optional_vars, entered)
        path = self._scope(lambda: self._run(node.body))
        for manager in reversed(managers):
            manager.__exit__(None, None, None)
        return self._resume(path, Exit.NEXT)

    # Failing

    def visit_Assert(self, node: ast.Assert) -> None:
        # The condition is evaluated even when nothing checks it, since it may have an effect.
        holds = self.visit(node.test)
        if emitter().checks_assertions and (isinstance(holds, tensor) or not holds):
            message = self.visit(node.msg) if node.msg else ast.unparse(node.test)
            language.device_assert(holds if isinstance(holds, tensor) else False, str(message))

    def visit_Raise(self, node: ast.Raise) -> None:
        reason = ""
        if isinstance(node.exc, ast.Call) and node.exc.args:
            reason = f": {self.visit(node.exc.args[0])}"
        raise CompilationError(
            f"the kernel reaches a 'raise'{reason}",
            notes=[
                "a 'raise' is allowed only under a compile-time 'if' that is not taken",
                "help: check a run-time condition with tl.device_assert",
            ],
        )

    # Branches

    def visit_Return(self, node: ast.Return) -> Path:
        value = self.visit(node.value) if node.value else None
        if self._is_entry and value is not None:
            raise CompilationError("a launched kernel cannot return a value", notes=["help: write it with tl.store"])
        return self._jump(Exit.RETURN, {RESULT: strengthen(value)})

    def visit_Break(self, node: ast.Break) -> Path:
        return self._jump(Exit.BREAK)

    def visit_Continue(self, node: ast.Continue) -> Path:
        return self._jump(Exit.CONTINUE)

    def visit_If(self, node: ast.If) -> Path | None:
        test = self.visit(node.test)
        if not isinstance(test, tensor):
            return self._run(node.body if test else node.orelse)
        self.node = node.test
        condition, before = scalar_condition(test), self.variables
        self.node = node
        then, otherwise = self._walk_path(node.body, before), self._walk_path(node.orelse, before)
        if (Exit.NEXT in then.states) == (Exit.NEXT in otherwise.states):
            return self._resume(join(condition, before, then, otherwise, node.lineno), Exit.NEXT)
        path, finished = (then, otherwise) if Exit.NEXT in then.states else (otherwise, then)
        self._open(_Fork(node, condition, emitter().block, before, finished, finished is then))
        return self._resume(path, Exit.NEXT)

    def _walk_path(self, statements: list[ast.stmt], variables: Variables) -> Path:
        with emitter().inside(emitter().new_block()[0]):
            return self._walk_block(statements, variables, Exit.NEXT)

    def _walk_block(self, statements: list[ast.stmt], variables: Variables, end: Exit) -> Path:
        """Walks what a run-time branch or loop holds."""
        self.variables = dict(variables)
        path = self._scope(lambda: self._run(statements), end)
        # As in Triton, a `static_range` inside it leaves an outer one's index of the same name alone.
        for name in self._static_indices:
            for state in path.states.values():
                if isinstance(variables.get(name), int) and isinstance(state.get(name), int):
                    state[name] = variables[name]
        return path

    # Loops

    def visit_For(self, node: ast.For) -> Path | None:
        items = self.visit(node.iter)
        if isinstance(items, _ranges.range):
            return self._leave(node, self._walk_range(node, items))
        self.node = node.iter
        items = items_of(items)
        self.node = node
        return self._leave(node, self._unroll(node, items))

    def _unroll(self, node: ast.For, items: Collection[Any]) -> Path:
        def iteration(previous: Path, item: Any) -> Path | None:
            self._resume(previous, Exit.CONTINUE)
            self.bind(node.target, item)
            return self._run(node.body)

        if isinstance(items, _ranges.static_range):
            self._static_indices.update(assigned_names(node.target))
        path = self._jump(Exit.CONTINUE)
        may_end_early = _holds(node, ast.Break, ast.Return)
        with self.unrolling.over(1 if may_end_early else length_of(items)):
            for item in items:
                self.unrolling.step()
                path = self._scope(functools.partial(iteration, path, item), Exit.CONTINUE)
                if Exit.CONTINUE not in path.states:
                    break
                if may_end_early and len(path.states) > 1:
                    # The way out is a run-time one, which spares no iteration.
                    self.unrolling.check(length_of(items))
        return path

    def _walk_range(self, node: ast.For, over: _ranges.range) -> Path:
        def body(variables: Variables, index: tensor) -> Path:
            self.variables = variables
            self.bind(node.target, index)
            return self._walk_iteration(node, variables)

        loop, indices = self._describe(node, may_keep=bool(node.orelse)), assigned_names(node.target)
        if len(indices) == 1 and _holds(node, ast.Break) and indices[0] in self._read_outside(node):
            loop.index, indices = indices[0], []
        loop.assigned = [name for name in loop.assigned if name not in indices]
        path = loops.emit_for(loop, over, self.variables, body)
        lost = Unbound(f"it is the index of the loop on line {node.lineno}", "help: copy it to another variable")
        for exit in path.states.keys() - {Exit.RETURN}:
            path.states[exit] = path.states[exit] | dict.fromkeys(indices, lost)
        return path

    def visit_While(self, node: ast.While) -> Path | None:
        def test(variables: Variables) -> Any:
            self.variables = variables
            value = self.visit(node.test)
            self.node = node.test
            value = value.condition if isinstance(value, _ranges.condition) else value
            value = scalar_condition(value) if isinstance(value, tensor) else value
            self.node = node
            return value

        loop = self._describe(node, may_keep=bool(node.orelse) or isinstance(node.test, ast.Constant))
        path = loops.emit_while(loop, self.variables, test, functools.partial(self._walk_iteration, node))
        return self._leave(node, path)

    def _walk_iteration(self, node: ast.For | ast.While, variables: Variables) -> Path:
        with self.unrolling.loops.entered():
            return self._walk_block(node.body, variables, Exit.CONTINUE)

    def _describe(self, node: ast.For | ast.While, may_keep: bool) -> loops.Loop:
        assigned = assigned_names(node)
        read = self._read_outside(node) if may_keep else set()
        return loops.Loop(node.lineno, assigned, [name for name in assigned if name in read])

    def _read_outside(self, loop: ast.For | ast.While) -> set[str]:
        """The variables that the function names anywhere but in the body of `loop`."""
        inside = {node for statement in loop.body for node in ast.walk(statement)}
        nodes = (node for node in ast.walk(self.kernel.tree) if node not in inside)
        return {node.id for node in nodes if isinstance(node, ast.Name) and node is not getattr(loop, "target", None)}

    def _leave(self, node: ast.For | ast.While, path: Path) -> Path | None:
        """Runs the loop's `else` where it has run out, then goes on there and where it has broken."""
        if Exit.BREAK not in path.states:
            return self._resume(path, Exit.CONTINUE) or self._run(node.orelse)
        # A `break` under the `else` belongs to the loop around this one.
        path = path.renamed(Exit.BREAK, Exit.LEFT)
        path = self._scope(lambda: self._resume(path, Exit.CONTINUE) or self._run(node.orelse), Exit.LEFT)
        return self._resume(path, Exit.LEFT)


def _holds(node: ast.AST, *kinds: type[ast.stmt]) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))

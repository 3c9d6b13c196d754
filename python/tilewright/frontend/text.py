"""Finds the text and syntax tree of a Python function, in a file or in a notebook's cell.

The whole file is parsed, as Python parsed it, so no layout needs a rule of its own. A file that may have been edited
since it ran is compiled again, and a definition counts only if it gives the function's code.
"""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import linecache
import os
import time
import types
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError, Position

_STARTED = time.time()


@dataclass(frozen=True)
class Definition:
    """A `def` statement as it was when the function was decorated."""

    file: str
    tree: ast.FunctionDef
    #: From the line of `def` to the last one.
    lines: list[str]

    @property
    def src(self) -> str:
        """The text without decorators, moved to the left margin."""
        margin = self.lines[0][: self.tree.col_offset].rpartition("\f")[2]
        return "".join(line.lstrip("\f").removeprefix(margin) for line in self.lines)

    def position(self, node: ast.expr | ast.stmt) -> Position:
        """Where `node` starts, and how much of that line it covers."""
        text = self.lines[node.lineno - self.tree.lineno]
        line = text.encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        before, covered = (
            part.decode(errors="ignore") for part in (line[: node.col_offset], line[node.col_offset : end])
        )
        return Position(self.file, node.lineno, len(before) + 1, len(covered.rstrip()), text)

    def replaced(self, src: str) -> Definition:
        """The definition that `src` spells, at this one's place."""
        match _parse(src).body:
            case [ast.FunctionDef(lineno=first) as tree]:
                # The cached tree is shared, so its lines cannot be moved.
                moved = _parse("\n" * max(self.tree.lineno - first, 0) + src).body[0]
                assert isinstance(moved, ast.FunctionDef)
                return Definition(self.file, moved, [f"{line}\n" for line in src.split("\n")[tree.lineno - 1 :]])
        raise CompilationError(f"the new source of '{self.tree.name}' must be one 'def'")


def find_definition(function: Callable[..., Any]) -> Definition:
    code = function.__code__
    file, name = code.co_filename, code.co_name
    try:
        lines = inspect.findsource(function)[0]
    except OSError:
        # This is also how `inspect` reports a file that has become shorter.
        lines = linecache.getlines(file)
    if not lines:
        raise CompilationError(
            f"cannot read the source of '{name}' from {file}",
            notes=["help: define kernels in a file, or in a cell of IPython or a notebook"],
        )
    text = "".join(lines)
    try:
        candidates = _definitions(text).get(name, {})
        starts = _starts_of_same_code(text, code) if _may_have_changed(code) else [code.co_firstlineno]
    except (SyntaxError, ValueError):
        candidates, starts = {}, []
    tree = candidates.get(min(starts, key=lambda start: abs(start - code.co_firstlineno), default=0))
    if tree is None:
        raise CompilationError(
            f"{file} no longer holds the source of '{name}': it has changed since it was imported",
            notes=["help: reload the module, or start Python again"],
        )
    if not isinstance(tree, ast.FunctionDef):
        raise CompilationError("a kernel cannot be 'async'", [(file, tree.lineno, tree.col_offset + 1, len("async"))])
    return Definition(file, tree, lines[tree.lineno - 1 : tree.end_lineno])


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        # Python gave these when it read the file.
        warnings.simplefilter("ignore")
        return ast.parse(text)


@functools.lru_cache(maxsize=4)
def _definitions(text: str) -> dict[str, dict[int, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """The functions of a file by name, then by their first line, which may be a decorator's."""
    found: dict[str, dict[int, ast.FunctionDef | ast.AsyncFunctionDef]] = {}
    nodes: list[ast.AST] = [_parse(text)]
    for node in nodes:
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            found.setdefault(node.name, {})[min(each.lineno for each in (node, *node.decorator_list))] = node
    return found


def _may_have_changed(code: types.CodeType) -> bool:
    # pytest rewrites a function's asserts with names like "@pytest_ar", so its text compiles to something else.
    if any(name.startswith("@") for name in code.co_names):
        return False
    try:
        return _STARTED < os.stat(code.co_filename).st_mtime <= time.time()
    except (OSError, ValueError):
        return False


def _starts_of_same_code(text: str, code: types.CodeType) -> list[int]:
    wanted = spell_code(code)
    return [
        each.co_firstlineno for each in _compiled(text) if each.co_name == code.co_name and spell_code(each) == wanted
    ]


@functools.lru_cache(maxsize=4)
def _compiled(text: str) -> list[types.CodeType]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(nested_code(compile(_parse(text), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)))


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


def spell_code(code: types.CodeType) -> str:
    """What compiled code does, whatever its place and whether it was compiled with its file or alone."""
    steps = []
    for step in dis.get_instructions(code):
        operand = None if step.opcode in dis.hasjrel else step.argval
        if isinstance(operand, types.CodeType):
            operand = spell_code(operand)
        elif isinstance(operand, frozenset):
            operand = sorted(map(repr, operand))
        # A method call compiles differently if the same unit imports its object.
        if step.opname not in ("PUSH_NULL", "NOP", "EXTENDED_ARG"):
            steps.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand))
    return f"{code.co_varnames} {code.co_kwonlyargcount} {steps} {[c for c in code.co_consts if type(c) is tuple]}"

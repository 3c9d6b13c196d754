"""A kernel's Python source: its text, parameters, syntax tree and the outside values that it names."""

from __future__ import annotations

import ast
import builtins
import enum
import functools
import hashlib
import inspect
import os
import textwrap
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Number
from typing import Any

from ..errors import CompilationError, Position
from ..language._compile_time import constexpr
from ..language._dot import PRECISION_VARIABLE
from ..language._types import SCALAR_TYPES, dtype

#: What looking up an undefined name gives.
UNDEFINED: Any = object()

_ANNOTATIONS = {"int": "i32", "float": "fp32", "bool": "u1", "constexpr": "constexpr", "const": "const"}
_ANNOTATIONS |= {name: scalar.mangle() for name, scalar in SCALAR_TYPES.items()}


@dataclass
class KernelParam:
    """One parameter of a kernel."""

    num: int
    name: str
    #: `inspect.Parameter.empty` if there is none.
    default: Any
    #: The type that the annotation fixes, as a signature spells it ("i64", "*fp16"), or "".
    annotation_type: str
    is_constexpr: bool
    is_const: bool

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty


class KernelSource:
    """A Python function that is written in the tile language. Kernels that call one inline it."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not inspect.isfunction(fn) or fn.__name__ == "<lambda>":
            raise TypeError(f"a kernel must be a function defined with 'def', not {fn!r}")
        self.fn = fn
        self.name = fn.__name__
        self.signature = inspect.signature(fn)
        self.params = [_make_param(i, parameter) for i, parameter in enumerate(self.signature.parameters.values())]
        self.arg_names = [param.name for param in self.params]

        self._defined = inspect.unwrap(fn)
        self.file = self._defined.__code__.co_filename
        try:
            self._lines, self._top = inspect.getsourcelines(self._defined)
        except OSError:
            raise CompilationError(
                f"cannot read the source of '{self.name}' from {self.file}", notes=["help: define kernels in a file"]
            ) from None
        self.tree = self._parse()
        #: The line of `def`, where `src` starts.
        self.first_line = self.tree.lineno
        self.src = textwrap.dedent("".join(self._lines[self.first_line - self._top :]))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"'{self.name}' is a kernel, so only another kernel can call it; launch it as {self.name}[grid](...)"
        )

    @property
    def cache_key(self) -> str:
        """A hash of the source and of all that it names, as they are now: globals, closure values, other kernels."""
        text = fingerprint(self) + os.environ.get(PRECISION_VARIABLE, "")
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

    def watched_bindings(self) -> list[tuple[dict[str, Any] | types.CellType, str, Any]]:
        """(holder, name, value) for each outside variable that this kernel and its callees read.

        The holder is a dictionary or a closure cell. A compiled kernel is stale once one holds another value.
        """
        found: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        kernels = [self]
        for kernel in kernels:
            for root, *attributes in kernel._outside_paths:
                value = kernel.look_up(root)
                steps = [(kernel._cells.get(root, kernel._defined.__globals__), root, value)]
                for attribute in attributes:
                    if isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] != "tilewright":
                        steps.append((vars(value), attribute, getattr(value, attribute, UNDEFINED)))
                    value = getattr(value, attribute, UNDEFINED)
                for holder, name, held in steps:
                    if held is not UNDEFINED and (isinstance(holder, types.CellType) or name in holder):
                        found[id(holder), name] = holder, name, held
                if isinstance(value, KernelSource) and value not in kernels:
                    kernels.append(value)
        return list(found.values())

    def look_up(self, name: str) -> Any:
        """The value of `name` outside the function, or `UNDEFINED`."""
        if name in self._cells:
            try:
                return self._cells[name].cell_contents
            except ValueError:
                return UNDEFINED
        value = self._defined.__globals__.get(name, vars(builtins).get(name, UNDEFINED))
        # Until a local is bound, it shows only what was plainly meant for kernels, not a script's variable.
        if name in self._locals and not (isinstance(value, (constexpr, types.ModuleType)) or callable(value)):
            return UNDEFINED
        return value

    def position(self, node: ast.expr | ast.stmt | ast.arg) -> Position:
        """Where `node` starts, and how much of that line it covers."""
        line = self._lines[node.lineno - self._top].encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        before, covered = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        return Position(self.file, node.lineno, len(before) + 1, len(covered.rstrip()))

    def _parse(self) -> ast.FunctionDef:
        # An indented function is parsed under a header: dedenting would move columns and could alter strings.
        header = "if True:\n" if self._lines[0][0].isspace() else ""
        try:
            tree = ast.parse(header + "".join(self._lines)).body[0]
        except (SyntaxError, IndexError):
            tree = ast.Pass()
        if header and isinstance(tree, ast.If):
            tree = tree.body[0]
        if not isinstance(tree, ast.FunctionDef):
            raise CompilationError(f"expected a plain 'def {self.name}' here", [(self.file, self._top, 1)])
        return ast.increment_lineno(tree, self._top - (2 if header else 1))

    @functools.cached_property
    def _cells(self) -> dict[str, types.CellType]:
        return dict(zip(self._defined.__code__.co_freevars, self._defined.__closure__ or (), strict=True))

    @functools.cached_property
    def _locals(self) -> frozenset[str]:
        return frozenset(assigned_names(self.tree))

    @functools.cached_property
    def _outside_paths(self) -> list[tuple[str, ...]]:
        """Each `name.attribute...` in the body that does not start at a parameter."""
        paths = {path for statement in self.tree.body for path in _dotted_paths(statement)}
        return sorted(path for path in paths if path[0] not in self.arg_names)


def assigned_names(node: ast.AST) -> list[str]:
    """The names that `node` may bind."""
    names = (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return list(dict.fromkeys(names))


def is_immutable(value: Any) -> bool:
    """Whether a kernel may read a global that holds `value`: a change must show as a new value of some variable."""
    if isinstance(value, tuple):
        return all(map(is_immutable, value))
    kinds = (constexpr, Number, str, enum.Enum, dtype, types.ModuleType)
    return value is None or callable(value) or isinstance(value, kinds)


def fingerprint(value: Any, seen: list[KernelSource] | None = None) -> str:
    """Text that tells apart compile-time values which compile differently, and is the same in every process."""
    seen = [] if seen is None else seen
    if isinstance(value, constexpr):
        return fingerprint(value.value, seen)
    if isinstance(value, KernelSource):
        if value in seen:
            return f"kernel {seen.index(value)}"
        seen.append(value)
        named = [
            functools.reduce(lambda owner, name: getattr(owner, name, UNDEFINED), attributes, value.look_up(root))
            for root, *attributes in value._outside_paths
        ]
        parameters = [(param.annotation_type, param.is_constexpr, param.default) for param in value.params]
        return f"{value.file}:{value.first_line}\n{value.src}\n{fingerprint((named, parameters), seen)}"
    if isinstance(value, (tuple, list)):
        return f"{getattr(value, '_fields', '')}({', '.join(fingerprint(item, seen) for item in value)})"
    if isinstance(value, dict):
        return f"dict{fingerprint(list(value.items()), seen)}"
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return f"{fingerprint(value.__self__, seen)}.{value.__name__}"
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, (type, types.FunctionType)):
        return f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
    kind = type(value).__qualname__
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return f"{kind} {value.tolist()!r}"
    if isinstance(value, enum.Enum):
        return f"{kind}.{value.name}={fingerprint(value.value, seen)}"
    # The default repr holds an address, which differs from process to process.
    text = repr(value)
    return f"{kind} {getattr(value, '__dict__', '') if ' at 0x' in text and not isinstance(value, str) else text}"


def _dotted_paths(node: ast.AST) -> Iterator[tuple[str, ...]]:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        # A kernel may read attributes that the value lacks here, as in `SIZE.to(...)`, so every prefix counts.
        yield from ((node.id, *attributes[:count]) for count in range(len(attributes) + 1))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _dotted_paths(child)


def _make_param(num: int, parameter: inspect.Parameter) -> KernelParam:
    annotation = _spell_annotation(parameter.annotation)
    fixed = "" if annotation in ("constexpr", "const") else annotation
    is_const = annotation == "const" or annotation.startswith("*k")
    return KernelParam(num, parameter.name, parameter.default, fixed, annotation == "constexpr", is_const)


def _spell_annotation(annotation: Any) -> str:
    if isinstance(annotation, dtype):
        return annotation.mangle()
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    if "constexpr" in text:
        return "constexpr"
    return _ANNOTATIONS.get(text.strip("'\"").rpartition(".")[2], "") if isinstance(annotation, (str, type)) else ""

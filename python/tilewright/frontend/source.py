"""A kernel's Python source: its text, parameters, syntax tree and the outside values that it names."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Number
from typing import Any

from ..errors import Position
from ..language._compile_time import constexpr
from ..language._types import SCALAR_TYPES, dtype
from .dependencies import UNDEFINED, DottedPath, Function, is_ours
from .text import find_definition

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


class KernelSource(Function):
    """A Python function that is written in the tile language. Kernels that call one inline it."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not inspect.isfunction(fn) or fn.__name__ == "<lambda>":
            raise TypeError(f"a kernel must be a function defined with 'def', not {fn!r}")
        Function.__init__(self, fn)
        self.name = fn.__name__
        self.signature = inspect.signature(fn)
        self.params = [_make_param(i, parameter) for i, parameter in enumerate(self.signature.parameters.values())]
        self.arg_names = [param.name for param in self.params]

        self._definition = find_definition(self._defined)
        self.file = self._definition.file
        #: The line of `def`, where `src` starts.
        self.first_line = self.tree.lineno

    @property
    def tree(self) -> ast.FunctionDef:
        return self._definition.tree

    @property
    def src(self) -> str:
        return self._definition.src

    def _unsafe_update_src(self, src: str) -> None:
        """Replaces the text by one with the same parameters. Kernels that are already compiled stay as they are."""
        self._definition = self._definition.replaced(src)
        for derived in ("_locals", "_outside_paths"):
            vars(self).pop(derived, None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"'{self.name}' is a kernel, so only another kernel can call it; launch it as {self.name}[grid](...)"
        )

    def look_up(self, name: str) -> Any:
        value = super().look_up(name)
        # Until a local is bound, it shows only what was plainly meant for kernels, not a script's variable.
        if name in self._locals and not (isinstance(value, (constexpr, types.ModuleType)) or callable(value)):
            return UNDEFINED
        return value

    def position(self, node: ast.expr | ast.stmt) -> Position:
        return self._definition.position(node)

    def _identity(self) -> Any:
        parameters = tuple((param.annotation_type, param.is_constexpr, param.default) for param in self.params)
        return self.file, self.first_line, "".join(self._definition.lines), parameters

    @functools.cached_property
    def _locals(self) -> frozenset[str]:
        return frozenset(assigned_names(self.tree))

    @functools.cached_property
    def _outside_paths(self) -> list[DottedPath]:
        paths = {path for statement in self.tree.body for path in _dotted_paths(statement)}
        return sorted(path for path in paths if path[0] not in self.arg_names)


def assigned_names(node: ast.AST) -> list[str]:
    """The names that `node` may bind."""
    targets = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), (ast.Store, ast.Del)))
    names: dict[str, None] = {}
    for target in targets:
        while isinstance(target, ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names[target.id] = None
    return list(names)


def is_immutable(value: Any) -> bool:
    """Whether a kernel may read a global that holds `value`: a change must show as a new value of some variable."""
    if isinstance(value, tuple):
        return all(map(is_immutable, value))
    kinds = (Number, str, frozenset, range, enum.Enum, types.ModuleType)
    value = value.item() if type(value).__module__ == "numpy" and type(value).__name__.startswith("bool") else value
    return value is None or callable(value) or isinstance(value, (constexpr, *kinds)) or is_ours(type(value).__module__)


def _dotted_paths(node: ast.AST) -> Iterator[DottedPath]:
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

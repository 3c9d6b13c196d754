"""Evaluates the expressions of one call of a kernel. Python's own operators do the work: tensors overload them."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from ..errors import CompilationError
from ..language import _arithmetic, _ranges
from ..language._compile_time import unwrap
from ..language._emitter import emitter
from ..language._literals import is_number, to_tensor
from ..language._tensor import describe, tensor
from .branches import Branch, scalar_condition
from .source import UNDEFINED, KernelSource, is_immutable
from .values import Unbound, strengthen

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: lambda x: _arithmetic.logical_not(x) if isinstance(x, tensor) else not x,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}

_SYNTAX_NAMES = {
    "ClassDef": "'class'",
    "Delete": "'del'",
    "Dict": "a dictionary",
    "DictComp": "a dictionary",
    "FunctionDef": "a nested 'def'",
    "ImportFrom": "'import'",
    "NamedExpr": "':='",
    "Set": "a set",
    "SetComp": "a set",
    "YieldFrom": "'yield'",
}

Node = ast.expr | ast.stmt


class Evaluator:
    """The variables of one call, and the syntax that it has reached. `visit_X` handles the node class `X`."""

    def __init__(self, kernel: KernelSource, variables: dict[str, Any]) -> None:
        self.kernel = kernel
        self.variables = variables
        #: Where new ops and errors are placed. An exception leaves it at the fault.
        self.node: Node = kernel.tree

    def visit(self, node: Node) -> Any:
        outer, self.node = self.node, node
        kind = type(node).__name__
        handler = getattr(self, f"visit_{kind}", None)
        if handler is None:
            raise CompilationError(f"{_SYNTAX_NAMES.get(kind, repr(kind.lower()))} is not supported in a kernel")
        value = handler(node)
        self.node = outer
        return value

    def bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise CompilationError(f"cannot unpack {describe(value)} into {len(target.elts)} variables")
            for element, item in zip(target.elts, value, strict=True):
                self.bind(element, item)
        else:
            self.node = target
            raise CompilationError(
                "only a variable, or a tuple of variables, can be assigned to",
                notes=["help: tiles and tuples cannot change; make a new tile with tl.where, or write with tl.store"],
            )

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.variables:
            value = self.variables[node.id]
            if isinstance(value, Unbound):
                raise CompilationError(f"'{node.id}' has no value here: {value.reason}", notes=[value.advice])
            return value
        value = self.kernel.look_up(node.id)
        if value is UNDEFINED:
            raise CompilationError(f"'{node.id}' is not defined")
        if not is_immutable(value):
            raise CompilationError(
                f"a kernel cannot read '{node.id}': a '{type(value).__name__}' could change after the compile",
                notes=["help: pass it as an argument, or wrap it in tl.constexpr(...) if it never changes"],
            )
        return unwrap(value)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        if node.attr == "value" and not (isinstance(owner, tensor) or hasattr(owner, "value")):
            return owner
        # An integer argument that equals 1 is a compile-time value, but its kernel was written for a tensor.
        if is_number(owner) and not hasattr(owner, node.attr):
            owner = to_tensor(owner)
        value = getattr(owner, node.attr, UNDEFINED)
        if value is UNDEFINED:
            named = f"the module {owner.__name__}" if isinstance(owner, ModuleType) else describe(owner)
            raise CompilationError(f"{named} has no attribute '{node.attr}'")
        return unwrap(value)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return unwrap(self.visit(node.value)[self.visit(node.slice)])

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return self._spread(node.elts)

    visit_List = visit_Tuple

    def _spread(self, nodes: Iterable[ast.expr]) -> tuple[Any, ...]:
        items: list[Any] = []
        for node in nodes:
            items += self.visit(node.value) if isinstance(node, ast.Starred) else [self.visit(node)]
        return tuple(items)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> tuple[Any, ...]:
        def expand(clauses: list[ast.comprehension]) -> Iterator[Any]:
            if not clauses:
                yield self.visit(node.elt)
                return
            items = self.visit(clauses[0].iter)
            if isinstance(items, _ranges.range):
                items = _ranges.static_range(items.start, items.end, items.step)
            for item in items:
                self.bind(clauses[0].target, item)
                if all(self.visit(test) for test in clauses[0].ifs):
                    yield from expand(clauses[1:])

        outer, self.variables = self.variables, dict(self.variables)
        result = tuple(expand(node.generators))
        self.variables = outer
        return result

    visit_GeneratorExp = visit_ListComp

    def visit_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(self.visit(part) for part in node.values)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.visit(node.value)
        if node.conversion >= 0:
            value = f"{{!{chr(node.conversion)}}}".format(value)
        return format(value, self.visit(node.format_spec) if node.format_spec else "")

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return OPERATORS[type(node.op)](self.visit(node.operand))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return OPERATORS[type(node.op)](self.visit(node.left), self.visit(node.right))

    def visit_Compare(self, node: ast.Compare) -> Any:
        def links() -> Iterator[Any]:
            left = self.visit(node.left)
            for relation, operand in zip(node.ops, node.comparators, strict=True):
                right = self.visit(operand)
                yield OPERATORS[type(relation)](left, right)
                left = right

        return _connect(links(), is_and=True)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return _connect(map(self.visit, node.values), is_and=isinstance(node.op, ast.And))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test = self.visit(node.test)
        if not isinstance(test, tensor):
            return self.visit(node.body if test else node.orelse)
        ir, condition = emitter(), scalar_condition(test)
        blocks, values = [ir.new_block()[0], ir.new_block()[0]], []
        for block, arm in zip(blocks, (node.body, node.orelse), strict=True):
            with ir.inside(block):
                values.append(self.visit(arm))
        branch = Branch(*blocks)
        result = branch.merge(values[0], values[1], "this expression")
        branch.emit(condition)
        return strengthen(result)

    def visit_Call(self, node: ast.Call) -> Any:
        function, args = self.visit(node.func), self._spread(node.args)
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            kwargs |= {keyword.arg: value} if keyword.arg else {name: unwrap(item) for name, item in value.items()}
        return emitter().call(function, *args, **kwargs)


def _connect(operands: Iterable[Any], is_and: bool) -> Any:
    """`and` or `or`. A compile-time operand that decides stops the evaluation; tensors combine elementwise."""
    tensors, operand = [], None
    for operand in operands:
        if isinstance(operand, tensor):
            tensors.append(operand)
        elif bool(operand) != is_and:
            return operand
    if not tensors:
        return operand
    return functools.reduce(_arithmetic.logical_and if is_and else _arithmetic.logical_or, tensors)

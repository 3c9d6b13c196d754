"""Evaluates the expressions of one call of a kernel. Python's own operators do the work: tensors overload them."""

from __future__ import annotations

import ast
import contextlib
import difflib
import enum
import functools
import inspect
import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..errors import CompilationError
from ..language import _arithmetic, _indexing, _power  # noqa: F401  # These give tensors their operators.
from ..language._compile_time import static_assert, tuple_like, unwrap
from ..language._emitter import emitter
from ..language._literals import is_number, to_tensor
from ..language._tensor import constant_int, describe, tensor
from .branches import Branch, scalar_condition
from .dependencies import UNDEFINED
from .limits import MAX_UNROLLED, Depth, bounded, check_format, check_items, count_items, length_of
from .source import KernelSource, is_immutable
from .values import Unbound, Variables, items_of, strengthen, tensors_in


def _contains(item: Any, items: Any) -> Any:
    if isinstance(items, tensor):
        raise CompilationError(
            f"'in' cannot search {describe(items)}", notes=["help: compare with '==', and reduce with tl.max"]
        )
    if item is None:
        return any(each is None for each in items)
    if not (tensors_in((item, items)) and (is_number(item) or isinstance(item, tensor))):
        return item in items
    return connect([False, *(item == each for each in items_of(items) if each is not None)], is_and=False)


def _not(x: Any) -> Any:
    return _arithmetic.logical_not(x) if isinstance(x, tensor) else not x


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: bounded(operator.add),
    ast.Sub: operator.sub,
    ast.Mult: bounded(operator.mul),
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: bounded(operator.pow),
    ast.LShift: bounded(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: _not,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: _contains,
    ast.NotIn: lambda item, items: _not(_contains(item, items)),
}

# The class of a node: what to call it, and a way out.
_UNSUPPORTED = {
    "ClassDef": ("'class'", "define it outside the kernel"),
    "FunctionDef": ("a nested 'def'", "use a lambda, or a @jit function outside the kernel"),
    "NamedExpr": ("':='", "assign in a statement of its own"),
    "Match": ("'match'", "use 'if' and 'elif'"),
    "Try": ("'try'", "nothing in a kernel can be caught; test first with 'if'"),
    "Starred": ("'*' here", "put it in a tuple or a call"),
    **dict.fromkeys(["Dict", "DictComp"], ("a dictionary", "use a named tuple, or look it up in a constexpr_function")),
    **dict.fromkeys(["Set", "SetComp"], ("a set", "use a tuple")),
    **dict.fromkeys(["Import", "ImportFrom"], ("'import'", "import it outside the kernel")),
    **dict.fromkeys(["Yield", "YieldFrom"], ("'yield'", "return a tuple")),
    "Global": ("'global'", "a kernel reads globals without it, and cannot change them"),
    "Nonlocal": ("'nonlocal'", "a kernel reads outer variables without it, and cannot change them"),
}

Node = ast.expr | ast.stmt


class Unrolling:
    """Counts the iterations and calls that one compile expands, to stop a runaway early."""

    def __init__(self) -> None:
        self._steps = 0
        self._iterations = 1
        self.calls = Depth("calls", 48, "every call is inlined, so a recursion must end under a compile-time 'if'")
        self.loops = Depth("run-time loops", 12, "help: merge some into one loop, and divide its index")
        self.branches = Depth("branches", 1024, "what follows a run-time 'return', 'break' or 'continue' is a branch")

    def step(self) -> None:
        self._steps += 1
        if self._steps > 2 * MAX_UNROLLED:
            raise CompilationError(
                f"the kernel unrolls more than {2 * MAX_UNROLLED} iterations and calls",
                notes=["help: loop with range, which is not unrolled"],
            )

    def check(self, count: int) -> None:
        if (total := self._iterations * count) > MAX_UNROLLED:
            around = ", with the loops around it" if self._iterations > 1 else ""
            raise CompilationError(
                f"this loop would be unrolled {total} times{around}, but the limit is {MAX_UNROLLED}",
                notes=["help: loop with range, which is not unrolled"],
            )

    @contextlib.contextmanager
    def over(self, count: int) -> Iterator[None]:
        """Surrounds a loop that will be unrolled `count` times."""
        self.check(count)
        outer, self._iterations = self._iterations, self._iterations * count
        yield
        self._iterations = outer


@dataclass(eq=False)
class Lambda:
    """A `lambda` in a kernel. It is inlined where it is called, and sees the variables as they are then."""

    node: ast.Lambda
    signature: inspect.Signature
    owner: Evaluator
    comprehended: ChainMap[str, Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return emitter().call(self, *args, **kwargs)

    @property
    def variables(self) -> Variables:
        return self.owner.variables | dict(self.comprehended)


class Evaluator:
    """The variables of one call, and the syntax that it has reached. `visit_X` handles the node class `X`."""

    def __init__(self, kernel: KernelSource, variables: Variables, unrolling: Unrolling) -> None:
        self.kernel = kernel
        self.variables = variables
        self.unrolling = unrolling
        #: Where new ops and errors are placed. An exception leaves it at the fault.
        self.node: Node = kernel.tree
        self.last_called: Any = None
        #: The variables of the comprehensions that are being evaluated, over a last map that stays empty.
        self._comprehended: ChainMap[str, Any] = ChainMap()

    def visit(self, node: Node) -> Any:
        outer, self.node = self.node, node
        kind = type(node).__name__
        handler = getattr(self, f"visit_{kind}", None)
        if handler is None:
            name, advice = _UNSUPPORTED.get(kind, (repr(kind.lower()), "move it to the host"))
            raise CompilationError(f"{name} is not supported in a kernel", notes=[f"help: {advice}"])
        value = handler(node)
        self.node = outer
        return value

    def bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            (self._comprehended if len(self._comprehended.maps) > 1 else self.variables)[target.id] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            self._unpack(target.elts, value)
        elif isinstance(target, ast.Subscript) and isinstance(owner := self.visit(target.value), tuple):
            items, index = list(owner), self.visit(target.slice)
            items[index if isinstance(index, slice) else _position(owner, index)] = value
            self.bind(target.value, tuple_like(owner, items))
        else:
            self.node = target
            raise CompilationError(
                "only a variable, or an item of a tuple in one, can be assigned to",
                notes=["help: tiles and fields cannot change; make a new tile with tl.where, or write with tl.store"],
            )

    def _unpack(self, targets: list[ast.expr], value: Any) -> None:
        star = next((i for i, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        needed = len(targets) - (star is not None)
        if not isinstance(value, tuple) or len(value) < needed:
            raise CompilationError(f"cannot unpack {describe(value)} into {needed} variables")
        if star is not None:
            end = len(value) - (needed - star)
            value = (*value[:star], tuple(value[star:end]), *value[end:])
        # Existing kernels leave items over, as Triton lets them.
        for target, item in zip(targets, value, strict=False):
            self.bind(target.value if isinstance(target, ast.Starred) else target, item)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        if self._comprehended.maps[1:] and node.id in self._comprehended:
            return self._comprehended[node.id]
        if node.id in self.variables:
            value = self.variables[node.id]
            if isinstance(value, Unbound):
                raise CompilationError(f"'{node.id}' has no value here: {value.reason}", notes=[value.advice])
            return value
        value = self.kernel.look_up(node.id)
        if value is UNDEFINED:
            known = [*self.variables, *self.kernel.fn.__globals__]
            raise CompilationError(f"'{node.id}' is not defined", notes=_suggestion(node.id, known))
        if not is_immutable(value):
            raise CompilationError(
                f"a kernel cannot read '{node.id}': a '{type(value).__name__}' could change after the compile",
                notes=["help: pass it as an argument, or wrap it in tl.constexpr(...) if it never changes"],
            )
        return unwrap(value)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        if node.attr == "value" and _is_wrapped(owner, node.value):
            return owner
        if node.attr == "values" and isinstance(owner, tuple) and not hasattr(owner, "values"):
            return tuple(owner)
        # An integer argument that equals 1 is a compile-time value, but its kernel was written for a tensor.
        if is_number(owner) and not hasattr(owner, node.attr):
            owner = to_tensor(owner)
        value = getattr(owner, node.attr, UNDEFINED)
        if value is UNDEFINED:
            named = f"the module {owner.__name__}" if isinstance(owner, ModuleType) else describe(owner)
            notes = _suggestion(node.attr, dir(owner))
            if isinstance(owner, tuple) and hasattr(list, node.attr):
                notes = ["help: a list is a tuple in a kernel; make a longer one with `items += [item]`"]
            raise CompilationError(f"{named} has no attribute '{node.attr}'", notes=notes)
        return unwrap(value)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.visit(node.value), self.visit(node.slice)
        if (
            isinstance(owner, tensor)
            and isinstance(node.slice, (ast.List, ast.ListComp))
            and any(map(is_number, index))
        ):
            index = (index,)
        if isinstance(owner, tuple) and not isinstance(index, slice):
            return owner[_position(owner, index)]
        if not hasattr(owner, "__getitem__"):
            if not is_number(owner):
                raise CompilationError(f"cannot index {describe(owner)}")
            owner = to_tensor(owner)
        return unwrap(owner[index])

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        items = self._spread(node.elts)
        check_items(count_items(items))
        return items

    visit_List = visit_Tuple

    def _spread(self, nodes: Iterable[ast.expr]) -> tuple[Any, ...]:
        items: list[Any] = []
        for node in nodes:
            more = items_of(self.visit(node.value)) if isinstance(node, ast.Starred) else [self.visit(node)]
            check_items(len(items) + length_of(more))
            items += more
        return tuple(items)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> tuple[Any, ...]:
        def expand(clauses: list[ast.comprehension]) -> Iterator[Any]:
            if not clauses:
                yield self.visit(node.elt)
                return
            items = items_of(self.visit(clauses[0].iter))
            with self.unrolling.over(length_of(items)):
                for item in items:
                    self.unrolling.step()
                    self.bind(clauses[0].target, item)
                    if all(self.visit(test) for test in clauses[0].ifs):
                        yield from expand(clauses[1:])

        outer, self._comprehended = self._comprehended, self._comprehended.new_child()
        result = tuple(expand(node.generators))
        self._comprehended = outer
        check_items(count_items(result))
        return result

    visit_GeneratorExp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> Lambda:
        Parameter, given = inspect.Parameter, node.args
        missing = [None] * (len(given.posonlyargs) + len(given.args) - len(given.defaults))
        positional = zip([*given.posonlyargs, *given.args], [*missing, *given.defaults], strict=True)
        named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        rows: list[tuple[ast.arg | None, Any, ast.expr | None]] = [
            *((arg, Parameter.POSITIONAL_OR_KEYWORD, default) for arg, default in positional),
            (given.vararg, Parameter.VAR_POSITIONAL, None),
            *((arg, Parameter.KEYWORD_ONLY, default) for arg, default in named),
            (given.kwarg, Parameter.VAR_KEYWORD, None),
        ]
        parameters = [
            Parameter(arg.arg, kind, default=self.visit(default) if default else Parameter.empty)
            for arg, kind, default in rows
            if arg
        ]
        return Lambda(node, inspect.Signature(parameters), self, self._comprehended)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> str:
        text: str = functools.reduce(OPERATORS[ast.Add], map(self.visit, node.values), "")
        return text

    def visit_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.visit(node.value)
        if node.conversion >= 0:
            value = f"{{!{chr(node.conversion)}}}".format(value)
        specification = self.visit(node.format_spec) if node.format_spec else ""
        check_format(specification)
        return format(value, specification)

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

        return connect(links(), is_and=True)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return connect(map(self.visit, node.values), is_and=isinstance(node.op, ast.And))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test = self.visit(node.test)
        if not isinstance(test, tensor):
            return self.visit(node.body if test else node.orelse)
        self.node = node.test
        condition, branch, values = scalar_condition(test), Branch(), []
        self.node = node
        for block, arm in zip(branch.blocks, (node.body, node.orelse), strict=True):
            with emitter().inside(block):
                values.append(self.visit(arm))
        result = branch.merge(values[0], values[1], "this expression")
        branch.emit(condition)
        return strengthen(result)

    def visit_Call(self, node: ast.Call) -> Any:
        function = self.visit(node.func)
        if function is static_assert and len(node.args) == 2 and not node.keywords:
            self.last_called = function
            return self._static_assert(*node.args)
        args = self._spread(node.args)
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            named = {keyword.arg: value} if keyword.arg else {name: unwrap(item) for name, item in value.items()}
            if repeated := named.keys() & kwargs:
                raise CompilationError(f"the argument '{min(repeated)}' is given twice")
            kwargs |= named
        with (
            self.unrolling.calls.entered() if isinstance(function, (KernelSource, Lambda)) else contextlib.nullcontext()
        ):
            result = emitter().call(function, *args, **kwargs)
        self.last_called = function
        return result

    def _static_assert(self, test: ast.expr, message: ast.expr) -> None:
        """The message is evaluated only on failure, and a fault in it does not hide the failure."""
        if not self.visit(test):
            call = self.node
            try:
                text = self.visit(message)
            except Exception:
                text, self.node = ast.unparse(message), call
            static_assert(False, text)


def _is_wrapped(owner: Any, syntax: ast.expr) -> bool:
    """Whether `.value` takes `owner` out of the `constexpr` that existing kernels suppose it to be in."""
    if isinstance(owner, enum.Enum):
        return isinstance(syntax, ast.Name)
    return not (isinstance(owner, tensor) or hasattr(owner, "value"))


def _position(items: tuple[Any, ...], index: Any) -> int:
    position = constant_int(index, "the index of a tuple")
    if not -len(items) <= position < len(items):
        raise CompilationError(f"index {position} is out of range for {describe(items)}")
    return position


def _suggestion(name: str, known: Iterable[str]) -> list[str]:
    close = difflib.get_close_matches(name, [each for each in known if not each.startswith("_")], 1, 0.7)
    return [f"help: did you mean '{each}'?" for each in close]


def connect(operands: Iterable[Any], is_and: bool) -> Any:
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

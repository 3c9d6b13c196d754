"""What a compile depends on besides its arguments: the functions that it runs, and the outside values they name."""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import gc
import hashlib
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..language._compile_time import constexpr
from ..language._dot import PRECISION_VARIABLE
from .text import nested_code, spell_code

#: What looking up an undefined name gives.
UNDEFINED: Any = object()

#: A name and the attributes that follow it.
DottedPath = tuple[str, ...]
#: A dictionary or a closure cell, a name in it, and the value that it held.
Binding = tuple[dict[str, Any] | types.CellType, str, Any]

_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")})


class Function:
    """A Python function that a compile runs or walks."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn
        self._defined = inspect.unwrap(fn)

    @property
    def cache_key(self) -> str:
        """A hash of the source and of all that it names, as they are now: globals, closure values, other functions."""
        text = fingerprint(self) + os.environ.get(PRECISION_VARIABLE, "")
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

    def watched_bindings(self) -> list[Binding]:
        return watched_bindings(self)

    def look_up(self, name: str) -> Any:
        """The value of `name` outside the function, or `UNDEFINED`."""
        if name not in self._cells:
            return self._defined.__globals__.get(name, vars(builtins).get(name, UNDEFINED))
        try:
            return self._cells[name].cell_contents
        except ValueError:
            return UNDEFINED

    @property
    def _cells(self) -> dict[str, types.CellType]:
        closure = self._defined.__closure__
        return dict(zip(self._defined.__code__.co_freevars, closure, strict=True)) if closure else {}

    def _identity(self) -> Any:
        """All that tells this function from another, but for the outside values."""
        return spell_code(self._defined.__code__), self._defined.__defaults__, self._defined.__kwdefaults__

    @functools.cached_property
    def _outside_paths(self) -> list[DottedPath]:
        """Each `name.attribute...` that the function may read from outside, and each prefix of one."""
        paths: set[DottedPath] = set()
        for code in nested_code(self._defined.__code__):
            path: DottedPath = ()
            for step in dis.get_instructions(code):
                if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in self._cells):
                    path = (step.argval,)
                elif path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    path = (*path, step.argval)
                elif step.opname != "EXTENDED_ARG":
                    path = ()
                paths.add(path)
        return sorted(paths - {()})

    def _follow(self, path: DottedPath) -> Any:
        return functools.reduce(lambda owner, name: getattr(owner, name, UNDEFINED), path[1:], self.look_up(path[0]))

    def _bindings(self) -> Iterator[Binding]:
        for path in self._outside_paths:
            name = path[-1]
            if len(path) == 1:
                holder, value = self._cells.get(name, self._defined.__globals__), self.look_up(name)
            else:
                holder = _namespace(self._follow(path[:-1]), name)
                value = holder.get(name, UNDEFINED)
            if value is not UNDEFINED and (isinstance(holder, types.CellType) or name in holder):
                yield holder, name, value


def _namespace(owner: Any, name: str) -> dict[str, Any]:
    """The dictionary that an assignment to `owner.name` changes, unless Tilewright or Python itself owns it."""
    if isinstance(owner, types.ModuleType):
        return {} if is_ours(owner.__name__) else vars(owner)
    if not isinstance(owner, type) and name in getattr(owner, "__dict__", ()):
        return {} if is_ours(type(owner).__module__) else vars(owner)
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if name in vars(base) and not (is_ours(base.__module__) or base.__module__ == "builtins"):
            # A class shows only a read-only view of its dictionary.
            namespace: dict[str, Any] = gc.get_referents(vars(base))[0]
            return namespace
    return {}


def is_ours(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package == "tilewright" or (package == "triton" and hasattr(sys.modules.get("triton"), "_tilewright"))


def _is_users(value: type | types.FunctionType) -> bool:
    """Whether the code of `value` could be edited between two runs, or is meant for kernels."""
    if is_ours(value.__module__):
        return False
    if getattr(value, "__triton_builtin__", False):
        return True
    module = sys.modules.get(value.__module__)
    file = getattr(module, "__file__", None)
    return not file.startswith(_INSTALLED) if file else value.__module__ not in sys.builtin_module_names


def fingerprint(value: Any) -> str:
    """Text that tells apart compile-time values which compile differently, and is the same in every process."""
    return _Survey().spell(value)


def watched_bindings(value: Any) -> list[Binding]:
    """The outside variables that the functions in `value` read. A kernel is stale once one holds another value."""
    survey = _Survey()
    survey.spell(value)
    found = {(id(binding[0]), binding[1]): binding for each in survey.functions for binding in each._bindings()}
    return list(found.values())


class _Survey:
    """One walk over a value and all that it leads to."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        #: By id, each object that could lead back to itself, with its number.
        self._seen: dict[int, tuple[int, Any]] = {}

    def spell(self, value: Any) -> str:
        if isinstance(value, constexpr):
            return self.spell(value.value)
        if isinstance(value, tuple):
            kind = self.spell(type(value)) if hasattr(value, "_fields") else ""
            return f"{kind}({', '.join(map(self.spell, value))})"
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
            return f"{self.spell(value.__self__)}.{value.__name__}{self.spell(getattr(value, '__func__', ()))}"
        if isinstance(value, (staticmethod, classmethod, property)):
            return self.spell(value.fget if isinstance(value, property) else value.__func__)
        if isinstance(value, functools.partial):
            return f"partial{self.spell((value.func, value.args, value.keywords))}"
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, (type, types.FunctionType)) and not _is_users(value):
            return f"{value.__module__}.{value.__qualname__}{getattr(value, '_fields', '')}"
        kind = type(value).__qualname__
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            return f"{kind} {value.tolist()!r}"
        if isinstance(value, enum.Enum):
            return f"{kind}.{value.name}={self.spell(value.value)}"
        if isinstance(value, (Function, types.FunctionType, type, list, dict)):
            return self._spell_once(value)
        if value is None or isinstance(value, (int, float, str)):
            return f"{kind} {value!r}"
        # The default repr holds an address, which differs from process to process.
        text = repr(value)
        if hasattr(value, "__dict__") and (" at 0x" in text or _is_users(type(value))):
            return ("" if " at 0x" in text else text) + self._spell_once(value)
        return kind if value is UNDEFINED else f"{kind} {text}"

    def _spell_once(self, value: Any) -> str:
        if id(value) in self._seen:
            return f"#{self._seen[id(value)][0]}"
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, (Function, types.FunctionType)):
            function = value if isinstance(value, Function) else Function(value)
            if not isinstance(function._defined, types.FunctionType):
                return self.spell(function._defined)
            self.functions.append(function)
            return self.spell((function._identity(), *map(function._follow, function._outside_paths)))
        if isinstance(value, type):
            members = [(name, item) for name, item in vars(value).items() if _matters(name, item)]
            return f"{value.__module__}.{value.__qualname__}{self.spell((*value.__bases__, *members))}"
        if isinstance(value, list):
            return self.spell(tuple(value))
        if isinstance(value, dict):
            return f"dict{self.spell(tuple(value.items()))}"
        return self.spell((type(value), vars(value)))


def _matters(name: str, member: Any) -> bool:
    """Whether a member of a class is its author's rather than Python's bookkeeping."""
    return not name.startswith("__") or (callable(member) and name != "__new__")

"""A kernel together with the types and constants to compile it for."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from .. import _C, frontend
from ..backends.compiler import GPUTarget, name_of
from ..errors import CompilationError
from ..frontend.source import KernelSource
from ._accesses import Accesses
from .options import Options

__all__ = ["ASTSource"]

Path = tuple[int, ...]


class ASTSource:
    """What `compile` compiles.

    `signature` maps each parameter's name to a type ("*fp32", "i32", "constexpr", "tensordesc<bf16[128,64]>") or a
    tuple of them. `constexprs` gives the constants, and `attrs` facts such as `[["tt.divisibility", 16]]`, or
    `[["tilewright.large", True]]` for an array that spans 2**31 elements or more. A descriptor may have a
    "tilewright.layout", and a "tilewright.im2col" with (lower, upper, step) for each spatial axis. Their keys are
    names, or paths: the parameter's number, then an index for each level of tuple.
    """

    def __init__(
        self,
        fn: KernelSource,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, Any] | None = None,
        attrs: Mapping[Any, Any] | None = None,
    ) -> None:
        if not isinstance(fn, KernelSource):
            raise TypeError(f"ASTSource takes a function made by @jit, not {fn!r}")
        self.fn = fn
        self.name = fn.name
        self.constants = {self._path(key): value for key, value in (constexprs or {}).items()}
        self.attrs = {self._path(key): value for key, value in (attrs or {}).items()}
        for name in signature:
            if name not in fn.arg_names:
                raise TypeError(f"the signature names {name!r}, but '{fn.name}' has no such parameter")

        self._declared = dict(signature)
        self.signature: dict[str, Any] = {}
        for param in fn.params:
            given = signature.get(param.name, "constexpr")
            if given == "constexpr" and (param.num,) not in self.constants:
                if not (param.has_default and (param.is_constexpr or param.name in signature)):
                    wanted = "value in constexprs" if param.is_constexpr or param.name in signature else "type"
                    raise TypeError(f"parameter '{param.name}' of '{fn.name}' has no {wanted}")
                self.constants[param.num,] = param.default
            self.signature[param.name] = "constexpr" if (param.num,) in self.constants else given

        if naming := getattr(fn, "_repr", None):
            named = {fn.arg_names[path[0]]: value for path, value in self.constants.items() if len(path) == 1}
            self.name = str(naming(SimpleNamespace(constants=named, signature=self.signature)))

    def make_ir(
        self, target: GPUTarget, options: Options, codegen_fns: object, module_map: object, context: object
    ) -> Accesses:
        """For PyTorch. It passes samples of all scalars as constants, but a store must count for any value of those."""
        types = {name: self._declared.get(name, "constexpr") for name in self.signature}
        if not all(isinstance(spelling, str) for spelling in types.values()):
            raise TypeError(f"PyTorch cannot be told what '{self.name}' writes, since it takes a tuple")
        constants = {
            path: value for path, value in self.constants.items() if types[self.fn.arg_names[path[0]]] == "constexpr"
        }
        text = frontend.generate(self.fn, types, constants, {}, options, self.name, target)
        found = _C.compile(text, target=name_of(target), last_stage="tile")
        if "error" in found:
            raise CompilationError(*(found["error"][field] for field in ("text", "stack", "notes")))
        arrays = [(name, spelling) for name, spelling in types.items() if spelling.startswith(("*", "tensordesc<"))]
        return Accesses(
            self.fn.name,
            [
                (spelling, number in found["read_arrays"], number in found["written_arrays"])
                for number, (name, spelling) in enumerate(arrays)
                if self.signature[name] != "constexpr"
            ],
        )

    def _path(self, key: Any) -> Path:
        names = self.fn.arg_names
        path = (names.index(key),) if key in names else key if isinstance(key, tuple) else (key,)
        if not path or path[0] not in range(len(names)):
            raise TypeError(f"'{self.name}' has no parameter {key!r}")
        return path

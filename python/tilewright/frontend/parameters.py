"""Turns a kernel's signature into the arguments of its function and the values of its parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import CompilationError
from ..language._compile_time import tuple_like, unwrap
from ..language._descriptors import tensor_descriptor
from ..language._im2col import im2col_descriptor
from ..language._tensor import constant_shape, tensor
from ..language._types import block_type, dtype, int32, int64, parse_type, pointer_type
from .source import KernelParam

IndexPath = tuple[int, ...]
Attributes = Mapping[IndexPath, Sequence[Sequence[Any]]]

_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([\d, ]+)\]>")
#: A descriptor's base and outer strides are multiples of this many bytes.
_DESCRIPTOR_ALIGNMENT = 16


@dataclass
class Argument:
    """One argument of the function. Its value gets a handle once the function's block exists."""

    name: str
    value: tensor
    divisibility: int

    def attributes(self) -> str:
        return f"{{tile.divisibility = {self.divisibility} : i64}}" if self.divisibility > 1 else "{}"


class Parameters:
    """Collects the function's arguments: the leaves of the signature that are not compile-time values, in order."""

    def __init__(self, signature: Mapping[str, Any], constexprs: Mapping[IndexPath, Any], attrs: Attributes) -> None:
        self._signature = signature
        self._constexprs = constexprs
        self._attrs = attrs
        self.arguments: list[Argument] = []

    def declare(self, param: KernelParam) -> Any:
        """The value that the parameter has inside the kernel."""
        path = (param.num,)
        spelled = self._signature.get(param.name, "constexpr")
        if spelled == "constexpr" and path not in self._constexprs and param.has_default:
            return unwrap(param.default)
        return self._declare(param.name, path, spelled)

    def _declare(self, name: str, path: IndexPath, spelled: Any) -> Any:
        if path in self._constexprs:
            return unwrap(self._constexprs[path])
        if isinstance(spelled, (tuple, list)):
            return tuple_like(spelled, [self._declare(name, (*path, i), item) for i, item in enumerate(spelled)])
        if spelled == "constexpr":
            raise CompilationError(f"the parameter '{name}' has neither a type nor a compile-time value")
        if not isinstance(spelled, str):
            raise CompilationError(f"the type of '{name}' must be a string such as '*fp32', not {spelled!r}")
        if match := _DESCRIPTOR.fullmatch(spelled):
            return self._declare_descriptor(name, path, parse_type(match[1]), [int(n) for n in match[2].split(",")])
        return self._add(name, parse_type(spelled), self._divisibility(path))

    def _declare_descriptor(self, name: str, path: IndexPath, element: dtype, block: list[int]) -> tensor_descriptor:
        base = self._add(name, pointer_type(element), _DESCRIPTOR_ALIGNMENT)
        walk = unwrap(self._attribute(path, "tilewright.im2col", None))
        rank = len(walk) + 2 if walk else len(block)
        shape = tuple(self._add(name, int32, self._divisibility((*path, axis))) for axis in range(rank))
        strides = [self._add(name, int64, _DESCRIPTOR_ALIGNMENT // max(element.itemsize, 1)) for _ in shape[1:]]
        padding = self._attribute(path, "tilewright.padding", "zero")
        if padding == "nan" and not element.is_floating():
            raise CompilationError(f"the descriptor '{name}' cannot pad {element!r} with NaN")
        layout = self._attribute(path, "tilewright.layout", None)
        parts = base, shape, (*strides, 1), block_type(element, constant_shape(block)), padding, layout
        return im2col_descriptor(*parts, walk) if walk else tensor_descriptor(*parts)

    def _add(self, name: str, type: dtype, divisibility: int) -> tensor:
        value = tensor(-1, type)
        self.arguments.append(Argument(name, value, 1 if type.is_floating() else divisibility))
        return value

    def _attribute(self, path: IndexPath, name: str, default: Any) -> Any:
        return next((value for key, value in self._attrs.get(path, ()) if key == name), default)

    def _divisibility(self, path: IndexPath) -> int:
        factor = int(self._attribute(path, "tt.divisibility", 1))
        return factor & -factor

"""The struct of an exported kernel's arguments, and the code that checks and packs it."""

from __future__ import annotations

import re
from typing import Any

from ..compiler.source import ASTSource
from ..runtime.arguments import numpy_type
from ._text import identifier, string

#: C has no portable 16-bit float, so those are passed as their bits.
_SCALARS = {"u1": "bool", "i1": "bool", "fp16": "uint16_t", "bf16": "uint16_t", "fp32": "float", "fp64": "double"}
_SCALARS |= {
    f"{sign}{bits}": f"{name}{bits}_t" for sign, name in (("i", "int"), ("u", "uint")) for bits in (8, 16, 32, 64)
}


class Arguments:
    def __init__(self, source: ASTSource) -> None:
        #: The struct's members, and the statements that fill `facts` from `given`.
        self.members: list[str] = []
        self.statements: list[str] = []
        #: The recipe's parameters so far.
        self.count = 0
        self._attrs = source.attrs
        fields = set()
        for number, (name, spelling) in enumerate(source.signature.items()):
            if spelling == "constexpr":
                continue
            if not isinstance(spelling, str):
                raise TypeError(f"'{name}' is a tuple, which an exported kernel cannot take")
            if (field := identifier(name)) in fields:
                raise ValueError(f"two parameters of '{source.name}' would be called '{field}' in C")
            fields.add(field)
            self._name, self._number, self._value = name, number, f"given->{field}"
            kind = self._add(spelling)
            self.members.append(f"{kind} {field};")

    def _add(self, spelling: str) -> str:
        """Gives the member's type."""
        if spelling.startswith("*"):
            self._add_array(spelling, self._fact("tt.divisibility"))
            return "tilewright_array"
        if spelling.startswith("tensordesc<"):
            self._add_descriptor(spelling)
            return "tilewright_descriptor"
        if spelling not in _SCALARS:
            raise TypeError(f"'{self._name}' has type {spelling}, which an exported kernel cannot take")
        if found := re.fullmatch(r"[iu](\d\d+|8)", spelling):
            self._require_multiple(self._value, self._fact("tt.divisibility"), "be a multiple of {}")
            self._pack(f"(int{found[1]}_t){self._value}")
        else:
            self.statements.append(f"memcpy(&facts.slots[{self.count}], &{self._value}, sizeof {self._value});")
            self.count += 1
        return _SCALARS[spelling]

    def _add_array(self, spelling: str, alignment: int) -> None:
        self._require_multiple(f"(uintptr_t){self._value}.data", alignment, "start at a multiple of {} bytes")
        if not self._fact("tilewright.large"):
            limit = numpy_type(spelling).itemsize << 31
            self._require(f"{self._value}.bytes < {limit}u", "have under 2^31 elements, unless it is compiled as large")
        self.statements.append(f"facts.bytes[{self.count}] = {self._value}.bytes;")
        self._pack(f"(intptr_t){self._value}.data")

    def _add_descriptor(self, spelling: str) -> None:
        walk = self._fact("tilewright.im2col")
        rank = len(walk) + 2 if walk else spelling.count(",") + 1
        self._add_array(spelling, 16)
        for axis in range(rank):
            extent = f"{self._value}.shape[{axis}]"
            self._require(f"{extent} >= 0", "have no negative extent")
            self._require_multiple(
                extent, self._fact("tt.divisibility", axis), f"have a multiple of {{}} as shape[{axis}]"
            )
            self._pack(extent)
        for axis in range(rank - 1):
            stride = f"{self._value}.strides[{axis}]"
            self._require_multiple(stride, 16 // numpy_type(spelling).itemsize, "have strides that are multiples of {}")
            self._pack(stride)

    def _fact(self, name: str, *path: int) -> Any:
        return next((fact[1] for fact in self._attrs.get((self._number, *path), ()) if fact[0] == name), 0)

    def _require(self, condition: str, rule: str) -> None:
        self.statements.append(f"if (!({condition})) return {string(f'argument {self._name!r} must {rule}')};")

    def _require_multiple(self, value: str, divisor: int, rule: str) -> None:
        if divisor > 1:
            self._require(f"{value} % {divisor:d} == 0", rule.format(divisor))

    def _pack(self, value: str) -> None:
        self.statements.append(f"facts.slots[{self.count}] = {value};")
        self.count += 1

"""A target as Triton's callers ask about it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..backends.compiler import GPUTarget, binary_name, name_of
from . import rocm, toolkit
from .options import NAMES, Options


class Backend:
    def __init__(self, target: GPUTarget) -> None:
        self._name = name_of(target)
        self.target = target
        self.binary_ext = binary_name(target)

    def hash(self) -> str:
        """Text that changes with the target and with its assembler or linker."""
        find = rocm.find_linker if self.target.backend == "hip" else toolkit.find_ptxas
        return f"{self._name} {find(required=False).identity}"

    def parse_options(self, options: Mapping[str, Any]) -> Options:
        """The options among a launch's keywords."""
        return Options.parse("kernel", {name: value for name, value in options.items() if name in NAMES}, self.target)

    # PyTorch calls these on its way to `ASTSource.make_ir`, which needs nothing of them.
    @staticmethod
    def parse_attr(text: str) -> list[list[Any]]:
        return [["tt.divisibility", 16]] if text == "D" else []

    def load_dialects(self, context: object) -> None:
        return None

    def get_codegen_implementation(self, options: Options) -> dict[str, Any]:
        return {}

    def get_module_map(self) -> dict[str, Any]:
        return {}


def make_backend(target: GPUTarget) -> Backend:
    return Backend(target)

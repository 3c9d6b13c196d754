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


def make_backend(target: GPUTarget) -> Backend:
    return Backend(target)

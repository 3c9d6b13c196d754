"""A target as Triton's callers ask about it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..backends.compiler import GPUTarget, name_of
from . import toolkit
from .options import NAMES, Options


class Backend:
    binary_ext = "cubin"

    def __init__(self, target: GPUTarget) -> None:
        self._name = name_of(target)
        self.target = target

    def hash(self) -> str:
        """Text that changes with the target and with its assembler."""
        return f"{self._name} {toolkit.find_ptxas(required=False).identity}"

    def parse_options(self, options: Mapping[str, Any]) -> Options:
        """The options among a launch's keywords."""
        return Options.parse("kernel", {name: value for name, value in options.items() if name in NAMES})


def make_backend(target: GPUTarget) -> Backend:
    return Backend(target)

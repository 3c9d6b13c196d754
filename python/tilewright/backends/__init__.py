"""What kernels are compiled for."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any


def __getattr__(name: str) -> Any:
    """`backends` holds each vendor's `compiler` and `driver` classes, whose modules import this one."""
    if name != "backends":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from ..compiler.backend import Backend
    from ..runtime.driver import Driver

    return globals().setdefault(
        name, {vendor: SimpleNamespace(compiler=Backend, driver=Driver) for vendor in ("nvidia", "amd")}
    )

"""What kernels are compiled for."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any


def __getattr__(name: str) -> Any:
    """`backends` holds each vendor's `compiler` and `driver` classes, whose modules import this one."""
    if name not in ("backends", "BaseBackend"):
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from ..compiler.backend import Backend
    from ..runtime.driver import Driver

    # PyTorch gives CPU tensors to kernels only if there is a backend of that name.
    vendors = ["nvidia", "amd", *["cpu"] * bool(os.environ.get("TILEWRIGHT_SIMULATE"))]
    backends = {vendor: SimpleNamespace(compiler=Backend, driver=Driver) for vendor in vendors}
    globals().update(backends=backends, BaseBackend=Backend)
    return globals()[name]

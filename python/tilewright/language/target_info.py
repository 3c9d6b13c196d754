"""Which GPU a kernel is being compiled for, as compile-time values. On the host, which GPU is current."""

from __future__ import annotations

from typing import Any

from ._emitter import compile_target

__all__ = [
    "cuda_capability_geq",
    "current_target",
    "is_cuda",
    "is_hip",
    "is_hip_cdna3",
    "is_hip_cdna4",
    "is_hip_gfx1250",
]


def current_target() -> Any:
    """The `GPUTarget` of the compile, or else of the current device. None if that cannot be asked."""
    from ..runtime import driver

    try:
        return compile_target() or driver.active.get_current_target()
    except RuntimeError:
        return None


def is_cuda() -> bool:
    """Whether it is one of NVIDIA's."""
    return getattr(current_target(), "backend", None) == "cuda"


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    """Whether it is one of NVIDIA's, of that compute capability or a later one."""
    return is_cuda() and divmod(current_target().arch, 10) >= (int(major), int(minor))


def is_hip() -> bool:
    """Whether it is one of AMD's."""
    return getattr(current_target(), "backend", None) == "hip"


def is_hip_cdna3() -> bool:
    """Whether it is a gfx942."""
    return getattr(current_target(), "arch", None) == "gfx942"


def is_hip_cdna4() -> bool:
    """Whether it is a gfx950."""
    return getattr(current_target(), "arch", None) == "gfx950"


def is_hip_gfx1250() -> bool:
    """Whether it is a gfx1250."""
    return getattr(current_target(), "arch", None) == "gfx1250"

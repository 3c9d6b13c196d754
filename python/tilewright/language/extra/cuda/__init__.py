"""What only NVIDIA's GPUs have."""

from __future__ import annotations

from typing import Any

from ..._emitter import emitter
from ..._foreign import inline_asm_elementwise
from ..._types import int32, int64
from ...target_info import current_target, is_hip
from . import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "globaltimer", "libdevice", "num_threads", "num_warps", "smid"]


def globaltimer() -> Any:
    """The GPU's clock in nanoseconds, as an int64."""
    return inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", (), int64, is_pure=False, pack=1)


def smid() -> Any:
    """The index of the multiprocessor that runs this program."""
    return inline_asm_elementwise("mov.u32 $0, %smid;", "=r", (), int32, is_pure=True, pack=1)


def num_warps() -> int:
    """The launch's `num_warps`, at compile time."""
    return int(emitter().options.num_warps)


def num_threads() -> int:
    """The threads in `num_warps()` warps."""
    return num_warps() * int(current_target().warp_size)


def _grid_dependency(action: str) -> None:
    # AMD's launches are never dependent, so there is nothing to wait for.
    if not is_hip():
        inline_asm_elementwise(f"griddepcontrol.{action}; mov.u32 $0, 0;", "=r", (), int32, is_pure=False, pack=1)


def gdc_wait() -> None:
    """In a dependent launch, waits until the kernels before this one have finished and their writes are visible."""
    _grid_dependency("wait")


def gdc_launch_dependents() -> None:
    """Lets a dependent launch start once every program has called this or ended."""
    _grid_dependency("launch_dependents")

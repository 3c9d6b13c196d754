"""The target that each device stands for."""

from __future__ import annotations

import functools
import os
import sys

from .. import _C, knobs
from .compiler import GPUTarget, target_named

_DEFAULT_TARGET = "sm_90a"


def target_of(device: int) -> GPUTarget:
    """The target of a GPU, by its ordinal, or of `_C.SIMULATOR`."""
    if device != _C.SIMULATOR:
        properties = _C.device_properties(device)
        if "arch" in properties:
            return GPUTarget("hip", properties["arch"].partition(":")[0], properties["warpSize"])
        return GPUTarget("cuda", properties["capability"])
    try:
        return target_named(os.environ.get("TILEWRIGHT_SIMULATE") or _DEFAULT_TARGET)
    except ValueError as error:
        raise ValueError(f"TILEWRIGHT_SIMULATE: {error}") from None


def announce_simulator() -> None:
    """Tells a user who did not ask for the simulator that it runs their kernels."""
    if not (os.environ.get("TILEWRIGHT_SIMULATE") or knobs.runtime.interpret):
        _announce_once()


@functools.cache
def _announce_once() -> None:
    print(
        f"tilewright: no GPU ({_C.why_no_gpu()}), so kernels run in the simulator, as {_DEFAULT_TARGET}",
        file=sys.stderr,
    )

"""Which device runs kernels, and what it is like."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from .. import _C
from ..backends.compiler import GPUTarget, name_of, target_named

__all__ = ["driver"]

_DEFAULT_TARGET = "sm_90a"

#: The simulator presents itself as an A100, an A10, an L4 or an H100: multiprocessors, and KiB of shared memory.
_SIMULATED = {80: (108, 163), 86: (72, 99), 89: (58, 99), 90: (132, 227)}


def target_of(device: int) -> GPUTarget:
    """The target of a GPU, by its ordinal, or of `_C.SIMULATOR`."""
    if device != _C.SIMULATOR:
        return GPUTarget("cuda", _C.device_properties(device)["capability"])
    try:
        return target_named(os.environ.get("TILEWRIGHT_SIMULATE") or _DEFAULT_TARGET)
    except ValueError as error:
        raise ValueError(f"TILEWRIGHT_SIMULATE: {error}") from None


def announce_simulator() -> None:
    """Tells a user who did not ask for the simulator that it runs their kernels."""
    if not os.environ.get("TILEWRIGHT_SIMULATE"):
        _announce_once()


@functools.cache
def _announce_once() -> None:
    print(
        f"tilewright: no GPU ({_C.why_no_gpu()}), so kernels run in the simulator, as {_DEFAULT_TARGET}",
        file=sys.stderr,
    )


class Driver:
    """The device that a launch from this thread would run on."""

    def __init__(self) -> None:
        self.utils = SimpleNamespace(get_device_properties=self._properties)

    def is_simulated(self) -> bool:
        """Whether kernels run in the simulator."""
        return _C.current_device() == _C.SIMULATOR

    def get_current_device(self) -> int:
        """The ordinal of the GPU, or 0 in the simulator."""
        return max(_C.current_device(), 0)

    def get_current_target(self) -> GPUTarget:
        return target_of(_C.current_device())

    def synchronize(self) -> None:
        """Waits for every kernel launched on the device."""
        if not self.is_simulated():
            _C.synchronize(_C.current_device())

    def elapsed_ms(self, work: Callable[[], object]) -> float:
        """The time that the GPU takes over the kernels that `work` launches, by events on the current stream."""
        if self.is_simulated():
            raise RuntimeError("the simulator does not model time")
        device = _C.current_device()
        events = [_C.record_event()]
        try:
            work()
            events.append(_C.record_event())
            return _C.milliseconds_between(device, *events)
        finally:
            for event in events:
                _C.release_event(device, event)

    def _properties(self, device: int) -> dict[str, Any]:
        if not self.is_simulated():
            return _C.device_properties(device)
        target = self.get_current_target()
        processors, shared_kib = _SIMULATED[int(target.arch)]
        return {
            "name": f"simulator ({name_of(target)})",
            "capability": target.arch,
            "max_shared_mem": shared_kib * 1024,
            "max_num_regs": 65536,
            "multiprocessor_count": processors,
            "warpSize": target.warp_size,
        }


class DriverConfig:
    """Holds `active`, as Triton's does."""

    active = Driver()


driver = DriverConfig()

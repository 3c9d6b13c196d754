"""Which device runs kernels, and what it is like."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _C
from ..backends.compiler import GPUTarget, name_of
from ..backends.devices import target_of
from . import contents
from .array import DeviceArray

__all__ = ["driver"]

#: The simulator presents itself as a usual card of each kind: its compute capability, its multiprocessors, their most
#: threads, and KiB of shared memory.
USUAL_CARDS = {
    "sm_80": (80, 108, 2048, 163),
    "sm_86": (86, 72, 1536, 99),
    "sm_89": (89, 58, 1536, 99),
    "sm_90a": (90, 132, 2048, 227),
    "sm_100a": (100, 148, 2048, 227),
    "sm_103a": (103, 148, 2048, 227),
    "sm_120a": (120, 170, 1536, 99),
    "gfx942": (94, 304, 2048, 64),
    "gfx950": (95, 256, 2048, 160),
    "gfx1250": (125, 256, 2048, 320),
}

#: Writing this much leaves nothing else in any GPU's L2 cache.
_FLUSH_BYTES = 256 << 20


def _torch_on_gpu() -> Any:
    """PyTorch, if it has started its GPUs and so places launches; otherwise None."""
    cuda = sys.modules.get("torch.cuda")
    return sys.modules["torch"] if cuda and cuda.is_initialized() else None


def allocate_bytes(size: int) -> Any:
    """Memory on the current device: from PyTorch if that is at work there, since it holds on to what it has freed."""
    device = _C.current_device()
    if device != _C.SIMULATOR and (torch := _torch_on_gpu()):
        # PyTorch fills words faster than bytes.
        return torch.empty(-(-size // 4), dtype=torch.int32, device=torch.device("cuda", device))
    return DeviceArray._empty((size,), np.dtype(np.uint8), device)


class Driver:
    """The device that a launch from this thread would run on."""

    def __init__(self) -> None:
        self.utils = SimpleNamespace(get_device_properties=self._properties)

    @staticmethod
    def is_active() -> bool:
        """Whether kernels can run, which with the simulator they always can."""
        return True

    def is_simulated(self) -> bool:
        """Whether kernels run in the simulator."""
        return _C.current_device() == _C.SIMULATOR

    def get_current_device(self) -> int:
        """The ordinal of the GPU, or 0 in the simulator."""
        return max(_C.current_device(), 0)

    def get_current_target(self) -> GPUTarget:
        return target_of(_C.current_device())

    def get_current_stream(self, device: int | None = None) -> int:
        """The handle of the stream that launches on `device` go to."""
        if self.is_simulated() or not _torch_on_gpu():
            return 0
        ordinal = self.get_current_device() if device is None else device
        return int(sys.modules["torch._C"]._cuda_getCurrentRawStream(ordinal))

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        """(major, minor)."""
        return divmod(int(self._properties(self.get_current_device() if device is None else device)["capability"]), 10)

    def get_active_torch_device(self) -> Any:
        """Where PyTorch must put the tensors of a launch: the CPU, for the simulator."""
        torch = importlib.import_module("torch")
        return torch.device("cpu") if self.is_simulated() else torch.device("cuda", self.get_current_device())

    def get_device_interface(self) -> Any:
        """`torch.cuda`, or `torch.cpu` for the simulator."""
        return importlib.import_module("torch.cpu" if self.is_simulated() else "torch.cuda")

    def set_current_device(self, device: int) -> None:
        """Chooses the GPU of this thread's launches, through PyTorch."""
        self.get_device_interface().set_device(device)

    def get_benchmarker(self) -> Callable[..., Any]:
        from .timing import do_bench  # That module imports this one.

        return do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        """Memory for `clear_cache`."""
        if self.is_simulated():
            return np.empty(0, np.uint8)
        return allocate_bytes(_FLUSH_BYTES)

    def clear_cache(self, cache: Any) -> None:
        """Pushes everything out of the L2 cache, in its turn on the current stream."""
        contents.zero(cache)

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
        capability, processors, threads, shared_kib = USUAL_CARDS[name_of(target)]
        return {
            "name": f"simulator ({name_of(target)})",
            "capability": capability,
            "max_shared_mem": shared_kib * 1024,
            "max_num_regs": 65536,
            "max_threads_per_sm": threads,
            "multiprocessor_count": processors,
            "warpSize": target.warp_size,
        } | ({"arch": target.arch} if target.backend == "hip" else {})


class DriverConfig:
    """Holds `active`, as Triton's does."""

    active = default = Driver()


driver = DriverConfig()

"""What `@jit` makes under TRITON_INTERPRET: a kernel for the simulator that also takes tensors on a GPU."""

from __future__ import annotations

import copy
import sys
from typing import Any

from .._tracebacks import without_own_frames
from ..tools.tensor_descriptor import TensorDescriptor
from .driver import driver
from .jit import JITFunction
from .wrappers import TensorWrapper

__all__ = ["InterpretedFunction"]


class InterpretedFunction(JITFunction):
    """Copies each GPU tensor to the host for a launch, and back after it."""

    @without_own_frames
    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if warmup or "torch" not in sys.modules or not driver.active.is_simulated():
            return super().run(*args, grid=grid, warmup=warmup, **kwargs)
        copies = _HostCopies(sys.modules["torch"])
        keywords = {name: copies.of(value) for name, value in kwargs.items()}
        kernel = super().run(*map(copies.of, args), grid=grid, warmup=False, **keywords)
        copies.write_back()
        return kernel


class _HostCopies:
    """One copy of each storage, so that arguments which overlap still do."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._storages: dict[int, tuple[Any, Any]] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.of, value))
        if isinstance(value, TensorDescriptor):
            moved = copy.copy(value)
            moved.base = self.of(value.base)
            return moved
        if isinstance(value, TensorWrapper):
            return TensorWrapper(self.of(value.base), value.dtype)
        if not (isinstance(value, self._torch.Tensor) and value.is_cuda):
            return value
        storage = value.untyped_storage()
        if storage.data_ptr() not in self._storages:
            self._storages[storage.data_ptr()] = storage, storage.cpu()
        view = self._torch.empty(0, dtype=value.dtype, device="cpu")
        return view.set_(self._storages[storage.data_ptr()][1], value.storage_offset(), value.size(), value.stride())

    def write_back(self) -> None:
        for storage, on_host in self._storages.values():
            storage.copy_(on_host)

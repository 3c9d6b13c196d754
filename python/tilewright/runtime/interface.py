"""What a kernel and the wrappers round it have in common."""

from __future__ import annotations

from collections.abc import Callable
from types import GenericAlias
from typing import Any

from .. import _C
from .._tracebacks import without_own_frames
from .wrappers import MockTensor

__all__ = ["KernelInterface"]


class KernelInterface:
    """Something that is launched as `kernel[grid](...)`, through its `run(*args, grid, warmup, **kwargs)`."""

    run: Callable[..., Any]

    def __class_getitem__(cls, function_type: Any) -> GenericAlias:
        return GenericAlias(cls, function_type)

    __getitem__ = _C.bind_grid

    @without_own_frames
    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
        """Compiles for these arguments, and launches nothing. A dtype of NumPy or PyTorch may stand for an array."""
        keywords = {name: MockTensor.wrap_dtype(value) for name, value in kwargs.items()}
        return self.run(*map(MockTensor.wrap_dtype, args), grid=grid, warmup=True, **keywords)

    @without_own_frames
    def explain(self, *args: Any, **kwargs: Any) -> Any:
        """Explains the kernel that a launch would run. An autotuner takes its choice, or the first that fits."""
        return KernelInterface.warmup(self, *args, **kwargs).explain()

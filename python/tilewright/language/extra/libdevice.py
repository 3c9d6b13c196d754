"""The target's math library."""

from .cuda import libdevice as _library
from .cuda.libdevice import *  # noqa: F403

__all__: list[str] = []
__all__ += _library.__all__

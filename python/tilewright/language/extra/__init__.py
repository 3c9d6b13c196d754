"""Functions that come from a vendor's library or hardware."""

from . import cuda, libdevice

__all__ = ["cuda", "libdevice"]

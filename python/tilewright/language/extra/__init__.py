"""Functions that come from a vendor's library or hardware."""

from . import cuda, hip, libdevice

__all__ = ["cuda", "hip", "libdevice"]

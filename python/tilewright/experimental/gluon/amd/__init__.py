"""What the host passes to kernels for AMD's GPUs."""

from . import gfx1250

__all__ = ["gfx1250"]

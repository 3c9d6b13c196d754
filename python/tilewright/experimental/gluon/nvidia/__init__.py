"""What the host passes to kernels for NVIDIA's GPUs."""

from . import hopper

__all__ = ["hopper"]

"""What the host passes to kernels for NVIDIA's GPUs."""

from . import blackwell, hopper

__all__ = ["blackwell", "hopper"]

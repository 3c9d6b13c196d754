"""Turns a kernel's Python source into a module of the tile dialect."""

from .source import KernelSource, fingerprint
from .trace import generate

__all__ = ["KernelSource", "fingerprint", "generate"]

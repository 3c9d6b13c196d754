"""Gluon's functions for NVIDIA's GPUs, by the generation that brought them."""

from . import ampere, blackwell, hopper

__all__ = ["ampere", "blackwell", "hopper"]

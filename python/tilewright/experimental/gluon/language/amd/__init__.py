"""Gluon's functions for AMD's GPUs, by the generation that brought them."""

from .....gpu import AMDMFMALayout, AMDWMMALayout
from . import cdna3, cdna4, gfx1250

__all__ = ["AMDMFMALayout", "AMDWMMALayout", "cdna3", "cdna4", "gfx1250"]

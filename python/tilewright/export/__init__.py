"""Writes a kernel as C that needs neither Python nor LLVM. docs/export.md describes the bundle."""

from ._bundle import write_bundle

__all__ = ["write_bundle"]

"""Copies by the threads, and mbarriers."""

from . import async_copy, mbarrier

__all__ = ["async_copy", "mbarrier"]

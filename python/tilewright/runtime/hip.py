"""Tells the launcher where HIP's library may be, and whether to try it before CUDA."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from ..compiler import rocm

_NAMES = ("libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6")


def is_wanted_by_pytorch() -> bool:
    """Whether the program has imported a PyTorch that is built for ROCm."""
    return bool(getattr(sys.modules.get("torch.version"), "hip", None))


def libraries() -> list[bytes]:
    """What to give to `dlopen`, in order of preference."""
    chosen = os.environ.get("TILEWRIGHT_HIP_LIBRARY")
    return [os.fsencode(name) for name in ([chosen] if chosen else _usual_places())]


def _usual_places() -> Iterator[str | Path]:
    # A stream means nothing to a second copy of HIP, so the copy that is loaded, or that PyTorch will load, is first.
    with contextlib.suppress(OSError):
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes())
        yield from re.findall(r" (/.*/libamdhip64[^/\s]*)$", mapped, re.MULTILINE)[:1]
    torch = getattr(PathFinder.find_spec("torch"), "submodule_search_locations", None) or []
    *chosen, system = rocm.roots()
    yield from (Path(root, "lib", name) for root in (*torch, *chosen) for name in _NAMES)
    yield from _NAMES
    yield from (system / "lib" / name for name in _NAMES)

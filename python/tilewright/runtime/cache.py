"""The cache, under Triton's names."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path

from .. import _C
from .._cache.managers import CacheManager, FileCacheManager, base32, get_cache_manager

__all__ = ["CacheManager", "FileCacheManager", "get_cache_manager", "triton_key"]

#: PyTorch calls this to find a key's folder.
_base32 = base32


@functools.cache
def triton_key() -> str:
    """Text that differs between any two builds of Tilewright, for the keys of caches."""
    digest = hashlib.sha256(_C.build_id.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"tilewright-{_C.version}-{digest.hexdigest()}"

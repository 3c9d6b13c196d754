"""Compiled kernels on disk, one file each.

A kernel's file is the line `tilewright-kernel <version> <checksum>`, then JSON. It is written under another name and
renamed, so a reader sees all of it or none. A file that cannot be read, or fails its check, is a miss; one that cannot
be written costs only time. A checksum finds damage but not forgery, so a file that another user could have written is a
miss too.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from .. import knobs
from .._cache.files import DRAFT, best_effort, directory, read_own, write_whole
from .._cache.managers import get_cache_manager

_VERSION = 1
#: The name of a kernel's file in the care of a user's cache manager.
_MANAGED_NAME = "compiled.kernel"
#: The age at which the writer of an unfinished file is taken to have been killed.
_DRAFT_SECONDS = 3600

#: By folder, the bytes written since this process last held it to its limit.
_unswept: dict[Path, int] = {}


def load(key: str) -> dict[str, Any] | None:
    """What `store` kept under `key`, if it is there and whole."""
    try:
        if knobs.cache.manager_class:
            path = get_cache_manager(key).get_file(_MANAGED_NAME)
            data = Path(path).read_bytes() if path else b""
        else:
            data = read_own(directory() / f"{key}.kernel")
    except OSError:
        return None
    header, _, body = data.partition(b"\n")
    if header != _header(key, body):
        return None
    entry: dict[str, Any] = json.loads(body)
    return entry | {"binary": base64.b64decode(entry["binary"])}


def store(key: str, entry: dict[str, Any]) -> None:
    """Keeps `entry`, whose "binary" is bytes and whose other values are JSON's."""
    body = json.dumps(entry | {"binary": base64.b64encode(entry["binary"]).decode()}).encode()
    data = _header(key, body) + b"\n" + body
    with best_effort("compiled kernels"):
        if knobs.cache.manager_class:
            get_cache_manager(key).put(data, _MANAGED_NAME)
        else:
            directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(directory() / f"{key}.kernel", data)
            _make_room(len(data))


def _make_room(added: int) -> None:
    """Deletes the kernels that have gone unused for longest. A process looks at its first write, and now and then."""
    folder, limit = directory(), knobs.cache.max_bytes
    margin = limit // 16
    _unswept[folder] = _unswept.get(folder, margin) + added
    if _unswept[folder] <= margin:
        return
    _unswept[folder] = 0
    kernels = []
    for entry in os.scandir(folder):
        # The folder may hold the user's own files, and other processes are at work in it.
        with contextlib.suppress(OSError):
            if re.fullmatch(r"[0-9a-f]{64}\.kernel", entry.name):
                kernels.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
            elif entry.name.startswith(DRAFT) and entry.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                os.unlink(entry.path)
    total = 0
    for _, size, path in sorted(kernels, reverse=True):
        total += size
        if total > limit - margin:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _header(key: str, body: bytes) -> bytes:
    return f"tilewright-kernel {_VERSION} {hashlib.sha256(key.encode() + body).hexdigest()}".encode()

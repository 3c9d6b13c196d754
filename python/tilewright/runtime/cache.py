"""Compiled kernels on disk, one file each.

A file is the line `tilewright-kernel <version> <checksum>`, then JSON. It is written under another name and renamed,
so a reader sees all of it or none. A file that cannot be read, or fails its check, is a miss; one that cannot be
written costs only time.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

_VERSION = 1


def directory() -> Path:
    """TILEWRIGHT_CACHE_DIR, or else `tilewright` in the user's cache folder."""
    if chosen := os.environ.get("TILEWRIGHT_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tilewright")


def load(key: str) -> dict[str, Any] | None:
    """What `store` kept under `key`, if it is there and whole."""
    try:
        header, _, body = (directory() / f"{key}.kernel").read_bytes().partition(b"\n")
    except OSError:
        return None
    if header != _header(key, body):
        return None
    entry: dict[str, Any] = json.loads(body)
    return entry | {"binary": base64.b64decode(entry["binary"])}


def store(key: str, entry: dict[str, Any]) -> None:
    """Keeps `entry`, whose "binary" is bytes and whose other values are JSON's."""
    body = json.dumps(entry | {"binary": base64.b64encode(entry["binary"]).decode()}).encode()
    folder, draft = directory(), None
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".draft", dir=folder)
        with open(handle, "wb") as file:
            file.write(_header(key, body) + b"\n" + body)
        os.replace(draft, folder / f"{key}.kernel")
    except OSError as error:
        if draft:
            with contextlib.suppress(OSError):
                os.unlink(draft)
        warnings.warn(f"compiled kernels cannot be kept in {folder}: {error.strerror}", RuntimeWarning, stacklevel=1)


def _header(key: str, body: bytes) -> bytes:
    return f"tilewright-kernel {_VERSION} {hashlib.sha256(key.encode() + body).hexdigest()}".encode()

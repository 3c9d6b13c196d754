"""Compiled kernels on disk, one file each, and Triton's cache managers.

A kernel's file is the line `tilewright-kernel <version> <checksum>`, then JSON. It is written under another name and
renamed, so a reader sees all of it or none. A file that cannot be read, or fails its check, is a miss; one that cannot
be written costs only time. A checksum finds damage but not forgery, so a file that another user could have written is a
miss too.
"""

from __future__ import annotations

import abc
import base64
import contextlib
import functools
import hashlib
import json
import os
import re
import stat
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import _C, knobs

__all__ = ["CacheManager", "FileCacheManager", "get_cache_manager", "triton_key"]

_VERSION = 1
#: The name of a kernel's file in the care of a user's cache manager.
_MANAGED_NAME = "compiled.kernel"
#: How the name of an unfinished file starts, and the age at which its writer is taken to have been killed.
_DRAFT, _DRAFT_SECONDS = "tilewright-draft-", 3600

#: By folder, the bytes written since this process last held it to its limit.
_unswept: dict[Path, int] = {}


def directory() -> Path:
    return Path(knobs.cache.dir)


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
            _write_whole(directory() / f"{key}.kernel", data)
            _make_room(len(data))


def read_own(path: Path) -> bytes:
    """A plain file that only this user or root can have written, or else nothing. Marks it as used."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022:
            return b""
        with contextlib.suppress(OSError):
            os.utime(file.fileno())
        return file.read()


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
            elif entry.name.startswith(_DRAFT) and entry.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                os.unlink(entry.path)
    total = 0
    for _, size, path in sorted(kernels, reverse=True):
        total += size
        if total > limit - margin:
            with contextlib.suppress(OSError):
                os.unlink(path)


@contextlib.contextmanager
def best_effort(what: str, place: Path | None = None) -> Iterator[None]:
    """Turns a failure to write to the cache into a warning."""
    try:
        yield
    except OSError as error:
        warnings.warn(
            f"{what} cannot be kept in {place or directory()}: {error.strerror}", RuntimeWarning, stacklevel=1
        )


def _header(key: str, body: bytes) -> bytes:
    return f"tilewright-kernel {_VERSION} {hashlib.sha256(key.encode() + body).hexdigest()}".encode()


def _write_whole(path: Path, data: bytes) -> None:
    handle, draft = tempfile.mkstemp(prefix=_DRAFT, dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


class CacheManager(abc.ABC):
    """Keeps the files that belong to one key. TRITON_CACHE_MANAGER may name a subclass, as "module:Class"."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key

    @abc.abstractmethod
    def get_file(self, filename: str) -> str | None:
        """The path of a file that was put, or None."""

    @abc.abstractmethod
    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        """Keeps bytes, or the text of anything else, and returns the file's path."""

    @abc.abstractmethod
    def get_group(self, filename: str) -> dict[str, str] | None:
        """Those paths of a group that still exist, by name, or None if there is no such group."""

    @abc.abstractmethod
    def put_group(self, filename: str, group: dict[str, str]) -> str:
        """Keeps a set of paths, by name."""


class FileCacheManager(CacheManager):
    """Keeps a key's files in a folder of the cache's."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key
        self.cache_dir = os.path.join(directory(), "dump" if dump else "override" if override else "", key)
        self.lock_path = os.path.join(self.cache_dir, "lock")
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        os.makedirs(self.cache_dir, exist_ok=True)

    def _make_path(self, filename: str) -> str:
        return os.path.join(self.cache_dir, filename)

    def has_file(self, filename: str) -> bool:
        return os.path.exists(self._make_path(filename))

    def get_file(self, filename: str) -> str | None:
        return self._make_path(filename) if self.has_file(filename) else None

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        path = self._make_path(filename)
        _write_whole(Path(path), data if isinstance(data, bytes) else str(data).encode())
        return path

    def get_group(self, filename: str) -> dict[str, str] | None:
        match _read_json(self, f"{filename}.group"):
            case {"version": 1, "paths": dict(paths)}:
                return {name: path for name, path in paths.items() if os.path.exists(path)}
        return None

    def put_group(self, filename: str, group: dict[str, str]) -> str:
        return self.put(json.dumps({"version": 1, "paths": group}), f"{filename}.group", binary=False)


def _read_json(manager: CacheManager, filename: str) -> Any:
    """The value in one of a manager's files, or None if the file is missing or damaged."""
    try:
        path = manager.get_file(filename)
        return json.loads(Path(path).read_bytes()) if path else None
    except (OSError, ValueError):
        return None


def get_cache_manager(key: str) -> CacheManager:
    """The manager of the files of `key`, which is hexadecimal."""
    manager: CacheManager = (knobs.cache.manager_class or FileCacheManager)(_base32(key))
    return manager


def _base32(key: str) -> str:
    """The name of a key's folder. PyTorch calls this to find it."""
    return base64.b32encode(bytes.fromhex(key)).decode().rstrip("=")


@functools.cache
def triton_key() -> str:
    """Text that differs between any two builds of Tilewright, for the keys of caches."""
    digest = hashlib.sha256(_C.build_id.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"tilewright-{_C.version}-{digest.hexdigest()}"

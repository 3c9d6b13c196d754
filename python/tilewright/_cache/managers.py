"""Triton's cache managers."""

from __future__ import annotations

import abc
import base64
import json
import os
from pathlib import Path
from typing import Any

from .. import knobs
from .files import directory, write_whole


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
        write_whole(Path(path), data if isinstance(data, bytes) else str(data).encode())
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
    manager: CacheManager = (knobs.cache.manager_class or FileCacheManager)(base32(key))
    return manager


def base32(key: str) -> str:
    """The name of a key's folder."""
    return base64.b32encode(bytes.fromhex(key)).decode().rstrip("=")

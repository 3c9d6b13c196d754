"""The autotuner's choices on disk, as one line of JSON each.

Files are only appended to, and a later line wins. So processes can share one, a kill loses at most its own line, and
lines of other versions stay as they are.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ... import knobs
from ..._cache import files
from ...compiler.options import UNNAMED_CTAS, UNNAMED_STAGES
from ...frontend import KernelSource, fingerprint
from ..cache import triton_key
from ..config import Config
from ..driver import driver

_VERSION = 1


def describe(config: Config) -> str:
    """JSON that is the same for equal configurations in every process."""
    fields = {
        name: _plain(value)
        for name, value in config.all_kwargs().items()
        if value is not UNNAMED_CTAS and value is not UNNAMED_STAGES
    }
    if config.pre_hook is not None:
        fields["pre_hook"] = getattr(config.pre_hook, "__name__", type(config.pre_hook).__name__)
    return json.dumps(fields, sort_keys=True)


class Record:
    """The choice among `configs` for one kernel and key, on the current kind of GPU."""

    def __init__(self, kernel: KernelSource, key: tuple[Any, ...], configs: Sequence[Config]) -> None:
        self._configs = {describe(config): config for config in reversed(configs)}
        #: Configurations that differ only in hooks of one name cannot be told apart in a file.
        self._is_clear = all(self._configs[describe(config)] == config for config in configs)
        self._heading = {
            "version": _VERSION,
            "kernel": kernel.name,
            "gpu": driver.active.utils.get_device_properties(driver.active.get_current_device())["name"],
            "key": _plain(key),
            "source": _digest(kernel.src),
            "candidates": _digest("".join(sorted(self._configs))),
        }
        self._private = files.directory() / f"{_digest(triton_key() + kernel.cache_key)}.tuning"
        self._shipped = Path(knobs.autotuning.file) if knobs.autotuning.file else None

    def load(self) -> tuple[Config, float] | None:
        """The choice and its time, from the user's file or else from the cache."""
        if not self._is_clear:
            return None
        with contextlib.suppress(OSError):
            if self._shipped and (found := self._find(self._shipped.read_bytes())):
                return found
        with contextlib.suppress(OSError):
            if found := self._find(files.read_own(self._private)):
                if self._shipped:
                    self._append(self._shipped, 0o666, *found)
                return found
        return None

    def store(self, config: Config, ms: float) -> None:
        if not self._is_clear:
            return
        self._append(self._private, 0o600, config, ms)
        if self._shipped:
            self._append(self._shipped, 0o666, config, ms)

    def _find(self, text: bytes) -> tuple[Config, float] | None:
        source = str(self._heading["source"]).encode()
        for line in reversed([line for line in text.splitlines() if source in line]):
            with contextlib.suppress(LookupError, TypeError, ValueError, RecursionError):
                stored = json.loads(line)
                if all(json.dumps(stored[name]) == json.dumps(value) for name, value in self._heading.items()):
                    return self._configs[json.dumps(stored["config"], sort_keys=True)], float(stored["ms"])
        return None

    def _append(self, path: Path, mode: int, config: Config, ms: float) -> None:
        line = json.dumps(self._heading | {"config": json.loads(describe(config)), "ms": float(f"{ms:.4g}")})
        with files.best_effort("tuning results", path):
            if path == self._private:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            links = os.O_NOFOLLOW if path == self._private else 0
            with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | links, mode), "wb") as file:
                size = os.fstat(file.fileno()).st_size
                is_cut = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write(b"\n" * bool(is_cut) + line.encode() + b"\n")


def _plain(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, (int, float, str)) else fingerprint(value)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]

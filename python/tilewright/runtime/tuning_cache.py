"""The autotuner's timings on disk: one JSON file for each kernel, key, set of configurations and kind of GPU."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..frontend import KernelSource, fingerprint
from . import cache
from .config import Config
from .driver import driver

_VERSION = 1
_NAME = "autotune.json"


class TuningRecord:
    """Timings are kept in the order of `configs`, so a file never has to describe a value or a hook."""

    def __init__(self, kernel: KernelSource, key: tuple[Any, ...], configs: Sequence[Config]) -> None:
        self._configs = configs
        gpu = driver.active.utils.get_device_properties(driver.active.get_current_device())["name"]
        self._heading = {"version": _VERSION, "kernel": kernel.name, "gpu": gpu, "key": fingerprint(key)}
        candidates = fingerprint([(config.all_kwargs(), config.pre_hook) for config in configs])
        identity = json.dumps([cache.triton_key(), kernel.cache_key, self._heading, candidates])
        self._key = hashlib.sha256(identity.encode()).hexdigest()

    def load(self) -> dict[Config, Any] | None:
        """The timings, unless they are missing, damaged or of another version."""
        try:
            stored = cache.read_json(cache.get_cache_manager(self._key), _NAME)
            if any(stored[name] != value for name, value in self._heading.items()):
                return None
            rows = [[math.inf if ms is None else float(ms) for ms in row["ms"]] for row in stored["timings"]]
            return dict(zip(self._configs, rows, strict=True))
        except (OSError, LookupError, TypeError, ValueError):
            return None

    def store(self, timings: Mapping[Config, Any]) -> None:
        rows = [{"config": str(config), "ms": _listed(timings[config])} for config in self._configs]
        with cache.best_effort("tuning results"):
            text = json.dumps(self._heading | {"timings": rows}, indent=1)
            cache.get_cache_manager(self._key).put(text, _NAME, binary=False)


def _listed(timing: Any) -> list[float | None]:
    return [float(ms) if math.isfinite(ms) else None for ms in (timing if hasattr(timing, "__len__") else [timing])]

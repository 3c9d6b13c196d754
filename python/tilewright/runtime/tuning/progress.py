"""One line on a terminal that says how far a search has come."""

from __future__ import annotations

import shutil
import sys

_WIDTH = 20


class Progress:
    """Shows nothing unless the standard error is a terminal, and leaves nothing behind."""

    def __init__(self, kernel: str, is_wanted: bool) -> None:
        self._kernel = kernel
        self._is_shown = is_wanted and sys.stderr is not None and sys.stderr.isatty()

    def show(self, stage: str, done: int, total: int) -> None:
        filled = _WIDTH * min(done, total) // total
        self._write(f"tuning {self._kernel}: {stage} [{'#' * filled:{_WIDTH}}] {min(done, total)}/{total}")

    def clear(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        if self._is_shown:
            print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\033[K", end="", file=sys.stderr, flush=True)

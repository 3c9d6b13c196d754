"""The outside files that a compile uses, and that its key must follow."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Tool(NamedTuple):
    """A file or a folder, and text that changes when it does. Both are empty if there is none."""

    path: str = ""
    identity: str = ""


def tool_at(path: Path) -> Tool:
    status = path.stat()
    return Tool(str(path.absolute()), f"{path.resolve()} {status.st_size} {status.st_mtime_ns}")


@functools.cache
def _release_of(program: Tool, label: str) -> int:
    """The major version that `program --version` prints after `label`, or 0."""
    try:
        result = subprocess.run([program.path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(rf"{label} (\d+)\.", result.stdout.decode(errors="replace"))
    return int(found[1]) if found else 0


@dataclasses.dataclass(frozen=True)
class Program:
    """How to find a program that is recent enough."""

    name: str
    #: The environment variable that names it, with no search.
    variable: str
    #: What it is a part of, the first release of that which will do, and the word before the number in `--version`.
    suite: str
    release: int
    label: str
    how_to_install: str
    error: type[Exception]

    def find(self, places: Iterable[Path], required: bool) -> Tool:
        chosen = os.environ.get(self.variable)
        wanted = f"the {self.name} of {self.suite} {self.release} or later"
        refused = []
        for path in [Path(chosen)] if chosen else dict.fromkeys(places):
            if not path.is_file():
                continue
            tool = tool_at(path)
            release = _release_of(tool, self.label)
            if release >= self.release:
                return tool
            refused.append(
                f"{path} is from {self.suite} {release}" if release else f"{path} does not run as {self.name}"
            )
        if chosen:
            cause = refused[0] if refused else f"there is no file {chosen}"
            raise self.error(f"{self.variable} must name {wanted}, but {cause}")
        if required:
            seen = f" ({'; '.join(refused)})" if refused else ""
            raise self.error(
                f"cannot find {wanted}{seen}\nhelp: set {self.variable} to its path, or {self.how_to_install}"
            )
        return Tool()


def read_library(name: str, path: str) -> Tool:
    """A library of the user's, which is known by its contents."""
    try:
        return Tool(os.path.abspath(path), hashlib.sha256(Path(path).read_bytes()).hexdigest())
    except OSError as error:
        raise type(error)(f"cannot read the library '{name}' of extern_libs, at {path}: {error.strerror}") from None

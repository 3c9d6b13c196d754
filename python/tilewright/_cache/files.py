"""Files that are read only if they are the user's own, and written whole or not at all."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from .. import knobs

#: How the name of an unfinished file starts.
DRAFT = "tilewright-draft-"


def directory() -> Path:
    return Path(knobs.cache.dir)


def read_own(path: Path) -> bytes:
    """A plain file that only this user or root can have written, or else nothing. Marks it as used."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022:
            return b""
        with contextlib.suppress(OSError):
            os.utime(file.fileno())
        return file.read()


@contextlib.contextmanager
def best_effort(what: str, place: Path | None = None) -> Iterator[None]:
    """Turns a failure to write to the cache into a warning."""
    try:
        yield
    except OSError as error:
        warnings.warn(
            f"{what} cannot be kept in {place or directory()}: {error.strerror}", RuntimeWarning, stacklevel=1
        )


def write_whole(path: Path, data: bytes) -> None:
    handle, draft = tempfile.mkstemp(prefix=DRAFT, dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise

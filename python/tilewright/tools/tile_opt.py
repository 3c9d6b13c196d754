"""The `tile-opt` command of an installed package."""

import os
import signal
import sys

from .. import _C


def main() -> int:
    # Python's own handler would not run until the tool had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _C.run_tile_opt([b"tile-opt", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())

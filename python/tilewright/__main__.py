"""The `tilewright` command."""

from __future__ import annotations

import argparse
import os
import sys

from . import __version__, compat


def main() -> None:
    parser = argparse.ArgumentParser(prog="tilewright", description="A GPU compiler for tile programs in Python.")
    parser.add_argument("--version", action="version", version=f"tilewright {__version__}")
    run = parser.add_subparsers(dest="command", required=True).add_parser(
        "run",
        usage="tilewright run (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]",
        help="run a Python program in which 'import triton' gives Tilewright",
        description="Runs a Python program. In it and its child processes, 'import triton' gives Tilewright.",
    )
    command, program = sys.argv[1:2], sys.argv[2:]
    # Everything after the program's name is the program's, so only a request for help is parsed.
    parser.parse_args(command + [word for word in program[:1] if word in ("-h", "--help")])
    if not program or (program[0].startswith("-") and (program[0] not in ("-m", "-c") or len(program) < 2)):
        run.error("expected a script, -m and a module, or -c and code")

    # A new interpreter makes the program the real `__main__`, with its own exit status, signals and tracebacks.
    compat._export_path()
    os.execv(sys.executable, [sys.executable, *program])


if __name__ == "__main__":
    main()

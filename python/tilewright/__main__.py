"""The `tilewright` command."""

from __future__ import annotations

import argparse
import os
import sys

from . import __version__, compat
from .errors import TilewrightError


def main() -> None:
    parser = argparse.ArgumentParser(prog="tilewright", description="A GPU compiler for tile programs in Python.")
    parser.add_argument("--version", action="version", version=f"tilewright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        usage="tilewright run (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]",
        help="run a Python program in which 'import triton' gives Tilewright",
        description="Runs a Python program. In it and its child processes, 'import triton' gives Tilewright.",
    )
    explain = commands.add_parser("explain", help="say what became of each line of a kernel, and what may be slow")
    explain.add_argument("-t", "--target", help="such as sm_90a or gfx942; the current device's by default")
    explain.add_argument("--html", metavar="FILE", help="write a page, with the IR, the assembly and pictures")
    export = commands.add_parser("compile", help="write a kernel as C that needs neither Python nor LLVM")
    export.add_argument("-t", "--target", action="append", required=True, help="such as sm_90a or gfx942; may repeat")
    export.add_argument("-o", "--output", default=".", metavar="FOLDER", help="for NAME.h, NAME.c and NAME.json")
    export.add_argument("--name", help="of the files and the C functions; the kernel's by default")
    for each in explain, export:
        each.add_argument("kernel", metavar="FILE.py:KERNEL")
        each.add_argument(
            "values", nargs="*", metavar="NAME=VALUE", help="a parameter's type or constant, or an option"
        )
        each.epilog = f"example: {each.prog} kernels.py:add 'x=*fp32:16' n=i32 BLOCK=1024 num_warps=8 -t sm_90a"
    commands.add_parser("doctor", help="list the GPUs and tools that were found, and how to get the others")

    command, rest = "".join(sys.argv[1:2]), sys.argv[2:]
    try:
        if command in ("explain", "compile"):
            from ._commands import kernels

            getattr(kernels, command)(commands.choices[command].parse_intermixed_args(rest))
        elif command == "run":
            _run(run, rest)
        else:
            parser.parse_args()
            from ._commands import doctor

            sys.exit(doctor.run())
    except TilewrightError as error:
        sys.exit(str(error))
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"tilewright {command}: {error}")


def _run(parser: argparse.ArgumentParser, program: list[str]) -> None:
    # Everything after the program's name is the program's, so only a request for help is parsed.
    parser.parse_args([word for word in program[:1] if word in ("-h", "--help")])
    if not program or (program[0].startswith("-") and (program[0] not in ("-m", "-c") or len(program) < 2)):
        parser.error("expected a script, -m and a module, or -c and code")
    # A new interpreter makes the program the real `__main__`, with its own exit status, signals and tracebacks.
    compat._export_path()
    os.execv(sys.executable, [sys.executable, *program])


if __name__ == "__main__":
    main()

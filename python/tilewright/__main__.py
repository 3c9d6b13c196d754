"""The `tilewright` command."""

from __future__ import annotations

import argparse
import os
import sys

from . import __version__, compat


def _add_compile(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "compile",
        help="write a kernel as C that needs neither Python nor LLVM",
        description="Writes a kernel's binaries and their launcher as NAME.h, NAME.c and NAME.json.",
        epilog="example: tilewright compile kernels.py:add 'x=*fp32:16' n=i32 BLOCK=1024 num_warps=8 -t sm_90a",
    )
    parser.add_argument("kernel", metavar="FILE.py:KERNEL")
    parser.add_argument("values", nargs="*", metavar="NAME=VALUE", help="a parameter's type or constant, or an option")
    parser.add_argument("-t", "--target", action="append", required=True, help="such as sm_90a or gfx942; may repeat")
    parser.add_argument("-o", "--output", default=".", metavar="FOLDER")
    parser.add_argument("--name", help="of the files and the C functions; the kernel's by default")
    return parser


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
    export = _add_compile(commands)
    command, program = sys.argv[1:2], sys.argv[2:]
    if command == ["compile"]:
        from .export import _command

        return _command.run(export.parse_intermixed_args(program))
    # Everything after the program's name is the program's, so only a request for help is parsed.
    parser.parse_args(command + [word for word in program[:1] if word in ("-h", "--help")])
    if not program or (program[0].startswith("-") and (program[0] not in ("-m", "-c") or len(program) < 2)):
        run.error("expected a script, -m and a module, or -c and code")

    # A new interpreter makes the program the real `__main__`, with its own exit status, signals and tracebacks.
    compat._export_path()
    os.execv(sys.executable, [sys.executable, *program])


if __name__ == "__main__":
    main()

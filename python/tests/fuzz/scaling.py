"""Measures how a compile's CPU time and memory grow with a kernel's length. docs/limits.md has the figures."""

import argparse
import multiprocessing
import resource
import runpy
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from mutations import compile_ir

from tilewright.frontend import generate

HEADER = """
import tilewright.language as tl
from tilewright.frontend import KernelSource as jit

@jit
def kernel(p, q, h, n):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    row = tl.arange(0, 512)
    x, y = tl.load(p + row), tl.load(p + at)
"""
#: The usual number of steps, and step `i`.
KERNELS = {
    "elementwise": (100, "x = tl.maximum(x * x, {i}.0) + x"),
    "loads and stores": (30, "tl.store(q + row + {i} * 512, tl.load(p + row + {i} * 512, row < n) + x, row < n)"),
    "reductions": (20, "x = x - tl.max(x + {i}.0)"),
    "dots": (8, "y = tl.dot(y.to(tl.float16), tl.load(h + at + {i} * 4096))"),
    "loops": (10, "for j in range(n): x += tl.load(p + row + j * 512 + {i} * 16)"),
    "pipelined loops": (
        3,
        "for j in range(n): y += tl.dot(tl.load(h + at + j * 4096), tl.load(h + at + {i} * j * 64))",
    ),
    "updates in place": (30, "tl.store(p + row + {i} * 512, tl.load(p + row + {i} * 512) + x)"),
    "index arithmetic": (30, "row = (row ^ {i}) + n"),
    "early returns": (5, "x = x * x\n    if n == {i}: return"),
    "branches": (20, "if n > {i}: x = x * x + tl.load(q + row)"),
}


def to_ir(name, steps):
    lines = [KERNELS[name][1].format(i=i) for i in range(steps)] + ["tl.store(q + row, x)", "tl.store(q + at, y)"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.py"
        path.write_text(HEADER + "".join(f"    {line}\n" for line in lines))
        kernel = runpy.run_path(str(path))["kernel"]
    signature = {"p": "*fp32", "q": "*fp32", "h": "*fp16", "n": "i32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    return generate(kernel, signature, {}, aligned, SimpleNamespace(debug=False))


def measure(name, steps):
    """The CPU seconds from Python to PTX, and the process's peak memory in MiB."""
    start = time.process_time()
    result = compile_ir(to_ir(name, steps))
    assert "error" not in result, result["error"]
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="lengths, as multiples of the usual one")
    parser.add_argument("--only", choices=KERNELS)
    args = parser.parse_args()
    for name in [args.only] if args.only else KERNELS:
        cells = []
        for steps in (KERNELS[name][0] * times for times in args.times):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fresh:
                seconds, memory = fresh.submit(measure, name, steps).result()
            cells.append(f"{steps}: {seconds:.2f} s, {memory} MiB")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

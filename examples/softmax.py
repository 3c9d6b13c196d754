"""Softmax with a whole row in one tile, whatever its width.

The kernel names no warps and no cluster. The compiler spreads a long row over several CTAs, and moves rows that start
at odd addresses in vectors all the same.
"""

import sys

import numpy as np
from harness import numpy_softmax, randn, report

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver


@tw.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + c
    row = tl.load(x + at, c < cols, other=float("-inf")).to(tl.float32)
    e = tl.exp(row - tl.max(row))
    tl.store(out + at, e / tl.sum(e), c < cols)


def run(rows, cols):
    x = randn(rows, cols)
    arrays = [tw.to_device(x), tw.to_device(np.zeros_like(x))]

    def launch():
        softmax[(rows,)](*arrays, cols, tw.next_power_of_2(cols))

    return report(
        f"softmax {rows}x{cols}", launch, arrays[1], numpy_softmax(x.astype(np.float32)), 2 * x.nbytes, "TB/s"
    )


if __name__ == "__main__":
    elements = 1 << (17 if driver.active.is_simulated() else 26)
    sys.exit(not all([run(elements // cols, cols) for cols in (4096, 50257, 131072)]))

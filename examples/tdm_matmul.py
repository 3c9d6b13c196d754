"""A matmul for gfx1250 in the explicit layer, with one wave on each SIMD.

No other wave hides a wait there, so the loop overlaps its own work. A tile of K is four steps, and each step's operands
are read (R) while the step before is multiplied (M):

    R1 M0  R2 M1  R3 M2  wait for tile t + 1, request tile t + BUFFERS  R0 of tile t + 1  M3

The request refills the slot that R3 has just read, behind the barrier that the wait needs anyway. So each tile has
BUFFERS - 1 whole iterations in which to land. A request past the end of K is switched off but still counted, which
keeps the wait's count the same to the last iteration.
"""

import sys

import numpy as np
from harness import randn, report

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver

STEP = tl.constexpr(32)
DEPTH = tl.constexpr(4 * 32)
#: Two waves along each axis.
SUMS = tl.constexpr(gpu.AMDWMMALayout(3, True, [[0, 1], [1, 0]], instr_shape=[16, 16, 32]))


@tw.jit
def padded(desc, gap: tl.constexpr, slots: tl.constexpr = None):
    """Buffers for a descriptor's blocks. The gap after each row keeps a wave's accesses in different banks."""
    shape: tl.constexpr = desc.block_shape
    return gpu.buffer(
        desc.dtype, shape, gpu.PaddedSharedLayout.with_identity_for([[shape[1], gap]], shape, [1, 0]), slots
    )


@tw.jit
def request(tile, a, b, lhs, rhs, row, column, TRANSPOSED: tl.constexpr):
    slot, k = tile % lhs.shape[0], tile * DEPTH
    gpu.tdm_load(a, [row, k], lhs[slot], pred=k < a.shape[1])
    gpu.tdm_load(b, [column, k] if TRANSPOSED else [k, column], rhs[slot], pred=k < a.shape[1])


@tw.jit
def read(tile, step: tl.constexpr, lhs, rhs, TRANSPOSED: tl.constexpr):
    slot = tile % lhs.shape[0]
    right = rhs[slot].T if TRANSPOSED else rhs[slot]
    return lhs[slot].slice(step * STEP, STEP, 1).load(), right.slice(step * STEP, STEP, 0).load()


@tw.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BUFFERS: tl.constexpr, TRANSPOSED: tl.constexpr):
    tl.static_assert(BUFFERS >= 2)
    a = gpu.tdm_descriptor(a, [M, K], [K, 1], [BM, DEPTH])
    if TRANSPOSED:
        b = gpu.tdm_descriptor(b, [N, K], [K, 1], [BN, DEPTH])
    else:
        b = gpu.tdm_descriptor(b, [K, N], [N, 1], [DEPTH, BN])
    c = gpu.tdm_descriptor(c, [M, N], [N, 1], [BM, BN])
    lhs, rhs = padded(a, 8, BUFFERS), padded(b, 8 if TRANSPOSED else 16, BUFFERS)
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    # Each tile is two loads.
    pending: tl.constexpr = 2 * (BUFFERS - 2)

    for first in tl.static_range(BUFFERS - 1):
        request(first, a, b, lhs, rhs, row, column, TRANSPOSED)
    gpu.wait_tdm(pending)
    request(BUFFERS - 1, a, b, lhs, rhs, row, column, TRANSPOSED)
    x, y = read(0, 0, lhs, rhs, TRANSPOSED)

    acc = gpu.with_layout(tl.zeros((BM, BN), tl.float32), SUMS)
    for tile in range(tl.cdiv(K, DEPTH)):
        for step in tl.static_range(1, 4):
            ahead = read(tile, step, lhs, rhs, TRANSPOSED)
            acc = tl.dot(x, y, acc)
            x, y = ahead
        gpu.wait_tdm(pending)
        request(tile + BUFFERS, a, b, lhs, rhs, row, column, TRANSPOSED)
        # After the last tile, this reads a slot that nothing has filled, and nothing uses the values.
        ahead = read(tile + 1, 0, lhs, rhs, TRANSPOSED)
        acc = tl.dot(x, y, acc)
        x, y = ahead

    out = padded(c, 8)
    out.store(acc)
    gpu.tdm_store(c, [row, column], out)
    gpu.wait_tdm(0)


def launcher(a, b, c, transposed=False, buffers=2, block=(256, 256)):
    """A function that computes c = a @ b, or with `transposed` a @ b.T, for contiguous arrays.

    Blocks of 256 x 256 leave room for two buffers, and blocks of 128 x 128 for four.
    """
    (M, N), K = c.shape, a.shape[1]
    grid = tw.cdiv(M, block[0]), tw.cdiv(N, block[1])
    return lambda: matmul[grid](a, b, c, M, N, K, *block, buffers, transposed, num_warps=4, waves_per_eu=1)


def run(M, N, K, transposed, buffers, block):
    a, b = randn(M, K), randn(K, N)
    c = tw.to_device(np.zeros((M, N), a.dtype))
    launch = launcher(tw.to_device(a), tw.to_device(b.T.copy() if transposed else b), c, transposed, buffers, block)
    name = f"{'a @ b.T' if transposed else 'a @ b'} {M}x{N}x{K}"
    return report(name, launch, c, a.astype(np.float32) @ b.astype(np.float32), 2 * M * N * K, "TFLOP/s")


if __name__ == "__main__":
    shape = (300, 200, 424) if driver.active.is_simulated() else (8192,) * 3
    sys.exit(not all([run(*shape, False, 2, (256, 256)), run(*shape, True, 4, (128, 128))]))

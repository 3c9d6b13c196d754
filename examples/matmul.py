"""A persistent matmul in the explicit layer: one warp loads, and two warpgroups multiply.

A program is a pair of CTAs, which share out the rows of a tile and load its columns once for both. The loader runs
ahead into the next tile while the result of this one is on its way out. docs/explicit-guide.md builds it step by step.
"""

import sys

import numpy as np
from harness import multiprocessors, randn, report

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver
from tilewright.tools.tensor_descriptor import TensorDescriptor


@tw.jit
def corner(tile, c, BM: tl.constexpr, BN: tl.constexpr):
    """Tiles go down bands of 2048 rows, so that those in flight share their operands in L2."""
    down, across = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    band: tl.constexpr = 2048 // BM
    first = tile // (band * across) * band
    height, within = tl.minimum(down - first, band), tile % (band * across)
    return (first + within % height) * BM, within // height * BN


@tw.jit
def tile_count(c, BM: tl.constexpr, BN: tl.constexpr):
    return tl.cdiv(c.shape[0], BM) * tl.cdiv(c.shape[1], BN)


@tw.jit
def advance(slot, phase, ring):
    wraps = slot == ring.shape[0] - 1
    return tl.where(wraps, 0, slot + 1), phase ^ wraps.to(tl.int32)


@tw.jit
def load_tiles(a, b, c, lhs, rhs, full, empty):
    BM: tl.constexpr = lhs.shape[1]
    BK: tl.constexpr = lhs.shape[2]
    BN: tl.constexpr = rhs.shape[2]
    slot, phase = 0, 1
    for tile in range(tl.program_id(0), tile_count(c, BM, BN), tl.num_programs(0)):
        row, column = corner(tile, c, BM, BN)
        for k in range(0, a.shape[1], BK):
            gpu.wait(empty[slot], phase)
            gpu.expect(full[slot], lhs.nbytes + rhs.nbytes)
            gpu.tma_load(a, [row, k], full[slot], lhs[slot])
            gpu.tma_load(b, [k, column], full[slot], rhs[slot], multicast=True)
            slot, phase = advance(slot, phase, full)


@tw.jit
def multiply_tiles(c, steps, lhs, rhs, out, full, empty, TRANSPOSED: tl.constexpr = False):
    BM: tl.constexpr = out.shape[0]
    BN: tl.constexpr = 2 * out.shape[1]
    slot, phase = 0, 0
    acc = tl.zeros((BM, BN), tl.float32)
    for tile in range(tl.program_id(0), tile_count(c, BM, BN), tl.num_programs(0)):
        last = slot
        for step in range(steps):
            gpu.wait(full[slot], phase)
            acc = gpu.mma(lhs[slot], rhs[slot].T if TRANSPOSED else rhs[slot], acc, accumulate=step > 0)
            acc = gpu.wait_mmas(1, acc)
            gpu.arrive(empty[last], pred=step > 0, each_warp=True, each_cta=True)
            last = slot
            slot, phase = advance(slot, phase, full)
        row, column = corner(tile, c, BM, BN)
        acc = gpu.wait_mmas(0, acc)
        gpu.arrive(empty[last], each_warp=True, each_cta=True)
        # Storing by halves leaves room for one more stage.
        halves = acc.to(c.dtype).reshape(BM, 2, BN // 2).permute(0, 2, 1).split()
        for half in tl.static_range(2):
            gpu.wait_stores(0)
            out.store(halves[half])
            gpu.fence()
            gpu.tma_store(c, [row, column + half * (BN // 2)], out)
    gpu.wait_stores(0)


@tw.jit
def matmul(a, b, c, STAGES: tl.constexpr):
    by_rows: tl.constexpr = (0,) if gpu.num_ctas() == 2 else ()
    lhs = gpu.buffer(a.dtype, a.block_shape, slots=STAGES, split=by_rows)
    rhs = gpu.buffer(b.dtype, b.block_shape, slots=STAGES)
    out = gpu.buffer(c.dtype, c.block_shape, split=by_rows)
    full = gpu.mbarrier(1, STAGES)
    empty = gpu.mbarrier(gpu.num_warps() * gpu.num_ctas(), STAGES)
    steps = tl.cdiv(a.shape[1], a.block_shape[1])
    gpu.roles(
        [(multiply_tiles, (c, steps, lhs, rhs, out, full, empty)), (load_tiles, (a, b, c, lhs, rhs, full, empty))],
        warps=[1],
        registers=[40],
    )


def launcher(a, b, c, ctas=2, columns=256, stages=4):
    """A function that computes c = a @ b."""
    rows, depth = 128 * ctas, 64
    blocks = [rows, depth], [depth, columns], [rows, columns // 2]
    descriptors = [TensorDescriptor.from_tensor(x, block) for x, block in zip((a, b, c), blocks, strict=True)]
    programs = min(tw.cdiv(c.shape[0], rows) * tw.cdiv(c.shape[1], columns), multiprocessors() // ctas)
    return lambda: matmul[(programs,)](*descriptors, stages, num_warps=8, num_ctas=ctas)


def run(M, N, K):
    a, b = randn(M, K), randn(K, N)
    c = tw.to_device(np.zeros((M, N), a.dtype))
    launch = launcher(tw.to_device(a), tw.to_device(b), c)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    return report(f"matmul {M}x{N}x{K}", launch, c, expected, 2 * M * N * K, "TFLOP/s")


if __name__ == "__main__":
    shapes = [(600, 328, 328)] if driver.active.is_simulated() else [(4096,) * 3, (8192,) * 3, (5000, 3000, 4104)]
    sys.exit(not all([run(*shape) for shape in shapes]))

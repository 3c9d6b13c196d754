"""A block-scaled matmul for Blackwell in the explicit layer: one kernel for mxfp8, mxfp4, nvfp4 and fp8 x fp4.

One warp loads, one starts the products, and four store the results. With BM = 256 a program is a pair of CTAs. Each has
128 rows of A and of the result, and loads half of B; both need all of B's scales, so those are multicast.

It needs sm_100a or sm_103a. Without such a GPU, run it with TILEWRIGHT_SIMULATE=sm_100a.
"""

import itertools
import sys

import numpy as np
from harness import multiprocessors, report, rng
from ml_dtypes import bfloat16

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver
from tilewright.tools import mxfp

#: The formats of A and of B.
KINDS = {"mxfp8": ("mxfp8",) * 2, "mxfp4": ("mxfp4",) * 2, "nvfp4": ("nvfp4",) * 2, "mixed": ("mxfp8", "mxfp4")}


@tw.jit
def snake(tile, down, across, BAND_AXIS: tl.constexpr, BAND: tl.constexpr):
    """Tiles fill bands of BAND along one axis. Each band runs the other way, so it starts on what is still in L2."""
    breadth, length = (down, across) if BAND_AXIS == 0 else (across, down)
    band = tile // (BAND * length)
    width, within = tl.minimum(breadth - band * BAND, BAND), tile % (BAND * length)
    side = band * BAND + within % width
    along = tl.where(band % 2 == 0, within // width, length - 1 - within // width)
    return (side, along) if BAND_AXIS == 0 else (along, side)


@tw.jit
def advance(slot, phase, ring):
    wraps = slot == ring.shape[0] - 1
    return tl.where(wraps, 0, slot + 1), phase ^ wraps.to(tl.int32)


@tw.jit
def load(arrays, rings, full, empty, steps, down, across, BAND_AXIS: tl.constexpr, BAND: tl.constexpr):
    a, b, a_scales, b_scales = arrays
    lhs, rhs, lhs_scales, rhs_scales = rings
    slot, phase = 0, 1
    for tile in range(tl.program_id(0), down * across, tl.num_programs(0)):
        row, column = snake(tile, down, across, BAND_AXIS, BAND)
        for step in range(steps):
            gpu.wait(empty[slot], phase)
            bar, chunk = full[slot], step * lhs_scales.shape[3]
            gpu.expect(bar, lhs.nbytes + rhs.nbytes + lhs_scales.nbytes + rhs_scales.nbytes)
            gpu.tma_load(a, [row * lhs.shape[1], step * lhs.shape[2]], bar, lhs[slot])
            gpu.tma_load(b, [column * rhs.shape[1], step * rhs.shape[2]], bar, rhs[slot])
            gpu.tma_load(a_scales, [0, row * lhs_scales.shape[2], chunk, 0, 0], bar, lhs_scales[slot])
            gpu.tma_load(
                b_scales, [0, column * rhs_scales.shape[2], chunk, 0, 0], bar, rhs_scales[slot], multicast=True
            )
            slot, phase = advance(slot, phase, full)


@tw.jit
def unswizzled(chunks):
    """The view [rows, scales] of packed scales. No byte moves."""
    down: tl.constexpr = chunks.shape[1]
    across: tl.constexpr = chunks.shape[2]
    return chunks.reshape(down, across, 32, 4, 4).permute(0, 3, 2, 1, 4).reshape(128 * down, 4 * across)


@tw.jit
def multiply(rings, scales, full, empty, sums, ready, drained, steps, tiles):
    lhs, rhs, lhs_scales, rhs_scales = rings
    slot, phase, sum_slot, sum_phase = 0, 0, 0, 1
    for _ in range(tl.program_id(0), tiles, tl.num_programs(0)):
        gpu.wait(drained[sum_slot], sum_phase)
        for step in range(steps):
            gpu.wait(full[slot], phase)
            gpu.tensor_copy(unswizzled(lhs_scales[slot]), scales[0])
            gpu.tensor_copy(unswizzled(rhs_scales[slot]), scales[1])
            gpu.tensor_mma(lhs[slot], rhs[slot].T, sums[sum_slot], scales, accumulate=step > 0)
            gpu.commit(empty[slot])
            slot, phase = advance(slot, phase, full)
        gpu.commit(ready[sum_slot])
        sum_slot, sum_phase = advance(sum_slot, sum_phase, sums)


@tw.jit
def store(c, out, sums, ready, drained, down, across, BAND_AXIS: tl.constexpr, BAND: tl.constexpr):
    width: tl.constexpr = out.shape[1]
    slot, phase = 0, 0
    for tile in range(tl.program_id(0), down * across, tl.num_programs(0)):
        row, column = snake(tile, down, across, BAND_AXIS, BAND)
        gpu.wait(ready[slot], phase)
        for first in tl.static_range(0, sums.shape[2], width):
            part = sums[slot].slice(first, width).load()
            if first + width == sums.shape[2]:
                gpu.arrive(drained[slot], each_warp=True)
            gpu.wait_stores(0)
            out.store(part)
            gpu.fence()
            gpu.tma_store(c, [row * out.shape[0], column * sums.shape[2] + first], out)
        slot, phase = advance(slot, phase, sums)
    gpu.wait_stores(0)


@tw.jit
def operand(data, scales, rows, K, ROWS: tl.constexpr, BK: tl.constexpr, STAGES: tl.constexpr, PADDED: tl.constexpr):
    """The descriptors of an operand [rows, K] and of its packed scales, and the operand's ring."""
    per_byte: tl.constexpr = 2 if data.dtype.element_ty == tl.uint8 else 1
    per_chunk: tl.constexpr = 4 * (32 if scales.dtype.element_ty == tl.uint8 else 16)
    block: tl.constexpr = (ROWS, BK // per_byte)
    down, across = tl.cdiv(rows, 128), tl.cdiv(K, per_chunk)
    values = tl.make_tensor_descriptor(data, [rows, K // per_byte], [K // per_byte, 1], block)
    chunks = tl.make_tensor_descriptor(
        scales, [1, down, across, 2, 256], [512, 512 * across, 512, 256, 1], [1, ROWS // 128, BK // per_chunk, 2, 256]
    )
    halves: tl.constexpr = ((1, 0),) if gpu.num_ctas() == 2 else ()
    layout: tl.constexpr = gpu.NVMMASharedLayout.get_default_for(block, values.dtype, False, PADDED, halves)
    return values, chunks, gpu.buffer(values.dtype, block, layout, STAGES)


@tw.jit
def block_scaled_matmul(
    a, b, a_scales, b_scales, c, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, STAGES: tl.constexpr, SUMS: tl.constexpr,
    EPILOGUE: tl.constexpr, BAND_AXIS: tl.constexpr, BAND: tl.constexpr,
):  # fmt: skip
    """c[M, N] = a[M, K] @ b[N, K].T. A uint8 operand holds e2m1 values, and `swizzle_scales` packed the scales."""
    pair: tl.constexpr = gpu.num_ctas() == 2
    tl.static_assert(128 * gpu.num_ctas() == BM, "each CTA has 128 rows")
    a_is_fp4: tl.constexpr = a.dtype.element_ty == tl.uint8
    b_is_fp4: tl.constexpr = b.dtype.element_ty == tl.uint8
    a_values, a_chunks, lhs = operand(a, a_scales, M, K, BM, BK, STAGES, a_is_fp4 and not b_is_fp4)
    b_values, b_chunks, rhs = operand(b, b_scales, N, K, BN, BK, STAGES, b_is_fp4 and not a_is_fp4)
    by_rows: tl.constexpr = (0,) if pair else ()
    unswizzled_bytes: tl.constexpr = gpu.NVMMASharedLayout(0, 8, 5)
    lhs_scales = gpu.buffer(a_chunks.dtype, a_chunks.block_shape, unswizzled_bytes, STAGES, (1,) if pair else ())
    rhs_scales = gpu.buffer(b_chunks.dtype, b_chunks.block_shape, unswizzled_bytes, STAGES)
    count: tl.constexpr = 4 * a_chunks.block_shape[2]
    scales = gpu.scale_buffer(a_chunks.dtype, (BM, count), split=by_rows), gpu.scale_buffer(b_chunks.dtype, (BN, count))
    sums = gpu.tensor_buffer(tl.float32, (BM, BN), SUMS, by_rows, pair)
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, EPILOGUE])
    out = gpu.buffer(result.dtype, result.block_shape, split=by_rows)

    # The even CTA starts the products, so it is the one to hear that operands have come and that a sum is free.
    full, empty = gpu.mbarrier(1, STAGES, pair), gpu.mbarrier(1, STAGES)
    ready, drained = gpu.mbarrier(1, SUMS), gpu.mbarrier(gpu.num_warps(), SUMS, pair)
    arrays, rings = (a_values, b_values, a_chunks, b_chunks), (lhs, rhs, lhs_scales, rhs_scales)
    down, across, steps = tl.cdiv(M, BM), tl.cdiv(N, BN), tl.cdiv(K, BK)
    gpu.roles(
        [
            (store, (result, out, sums, ready, drained, down, across, BAND_AXIS, BAND)),
            (multiply, (rings, scales, full, empty, sums, ready, drained, steps, down * across)),
            (load, (arrays, rings, full, empty, steps, down, across, BAND_AXIS, BAND)),
        ],
        warps=[1, 1],
    )


def config(ctas=2, BN=256, BK=128, STAGES=4, EPILOGUE=64, BAND_AXIS=0, BAND=8):
    """Two sums of 256 columns would leave no tensor memory for the scales."""
    sizes = dict(BM=128 * ctas, BN=BN, BK=BK, STAGES=STAGES, SUMS=2 if BN < 256 else 1, EPILOGUE=EPILOGUE)
    return tw.Config(sizes | dict(BAND_AXIS=BAND_AXIS, BAND=BAND), num_warps=4, num_ctas=ctas)


#: The tuner skips those that do not fit in shared memory.
CHOICES = itertools.product((2, 1), (256, 128), (128, 256), (4, 6), (64, 128), (0, 1), (8, 16))
tuned = tw.autotune([config(*choice) for choice in CHOICES], key=["M", "N", "K"])(block_scaled_matmul)


def launcher(a, b, a_scales, b_scales, c, K, chosen=None):
    """A function that computes c, with the `chosen` configuration or the best.

    K is a multiple of 32, or of 128 if only one operand is fp4, and c's rows are multiples of 16 bytes.
    """
    M, N = c.shape

    def grid(meta):
        return (min(tw.cdiv(M, meta["BM"]) * tw.cdiv(N, meta["BN"]), multiprocessors() * 128 // meta["BM"]),)

    kernel, options = (tuned, {}) if chosen is None else (block_scaled_matmul, chosen.all_kwargs())
    return lambda: kernel[grid](a, b, a_scales, b_scales, c, M, N, K, **options)


def quantized(rows, K, format):
    """The data and the packed scales on the device, and the values that they stand for."""
    values = rng.standard_normal((rows, K), np.float32) * rng.uniform(0.25, 4, (rows, K // 16)).repeat(16, 1)
    data, scales = mxfp.quantize(values, format)
    return tw.to_device(data), tw.to_device(mxfp.swizzle_scales(scales)), mxfp.dequantize(data, scales, format)


def run(kind, M, N, K, chosen=None):
    (a, a_scales, left), (b, b_scales, right) = quantized(M, K, KINDS[kind][0]), quantized(N, K, KINDS[kind][1])
    c = tw.to_device(np.zeros((M, N), bfloat16))
    launch = launcher(a, b, a_scales, b_scales, c, K, chosen)
    return report(f"{kind} {M}x{N}x{K}", launch, c, left @ right.T, 2 * M * N * K, "TFLOP/s")


if __name__ == "__main__":
    shape = (600, 328, 384) if driver.active.is_simulated() else (8192,) * 3
    sys.exit(not all([run(kind, *shape) for kind in KINDS]))

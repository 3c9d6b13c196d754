"""Attention backward in the explicit layer.

A program owns 128 keys and values, keeps their gradients in registers, and walks over the queries. It works on
transposed scores, so that the weights and their gradients are left operands and stay in registers. Its share of the
queries' gradient goes through shared memory to a warp that has the copy engine add it to a float32 array.
"""

import math
import sys

import attention
import numpy as np
from harness import numpy_attention, randn, report
from matmul import advance

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.runtime import driver
from tilewright.tools.tensor_descriptor import TensorDescriptor

ROWS, KEYS = tl.constexpr(64), tl.constexpr(128)


@tw.jit
def prepare(out, d_out, delta, sums, count, SIZE: tl.constexpr):
    """Each row's dot product of the result and its gradient. Also clears the sums."""
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)
    at, inside = rows[:, None].to(tl.int64) * SIZE + tl.arange(0, SIZE), rows[:, None] < count
    products = tl.load(out + at, inside).to(tl.float32) * tl.load(d_out + at, inside).to(tl.float32)
    tl.store(delta + rows, tl.sum(products, 1), rows < count)
    tl.store(sums + at, 0.0, inside)


@tw.jit
def finish(sums, dq, scale, count):
    at = tl.program_id(0).to(tl.int64) * 4096 + tl.arange(0, 4096)
    tl.store(dq + at, tl.load(sums + at, at < count) * scale, at < count)


@tw.jit
def first_row(CAUSAL: tl.constexpr):
    return tl.program_id(0) * KEYS if CAUSAL else 0


@tw.jit
def load_blocks(sources, resident, streamed, ready, full, empty, CAUSAL: tl.constexpr):
    k, v, q, d_out, lse, delta = sources
    head = tl.program_id(1)
    gpu.expect(ready, 2 * resident[0].nbytes)
    gpu.tma_load(k, [head, tl.program_id(0) * KEYS, 0], ready, resident[0])
    gpu.tma_load(v, [head, tl.program_id(0) * KEYS, 0], ready, resident[1])
    slot, phase = 0, 1
    for row in range(first_row(CAUSAL), q.shape[1], ROWS):
        gpu.wait(empty[slot], phase)
        gpu.expect(full[slot], 2 * (streamed[0].nbytes + streamed[2].nbytes))
        gpu.tma_load(q, [head, row, 0], full[slot], streamed[0][slot])
        gpu.tma_load(d_out, [head, row, 0], full[slot], streamed[1][slot])
        gpu.tma_load(lse, [head, row], full[slot], streamed[2][slot])
        gpu.tma_load(delta, [head, row], full[slot], streamed[3][slot])
        slot, phase = advance(slot, phase, full)


@tw.jit
def add_shares(sums, share, written, taken, CAUSAL: tl.constexpr):
    phase = 0
    for row in range(first_row(CAUSAL), sums.shape[1], ROWS):
        gpu.wait(written, phase)
        gpu.tma_store(sums, [tl.program_id(1), row, 0], share, combine="add")
        gpu.wait_stores(0)
        gpu.arrive(taken)
        phase ^= 1


@tw.jit
def differentiate(dk, dv, scale, resident, streamed, d_scores, share, barriers, CAUSAL: tl.constexpr):
    ready, full, empty, written, taken = barriers
    k, v = resident
    start = tl.program_id(0) * KEYS
    keys = start + tl.arange(0, KEYS)
    dk_sum, dv_sum = tl.zeros(k.shape, tl.float32), tl.zeros(v.shape, tl.float32)
    nothing = tl.zeros((KEYS, ROWS), tl.float32)
    slot, phase, share_phase = 0, 0, 1
    gpu.wait(ready, 0)
    for row in range(first_row(CAUSAL), dk.shape[1], ROWS):
        q, d_out = streamed[0][slot], streamed[1][slot]
        gpu.wait(full[slot], phase)
        scores = gpu.mma(k, q.T, nothing, accumulate=False)
        d_weights = gpu.mma(v, d_out.T, nothing, accumulate=False)
        scores = gpu.wait_mmas(1, scores)
        if CAUSAL:
            if row < start + KEYS:
                scores = tl.where(keys[:, None] <= row + tl.arange(0, ROWS), scores, float("-inf"))
        elif start + KEYS > dk.shape[1]:
            scores = tl.where(keys[:, None] < dk.shape[1], scores, float("-inf"))
        weights = tl.exp2(scores * (scale * math.log2(math.e)) - streamed[2][slot].load())
        d_weights = gpu.wait_mmas(0, d_weights)
        narrow = (weights * (d_weights - streamed[3][slot].load())).to(q.dtype)
        dv_sum = gpu.mma(weights.to(q.dtype), d_out, dv_sum)
        d_scores.store(narrow)
        gpu.fence()
        dq = gpu.mma(d_scores.T, k, tl.zeros(share.shape, tl.float32), accumulate=False)
        dk_sum = gpu.mma(narrow, q, dk_sum)
        dv_sum, dq = gpu.wait_mmas(1, dv_sum, dq)
        gpu.wait(taken, share_phase)
        share.store(dq)
        gpu.fence()
        gpu.arrive(written, each_warp=True)
        dk_sum = gpu.wait_mmas(0, dk_sum)
        gpu.arrive(empty[slot], each_warp=True)
        slot, phase = advance(slot, phase, full)
        share_phase ^= 1
    k.store(dk_sum * scale)
    v.store(dv_sum)
    gpu.fence()
    gpu.tma_store(dk, [tl.program_id(1), start, 0], k)
    gpu.tma_store(dv, [tl.program_id(1), start, 0], v)
    gpu.wait_stores(0)


@tw.jit
def backward(k, v, q, d_out, lse, delta, sums, dk, dv, scale, CAUSAL: tl.constexpr):
    SIZE: tl.constexpr = q.block_shape[2]
    resident = [gpu.buffer(x.dtype, [KEYS, SIZE]) for x in (k, v)]
    streamed = [gpu.buffer(x.dtype, x.block_shape[1:], slots=2) for x in (q, d_out, lse, delta)]
    d_scores, share = gpu.buffer(q.dtype, [KEYS, ROWS]), gpu.buffer(tl.float32, [ROWS, SIZE])
    ready, full, empty = gpu.mbarrier(), gpu.mbarrier(1, 2), gpu.mbarrier(8, 2)
    written, taken = gpu.mbarrier(8), gpu.mbarrier()
    barriers = ready, full, empty, written, taken
    gpu.roles(
        [
            (differentiate, (dk, dv, scale, resident, streamed, d_scores, share, barriers, CAUSAL)),
            (load_blocks, ((k, v, q, d_out, lse, delta), resident, streamed, ready, full, empty, CAUSAL)),
            (add_shares, (sums, share, written, taken, CAUSAL)),
        ],
        warps=[1, 1],
        registers=[24, 24],
    )


def launcher(q, k, v, out, lse, d_out, gradients, scratch, causal):
    """A function that computes the `gradients` of q, k and v. `scratch` has float32 arrays shaped like lse and q."""
    (heads, length, size), (dq, dk, dv), (delta, sums) = q.shape, gradients, scratch
    arrays = k, v, q, d_out, lse, delta, sums, dk, dv
    descriptors = [TensorDescriptor.from_tensor(x, [1, 64, size][: len(x.shape)]) for x in arrays]
    rows, scale = heads * length, size**-0.5

    def launch():
        prepare[(tw.cdiv(rows, 32),)](out, d_out, delta, sums, rows, size)
        backward[tw.cdiv(length, 128), heads](*descriptors, scale, causal, num_warps=8)
        finish[(tw.cdiv(rows * size, 4096),)](sums, dq, scale, rows * size)

    return launch


def numpy_gradients(q, k, v, d_out, out, causal):
    weights = numpy_attention(q, k, v, causal)[1]
    q, k, v, d_out, out = (x.astype(np.float32) for x in (q, k, v, d_out, out))
    d_scores = weights * (d_out @ v.mT - (out * d_out).sum(-1, keepdims=True)) * np.float32(q.shape[-1] ** -0.5)
    return d_scores @ k, d_scores.mT @ q, weights.mT @ d_out


def run(heads, length, size, causal):
    inputs = [randn(heads, length, size) for _ in range(4)]
    q, k, v, d_out = map(tw.to_device, inputs)
    out, *gradients = (tw.to_device(np.zeros_like(inputs[0])) for _ in range(4))
    lse, *scratch = (tw.to_device(np.zeros(q.shape[:rank], np.float32)) for rank in (2, 2, 3))
    attention.launcher(q, k, v, out, lse, causal)()
    launch = launcher(q, k, v, out, lse, d_out, gradients, scratch, causal)
    work = inputs[0].size * length * (10 >> causal)
    checks = zip(("dq", "dk", "dv"), gradients, numpy_gradients(*inputs, out.numpy(), causal), strict=True)
    name = f"{heads}x{length}x{size}{' causal' * causal}"
    # Under a causal mask the first query's gradient is zero, so there is a floor.
    return all([report(f"{what} {name}", launch, got, want, work, "TFLOP/s", floor=1) for what, got, want in checks])


if __name__ == "__main__":
    shape = (2, 328, 128) if driver.active.is_simulated() else (32, 2048, 128)
    sys.exit(not all([run(*shape, causal) for causal in (False, True)]))

"""Runs a matmul, a softmax and attention, and prints each one's error against NumPy and, on a GPU, its speed."""

import math
import sys

import numpy as np
from harness import numpy_softmax, randn, report

import tilewright as tw
import tilewright.language as tl
from tilewright.runtime import driver


@tw.jit
def matmul(a, b, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """out[M, N] = a[M, K] @ b[N, K].T"""
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros([BM, BN], tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + n * K + k[:, None], (n < N) & (k[:, None] < K), other=0.0)
        acc = tl.dot(left, right, acc)
    tl.store(out + m * N + n, acc, (m < M) & (n < N))


@tw.jit
def softmax(x, out, COLS: tl.constexpr):
    """One row for each program. A tile's extent need not be a power of two."""
    at = tl.program_id(0) * COLS + tl.arange(0, COLS)
    row = tl.load(x + at).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0))


@tw.jit
def attention(q, k, v, out, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Attention over [heads, S, D], in one pass over the keys. `scale` includes log2(e)."""
    head = tl.program_id(1) * S * D
    d = tl.arange(0, D)
    at = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + d[None, :]
    queries = tl.load(q + at)
    acc = tl.zeros([BM, D], tl.float32)
    peak = tl.full([BM], float("-inf"), tl.float32)
    total = tl.zeros([BM], tl.float32)
    for start in range(0, S, BN):
        keys = start + tl.arange(0, BN)
        scores = tl.dot(queries, tl.load(k + head + keys[None, :] * D + d[:, None]))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        values = tl.load(v + head + keys[:, None] * D + d[None, :])
        acc = tl.dot(weights.to(tl.bfloat16), values, acc * decay[:, None])
        peak = new_peak
    tl.store(out + at, acc / total[:, None])


def run_matmul(n):
    a, b = randn(n, n), randn(n, n)
    arrays = [tw.to_device(x) for x in (a, b, np.zeros_like(a))]
    roomy = driver.active.utils.get_device_properties(driver.active.get_current_device())["max_shared_mem"] > 150_000
    BM, BN = 128, 256 if roomy else 128

    def launch():
        matmul[tw.cdiv(n, BM), tw.cdiv(n, BN)](*arrays, n, n, n, BM, BN, 64, num_warps=8, num_stages=3)

    expected = a.astype(np.float32) @ b.astype(np.float32).T
    return report(f"matmul {n}x{n}x{n}", launch, arrays[-1], expected, 2 * n**3, "TFLOP/s")


def run_softmax(rows, cols):
    x = randn(rows, cols)
    arrays = [tw.to_device(x), tw.to_device(np.zeros_like(x))]

    def launch():
        softmax[(rows,)](*arrays, cols)

    expected = numpy_softmax(x.astype(np.float32))
    return report(f"softmax {rows}x{cols}", launch, arrays[-1], expected, 2 * x.nbytes, "TB/s")


def run_attention(heads, length, depth):
    q, k, v = (randn(heads, length, depth) for _ in range(3))
    arrays = [tw.to_device(x) for x in (q, k, v, np.zeros_like(q))]
    scale = 1 / math.sqrt(depth)

    def launch():
        attention[length // 128, heads](*arrays, length, scale / math.log(2), depth, 128, 64, num_warps=8, num_stages=2)

    q, k, v = (x.astype(np.float32) for x in (q, k, v))
    expected = np.stack([numpy_softmax(q[h] @ k[h].T * scale) @ v[h] for h in range(heads)])
    flops = 4 * heads * length**2 * depth
    return report(f"attention {heads}x{length}x{depth}", launch, arrays[-1], expected, flops, "TFLOP/s")


def main():
    device = driver.active.utils.get_device_properties(driver.active.get_current_device())
    print(f"Tilewright {tw.__version__} on {device['name']}, in bfloat16", flush=True)
    if driver.active.is_simulated():
        results = [run_matmul(256), run_softmax(64, 176), run_attention(2, 256, 64)]
    else:
        results = [run_matmul(4096), run_softmax(16384, 3072), run_attention(16, 4096, 128)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

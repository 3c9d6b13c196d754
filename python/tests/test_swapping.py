"""Products that sm_90a computes transposed, and left operands that it computes while their MMA runs."""

import ml_dtypes
import numpy as np
import pytest
from assembly import instructions
from features import has_wgmma
from numpy.testing import assert_array_equal
from small_workloads import WORKLOADS
from test_pointer_boxes import says

import tilewright as tw
import tilewright.language as tl
from tilewright.simulator import count


@pytest.fixture(autouse=True)
def hopper(dev, monkeypatch):
    if dev.is_simulated or not has_wgmma():
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")


@tw.jit
def weights(w, scales, k, N: tl.constexpr, KIND: tl.constexpr):
    """Rows `k` to `k + 64` of a matrix whose transpose has rows of 256 values."""
    n = tl.arange(0, N)[:, None]
    if KIND == "int4":
        pairs = tl.load(w + n * 128 + k // 2 + tl.arange(0, 32))
        values = tl.interleave(pairs << 4 >> 4, pairs >> 4)
    else:
        values = tl.load(w + n * 256 + k + tl.arange(0, 64))
    if KIND != "plain":
        values = values.to(tl.float16) * tl.load(scales + n)
    return values.T


@tw.jit
def layer(x, w, scales, out, depth, repeats, M: tl.constexpr, N: tl.constexpr, KIND: tl.constexpr):
    m = tl.arange(0, M)[:, None]
    acc = tl.load(out + m * N + tl.arange(0, N))
    for _ in range(repeats):
        for k in range(0, depth, 64):
            acc = tl.dot(tl.load(x + m * 256 + k + tl.arange(0, 64)), weights(w, scales, k, N, KIND), acc)
        acc -= m
    tl.store(out + m * N + tl.arange(0, N), acc)


def run_layer(dev, rng, m, n, kind, depth=256, **options):
    x, w, start = (rng.integers(-8, 8, shape) for shape in [(m, 256), (n, 256), (m, n)])
    scales = np.ones((n, 1)) if kind == "plain" else rng.integers(1, 4, (n, 1))
    stored = {"plain": np.float16(w), "int8": np.int8(w), "int4": np.int8(w[:, 0::2] & 15 | w[:, 1::2] << 4)}[kind]
    out = dev.put(np.float32(start))
    inputs = map(dev.put, (np.float16(x), stored, np.float16(scales)))
    compiled = layer[1,](*inputs, out, depth, 2, m, n, kind, **options)
    assert_array_equal(dev.get(out), start + 2 * (x[:, :depth] @ (w * scales)[:, :depth].T - np.arange(m)[:, None]))
    return compiled


@pytest.mark.parametrize("m, n, depth, warps", [(16, 64, 256, 4), (32, 128, 0, 8), (24, 80, 64, 4)])
def test_a_thin_product_takes_wgmma_and_tma(dev, rng, m, n, depth, warps):
    compiled = run_layer(dev, rng, m, n, "plain", depth, num_warps=warps)
    assert says(compiled, "is computed transposed: it has too few rows") and says(compiled, "TMA makes this load")
    assert "wgmma" in instructions(compiled)


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("m, n, warps", [(16, 64, 4), (128, 128, 8)])
def test_dequantised_weights_stay_in_registers(dev, rng, kind, m, n, warps):
    compiled = run_layer(dev, rng, m, n, kind, num_warps=warps)
    assert says(compiled, "is computed transposed: its right operand") and says(compiled, "runs in 2 parts")


@pytest.mark.parametrize("name, gone", [("swapping", "transposed"), ("operand-parts", "parts")])
def test_each_can_be_turned_off(dev, rng, name, gone):
    assert not says(run_layer(dev, rng, 64, 64, "int8", disable=[name]), gone)


@pytest.mark.parametrize("name, number", [("mxfp4", 0), ("mxfp4", 2), ("mxfp4-thin", 1)])
def test_packed_weights_are_read_with_no_bank_conflicts(benchmark_kernels, monkeypatch, name, number):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")
    workload, configs = WORKLOADS[name]
    compiled = []

    def launch(kernel, grid, *arguments, **config):
        compiled.append(getattr(benchmark_kernels, kernel)[grid](*arguments, **config))

    with count() as counts:
        workload(launch, configs[number])
    product = max(counts.values(), key=lambda it: it.matrix_instructions)
    assert product.shared_requests and not product.bank_conflicts
    assert " 0 bytes spill stores" in compiled[0].assembler_log


@tw.jit
def fp4_layer(x, w, scales, out, K, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr, BLOCK: tl.constexpr,
              FORMAT: tl.constexpr, HOW: tl.constexpr):  # fmt: skip
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[:, None], tl.arange(0, BK)[None, :]
    acc = tl.zeros([M, N], tl.float32)
    first = tl.load(x + m * K + k, k < K)
    for start in range(0, K, BK):
        half, s = start // 2 + tl.arange(0, BK // 2)[None, :], start // BLOCK + tl.arange(0, BK // BLOCK)[None, :]
        codes = tl.load(w + n * (K // 2) + half, half < K // 2)
        factors = tl.load(scales + n * (K // BLOCK) + s, s < K // BLOCK)
        rows = first if HOW == "invariant" else tl.load(x + m * K + start + k, start + k < K)
        if HOW == "weights first":
            acc += tl.dot_scaled(codes, factors, "e2m1", rows.T, None, FORMAT).T
        else:
            acc = tl.dot_scaled(rows, None, FORMAT, codes.T, factors, "e2m1", acc)
    tl.store(out + m * N + n.T, acc)


@pytest.mark.parametrize("how", ["plain", "invariant", "weights first"])
@pytest.mark.parametrize(
    "M, N, BK, K, block, format, warps",
    [
        (16, 128, 256, 704, 32, "bf16", 4),
        (8, 64, 64, 320, 16, "bf16", 4),
        (5, 200, 192, 384, 32, "fp16", 8),
        (32, 256, 128, 0, 32, "bf16", 8),
        (16, 128, 512, 1024, 32, "e4m3", 8),
    ],
)
def test_fp4_weights_in_another_order(dev, rng, M, N, BK, K, block, format, warps, how):
    """Every code appears, and the sums are exact."""
    kinds = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16, "e4m3": ml_dtypes.float8_e4m3fn}
    x, codes = rng.integers(-4, 5, (M, K)), rng.integers(0, 16, (N, K), np.uint8)
    factors = rng.choice([0.5, 1, 4], (N, K // block))
    scales = factors.astype(kinds["e4m3"]) if block == 16 else factors.astype(ml_dtypes.float8_e8m0fnu).view(np.uint8)
    out = dev.put(np.ones((M, N), np.float32))
    arrays = map(dev.put, (x.astype(kinds[format]), codes[:, ::2] | codes[:, 1::2] << 4, scales))
    compiled = fp4_layer[(1,)](*arrays, out, K, M, N, BK, block, format, how, num_warps=warps)
    weights = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float64) * factors.repeat(block, 1)
    assert_array_equal(dev.get(out), (x[:, np.arange(K) % BK] if how == "invariant" else x) @ weights.T)
    assert says(compiled, "takes K in another order")

"""A program means the same on a cluster of CTAs."""

import numpy as np
import pytest
from features import needs_clusters
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
import tilewright.language as tl

each_size = pytest.mark.parametrize("num_ctas", [2, 8])

pytestmark = needs_clusters


@tilewright.jit
def apply(x, out, M: tl.constexpr, N: tl.constexpr, OP: tl.constexpr):
    at = tl.program_id(1) * M * N + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]
    v = tl.load(x + at)
    if OP == "transpose":
        tl.store(out + tl.program_id(1) * M * N + tl.arange(0, N)[:, None] * M + tl.arange(0, M)[None, :], v.T)
    elif OP == "sums":
        tl.store(out + at, v - tl.sum(v, 0)[None, :] + 2 * tl.sum(v, 1)[:, None] + tl.max(v))
    elif OP == "scans":
        tl.store(out + at, tl.cumsum(v, 0) - tl.cumsum(v, 1, reverse=True))
    else:
        tl.store(out + at, tl.flip(v, 1) + tl.num_programs(0) + tl.num_programs(1))


MEANINGS = {
    "transpose": lambda v: v.T,
    "sums": lambda v: v - v.sum(0) + 2 * v.sum(1)[:, None] + v.max(),
    "scans": lambda v: v.cumsum(0) - v[:, ::-1].cumsum(1)[:, ::-1],
    "flip": lambda v: v[:, ::-1] + 4,
}


@each_size
@pytest.mark.parametrize("op", MEANINGS)
@pytest.mark.parametrize("M, N", [(64, 128), (1, 8192), (2, 1500), (48, 40), (3, 5)])
def test_data_crosses_ctas(dev, rng, M, N, op, num_ctas):
    x = rng.integers(-9, 9, (3, M, N)).astype(np.int32)
    out = dev.put(np.zeros((3, M * N), np.int32))
    kernel = apply[1, 3](dev.put(x), out, M, N, op, num_ctas=num_ctas)
    assert_array_equal(dev.get(out), [MEANINGS[op](v).ravel() for v in x])
    assert kernel.metadata.num_ctas == num_ctas


@each_size
@pytest.mark.parametrize("dtype, precision", [(np.float16, None), (np.float32, "ieee")])
@pytest.mark.parametrize("M, N", [(256, 128), (128, 96), (32, 32)])
def test_a_product(dev, rng, M, N, dtype, precision, num_ctas):
    @tilewright.jit
    def product(a, b, out, K, M: tl.constexpr, N: tl.constexpr, PRECISION: tl.constexpr):
        m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, 32)
        acc = tl.zeros([M, N], tl.float32)
        for start in range(0, K, 32):
            left, right = tl.load(a + m * K + start + k[None, :]), tl.load(b + (start + k[:, None]) * N + n)
            acc = tl.dot(left, right, acc, input_precision=PRECISION)
        tl.store(out + m * N + n, acc)

    a, b = rng.integers(-4, 5, (M, 160)).astype(dtype), rng.integers(-4, 5, (160, N)).astype(dtype)
    out = dev.put(np.zeros((M, N), np.float32))
    product[(1,)](dev.put(a), dev.put(b), out, 160, M, N, precision, num_ctas=num_ctas)
    assert_array_equal(dev.get(out), a.astype(np.float32) @ b.astype(np.float32))


@each_size
def test_atomics_and_own_stores(dev, num_ctas):
    @tilewright.jit
    def claim(counter, scratch, out, N: tl.constexpr):
        ticket = tl.atomic_add(counter, 1)
        i = tl.arange(0, N)
        tl.store(scratch + ticket * N + i, i + ticket)
        tl.store(out + ticket * N + i, tl.load(scratch + ticket * N + N - 1 - i))

    counter, scratch, out = (dev.put(np.zeros(shape, np.int32)) for shape in (1, (5, 4096), (5, 4096)))
    claim[(5,)](counter, scratch, out, 4096, num_ctas=num_ctas)
    assert dev.get(counter)[0] == 5
    assert_array_equal(dev.get(out), np.arange(4096)[::-1] + np.arange(5)[:, None])


@tilewright.jit
def normalise(x, out, cols, BLOCK: tl.constexpr, CLOCK: tl.constexpr = False):
    c = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * cols + c, c < cols, other=0.0)
    if CLOCK:
        v += tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, True, 1) * 0.0
    tl.store(out + tl.program_id(0) * cols + c, v / tl.sum(v), c < cols)


@pytest.mark.parametrize(
    "block, options, is_cluster, remark",
    [
        (8192, {}, False, None),
        (65536, {}, True, "so a program runs on 4 CTAs of"),
        (262144, {"num_warps": 32}, True, "so a program runs on 16 CTAs of"),
        (65536, {"num_warps": 32, "num_ctas": 1}, False, None),
        (65536, {"num_warps": 32, "disable": "resizing"}, False, None),
        (65536, {"num_warps": 32, "maxnreg": 64}, False, "keeps its threads: maxnreg"),
        (65536, {"num_warps": 32, "CLOCK": True}, False, "special register"),
    ],
)
def test_the_compiler_chooses_a_cluster(dev, rng, block, options, is_cluster, remark):
    x = rng.random((2, block - 160), np.float32)
    out = dev.put(np.zeros_like(x))
    kernel = normalise[(2,)](dev.put(x), out, x.shape[1], block, **options)
    assert_allclose(dev.get(out), x / x.sum(1, np.float64, keepdims=True), rtol=1e-5)
    assert (kernel.metadata.num_ctas > 1) == is_cluster
    assert [remark in it.message for it in kernel.remarks] == [True] * bool(remark)
    assert not is_cluster or kernel.n_spills == 0
    assert (f".reqnctapercluster {kernel.metadata.num_ctas}," in kernel.asm["ptx"]) == is_cluster


@pytest.mark.parametrize("named, num_ctas", [({}, 4), ({"num_ctas": 1}, 1)])
def test_a_configuration_names_only_what_it_was_given(dev, named, num_ctas):
    tuned = tilewright.autotune([tilewright.Config({"BLOCK": 65536}, num_warps=32, **named)], key=[])(normalise)
    x = dev.put(np.ones(64, np.float32))
    assert tuned[(1,)](x, x, 64).metadata.num_ctas == num_ctas


@tilewright.jit
def centre(x, out, trips, N: tl.constexpr, WHERE: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    v = tl.load(x + at)
    if WHERE == "loop":
        for _ in range(trips):
            v -= tl.max(v) - tl.min(v)
    elif WHERE == "top" or tl.program_id(0) % 2 == 0:
        v -= tl.max(v) - tl.min(v)
    tl.store(out + at, v)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("N, num_ctas, num_warps", [(4096, 2, 4), (5000, 8, 2), (32768, 16, 8), (96, 4, 1)])
@pytest.mark.parametrize("where, disable", [("top", ()), ("top", "sending"), ("branch", ()), ("loop", ())])
def test_partial_results_are_sent(dev, rng, where, disable, N, num_ctas, num_warps, dtype):
    x = rng.integers(-999, 999, (3, N)).astype(dtype)
    out = dev.put(np.zeros_like(x))
    kernel = centre[(3,)](dev.put(x), out, 2, N, where, num_ctas=num_ctas, num_warps=num_warps, disable=disable)
    times = {"top": [1, 1, 1], "branch": [1, 0, 1], "loop": [2, 2, 2]}[where]
    assert_array_equal(dev.get(out), x - (np.ptp(x, axis=1) * times)[:, None])
    is_sent = where != "loop" and not disable
    assert ("st.async" in kernel.asm["ptx"]) == is_sent
    assert ("tile_gpu.cluster_barrier" in kernel.asm["tile_gpu"]) != is_sent

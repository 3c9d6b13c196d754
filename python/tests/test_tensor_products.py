"""Plain kernels on sm_100a: products in tensor memory, their roles, and pairs of CTAs."""

import ml_dtypes
import numpy as np
import pytest
from assembly import instructions
from numpy.testing import assert_array_equal
from small_workloads import aligned
from test_pointer_boxes import boxed, product, says

import tilewright as tw
import tilewright.language as tl
from tilewright import simulator
from tilewright.tools import mxfp
from tilewright.tools.tensor_descriptor import TensorDescriptor

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


@pytest.fixture(autouse=True)
def blackwell(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_100a")


def small(rng, *shape, dtype=np.float16):
    """Sums of their products are exact."""
    return tw.to_device(rng.integers(-2, 3, shape).astype(dtype))


def zeros(*shape, dtype=np.float32):
    return tw.to_device(np.zeros(shape, dtype))


def roles_of(compiled):
    return compiled.asm["tile_gpu"].count("tile_gpu.end_role")


@tw.jit
def block(base, rows: tl.constexpr, columns: tl.constexpr, pitch=None, by_columns: tl.constexpr = False):
    down, across = tl.arange(0, rows)[:, None], tl.arange(0, columns)[None, :]
    if by_columns:
        return base + down + across * (rows if pitch is None else pitch)
    return base + down * (columns if pitch is None else pitch) + across


@tw.jit
def one_product(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TA: tl.constexpr, TB: tl.constexpr):
    x, y = tl.load(block(a, M, K, by_columns=TA)), tl.load(block(b, K, N, by_columns=TB))
    tl.store(block(c, M, N), tl.dot(x, y, tl.load(block(c, M, N)), out_dtype=c.dtype.element_ty))


def run_one(rng, M, N, K, left=np.float16, right=None, sums=np.float32, ta=False, tb=False, **options):
    a, b = (
        small(rng, *((K, M) if ta else (M, K)), dtype=left),
        small(rng, *((N, K) if tb else (K, N)), dtype=right or left),
    )
    c = small(rng, M, N, dtype=sums)
    expected = product(a.numpy().T if ta else a.numpy(), b.numpy().T if tb else b.numpy()) + c.numpy()
    compiled = one_product[(1,)](a, b, c, M, N, K, ta, tb, **options)
    assert_array_equal(c.numpy(), expected)
    return compiled


@pytest.mark.parametrize("M, N, warps", [(128, 72, 4), (72, 72, 8), (64, 24, 4), (64, 40, 8)])
@pytest.mark.parametrize("left, sums", [(np.int8, np.int32), (E4M3, np.float32)])
def test_columns_that_an_instruction_rounds_up_to_16(rng, M, N, warps, left, sums):
    assert "tcgen05.mma" in instructions(run_one(rng, M, N, 64, left, sums=sums, num_warps=warps))


@pytest.mark.parametrize("ta, tb", [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize(
    "left, right, sums, kind",
    [
        (np.float16, None, np.float16, "f16"),
        (ml_dtypes.bfloat16, None, np.float32, "f16"),
        (np.float32, None, np.float32, "tf32"),
        (E4M3, E5M2, np.float32, "f8f6f4"),
        (np.int8, None, np.int32, "i8"),
    ],
)
def test_each_type_stored_either_way(rng, left, right, sums, kind, ta, tb):
    assert f"kind::{kind} " in instructions(run_one(rng, 128, 64, 64, left, right, sums, ta, tb))


@pytest.mark.parametrize(
    "M, N, K, warps",
    [
        (64, 8, 16, 4),
        (64, 64, 32, 8),
        (48, 40, 24, 4),
        (96, 176, 80, 8),
        (192, 33, 48, 16),
        (256, 128, 16, 8),
        (128, 320, 16, 8),
    ],
)
def test_any_shape(rng, M, N, K, warps):
    assert says(run_one(rng, M, N, K, num_warps=warps), "accumulates in tensor memory")


@pytest.mark.parametrize(
    "shape, options, reason",
    [
        ((32, 64, 32), {}, "at most 32 rows"),
        ((64, 64, 32), {"num_warps": 2}, "takes four warps"),
        ((64, 64, 8), {}, "smaller than one instruction"),
        ((64, 64, 16), {"left": np.float64, "sums": np.float64}, "no instruction takes its types"),
        ((256, 512, 16), {"num_warps": 32}, "needs 1024 columns of tensor memory"),
    ],
)
def test_what_does_without(rng, shape, options, reason):
    compiled = run_one(rng, *shape, **options)
    assert says(compiled, reason) and "tcgen05" not in instructions(compiled)


def test_it_can_be_turned_off(rng):
    assert "tcgen05" not in instructions(run_one(rng, 128, 64, 32, disable="tensor-memory"))


def test_sm_103a_has_no_product_of_integers(rng, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_103a")
    assert "tcgen05" in instructions(run_one(rng, 128, 64, 64))
    assert "tcgen05" not in instructions(run_one(rng, 128, 64, 64, np.int8, sums=np.int32))


@tw.jit
def matmul(a, b, c, N, K, BM: tl.constexpr, BN: tl.constexpr, TB: tl.constexpr, START: tl.constexpr = 0):
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.full((BM, BN), START, tl.float32)
    for k in range(0, K, 64):
        x = tl.load(block(a + row * 512 + k, BM, 64, 512))
        y = tl.load(block(b + column * 512 + k, 64, BN, 512, True) if TB else block(b + k * N + column, 64, BN, N))
        acc = tl.dot(x, y, acc)
    tl.store(block(c + row * N + column, BM, BN, N), acc)


def run_matmul(rng, BM, BN, K=320, tb=False, start=0, grid=(3, 2), **options):
    M, N = grid[0] * BM, grid[1] * BN
    a, b, c = small(rng, M, 512), small(rng, *((N, 512) if tb else (512, N))), small(rng, M, N, dtype=np.float32)
    compiled = matmul[grid](a, b, c, N, K, BM, BN, tb, start, **options)
    assert_array_equal(c.numpy(), product(a.numpy()[:, :K], (b.numpy().T if tb else b.numpy())[:K]) + start)
    assert not compiled.fallbacks
    return compiled


@pytest.mark.parametrize("K", [0, 64, 448])
@pytest.mark.parametrize("disable, roles", [((), 3), ("pointer-boxes", 3), ("roles", 0)])
def test_a_sum_stays_in_tensor_memory_through_any_number_of_trips(rng, K, disable, roles):
    compiled = run_matmul(rng, 128, 128, K, num_stages=4, disable=disable)
    assert roles_of(compiled) == roles
    assert "tensor_store" not in compiled.asm["tile_gpu"] and compiled.asm["tile_gpu"].count("tensor_load") == 1


def test_a_persistent_kernel_fills_one_sum_while_it_stores_the_other(rng):
    compiled = run_matmul(rng, 128, 128, grid=(5, 3), num_stages=4)
    assert says(compiled, "two accumulators in turn") and says(compiled, "the kernel is persistent")


def test_a_sum_that_starts_elsewhere_keeps_its_products_with_its_warps(rng):
    assert roles_of(run_matmul(rng, 128, 128, start=3, num_stages=4)) == 2


@pytest.mark.parametrize("tb", [False, True])
@pytest.mark.parametrize("disable, roles", [((), 3), ("roles", 0), ("tensor-copies", 0)])
def test_a_pair_with_b_stored_either_way(rng, tb, disable, roles):
    compiled = run_matmul(rng, 256, 128, tb=tb, num_ctas=2, num_stages=6, disable=disable)
    assert "mma.cta_group::2" in instructions(compiled) and roles_of(compiled) == roles


@pytest.mark.parametrize("BM, BN, ctas, group", [(128, 128, 2, 1), (64, 64, 2, 1), (256, 256, 4, 2), (512, 64, 4, 2)])
def test_other_clusters_multicast_what_they_share(rng, BM, BN, ctas, group):
    compiled = run_matmul(rng, BM, BN, grid=(2, 1), num_ctas=ctas)
    assert f"mma.cta_group::{group}" in instructions(compiled) and says(compiled, "each load a part for all")


def test_a_pair_loads_each_operand_once(rng):
    def loaded(BM, grid, ctas):
        with simulator.count() as counts:
            run_matmul(rng, BM, 128, grid=grid, num_ctas=ctas)
        return sum(line.tma_bytes_loaded for line in counts.values())

    a, b = 256 * 320 * 2, 320 * 128 * 2
    assert (loaded(128, (2, 1), 1), loaded(256, (1, 1), 2)) == (a + 2 * b, a + b)


@tw.jit
def carried(a, b, c, trips, HOW: tl.constexpr):
    x, y = tl.load(block(a, 128, 64)), tl.load(block(b, 64, 64))
    acc = tl.zeros((128, 64), tl.float32)
    other = tl.full((128, 64), 1, tl.float32)
    for trip in range(trips):
        if HOW == "rescaled":
            acc = tl.dot(x, y, acc * 2)
        elif HOW == "read":
            acc = tl.dot(x, y, acc)
            other += acc
        elif HOW == "read before":
            other += acc
            acc = tl.dot(x, y, acc)
        elif HOW == "read late":
            earlier, acc = acc, tl.dot(x, y, acc)
            other = other * 2 + earlier
        elif HOW == "swapped":
            acc, other = other, tl.dot(x, y, acc)
        elif HOW == "twice":
            acc = tl.dot(x, y, tl.dot(x, y, acc))
        elif HOW == "forked":
            acc, other = tl.dot(x, y, acc), tl.dot(x, y * 2, acc)
        elif HOW == "nested":
            for _ in range(trip):
                acc = tl.dot(x, y, acc)
        elif HOW == "branch":
            if trip % 2:
                acc = tl.dot(x, y, acc)
        else:
            acc = tl.dot((tl.dot(x, y) % 2).to(tl.float16), y, acc)
    if HOW == "twice":
        acc = tl.dot(x, y, acc)
    tl.store(block(c, 128, 64), acc + 1024 * other)


CARRIES = {
    "rescaled": lambda acc, other, p, trip: (2 * acc + p, other),
    "read": lambda acc, other, p, trip: (acc + p, other + acc + p),
    "read before": lambda acc, other, p, trip: (acc + p, other + acc),
    "read late": lambda acc, other, p, trip: (acc + p, 2 * other + acc),
    "swapped": lambda acc, other, p, trip: (other, acc + p),
    "twice": lambda acc, other, p, trip: (acc + 2 * p, other),
    "forked": lambda acc, other, p, trip: (acc + p, acc + 2 * p),
    "nested": lambda acc, other, p, trip: (acc + trip * p, other),
    "branch": lambda acc, other, p, trip: (acc + trip % 2 * p, other),
    "chained": None,
}


@pytest.mark.parametrize("how", CARRIES)
def test_ways_to_carry_a_sum(rng, how):
    a, b, c = small(rng, 128, 64), small(rng, 64, 64), zeros(128, 64)
    p = product(a.numpy(), b.numpy())
    step = CARRIES[how] or (lambda acc, other, p, trip: (acc + product(np.fmod(p, 2), b.numpy()), other))
    for trips in (0, 3, 7):
        acc, other = np.zeros_like(p), np.ones_like(p)
        for trip in range(trips):
            acc, other = step(acc, other, p, trip)
        carried[(1,)](a, b, c, trips, how)
        assert_array_equal(c.numpy(), acc + p * (how == "twice") + 1024 * other)


@tw.jit
def with_row_sums(a, b, c, sums, K):
    acc, total = tl.zeros((128, 64), tl.float32), tl.zeros((128,), tl.float32)
    for k in range(0, K, 64):
        x = tl.load(block(a + k, 128, 64, 512))
        acc = tl.dot(x, tl.load(block(b + k * 64, 64, 64)), acc)
        total += tl.sum(x.to(tl.float32), 1)
    tl.store(block(c, 128, 64), acc)
    tl.store(sums + tl.arange(0, 128), total)


def test_an_operand_that_threads_read_too(rng):
    a, b, c, sums = small(rng, 128, 512), small(rng, 512, 64), zeros(128, 64), zeros(128)
    assert roles_of(with_row_sums[(1,)](a, b, c, sums, 512)) == 3
    assert_array_equal(c.numpy(), product(a.numpy(), b.numpy()))
    assert_array_equal(sums.numpy(), a.numpy().sum(1))


FORMATS = [("mxfp8", "mxfp8"), ("mxfp4", "mxfp4"), ("nvfp4", "nvfp4"), ("mxfp8", "mxfp4"), ("mxfp4", "mxfp8")]


def quantized(rng, rows, K, format):
    """Data, scales and values, whose products add up exactly. The values come from ml_dtypes."""
    values = rng.choice([-3, -1, 0, 0.5, 1, 2], (rows, K))
    block, kind = (16, E4M3) if format == "nvfp4" else (32, ml_dtypes.float8_e8m0fnu)
    scales = rng.choice([0.5, 1, 2], (rows, K // block))
    data = values.astype(E4M3) if format == "mxfp8" else mxfp.pack(values.astype(ml_dtypes.float4_e2m1fn))
    codes = scales.astype(kind)
    return data, codes if format == "nvfp4" else codes.view(np.uint8), values * scales.repeat(block, 1)


@tw.jit
def chunks(scales, step):
    down: tl.constexpr = scales.block_shape[1]
    across: tl.constexpr = scales.block_shape[2]
    loaded = scales.load([0, 0, step * across, 0, 0]).reshape(down, across, 32, 4, 4)
    return loaded.permute(0, 3, 2, 1, 4).reshape(128 * down, 4 * across)


@tw.jit
def packed(a, b, a_scales, b_scales, c, steps, A: tl.constexpr, B: tl.constexpr):
    acc = tl.zeros(c.block_shape, tl.float32)
    for step in range(steps):
        x, y = a.load([0, step * a.block_shape[1]]), b.load([0, step * b.block_shape[1]])
        acc = tl.dot_scaled(x, chunks(a_scales, step), A, y.T, chunks(b_scales, step), B, acc)
    c.store([0, 0], acc)


def run_packed(rng, formats, ctas, N):
    M, K, BK = 128 * ctas, 1024, 128 if "mxfp8" in formats else 256
    data, scales, values = [], [], []
    for rows, format in zip((M, N), formats, strict=True):
        codes, factors, decoded = quantized(rng, rows, K, format)
        data.append(TensorDescriptor.from_tensor(tw.to_device(codes), [rows, codes.shape[1] * BK // K]))
        swizzled = mxfp.swizzle_scales(factors).reshape(1, rows // 128, -1, 2, 256)
        scales.append(
            TensorDescriptor.from_tensor(tw.to_device(swizzled), [1, rows // 128, swizzled.shape[2] * BK // K, 2, 256])
        )
        values.append(decoded)
    c, names = zeros(M, N), [mxfp.FORMATS[format].element for format in formats]
    compiled = packed[(1,)](
        *data, *scales, TensorDescriptor.from_tensor(c, [M, N]), K // BK, *names, num_ctas=ctas, num_warps=8
    )
    assert_array_equal(c.numpy(), values[0] @ values[1].T)
    return compiled


@pytest.mark.parametrize("formats", FORMATS)
def test_tma_loads_packed_scales_for_sums_in_registers(rng, monkeypatch, formats):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_120a")
    compiled = run_packed(rng, formats, 1, 128)
    assert boxed(compiled) == "aa_scalesbb_scales" and "ld.global" not in instructions(compiled)


@pytest.mark.parametrize("ctas, N", [(1, 128), (2, 256)])
@pytest.mark.parametrize("formats", FORMATS)
def test_packed_scales_go_from_tma_to_tensor_memory_untouched(rng, formats, ctas, N):
    compiled = run_packed(rng, formats, ctas, N)
    assert boxed(compiled) == "aa_scalesbb_scalesc" and roles_of(compiled) == 3 and not compiled.fallbacks
    assert f"mma.cta_group::{ctas}.kind::mx" in instructions(compiled) and "tcgen05.st" not in instructions(compiled)


@tw.jit
def packed_by_pointers(a, b, a_scales, b_scales, c, ROW: tl.constexpr):
    acc = tl.zeros((128, 128), tl.float32)
    for step in range(3):
        x, y = tl.load(block(a + step * 128, 128, 128, 384)), tl.load(block(b + step * 128, 128, 128, 384, True))
        chunk = step * 512 + block(0, 512 // ROW, ROW)
        x_scales = tl.load(a_scales + chunk).reshape(32, 4, 4).permute(1, 0, 2).reshape(128, 4)
        y_scales = tl.load(b_scales + chunk).reshape(32, 4, 4).permute(1, 0, 2).reshape(128, 4)
        acc = tl.dot_scaled(x, x_scales, "e4m3", y, y_scales, "e4m3", acc)
    tl.store(block(c, 128, 128), acc)


@pytest.mark.parametrize("row", [4, 16, 512])
def test_packed_scales_may_be_loaded_in_rows_of_any_length(rng, row):
    (a, a_scales, left), (b, b_scales, right) = (quantized(rng, 128, 384, "mxfp8") for _ in range(2))
    c, arrays = zeros(128, 128), (a, b, mxfp.swizzle_scales(a_scales), mxfp.swizzle_scales(b_scales))
    compiled = packed_by_pointers[(1,)](*map(tw.to_device, arrays), c, row)
    assert_array_equal(c.numpy(), left @ right.T)
    assert ".block_scale" in instructions(compiled) and "shared_load" not in compiled.asm["tile_gpu"]


@tw.jit
def plain_scales(
    a, b, a_scales, b_scales, c, A: tl.constexpr, B: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
    BK: tl.constexpr, S: tl.constexpr,
):  # fmt: skip
    AK: tl.constexpr = BK // 2 if A == "e2m1" else BK
    BW: tl.constexpr = BK // 2 if B == "e2m1" else BK
    acc = tl.zeros((M, N), tl.float32)
    for step in range(3):
        x, y = tl.load(block(a + step * AK, M, AK, 3 * AK)), tl.load(block(b + step * BW, BW, N, 3 * BW, True))
        x_scales = None if a_scales is None else tl.load(block(a_scales + step * S, M, S, 3 * S))
        acc = tl.dot_scaled(x, x_scales, A, y, tl.load(block(b_scales + step * S, N, S, 3 * S)), B, acc)
    tl.store(block(c, M, N), acc)


@pytest.mark.parametrize(
    "formats, M, N, BK, ctas",
    [
        *((formats, 128, 128, 128, 1) for formats in FORMATS),
        *((formats, 256, 64, 64, 2) for formats in FORMATS),
        (FORMATS[0], 96, 24, 32, 1),
        (FORMATS[1], 256, 8, 64, 1),
        (FORMATS[2], 192, 160, 192, 1),
        (FORMATS[3], 128, 320, 96, 1),
        (FORMATS[1], 128, 128, 128, 2),
        (FORMATS[0], 256, 128, 128, 4),
    ],
)
def test_scales_by_rows(rng, formats, M, N, BK, ctas):
    (a, a_scales, left), (b, b_scales, right) = (
        quantized(rng, n, 3 * BK, x) for n, x in zip((M, N), formats, strict=True)
    )
    c, names = zeros(M, N), [mxfp.FORMATS[format].element for format in formats]
    arrays = map(tw.to_device, (a, b, a_scales, b_scales))
    compiled = plain_scales[(1,)](*arrays, c, *names, M, N, BK, a_scales.shape[1] // 3, num_ctas=ctas, num_warps=8)
    assert_array_equal(c.numpy(), left @ right.T)
    assert ".block_scale" in instructions(compiled)


@tw.jit
def mixed(a, b, a_scales, b_scales, c, N, K, BK: tl.constexpr, SWAPS: tl.constexpr):
    """fp8 rows times fp4 rows, with ragged ends."""
    m, n = tl.arange(0, 128)[:, None], tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    acc = tl.zeros((128, 128), tl.float32)
    for start in range(0, K, BK):
        k, half = start + tl.arange(0, BK)[None, :], start // 2 + tl.arange(0, BK // 2)[None, :]
        s = start // 32 + tl.arange(0, BK // 32)[None, :]
        x, y = tl.load(a + m * K + k, k < K), tl.load(b + n * (K // 2) + half, (n < N) & (half < K // 2))
        x_scales = tl.load(a_scales + m * (K // 32) + s, s < K // 32)
        y_scales = tl.load(b_scales + n * (K // 32) + s, (n < N) & (s < K // 32))
        if SWAPS:
            acc = tl.dot_scaled(y, y_scales, "e2m1", x.T, x_scales, "e4m3", acc)
        else:
            acc = tl.dot_scaled(x, x_scales, "e4m3", y.T, y_scales, "e2m1", acc)
    tl.store(c + n * 128 + m.T, acc if SWAPS else acc.T, n < N)


@pytest.mark.parametrize("swaps", [False, True])
@pytest.mark.parametrize(
    "K, BK, offset, pads", [(384, 128, 0, True), (384, 256, 32, True), (320, 128, 0, False), (384, 128, 16, False)]
)
def test_tma_pads_fp4_that_comes_through_pointers(rng, K, BK, offset, pads, swaps):
    (a, a_scales, left), (b, b_scales, right) = quantized(rng, 128, K, "mxfp8"), quantized(rng, 200, K, "mxfp4")
    shifted, c = aligned(np.pad(b.ravel(), (offset, 0)))[offset:], zeros(200, 128)
    arrays = tw.to_device(a), shifted, tw.to_device(a_scales), tw.to_device(b_scales)
    compiled = tw.jit(mixed.fn)[(2,)](*arrays, c, 200, K, BK, swaps)
    compiled = compiled.fallbacks.get("pointer-boxes", compiled)
    assert_array_equal(c.numpy(), right @ left.T)
    assert ("pads_nibbles" in compiled.asm["tile_gpu"]) == pads and ".block_scale" in instructions(compiled)


def test_a_missing_scale_is_one(rng):
    a, (b, scales, right), c = small(rng, 128, 384, dtype=E4M3), quantized(rng, 128, 384, "mxfp4"), zeros(128, 128)
    compiled = plain_scales[(1,)](a, tw.to_device(b), None, tw.to_device(scales), c, "e4m3", "e2m1", 128, 128, 128, 4)
    assert_array_equal(c.numpy(), product(a.numpy(), right.T))
    assert ".block_scale" in instructions(compiled)

"""Descriptors in plain `tl` kernels: the same results whether or not the copy engine moves their blocks."""

import itertools
import json

import ml_dtypes
import numpy as np
import pytest
from assembly import instructions
from features import has_async_mma, has_tdm, has_tma, needs_wgmma
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
import tilewright.language as tl
from tilewright.gpu import Im2colDescriptor
from tilewright.tools.tensor_descriptor import TensorDescriptor

UNTOUCHED = -777


def integers(rng, *shape):
    """Small enough that sums of their products are exact."""
    return rng.integers(-2, 3, shape).astype(np.float16)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def blank(dev, *shape, dtype=np.float32):
    return dev.put(np.full(shape, UNTOUCHED, dtype))


def blocks(dev, array, *block, padding="zero"):
    return TensorDescriptor.from_tensor(dev.put(array), block, padding)


def window(array, row, column):
    """The 64x64 block at that place, with zeros outside the array."""
    return np.pad(array, 256)[256 + row :, 256 + column :][:64, :64]


def check_engine(compiled, loads, stores, tdm=None):
    """`loads` counts the arrays that the engine reads, and `stores` says whether it writes one.

    `tdm` says whether AMD's engine loads and stores, where that differs.
    """
    if has_tdm():
        found = tuple(name in instructions(compiled) for name in ("tensor_load_to_lds", "tensor_store_from_lds"))
        assert found == (tdm or (bool(loads), stores))
        return
    loads, stores = loads * has_tma(), stores and has_async_mma()
    copies = [line for line in instructions(compiled).splitlines() if "cp.async.bulk.tensor" in line]
    assert any("mbarrier" in line for line in copies) == bool(loads)
    assert any("bulk_group" in line for line in copies) == stores
    assert len(json.loads(compiled.recipe)["variants"][0].get("maps", [])) == loads + stores


@tilewright.jit
def square():
    return tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)


@tilewright.jit
def one_tile(a, b, c, row, column, depth, TA: tl.constexpr = False, TB: tl.constexpr = False):
    acc = tl.zeros(c.block_shape, tl.float32)
    for k in range(0, depth, a.block_shape[0 if TA else 1]):
        x = a.load([k, row]).T if TA else a.load([row, k])
        y = b.load([column, k]).T if TB else b.load([k, column])
        acc = tl.dot(x, y, acc)
    c.store([row, column], acc.to(c.dtype))


@tilewright.jit
def matmul(a, b, c, depth, TA: tl.constexpr = False, TB: tl.constexpr = False):
    one_tile(a, b, c, tl.program_id(0) * c.block_shape[0], tl.program_id(1) * c.block_shape[1], depth, TA, TB)


def run_matmul(dev, rng, m, n, k, tile=(64, 64, 32), ta=False, tb=False, **options):
    (bm, bn, bk), a, b, c = tile, integers(rng, m, k), integers(rng, k, n), blank(dev, m, n)
    left = blocks(dev, a.T.copy(), bk, bm) if ta else blocks(dev, a, bm, bk)
    right = blocks(dev, b.T.copy(), bn, bk) if tb else blocks(dev, b, bk, bn)
    grid = tilewright.cdiv(m, bm), tilewright.cdiv(n, bn)
    compiled = matmul[grid](left, right, TensorDescriptor.from_tensor(c, (bm, bn)), k, ta, tb, **options)
    assert_array_equal(dev.get(c), product(a, b))
    return compiled


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_any_number_of_trips(dev, rng, stages):
    a, b = integers(rng, 64, 608), integers(rng, 608, 64)
    for depth in [0, 32, 64, 96, 160, 608]:
        c = blank(dev, 64, 64)
        arrays = blocks(dev, a, 64, 32), blocks(dev, b, 32, 64), TensorDescriptor.from_tensor(c, (64, 64))
        compiled = matmul[(1, 1)](*arrays, depth, num_stages=stages)
        assert_array_equal(dev.get(c), product(a[:, :depth], b[:depth]))
        check_engine(compiled, 2, True)


@pytest.mark.parametrize("shape", [(100, 72, 88), (3, 8, 8)])
@pytest.mark.parametrize("tile, warps", [((64, 64, 32), 4), ((128, 128, 128), 8), ((64, 48, 48), 4)])
def test_ragged_extents(dev, rng, shape, tile, warps):
    check_engine(run_matmul(dev, rng, *shape, tile, num_warps=warps), 2, True)


def test_a_dot_too_small_for_wgmma_only_loads(dev, rng):
    check_engine(run_matmul(dev, rng, 40, 72, 136, (32, 32, 32)), 2, False, tdm=(True, True))


@pytest.mark.parametrize("ta, tb", [(True, False), (False, True), (True, True)])
def test_transposed_operands(dev, rng, ta, tb):
    check_engine(run_matmul(dev, rng, 72, 88, 136, ta=ta, tb=tb), 2, True)


@tilewright.jit
def persistent(a, b, c, depth):
    across = tl.cdiv(c.shape[1], 64)
    for tile in range(tl.program_id(0), tl.cdiv(c.shape[0], 64) * across, tl.num_programs(0)):
        one_tile(a, b, c, tile // across * 64, tile % across * 64, depth)


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_persistent_programs(dev, rng, stages):
    a, b = integers(rng, 150, 160), integers(rng, 160, 136)
    for programs, depth in [(1, 160), (2, 32), (2, 0), (11, 96)]:
        c = blank(dev, 150, 136)
        arrays = blocks(dev, a, 64, 32), blocks(dev, b, 32, 64), TensorDescriptor.from_tensor(c, (64, 64))
        compiled = persistent[(programs,)](*arrays, depth, num_stages=stages)
        assert_array_equal(dev.get(c), product(a[:, :depth], b[:depth]))
        check_engine(compiled, 2, True)


@tilewright.jit
def described_here(a, b, c, rows, depth, stored_rows, stored_columns):
    left = tl.make_tensor_descriptor(a + 64, [rows, depth], [64, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [depth, 64], [64, 1], [32, 64])
    out = tl.make_tensor_descriptor(c, [stored_rows, stored_columns], [64, 1], [64, 64])
    one_tile(left, right, out, 0, 0, 64)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    "rows, depth, stored",
    [
        (64, 64, (64, 64)),
        (50, 37, (60, 56)),
        (0, 64, (64, 64)),
        (64, 0, (64, 64)),
        (64, 64, (0, 64)),
        (64, 64, (64, 0)),
        (64, 64, (50, 14)),
        (64, 64, (64, 61)),
        (1, 1, (1, 3)),
    ],
)
def test_descriptors_made_in_the_kernel(dev, rng, dtype, rows, depth, stored):
    """Some are empty, and some have rows that end inside a 16-byte unit, whose other elements must stay."""
    a, b, c = integers(rng, 65, 64), integers(rng, 64, 64), blank(dev, 64, 64, dtype=dtype)
    compiled = described_here[(1,)](dev.put(a), dev.put(b), c, rows, depth, *stored)
    expected, inside = np.full((64, 64), UNTOUCHED, dtype), np.s_[: stored[0], : stored[1]]
    expected[inside] = product(window(a[1 : 1 + rows, :depth], 0, 0), b)[inside]
    assert_array_equal(dev.get(c), expected)
    check_engine(compiled, 2, True)


@pytest.mark.parametrize("columns", [14, 57, 64])
def test_a_stored_view_keeps_its_neighbours(dev, rng, columns):
    a, b, c = integers(rng, 64, 64), integers(rng, 64, 64), blank(dev, 64, 64, dtype=np.float16)
    out = TensorDescriptor(c, [60, columns], [64, 1], [64, 64])
    compiled = matmul[(1, 1)](blocks(dev, a, 64, 32), blocks(dev, b, 32, 64), out, 64)
    expected = np.full((64, 64), UNTOUCHED, np.float16)
    expected[:60, :columns] = product(a, b)[:60, :columns]
    assert_array_equal(dev.get(c), expected)
    check_engine(compiled, 2, True)


@tilewright.jit
def shifted(a, b, c, row, column, to_row, to_column, UNIT: tl.constexpr):
    c.store([to_row, to_column * UNIT], tl.dot(a.load([row, column * UNIT]), b.load([0, 0])))


@pytest.mark.parametrize("unit", [8, 1])
@pytest.mark.parametrize(
    "source, target", [((-5, -3), (3, 2)), ((7, 3), (-9, 2)), ((-70, 2), (5, -3)), ((9, 5), (99, 2))]
)
def test_coordinates_outside_the_array(dev, rng, unit, source, target):
    """The engine takes only columns that are known to be multiples of 16 bytes."""
    a, b, c = integers(rng, 64, 64), integers(rng, 64, 64), blank(dev, 64, 64)
    arrays = blocks(dev, a, 64, 64), blocks(dev, b, 64, 64), TensorDescriptor.from_tensor(c, (64, 64))
    compiled = shifted[(1,)](*arrays, *source, *target, unit)
    result = product(window(a, source[0], source[1] * unit), b)
    assert_array_equal(dev.get(c), window(result - UNTOUCHED, -target[0], -target[1] * unit) + UNTOUCHED)
    check_engine(compiled, *((2, True) if unit == 8 else (1, False)))


@tilewright.jit
def batched(a, b, c):
    batch, acc = tl.program_id(0), tl.zeros((64, 64), tl.float32)
    for k in range(0, a.shape[2], 32):
        acc = tl.dot(a.load([batch, 0, k]).reshape(64, 32), b.load([batch, k, 0]).reshape(32, 64), acc)
    c.store([batch, 0, 0], acc.reshape(1, 64, 64))


def test_three_axes(dev, rng):
    a, b, c = integers(rng, 3, 50, 104), integers(rng, 3, 104, 56), blank(dev, 3, 50, 56)
    out = TensorDescriptor.from_tensor(c, (1, 64, 64))
    compiled = batched[(3,)](blocks(dev, a, 1, 64, 32), blocks(dev, b, 1, 32, 64), out)
    assert_array_equal(dev.get(c), product(a, b))
    check_engine(compiled, 2, True)


@tilewright.jit
def attention(q, k, v, out):
    row = tl.program_id(0) * 64
    queries, acc = q.load([row, 0]), tl.zeros((64, 64), tl.float32)
    top, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    for start in range(0, row + 64, 64):
        scores = tl.dot(queries, k.load([start, 0]).T) / 8
        scores = tl.where(start + tl.arange(0, 64) <= row + tl.arange(0, 64)[:, None], scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, scale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        acc = tl.dot(weights.to(tl.float16), v.load([start, 0]), acc * scale[:, None])
        top, total = higher, total * scale + tl.sum(weights, 1)
    out.store([row, 0], acc / total[:, None])


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_causal_attention(dev, rng, stages):
    (q, k, v), out = integers(rng, 3, 300, 64), blank(dev, 300, 64)
    inputs = [blocks(dev, x, 64, 64) for x in (q, k, v)]
    compiled = attention[(5,)](*inputs, TensorDescriptor.from_tensor(out, (64, 64)), num_stages=stages)
    weights = np.tril(np.exp(product(q, k.T) / 8))
    assert_allclose(dev.get(out), product(weights, v) / weights.sum(1, keepdims=True), atol=3e-3)
    check_engine(compiled, 3, True)


@tilewright.jit
def beside_pointers(a, b, c, trips):
    acc = tl.zeros((64, 64), tl.float32)
    for trip in range(trips):
        acc = tl.dot(a.load([0, trip * 64]), tl.load(b + trip * 4096 + square()), acc)
    tl.store(c + square(), acc)


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_a_descriptor_beside_pointers(dev, rng, stages):
    a, b = integers(rng, 64, 576), integers(rng, 576, 64)
    for trips in [0, 1, 2, 9]:
        c = blank(dev, 64, 64)
        compiled = beside_pointers[(1,)](
            blocks(dev, a, 64, 64), dev.put(b), c, trips, num_stages=stages, disable="pointer-boxes"
        )
        assert_array_equal(dev.get(c), product(a[:, : trips * 64], b[: trips * 64]))
        check_engine(compiled, 1, False)


@tilewright.jit
def some_trips(a, b, c, chosen, BOTH: tl.constexpr):
    acc = tl.zeros((64, 64), tl.float32)
    for trip in range(9):
        if not BOTH:
            x = a.load([0, trip * 64])
        if chosen >> trip & 1:
            acc = tl.dot(a.load([0, trip * 64]) if BOTH else x, b.load([trip * 64, 0]), acc)
    tl.store(c + square(), acc)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("stages", [1, 3])
def test_loads_under_a_condition(dev, rng, stages, both):
    a, b = integers(rng, 64, 576), integers(rng, 576, 64)
    for chosen in [0, 0b100000000, 0b011001101, 0b111111111]:
        c = blank(dev, 64, 64)
        compiled = some_trips[(1,)](blocks(dev, a, 64, 64), blocks(dev, b, 64, 64), c, chosen, both, num_stages=stages)
        assert_array_equal(dev.get(c), product(a * (chosen >> np.arange(576) // 64 & 1), b))
        check_engine(compiled, 2, True, tdm=(True, False))


@tilewright.jit
def convolve(x, w, y, SIDE: tl.constexpr, STRIDE: tl.constexpr):
    first, acc = tl.program_id(0) * 64, tl.zeros((64, 64), tl.float32)
    corner = first // (SIDE * SIDE), first // SIDE % SIDE * STRIDE - 1, first % SIDE * STRIDE - 1, 0
    for tap in range(9):
        acc = tl.dot(x.load(corner, [tap // 3, tap % 3]), w.load([tap * 32, 0]), acc)
    y.store([first, 0], acc)


@pytest.mark.parametrize("stride, stages", [(1, 1), (1, 3), (2, 4)])
def test_a_convolution_by_im2col(dev, rng, stride, stages):
    x, w, side = integers(rng, 3, 9, 9, 32), integers(rng, 3, 3, 32, 64), 8 // stride + 1
    y = blank(dev, 3 * side * side, 64)
    pixels = Im2colDescriptor.for_convolution(dev.put(x), (64, 32), 3, 1, stride)
    arrays = pixels, blocks(dev, w.reshape(-1, 64), 32, 64), TensorDescriptor.from_tensor(y, (64, 64))
    compiled = convolve[(tilewright.cdiv(3 * side * side, 64),)](*arrays, side, stride, num_stages=stages)
    padded, taps = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), itertools.product(range(3), repeat=2)
    expected = sum(product(padded[:, i : i + 9 : stride, j : j + 9 : stride], w[i, j]) for i, j in taps)
    assert_array_equal(dev.get(y), expected.reshape(-1, 64))
    check_engine(compiled, 2, True)


@tilewright.jit
def twice(source, b, middle, again, out):
    middle.store([0, 0], tl.dot(source.load([0, 0]), b.load([0, 0])).to(tl.float16))
    tl.store(out + square(), tl.dot(again.load([0, 0]), b.load([0, 0])))


@tilewright.jit
def in_place(a, b, out):
    twice(a, b, a, a, out)


def test_an_array_that_is_read_and_written_declines(dev, rng):
    (a, b), out = integers(rng, 2, 64, 64), blank(dev, 64, 64)
    both = blocks(dev, a, 64, 64)
    compiled = in_place[(1,)](both, blocks(dev, b, 64, 64), out)
    assert_array_equal(dev.get(both.base), product(a, b))
    assert_array_equal(dev.get(out), product(product(a, b), b))
    check_engine(compiled, 1, False)


@tilewright.jit
def own_base(a, b, c, starts, LOADED: tl.constexpr):
    batch = tl.load(starts + tl.program_id(0)) if LOADED else tl.program_id(0)
    left = tl.make_tensor_descriptor(a + batch * 4096, [64, 64], [64, 1], [64, 32])
    out = tl.make_tensor_descriptor(c + batch * 4096, [64, 64], [64, 1], [64, 64])
    one_tile(left, b, out, 0, 0, 64)


@pytest.mark.parametrize("loaded", [False, True])
def test_a_base_that_the_launch_cannot_know_is_an_offset_in_its_argument(dev, rng, loaded):
    a, b, c = integers(rng, 3, 64, 64), integers(rng, 64, 64), blank(dev, 3, 64, 64)
    compiled = own_base[(3,)](dev.put(a), blocks(dev, b, 32, 64), c, dev.put(np.int32([2, 0, 1])), loaded)
    assert_array_equal(dev.get(c), product(a, b))
    check_engine(compiled, 1 + has_async_mma(), True)


def test_padding_with_nan_declines(dev, rng):
    a, b, c = integers(rng, 50, 64), integers(rng, 64, 64), blank(dev, 64, 64)
    arrays = blocks(dev, a, 64, 32, padding="nan"), blocks(dev, b, 32, 64), TensorDescriptor.from_tensor(c, (64, 64))
    compiled = matmul[(1, 1)](*arrays, 64)
    assert_array_equal(dev.get(c), np.pad(product(a, b), [(0, 14), (0, 0)], constant_values=np.nan))
    check_engine(compiled, 1, True)


def test_sm_80_declines(dev, rng, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_80")
    assert "cp.async.bulk" not in run_matmul(dev, rng, 100, 72, 88).asm["ptx"]


def test_it_can_be_turned_off(dev, rng):
    check_engine(run_matmul(dev, rng, 100, 72, 88, (128, 64, 32), disable="tensor-copies"), 0, False)


@pytest.mark.parametrize("ctas", [2, 4])
def test_each_cta_of_a_cluster_moves_its_share(dev, rng, ctas):
    check_engine(
        run_matmul(dev, rng, 100, 72, 88, (128, 64, 32), num_ctas=ctas), 2 * has_async_mma(), True, (True, True)
    )


@tilewright.jit
def overlapping(a, b, c, first, step):
    for t in range(4):
        c.store([first + step * t, 0], tl.dot(a.load([t, 0]), b.load([0, 0])))


@pytest.mark.parametrize("first, step", [(0, 0), (20, -16), (-20, 16)])
def test_overlapping_stores_land_in_order_by_either_path(dev, rng, first, step):
    a, b, c = integers(rng, 67, 64), integers(rng, 64, 64), blank(dev, 128, 64, dtype=np.float16)
    overlapping[(1,)](
        blocks(dev, a, 64, 64), blocks(dev, b, 64, 64), TensorDescriptor.from_tensor(c, [64, 64]), first, step
    )
    expected = np.full((192, 64), UNTOUCHED, np.float16)
    for t in range(4):
        row = 64 + first + step * t
        expected[row : row + 64] = product(a[t : t + 64], b)
    assert_array_equal(dev.get(c), expected[64:])


@tilewright.jit
def grouped(a, b, c, rows, groups):
    if groups > 0:
        left = tl.make_tensor_descriptor(a, [rows // groups, 64], [64, 1], [64, 64])
        c.store([0, 0], tl.dot(left.load([0, 0]), b.load([0, 0])))


@pytest.mark.parametrize("rows, groups", [(64, 0), (64, 2), (-64, 2)])
def test_a_guarded_division_in_a_shape(dev, rng, rows, groups):
    a, b, c = integers(rng, 64, 64), integers(rng, 64, 64), blank(dev, 64, 64, dtype=np.float16)
    grouped[(1,)](dev.put(a), blocks(dev, b, 64, 64), TensorDescriptor.from_tensor(c, [64, 64]), rows, groups)
    expected = product(window(a[: max(rows, 0) // groups], 0, 0), b) if groups else np.full((64, 64), UNTOUCHED)
    assert_array_equal(dev.get(c), expected.astype(np.float16))


@needs_wgmma
@pytest.mark.parametrize("columns", [272, 267])
def test_a_tile_stored_in_rounds_keeps_its_producer(dev, rng, benchmark_kernels, columns):
    """Rows of 267 values end inside a unit of the engine, so the threads store them."""
    a, b, c = integers(rng, 200, 128), integers(rng, columns, 128), blank(dev, 200, 272, dtype=ml_dtypes.bfloat16)
    arrays = blocks(dev, a, 128, 64), blocks(dev, b, 256, 64), TensorDescriptor(c, (200, columns), (272, 1), (128, 256))
    compiled = benchmark_kernels.matmul_descriptors[(1,)](
        *arrays, 200, columns, 128, 128, 256, 64, num_warps=8, num_stages=4
    )
    expected = np.pad(product(a, b.T), [(0, 0), (0, 272 - columns)], constant_values=UNTOUCHED)
    assert_array_equal(dev.get(c), expected.astype(ml_dtypes.bfloat16))
    assert "tile_gpu.roles" in compiled.asm["tile_gpu"] and compiled.n_spills == 0

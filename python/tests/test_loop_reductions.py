"""Reductions in loops: partial results in each thread, and loads that start early."""

import json

import numpy as np
import pytest
from assembly import count_barriers, instructions
from features import is_nvidia
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def times(a, b):
    return a * b


@tilewright.jit
def both(a, b):
    return a & b


@tilewright.jit
def step(acc, x, AXIS: tl.constexpr, OP: tl.constexpr):
    if OP == "sum":
        return acc + tl.sum(x, AXIS)
    if OP == "difference":
        return acc - tl.sum(x, AXIS)
    if OP == "product":
        return tl.reduce(x, AXIS, times) * acc
    if OP == "max":
        return tl.maximum(acc, tl.max(x, AXIS))
    if OP == "min":
        return tl.minimum(tl.min(x, AXIS), acc)
    if OP == "and":
        return acc & tl.reduce(x, AXIS, both)
    if OP == "xor":
        return acc ^ tl.xor_sum(x, AXIS)
    if OP == "max of sums":
        return tl.maximum(acc, tl.sum(x, AXIS))
    return acc + acc % 3 + tl.sum(x, AXIS)


@tilewright.jit
def fold(x, start, out, trips, SHAPE: tl.constexpr, SIZE: tl.constexpr, AXIS: tl.constexpr, OP: tl.constexpr):
    at = tl.reshape(tl.arange(0, SIZE), SHAPE)
    kept = tl.reshape(tl.arange(0, SIZE // SHAPE[AXIS]), SHAPE[:AXIS] + SHAPE[AXIS + 1 :]) if len(SHAPE) > 1 else 0
    acc = tl.load(start + kept)
    for trip in range(trips):
        acc = step(acc, tl.load(x + trip * SIZE + at), AXIS, OP)
    tl.store(out + kept, acc)


STEPS = {
    "sum": lambda acc, x, axis: acc + x.sum(axis),
    "difference": lambda acc, x, axis: acc - x.sum(axis),
    "product": lambda acc, x, axis: acc * x.prod(axis),
    "max": lambda acc, x, axis: np.maximum(acc, x.max(axis)),
    "min": lambda acc, x, axis: np.minimum(acc, x.min(axis)),
    "and": lambda acc, x, axis: acc & np.bitwise_and.reduce(x, axis),
    "xor": lambda acc, x, axis: acc ^ np.bitwise_xor.reduce(x, axis),
    "max of sums": lambda acc, x, axis: np.maximum(acc, x.sum(axis)),
    "read twice": lambda acc, x, axis: acc + np.fmod(acc, 3) + x.sum(axis),
}


def run_fold(dev, rng, op, shape, axis, dtype=np.float32, trips=11, **options):
    x = rng.integers(-1000, 1000, (max(trips, 1), *shape))
    if op == "product":
        x = np.where(x == 0, 2, np.sign(x))
    if op == "and":
        x = np.where(x > 995, ~(1 << x % 30), -1)
    expected = start = np.asarray(rng.integers(-999, 999, shape[:axis] + shape[axis + 1 :]))
    for trip in range(trips):
        expected = STEPS[op](expected, x[trip], axis)
    out = dev.put(np.zeros(start.size, dtype))
    arrays = dev.put(x.astype(dtype)), dev.put(start.astype(dtype).ravel()), out
    kernel = fold[(1,)](*arrays, trips, shape, x[0].size, axis, op, **options)
    assert_array_equal(dev.get(out), np.ravel(expected))
    return kernel


def reduces_in_loop(kernel):
    text = kernel.asm["tile_gpu"]
    body = text[text.index("scf.for") : text.index("scf.yield")]
    return "tile.reduce" in body or "warp_reduce" in body


@pytest.mark.parametrize("num_ctas", [1, 4])
@pytest.mark.parametrize("trips", [0, 1, 11])
@pytest.mark.parametrize(
    "shape, axis",
    [((4096,), 0), ((1000,), 0), ((7,), 0), ((64, 32), 0), ((4, 512), 1), ((24, 40), 0), ((3, 50, 8), 1)],
)
def test_a_sum_along_any_axis(dev, rng, shape, axis, trips, num_ctas):
    kernel = run_fold(dev, rng, "sum", shape, axis, trips=trips, num_ctas=num_ctas)
    assert trips == 1 or not reduces_in_loop(kernel)


@pytest.mark.parametrize("shape, axis", [((1024,), 0), ((20, 48), 0)])
@pytest.mark.parametrize(
    "op, dtype",
    [(op, dtype) for op in ("difference", "product", "max", "min") for dtype in (np.float32, np.int32, np.int64)]
    + [("and", np.int32), ("xor", np.int32), ("xor", np.int64), ("sum", np.float64)],
)
def test_each_operator(dev, rng, op, dtype, shape, axis):
    assert not reduces_in_loop(run_fold(dev, rng, op, shape, axis, dtype))


@pytest.mark.parametrize("op, reason", [("max of sums", "is not the reduction's"), ("read twice", "another reader")])
def test_loops_that_must_stay_as_written(dev, rng, op, reason):
    kernel = run_fold(dev, rng, op, (32, 64), 0, np.int32)
    assert reduces_in_loop(kernel) and any(reason in remark.message for remark in kernel.remarks)


def test_each_can_be_turned_off(dev, rng):
    kernel = run_fold(dev, rng, "sum", (1024,), 0)
    assert ("cp.async" in instructions(kernel)) == is_nvidia() and count_barriers(kernel) <= 2
    assert reduces_in_loop(run_fold(dev, rng, "sum", (1024,), 0, disable="local-reductions"))
    assert "cp.async" not in instructions(run_fold(dev, rng, "sum", (1024,), 0, disable=("streaming",)))
    with pytest.raises(tilewright.CompilationError, match="no optimisation 'stream' to disable; there are .*local-r"):
        run_fold(dev, rng, "sum", (1024,), 0, disable="stream")


def test_nested_loops_with_several_accumulators(dev, rng):
    @tilewright.jit
    def moments(x, out, rows, cols, BLOCK: tl.constexpr):
        total, squares, peak = 5.0, 0.0, -7.0
        for row in range(rows):
            for start in range(0, cols, BLOCK):
                at = start + tl.arange(0, BLOCK)
                v = tl.load(x + row * cols + at, at < cols, other=0.0)
                total = total + tl.sum(v) + tl.sum(v * 2)
                squares += tl.sum(v * v)
                peak = tl.maximum(peak, tl.max(tl.load(x + row * cols + at, at < cols, other=-99.0)))
            total += 5.0
        tl.store(out, total)
        tl.store(out + 1, squares)
        tl.store(out + 2, peak)

    x, out = rng.integers(-9, -1, (3, 2501)).astype(np.float32), dev.put(np.zeros(3, np.float32))
    kernel = moments[(1,)](dev.put(x), out, 3, 2501, 512)
    assert_array_equal(dev.get(out), [5 + 15 + 3 * x.sum(), (x * x).sum(), -2])
    text = kernel.asm["tile_gpu"]
    assert text.index("warp_reduce") > text.rindex("scf.yield")


@tilewright.jit
def online(x, out, cols, m0, d0, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    if ROWS:
        rows = tl.arange(0, ROWS)
        m, d = tl.full([ROWS], m0, tl.float32), tl.full([ROWS], d0, tl.float32)
    else:
        rows, m, d = 0, m0, d0
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        if ROWS:
            v = tl.load(x + rows[:, None] * cols + c[None, :], c[None, :] < cols, other=float("-inf"))
            peak = tl.maximum(m, tl.max(v, 1))
            d = tl.exp2(m - peak) * d + tl.sum(tl.exp2(v - peak[:, None]), 1)
        else:
            v = tl.load(x + c, c < cols, other=float("-inf"))
            peak = tl.maximum(m, tl.max(v))
            d = d * tl.exp(m - peak) + tl.sum(tl.exp(v - peak))
        m = peak
    tl.store(out + 2 * rows, m)
    tl.store(out + 2 * rows + 1, d)


@pytest.mark.parametrize("num_ctas", [1, 2])
@pytest.mark.parametrize("rows, block", [(0, 1024), (0, 200), (4, 256), (3, 96)])
@pytest.mark.parametrize("m0, d0", [(-np.inf, 0.0), (2.5, 3.0), (-np.inf, 1.0)])
@pytest.mark.parametrize("data", ["plain", "short", "empty", "sparse", "late", "all -inf", "inf"])
def test_the_online_softmax_pair(dev, rng, data, m0, d0, rows, block, num_ctas):
    cols = {"short": 5, "empty": 0}.get(data, 2500)
    x = 4 * rng.standard_normal((max(rows, 1), cols), np.float32)
    if data == "sparse":
        x[:, 1:][rng.random((len(x), cols - 1)) < 0.99] = -np.inf
    x[:, : {"late": 1100, "all -inf": cols}.get(data, 0)] = -np.inf
    x[:, 1500:][:, : data == "inf"] = np.inf
    exp = np.exp2 if rows else np.exp
    m, d = np.full(len(x), m0), np.full(len(x), d0)
    with np.errstate(invalid="ignore"):
        for start in range(0, cols, block):
            peak = np.maximum(m, x[:, start : start + block].max(1))
            m, d = peak, d * exp(m - peak) + exp(x[:, start : start + block] - peak[:, None]).sum(1)

    out = dev.put(np.zeros((len(x), 2), np.float32))
    kernel = online[(1,)](
        dev.put(x if cols else np.zeros(4, np.float32)), out, cols, m0, d0, rows, block, num_ctas=num_ctas
    )
    assert_allclose(dev.get(out), np.stack([m, d], 1), rtol=2e-5)
    assert not reduces_in_loop(kernel)


def test_independent_reductions_share_a_barrier(dev, rng):
    @tilewright.jit
    def statistics(x, out, N: tl.constexpr):
        v = tl.load(x + tl.arange(0, N))
        mean = tl.sum(v) / N
        square = tl.sum(v * v) / N
        tl.store(out, square - mean * mean + tl.max(v))

    x, out = rng.integers(-8, 8, 2048).astype(np.float32), dev.put(np.zeros(1, np.float32))
    kernel = statistics[(1,)](dev.put(x), out, 2048)
    assert_allclose(dev.get(out), x.var(dtype=np.float64) + x.max(), rtol=1e-6)
    assert kernel.asm["tile_gpu"].count("tile_gpu.barrier") == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("propagate", [False, True])
def test_a_warp_orders_floats_as_the_operator_does(dev, dtype, propagate):
    @tilewright.jit
    def larger(a, b):
        return tl.maximum(a, b, tl.PropagateNan.ALL)

    @tilewright.jit
    def smaller(a, b):
        return tl.minimum(a, b, tl.PropagateNan.ALL)

    @tilewright.jit
    def extrema(x, out, PROPAGATE: tl.constexpr):
        v = tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256))
        tl.store(out + 2 * tl.program_id(0), tl.reduce(v, 0, larger) if PROPAGATE else tl.max(v))
        tl.store(out + 2 * tl.program_id(0) + 1, tl.reduce(v, 0, smaller) if PROPAGATE else tl.min(v))

    ramp = np.linspace(1, 9, 256)
    x = np.stack([ramp, -ramp, ramp - 5, ramp * np.nan, -ramp, ramp, ramp * 1e-7]).astype(dtype)
    x[4, 8:24], x[5, 77], x[5, 200] = np.nan, np.inf, -np.inf
    out = dev.put(np.zeros((len(x), 2), dtype))
    kernel = extrema[(len(x),)](dev.put(x), out, propagate, num_warps=1)
    folds = (np.maximum, np.minimum) if propagate else (np.fmax, np.fmin)
    assert_array_equal(dev.get(out), np.stack([fold.reduce(x, 1) for fold in folds], 1))
    code = instructions(kernel)
    assert ("redux.sync" in code and ("f16x2" in code) == (dtype == np.float16)) if is_nvidia() else "_dpp" in code


@pytest.mark.parametrize("grid", [(3,), (924,), (925,), (5, 31, 7)])
def test_only_a_small_grid_streams(dev, rng, grid):
    @tilewright.jit
    def total(x, out, n):
        program = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
        acc = 0
        for start in range(0, n, 1024):
            acc += tl.sum(tl.load(x + program * 16 + start + tl.arange(0, 1024)))
        tl.store(out + program, acc)

    count = np.prod(grid)
    x, out = rng.integers(-99, 99, count * 16 + 2048, np.int32), dev.put(np.zeros(count, np.int32))
    kernel = total[grid](dev.put(x), out, 2048)
    assert_array_equal(dev.get(out), [x[16 * i :][:2048].sum() for i in range(count)])
    sizes = [variant["shared_bytes"] for variant in json.loads(kernel.recipe)["variants"]]
    assert sizes == ([32768, 16] if is_nvidia() else [16])

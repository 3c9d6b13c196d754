"""Joining, splitting, gathering, flipping, sorting and counting, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
TILES = [
    ((1,), np.float32, 4),
    ((256,), np.int8, 4),
    ((176,), np.float64, 2),
    ((16, 32), np.float16, 8),
    ((7, 13), np.int32, 1),
    ((3, 8, 6), np.bool_, 4),
]


def sample(rng, shape, dtype):
    return rng.integers(0, 2 if dtype == np.bool_ else 100, shape).astype(dtype)


def expect(dev, launch, *wanted):
    want = np.concatenate([np.ravel(array) for array in wanted])
    out = dev.put(np.ones_like(want))
    launch(out)
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def pair_up(X, Y, Out, SHAPE: tl.constexpr):
    x, y = read(X, SHAPE), read(Y, SHAPE)
    write(Out, (tl.join(x, y), tl.interleave(x, y), *read(X, (*SHAPE, 2)).split()))


@pytest.mark.parametrize("shape, dtype, num_warps", [((), np.int64, 2), *TILES])
def test_join_interleave_and_split(dev, rng, shape, dtype, num_warps):
    pairs, y = sample(rng, (*shape, 2), dtype), sample(rng, (*shape, 1), dtype)
    joined = np.stack([pairs.ravel()[: y.size], y.ravel()], -1)
    launch = lambda out: pair_up[(1,)](dev.put(pairs), dev.put(y), out, shape, num_warps=num_warps)
    expect(dev, launch, joined, joined, pairs[..., 0], pairs[..., 1])


@tilewright.jit
def concatenate(X, Y, Out, FIRST: tl.constexpr, SECOND: tl.constexpr):
    write(Out, [tl.cat(read(X, FIRST), read(Y, SECOND), can_reorder=True)])


@pytest.mark.parametrize("more", [0, 3])
@pytest.mark.parametrize("shape, dtype, num_warps", TILES)
def test_cat(dev, rng, shape, dtype, num_warps, more):
    x, y = sample(rng, shape, dtype), sample(rng, (shape[0] + more, *shape[1:]), dtype)
    expect(dev, lambda out: concatenate[(1,)](dev.put(x), dev.put(y), out, x.shape, y.shape, num_warps=num_warps), x, y)


@tilewright.jit
def pick(X, Index, Out, SHAPE: tl.constexpr, PICKED: tl.constexpr, AXIS: tl.constexpr):
    x = read(X, SHAPE)
    write(Out, (tl.gather(x, read(Index, PICKED), AXIS), tl.flip(x, AXIS)))


@pytest.mark.parametrize("axis, count, index_type", [(0, 5, np.int32), (-1, 64, np.int64)])
@pytest.mark.parametrize("shape, dtype, num_warps", TILES)
def test_gather_and_flip(dev, rng, shape, dtype, num_warps, axis, count, index_type):
    x, picked = sample(rng, shape, dtype), list(shape)
    picked[axis] = count
    index = rng.integers(0, shape[axis], picked).astype(index_type)
    launch = lambda out: pick[(1,)](dev.put(x), dev.put(index), out, shape, index.shape, axis, num_warps=num_warps)
    expect(dev, launch, np.take_along_axis(x, index, axis), np.flip(x, axis))


@tilewright.jit
def order(X, Out, FUNCTION: tl.constexpr, SHAPE: tl.constexpr, AXIS: tl.constexpr, DESCENDING: tl.constexpr):
    write(Out, [FUNCTION(read(X, SHAPE), AXIS, DESCENDING)])


@pytest.mark.parametrize("axis, descending", [(None, False), (0, True)])
@pytest.mark.parametrize("shape, dtype, num_warps", TILES)
def test_sort(dev, rng, shape, dtype, num_warps, axis, descending):
    x = sample(rng, shape, dtype)
    launch = lambda out: order[(1,)](dev.put(x), out, tl.sort, shape, axis, descending, num_warps=num_warps)
    expect(dev, launch, np.sort(x, 0)[::-1] if descending else np.sort(x))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint32, np.int64, E4M3, E5M2, np.float16, BF16, np.float32])
def test_sort_keeps_every_bit(dev, rng, dtype):
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    codes, top = rng.integers(0, 256, 50 * bits.itemsize, np.uint8).view(bits), np.iinfo(bits).max
    codes[:6] = 0, top, top // 2, top // 2 + 1, top - 1, top // 2 - 1
    x, out = codes.view(dtype), dev.put(np.zeros(50, dtype))
    order[(1,)](dev.put(x), out, tl.sort, x.shape, None, False)
    with np.errstate(invalid="ignore"):
        assert_array_equal(dev.get(out).astype(float), np.sort(x.astype(float)))
    assert_array_equal(np.sort(dev.get(out).view(bits)), np.sort(codes))


@pytest.mark.parametrize("shape, descending", [((4, 64), False), ((3, 16), True), ((2, 11), False)])
def test_bitonic_merge(dev, rng, shape, descending):
    x = rng.normal(size=shape).astype(np.float32)
    x = np.hstack([np.sort(x[:, :5]), -np.sort(-x[:, 5:])])
    launch = lambda out: order[(1,)](dev.put(x), out, tl.bitonic_merge, shape, None, descending)
    expect(dev, launch, np.sort(x)[:, :: -1 if descending else 1])


@tilewright.jit
def greatest(X, Out, SHAPE: tl.constexpr, K: tl.constexpr, AXIS: tl.constexpr):
    write(Out, [tl.topk(read(X, SHAPE), K, AXIS)])


@pytest.mark.parametrize(
    "shape, k, axis, dtype",
    [
        ((4, 64), 8, 1, np.float32),
        ((256,), 1, 0, np.float16),
        ((3, 16), 16, 1, np.int32),
        ((5, 37), 3, 1, np.int8),
        ((20, 4), 2, 0, np.float64),
    ],
)
def test_topk(dev, rng, shape, k, axis, dtype):
    x = rng.integers(-128, 100, shape).astype(dtype)
    want = np.flip(np.sort(x, axis), axis).take(range(k), axis)
    expect(dev, lambda out: greatest[(1,)](dev.put(x), out, shape, k, axis), want)


@tilewright.jit
def count(X, Mask, Out, SHAPE: tl.constexpr, BINS: tl.constexpr):
    x = read(X, SHAPE)
    write(Out, (tl.histogram(x, BINS), x.histogram(BINS, mask=read(Mask, SHAPE))))


@pytest.mark.parametrize(
    "shape, bins, dtype, num_warps",
    [((1024,), 32, np.int32, 4), ((2,), 2, np.int32, 8), ((333,), 200, np.uint8, 2), ((7, 13), 5, np.int64, 1)],
)
def test_histogram(dev, rng, shape, bins, dtype, num_warps):
    x, mask = rng.integers(-2, bins + 2, shape), rng.random(shape) < 0.5
    x = (x + (rng.integers(0, 2, shape) << 32)).astype(dtype)
    want = [np.array([(values == n).sum() for n in range(bins)], np.int32) for values in (x, x[mask])]
    expect(dev, lambda out: count[(1,)](dev.put(x), dev.put(mask), out, shape, bins, num_warps=num_warps), *want)


@tilewright.jit
def normalise(X, Out, SHAPE: tl.constexpr, AXIS: tl.constexpr):
    write(Out, [tl.softmax(read(X, SHAPE), AXIS)])


@pytest.mark.parametrize(
    "shape, axis, dtype", [((176,), None, np.float16), ((16, 16), None, np.float32), ((16, 16), 1, np.float32)]
)
def test_softmax(dev, rng, shape, axis, dtype):
    x, out = (200 + 3 * rng.normal(size=shape)).astype(dtype), dev.put(np.zeros(shape, np.float32))
    normalise[(1,)](dev.put(x), out, shape, axis)
    weights = np.exp(x.astype(float))
    assert_allclose(dev.get(out), weights / weights.sum(axis or 0, keepdims=True), rtol=1e-5)


@tilewright.jit
def walk(Out, rows, columns, band):
    i, j = tl.swizzle2d(tl.program_id(0), tl.program_id(1), rows, columns, band)
    tl.store(Out + i * columns + j, tl.program_id(0) * columns + tl.program_id(1))


@pytest.mark.parametrize("rows, columns, band", [(4, 4, 2), (7, 5, 3), (2, 3, 8), (3, 1, 1)])
def test_swizzle2d(dev, rows, columns, band):
    cells = sorted(np.ndindex(rows, columns), key=lambda cell: (cell[0] // band, cell[1], cell[0]))
    want = np.array([cells.index(cell) for cell in np.ndindex(rows, columns)], np.int32)
    expect(dev, lambda out: walk[(rows, columns)](out, rows, columns, band), want)


@tilewright.jit
def move_pointers(X, Out):
    i = tl.arange(0, 12)
    p, q = X + i, X + tl.arange(0, 4)
    moved = tl.flip(p), tl.flip(q), tl.gather(p, i // 2, 0), tl.split(tl.join(p, p + 1))[1], tl.cat(p, q)
    write(Out, [tl.load(pointers) for pointers in moved])


def test_tiles_of_pointers(dev):
    x = np.arange(13, dtype=np.int32)
    launch = lambda out: move_pointers[(1,)](dev.put(x), out)
    expect(dev, launch, x[11::-1], x[3::-1], x[:12] // 2, x[1:], x[:12], x[:4])


@tilewright.jit
def after_a_dot(X, Out, M: tl.constexpr):
    x = read(X, (M, M))
    d = tl.dot(x, x)
    write(Out, (tl.sort(d), tl.flip(d, 0), tl.topk(d, 2), tl.gather(d, tl.argmax(d, 1, keep_dims=True), 1)))


@pytest.mark.parametrize("m, num_warps", [(64, 4), (16, 8), (24, 2)])
def test_the_result_of_a_dot(dev, rng, m, num_warps):
    x = rng.integers(-3, 4, (m, m))
    d = (x @ x).astype(np.float32)
    launch = lambda out: after_a_dot[(1,)](dev.put(x.astype(np.float16)), out, m, num_warps=num_warps)
    expect(dev, launch, np.sort(d), d[::-1], np.sort(d)[:, :-3:-1], d.max(1))

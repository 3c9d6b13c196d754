"""Block pointers and descriptors that a kernel makes, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from assembly import access_bytes
from numpy.testing import assert_array_equal
from tiles import read, write

import tilewright
import tilewright.language as tl


def window(array, offsets, block, fill=0):
    margin = 80
    padded = np.pad(array, margin, constant_values=fill)
    return padded[tuple(slice(margin + start, margin + start + n) for start, n in zip(offsets, block, strict=True))]


def overwritten(array, offsets, values, combine=lambda old, new: new):
    places = window(np.arange(array.size).reshape(array.shape), offsets, values.shape, -1)
    result, inside = array.copy().ravel(), places >= 0
    result[places[inside]] = combine(result[places[inside]], values[inside])
    return result.reshape(array.shape)


@tilewright.jit
def exchange(X, New, Old, shape, strides, offsets, BLOCK: tl.constexpr, AXES: tl.constexpr, DESCRIBED: tl.constexpr):
    if DESCRIBED:
        descriptor = tl.make_tensor_descriptor(X, shape, strides, BLOCK)
        write(Old, [descriptor.load(offsets)])
        descriptor.store(offsets, read(New, BLOCK))
    else:
        pointer = tl.make_block_ptr(X, shape, strides, offsets, BLOCK, AXES)
        write(Old, [tl.load(pointer, boundary_check=AXES)])
        tl.store(pointer, read(New, BLOCK).to(pointer.dtype.element_ty), boundary_check=AXES)


@pytest.mark.parametrize("described", [False, True])
@pytest.mark.parametrize(
    "shape, offsets, block, dtype, num_warps",
    [
        ((100,), (-7,), (176,), np.float32, 4),
        ((40, 48), (16, 32), (32, 32), np.float16, 4),
        ((40, 48), (-3, -16), (7, 80), np.int8, 1),
        ((9, 16), (9, 0), (4, 16), np.float64, 8),
        ((3, 5, 24), (1, -2, 8), (4, 6, 24), ml_dtypes.bfloat16, 2),
    ],
)
def test_load_and_store(dev, rng, shape, offsets, block, dtype, num_warps, described):
    x, new = (rng.integers(1, 99, extents).astype(dtype) for extents in (shape, block))
    strides, axes = tuple(stride // x.itemsize for stride in x.strides), tuple(range(x.ndim))[::-1]
    memory, old = dev.put(x), dev.put(np.ones_like(new))
    exchange[(1,)](memory, dev.put(new), old, shape, strides, offsets, block, axes, described, num_warps=num_warps)
    assert_array_equal(dev.get(old), window(x, offsets, block))
    assert_array_equal(dev.get(memory), overwritten(x, offsets, new))


@tilewright.jit
def check_rows_only(X, Out, rows):
    write(Out, [tl.load(tl.make_block_ptr(X, (rows, 2), (-8, 2), (0, 0), (4, 4), (1, 0)), boundary_check=(0,))])


def test_only_the_named_axes_are_checked(dev):
    x, out = np.arange(1, 9, dtype=np.int32), dev.put(np.ones((4, 4), np.int32))
    check_rows_only[(1,)](dev.put(x), out, 1)
    assert_array_equal(dev.get(out), [x[::2], *np.zeros((3, 4))])


@tilewright.jit
def blocked_product(A, B, C, M, N, K, skip, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    a = tl.make_block_ptr(A, (M, K), (K, 1), (top, 0), (BM, BK), (1, 0))
    b = tl.make_block_ptr(B, (K, N), (1, K), (0, left), (BK, BN), (0, 1))
    if skip > 1:
        a, b = a.advance((0, BK)), tl.advance(b, (BK, 0))
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        acc += tl.dot(tl.load(a, boundary_check=(0, 1)), tl.load(b, boundary_check=(0, 1)))
        a, b = tl.advance(a, (0, BK)), tl.advance(b, (BK, 0))
    c = tl.make_block_ptr(C, (M, N), (N, 1), (top, left), (BM, BN), (1, 0))
    tl.store(c, acc.to(c.dtype.element_ty), boundary_check=(0, 1))


@tilewright.jit
def described_product(A, B, C, M, N, K, skip, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    a = tl.make_tensor_descriptor(A, (M, K), (K, 1), (BM, BK))
    b = tl.make_tensor_descriptor(B, (N, K), (K, 1), (BN, BK))
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(BK if skip > 1 else 0, K, BK):
        acc += tl.dot(a.load([top, k]), b.load([left, k]).T)
    tl.make_tensor_descriptor(C, (M, N), (N, 1), (BM, BN)).store([top, left], acc)


def multiply(dev, rng, kernel, m, n, k, block, skip, **options):
    a, b = (rng.integers(-3, 4, (rows, k)).astype(np.float16) for rows in (m, n))
    out, grid = dev.put(np.full((m, n), np.nan, np.float16)), (-(-m // block[0]), -(-n // block[1]))
    compiled = kernel[grid](dev.put(a), dev.put(b), out, m, n, k, skip, *block, **options)
    first = block[2] if skip else 0
    assert_array_equal(dev.get(out), a[:, first:].astype(float) @ b[:, first:].T)
    return compiled


@pytest.mark.parametrize("kernel", [blocked_product, described_product])
@pytest.mark.parametrize("m, n, k, block, skip", [(70, 40, 104, (64, 32, 32), 0), (9, 24, 56, (7, 16, 24), 2)])
def test_through_loops_and_branches(dev, rng, kernel, m, n, k, block, skip):
    multiply(dev, rng, kernel, m, n, k, block, skip)


@pytest.mark.parametrize("kernel", [blocked_product, described_product])
def test_aligned_blocks_move_16_bytes_at_a_time(dev, rng, kernel):
    compiled = multiply(dev, rng, kernel, 70, 80, 112, (64, 64, 32), 0, disable="tensor-copies")
    assert access_bytes(compiled, "load") == access_bytes(compiled, "store") == {16}


@tilewright.jit
def combine_into(X, New, rows, top, NAME: tl.constexpr):
    getattr(tl.make_tensor_descriptor(X, [rows, 20], [32, 1], [6, 16]), NAME)([top, 8], read(New, (6, 16)))


@pytest.mark.parametrize(
    "name, model, dtype",
    [
        ("add", np.add, np.float32),
        ("add", np.add, ml_dtypes.bfloat16),
        ("max", np.maximum, np.float16),
        ("min", np.minimum, np.int64),
        ("and", np.bitwise_and, np.int32),
        ("or", np.bitwise_or, np.uint64),
        ("xor", np.bitwise_xor, np.uint32),
    ],
)
def test_descriptor_reductions(dev, rng, name, model, dtype):
    x, new = (rng.integers(-99, 99, shape).astype(dtype) for shape in [(9, 32), (6, 16)])
    memory = dev.put(x)
    combine_into[(1,)](memory, dev.put(new), 9, 5, f"atomic_{name}")
    assert_array_equal(dev.get(memory), np.hstack([overwritten(x[:, :20], (5, 8), new, model), x[:, 20:]]))


@tilewright.jit
def move_rows(X, Y, Rows, Out, R: tl.constexpr):
    rows = read(Rows, (R,))
    gathered = tl.make_tensor_descriptor(X, [20, 24], [24, 1], [1, 32], padding_option="nan").gather(rows, 8)
    write(Out, [gathered])
    tl.make_tensor_descriptor(Y, [20, 24], [24, 1], [1, 32]).scatter(gathered, 19 - rows, 8)


@pytest.mark.parametrize("rows", [[3, -1, 19, 20, 7], list(range(0, 32, 2))])
def test_descriptor_gather_and_scatter(dev, rng, rows):
    x = rng.integers(1, 99, (20, 24)).astype(np.float32)
    y, out = dev.put(np.zeros_like(x)), dev.put(np.zeros((len(rows), 32), np.float32))
    move_rows[(1,)](dev.put(x), y, dev.put(np.array(rows, np.int32)), out, len(rows))
    assert_array_equal(dev.get(out), [window(x, (row, 8), (1, 32), np.nan)[0] for row in rows])
    assert_array_equal(dev.get(y)[::-1], x * np.outer(np.isin(np.arange(20), rows), np.arange(24) >= 8))


@tilewright.jit
def either_block(X, is_sparse, n):
    if is_sparse:
        return tl.make_block_ptr(X, (n,), (2,), (0,), (8,), (0,))
    return tl.make_block_ptr(X, (5,), (1,), (n - 8,), (8,), (0,))


@tilewright.jit
def two_steps(X, Out, is_sparse, n):
    pointer, step = either_block(X, is_sparse, n), 0
    while step < 2:
        write(Out + 8 * step, [tl.load(pointer, boundary_check=(0,))])
        pointer, step = pointer.advance([1]), step + 1


@pytest.mark.parametrize("is_sparse", [False, True])
def test_branches_give_different_arrays(dev, is_sparse):
    x, out = np.arange(1, 20, dtype=np.int32), dev.put(np.ones((2, 8), np.int32))
    two_steps[(1,)](dev.put(x), out, is_sparse, 7)
    array, first = (x[:14:2], 0) if is_sparse else (x[:5], -1)
    assert_array_equal(dev.get(out), [window(array, (first + step,), (8,)) for step in range(2)])

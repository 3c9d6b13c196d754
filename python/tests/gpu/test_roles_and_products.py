"""Asynchronous products, and roles that pass buffers to each other."""

import numpy as np
import pytest
from features import needs_wgmma

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu
from tilewright.tools.tensor_descriptor import TensorDescriptor

pytestmark = needs_wgmma


@tw.jit
def at(pointer, rows: tl.constexpr, columns: tl.constexpr):
    return pointer + tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)


def small(rng, *shape):
    return rng.integers(-4, 5, shape).astype(np.float16)


@pytest.mark.parametrize(
    "n, in_registers, transposed, accumulate",
    [(64, False, False, True), (24, True, False, False), (40, False, True, True)],
)
def test_mma(dev, rng, n, in_registers, transposed, accumulate):
    @tw.jit
    def kernel(a, b, c, accumulate, N: tl.constexpr, IN_REGISTERS: tl.constexpr, TRANSPOSED: tl.constexpr):
        left, right = gpu.buffer(tl.float16, (64, 32)), gpu.buffer(tl.float16, (N, 32) if TRANSPOSED else (32, N))
        left.store(tl.load(at(a, 64, 32)))
        right.store(tl.load(at(b, *right.shape)))
        gpu.fence()
        lhs, rhs = left.load() if IN_REGISTERS else left, right.T if TRANSPOSED else right
        acc = gpu.mma(lhs, rhs, tl.load(at(c, 64, N)), accumulate)
        tl.store(at(c, 64, N), gpu.wait_mmas(0, gpu.mma(lhs, rhs, acc)))

    a, b, c = small(rng, 64, 32), small(rng, 32, n), small(rng, 64, n).astype(np.float32)
    y = dev.put(c)
    kernel[(1,)](dev.put(a), dev.put(b.T.copy() if transposed else b), y, accumulate, n, in_registers, transposed)
    np.testing.assert_array_equal(dev.get(y), 2 * a @ b + c * accumulate)


@tw.jit
def produce(a, b, left, right, full, empty, steps):
    tl.static_assert(gpu.num_warps() == 1)
    for k in range(steps):
        slot = k % 2
        gpu.wait(empty[slot], k // 2 & 1 ^ 1)
        gpu.expect(full[slot], left.nbytes + right.nbytes)
        gpu.tma_load(a, (0, 32 * k), full[slot], left[slot])
        gpu.tma_load(b, (32 * k, 0), full[slot], right[slot], multicast=gpu.num_ctas() > 1)


@tw.jit
def consume(left, right, full, empty, steps, EACH_WARP: tl.constexpr):
    acc = tl.zeros((left.shape[1], 64), tl.float32)
    for k in range(steps):
        slot = k % 2
        gpu.wait(full[slot], k // 2 & 1)
        acc = gpu.wait_mmas(0, gpu.mma(left[slot], right[slot], acc))
        gpu.arrive(empty[slot], each_warp=EACH_WARP, each_cta=gpu.num_ctas() > 1)
    return acc, steps


@pytest.mark.parametrize("ctas, each_warp, registers", [(1, False, (40,)), (1, True, None), (2, True, (40,))])
def test_a_producer_and_a_consumer(dev, rng, ctas, each_warp, registers):
    @tw.jit
    def kernel(a, b, c, steps, EACH_WARP: tl.constexpr, REGISTERS: tl.constexpr):
        left = gpu.buffer(tl.float16, a.block_shape, slots=2, split=(0,) if gpu.num_ctas() > 1 else None)
        right = gpu.buffer(tl.float16, b.block_shape, slots=2)
        full, empty = gpu.mbarrier(slots=2), gpu.mbarrier(gpu.num_ctas() * (4 if EACH_WARP else 1), slots=2)
        shared = (left, right, full, empty, steps)
        acc, count = gpu.roles([(consume, (*shared, EACH_WARP)), (produce, (a, b, *shared))], [1], REGISTERS)
        tl.static_assert(gpu.num_warps() == 4)
        tl.store(at(c, *acc.shape), acc + count)

    a, b, c = small(rng, 128, 160), small(rng, 160, 64), dev.put(np.zeros((128, 64), np.float32))
    descs = TensorDescriptor.from_tensor(dev.put(a), (128, 32)), TensorDescriptor.from_tensor(dev.put(b), (32, 64))
    kernel[(1,)](*descs, c, 5, each_warp, registers, num_ctas=ctas)
    np.testing.assert_array_equal(dev.get(c), a @ b + 5)

"""Atomics, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tiles import positions, read, write

import tilewright
import tilewright.language as tl

BF16 = ml_dtypes.bfloat16
WORDS = [np.int32, np.uint32, np.int64, np.uint64]
NUMBERS = [*WORDS, np.float16, BF16, np.float32, np.float64]
MODELS = {
    "add": (np.add, NUMBERS),
    "max": (np.maximum, NUMBERS),
    "min": (np.minimum, NUMBERS),
    "and": (np.bitwise_and, WORDS),
    "or": (np.bitwise_or, WORDS),
    "xor": (np.bitwise_xor, WORDS),
    "xchg": (lambda old, new: new, [np.int32, np.uint64, np.float32, np.float64]),
}


@tilewright.jit
def update(
    Memory, Values, Mask, Old, ATOMIC: tl.constexpr, SHAPE: tl.constexpr, SEM: tl.constexpr, SCOPE: tl.constexpr
):
    write(Old, [ATOMIC(Memory + positions(SHAPE), read(Values, SHAPE), read(Mask, SHAPE), SEM, SCOPE)])


def check(dev, rng, name, dtype, shape, num_warps=4, sem=None, scope=None):
    before, values = rng.integers(-99, 100, (2, *shape, 1)).astype(dtype)
    mask = rng.random(before.shape) < (0.7 if before.size > 1 else 1)
    memory, old = dev.put(before), dev.put(np.ones_like(before))
    atomic = getattr(tl, f"atomic_{name}")
    update[(1,)](memory, dev.put(values), dev.put(mask), old, atomic, shape, sem, scope, num_warps=num_warps)
    assert_array_equal(dev.get(memory), np.where(mask, MODELS[name][0](before, values), before))
    assert_array_equal(dev.get(old), np.where(mask, before, np.zeros_like(before)))


@pytest.mark.parametrize("name, dtype", [(name, dtype) for name, (_, types) in MODELS.items() for dtype in types])
def test_types(dev, rng, name, dtype):
    check(dev, rng, name, dtype, (5, 24))


@pytest.mark.parametrize("name, dtype", [("add", np.float16), ("max", np.float32), ("min", BF16), ("xchg", np.int64)])
@pytest.mark.parametrize("shape, num_warps", [((), 4), ((1,), 8), ((1024,), 1), ((3, 7, 5), 2)])
def test_shapes(dev, rng, name, dtype, shape, num_warps):
    check(dev, rng, name, dtype, shape, num_warps)


@pytest.mark.parametrize("scope", ["cta", "gpu", "sys"])
@pytest.mark.parametrize("sem", ["relaxed", "acquire", "release", "acq_rel"])
def test_orderings(dev, rng, sem, scope):
    check(dev, rng, "add", np.int32, (40,), sem=sem, scope=scope)


@tilewright.jit
def collide(Memory, Values, Slots, ATOMIC: tl.constexpr, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    ATOMIC(Memory + tl.load(Slots + i), tl.load(Values + i))


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", ["add", "max", "min"])
def test_colliding_addresses(dev, rng, name, dtype):
    slots, values = rng.integers(0, 30, 150).astype(np.int32), rng.integers(-9, 10, 150).astype(dtype)
    want = rng.integers(-9, 10, 30).astype(dtype)
    memory = dev.put(want)
    collide[(3,)](memory, dev.put(values), dev.put(slots), getattr(tl, f"atomic_{name}"), 50)
    MODELS[name][0].at(want, slots, values)
    assert_array_equal(dev.get(memory), want)


@pytest.mark.parametrize("name", ["max", "min"])
def test_float_extrema_at_zero_and_infinity(dev, name):
    special = np.array([-np.inf, -1, -1e-45, -0.0, 0.0, 1e-45, 1, np.inf], np.float32)
    first, second = np.indices((8, 8)).reshape(2, -1)
    memory, slots = dev.put(special[first]), dev.put(np.arange(64, dtype=np.int32))
    collide[(1,)](memory, dev.put(special[second]), slots, getattr(tl, f"atomic_{name}"), 64)
    assert_array_equal(dev.get(memory).view(np.int32), special[MODELS[name][0](first, second)].view(np.int32))


@tilewright.jit
def swap(Memory, Expected, Old, SHAPE: tl.constexpr):
    write(Old, [(Memory + positions(SHAPE)).atomic_cas(read(Expected, SHAPE), 7)])


@pytest.mark.parametrize("shape", [(), (3, 50)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint64, np.float16, BF16, np.float32, np.float64])
def test_compare_and_swap(dev, rng, dtype, shape):
    before, expected = rng.integers(0, 2, (2, *shape, 1)).astype(dtype)
    memory, old = dev.put(before), dev.put(np.full_like(before, 9))
    swap[(1,)](memory, dev.put(expected), old, shape)
    assert_array_equal(dev.get(memory), np.where(before == expected, np.full_like(before, 7), before))
    assert_array_equal(dev.get(old), before)

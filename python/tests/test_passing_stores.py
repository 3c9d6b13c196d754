"""A matrix loop that stores starts its loads early only in a launch whose arrays are apart."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_pointer_boxes import integers, product, says

import tilewright as tw
import tilewright.language as tl


@tw.jit
def chain(x, w, out, steps, HOW: tl.constexpr):
    """Step t multiplies block t of `x`, and writes block t + 1 of `out`."""
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    weights = tl.load(w + square)
    for t in range(steps):
        y, at = tl.dot(tl.load(x + t * 4096 + square), weights), (t + 1) * 4096 + square
        if HOW == "atomic":
            tl.atomic_add(out + at, y, sem="relaxed")
        elif HOW == "ordered":
            tl.atomic_add(out + at, y)
        elif HOW == "same":
            tl.store(x + at, y)
        else:
            tl.store(out + at, y)


@pytest.fixture(params=[None, "sm_80"])
def arrays(request, monkeypatch, rng):
    if request.param:
        monkeypatch.setenv("TILEWRIGHT_SIMULATE", request.param)
    return integers(rng, 7, 64, 64), np.eye(64, dtype=np.float16)[rng.permutation(64)]


@pytest.mark.parametrize("how, passes", [("store", True), ("atomic", True), ("ordered", False)])
def test_arrays_that_are_apart(dev, arrays, how, passes):
    x, w = arrays
    out = dev.put(np.zeros(x.shape, np.float32))
    compiled = chain[(1,)](dev.put(x), dev.put(w), out, 6, how)
    assert_array_equal(dev.get(out)[1:], product(x[:-1], w))
    assert says(compiled, "is not pipelined") != passes and not compiled.fallbacks


def test_a_loop_that_reads_what_it_wrote(dev, arrays):
    x, w = arrays
    blocks = dev.put(x)
    compiled = chain[(1,)](blocks, dev.put(w), None, 6, "same")
    assert_array_equal(dev.get(blocks), [product(x[0], np.linalg.matrix_power(np.float32(w), t)) for t in range(7)])
    assert says(compiled, "is not pipelined")


def test_the_same_array_twice_is_loaded_in_order(dev, arrays):
    x, w = arrays
    blocks = dev.put(x)
    compiled = chain[(1,)](blocks, dev.put(w), blocks, 0, "store")
    last = compiled.fallbacks.get("pointer-boxes", compiled).fallbacks["passing-stores"]
    assert not says(compiled, "is not pipelined") and says(last, "is not pipelined")
    plain = chain[(1,)](blocks, dev.put(w), dev.put(x), 0, "store", disable="passing-stores,roles")
    assert says(plain, "is not pipelined")

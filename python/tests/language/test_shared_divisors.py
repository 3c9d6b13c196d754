"""A tile divided by one number, or each row by its own."""

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl

DIVISORS = [3, -7e-3, 0, -0.0, np.inf, np.nan, 2.0**126, 3e38, -1e38, 2.0**-126, 1e-39, -3e-45, 1e-20, 1e20, 49, 1]


@tw.jit
def divide(x, d, out, ROWS: tl.constexpr, N: tl.constexpr, trips, IN_LOOP: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    at = r * N + tl.arange(0, N)[None, :]
    if IN_LOOP:
        for _ in range(trips):
            tl.store(out + at, tl.load(x + at) / tl.load(d + r))
    else:
        tl.store(out + at, tl.load(x + at) / tl.load(d + r))


@pytest.mark.parametrize("rows, n, in_loop", [(1, 4096, False), (1, 4096, True), (1, 600, False), (16, 1024, False)])
def test_divisors_at_the_ends_of_the_range(dev, rng, rows, n, in_loop):
    """PTX gives `div.full` an error of 2 ulp."""
    d = np.float32(DIVISORS)
    x = (rng.normal(size=(16, n)) * 2.0 ** rng.integers(-145, 125, (16, n))).astype(np.float32)
    x[:, :5] = 0, -0.0, np.inf, -np.inf, np.nan
    out = dev.put(np.zeros_like(x))
    divide[(16 // rows,)](dev.put(x), dev.put(d), out, rows, n, 2, in_loop)
    with np.errstate(all="ignore"):
        expected = x / d[:, None]
    got = dev.get(out)
    np.testing.assert_allclose(got, expected, rtol=2.0**-22, atol=2.0**-148)
    assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()

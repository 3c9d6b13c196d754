"""Operations in which an element's result depends on its place among the others: scans, sorts, histograms."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def then(gain_a, shift_a, gain_b, shift_b):
    return gain_a * gain_b, shift_a * gain_b + shift_b


@tilewright.jit
def recurrence(Gain, Shift, Out, M: tl.constexpr, N: tl.constexpr, AXIS: tl.constexpr, REVERSE: tl.constexpr):
    at = tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]
    gain, state = tl.associative_scan((tl.load(Gain + at), tl.load(Shift + at)), AXIS, then, reverse=REVERSE)
    tl.store(Out + at, gain)
    tl.store(Out + M * N + at, state)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("M, N, axis, num_warps", [(1, 8, 1, 4), (2, 256, 1, 1), (1, 512, 1, 4), (64, 4, 0, 4)])
def test_tuple_scan_keeps_operand_order(dev, rng, M, N, axis, num_warps, reverse):
    """A scan of pairs with a non-commutative operator matches the sequential recurrence in both directions."""
    gain = rng.choice([-1, 1], (M, N)).astype(np.float32)
    shift = rng.integers(-9, 10, (M, N)).astype(np.float32)
    out = dev.put(np.full((2, M, N), np.nan, np.float32))
    recurrence[(1,)](dev.put(gain), dev.put(shift), out, M, N, axis, reverse, num_warps=num_warps)
    want = np.empty((2, M, N))
    product, state = 1, 0
    for t in range(gain.shape[axis])[:: -1 if reverse else 1]:
        line = np.s_[:, t] if axis == 1 else np.s_[t, :]
        product, state = product * gain[line], state * gain[line] + shift[line]
        want[0][line], want[1][line] = product, state
    assert_array_equal(dev.get(out), want)


@tilewright.jit
def keep_positive(X, Out, Count, N: tl.constexpr):
    x = tl.load(X + tl.arange(0, N))
    keep = x > 0
    tl.store(Out + tl.cumsum(keep, 0) - 1, x, mask=keep)
    tl.store(Count, tl.sum(keep, 0))


@pytest.mark.parametrize("N, num_warps", [(8, 4), (512, 1), (512, 8)])
def test_booleans_are_counted(dev, rng, N, num_warps):
    """cumsum and sum of a boolean tensor count its true elements, past 1 and past 255."""
    x = rng.integers(-20, 80, N).astype(np.int32)
    out, count = dev.put(np.full(N, -99, np.int32)), dev.put(np.full(1, -99, np.int32))
    keep_positive[(1,)](dev.put(x), out, count, N, num_warps=num_warps)
    kept = list(x[x > 0])
    assert_array_equal(dev.get(out), kept + [-99] * (N - len(kept)))
    assert_array_equal(dev.get(count), [len(kept)])


@tilewright.jit
def sort_rows(X, Out, M: tl.constexpr, N: tl.constexpr, DESCENDING: tl.constexpr):
    at = tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(Out + at, tl.sort(tl.load(X + at), descending=DESCENDING))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "M, N, dtype, num_warps", [(2, 4, "float32", 4), (4, 32, "float16", 1), (1, 128, "float32", 4)]
)
def test_sort_with_infinities_and_duplicates(dev, rng, M, N, dtype, num_warps, descending):
    """Sorting moves values without altering them, infinite and repeated ones included."""
    x = rng.integers(-12, 13, (M, N)).astype(dtype) / 4
    x[:, 1], x[:, 2] = np.inf, -np.inf
    out = dev.put(np.full_like(x, np.nan))
    sort_rows[(1,)](dev.put(x), out, M, N, descending, num_warps=num_warps)
    assert_array_equal(dev.get(out), np.sort(x)[:, :: -1 if descending else 1])


@tilewright.jit
def expert_load(Tokens, Router, Out, M: tl.constexpr, K: tl.constexpr, EXPERTS: tl.constexpr):
    m, k, e = tl.arange(0, M), tl.arange(0, K), tl.arange(0, EXPERTS)
    scores = tl.dot(tl.load(Tokens + m[:, None] * K + k[None, :]), tl.load(Router + k[:, None] * EXPERTS + e[None, :]))
    tl.store(Out + e, tl.histogram(tl.argmax(scores, 1), EXPERTS))


@pytest.mark.parametrize("num_warps", [1, 4, 8])
@pytest.mark.parametrize("M", [16, 64])
def test_histogram_of_a_reduced_dot(dev, rng, M, num_warps):
    """A histogram counts each element once when several threads hold a copy of it."""
    K, experts = 16, 32
    tokens = rng.integers(-7, 8, (M, K)).astype(np.float16)
    router = rng.integers(-7, 8, (K, experts)).astype(np.float16)
    out = dev.put(np.full(experts, -1, np.int32))
    expert_load[(1,)](dev.put(tokens), dev.put(router), out, M, K, experts, num_warps=num_warps)
    choice = (tokens.astype(float) @ router.astype(float)).argmax(1)
    assert_array_equal(dev.get(out), np.bincount(choice, minlength=experts))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "M, N, axis, num_warps",
    [(7, 13, 0, 2), (3, 700, 1, 8), (176, 5, 0, 4), (32, 64, 0, 8), (64, 1, 1, 1), (1, 4096, 1, 16)],
)
def test_tuple_scans_of_other_shapes(dev, rng, M, N, axis, num_warps, reverse):
    test_tuple_scan_keeps_operand_order(dev, rng, M, N, axis, num_warps, reverse)


@pytest.mark.parametrize("N, num_warps", [(1, 1), (333, 2), (4096, 4)])
def test_booleans_of_other_shapes(dev, rng, N, num_warps):
    test_booleans_are_counted(dev, rng, N, num_warps)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "M, N, dtype, num_warps", [(3, 5, "float64", 2), (1, 300, "float32", 8), (40, 8, "float16", 4)]
)
def test_sorts_of_other_shapes(dev, rng, M, N, dtype, num_warps, descending):
    test_sort_with_infinities_and_duplicates(dev, rng, M, N, dtype, num_warps, descending)


@pytest.mark.parametrize("M, num_warps", [(1, 4), (7, 2), (192, 4), (128, 16)])
def test_histograms_of_other_dots(dev, rng, M, num_warps):
    test_histogram_of_a_reduced_dot(dev, rng, M, num_warps)

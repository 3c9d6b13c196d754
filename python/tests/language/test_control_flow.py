"""Branches, returns, loops and tuples. Where it can be, the expected value is the same function run as Python."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright
import tilewright.language as tl


@tilewright.jit
def for_each_pair(Pairs, Out, FUNCTION: tl.constexpr):
    i = tl.program_id(0)
    tl.store(Out + i, FUNCTION(tl.load(Pairs + 2 * i), tl.load(Pairs + 2 * i + 1)))


def branches(a, b):
    x, y = 1, 2
    if a > b:
        x = a
        z = 5
    elif a == b or b == 0:
        z = y
        y = 7 if a > 0 else b
    else:
        x, y = y, x
        z = -1
    return x * 100 + y * 10 + z


def returns_at_every_depth(a, b):
    if a == 0:
        return 1
    x = a * 3
    if a > 0:
        x += b
        if b > 2:
            if a == b:
                return x + 1000
            x -= 7
        elif b < 0:
            return -x
        y = x * 2
    else:
        if b == a:
            return 2
        y = b
    if not b:
        return y
    else:
        z = x + y
    return z * 5


def returns_on_both_paths(a, b):
    if a > b:
        if b > 0:
            return a
        else:
            return b
    elif a > 0 and b > 3:
        return a * b
    else:
        return 9


def returns_from_an_unrolled_loop(a, b):
    for limit in (-2, 0, 3):
        if a < limit:
            return b + limit
        b *= 2
    return b


def counts_up(a, b):
    total = 0
    for i in range(a, b, 2):
        for j in range(i):
            total += j + 1
        total = total * 2 + i
    return total


def counts_down(a, b):
    total = 0
    for i in range(a, b, -3):
        total = total * 3 + i
    for i in range(a - 1, -1, -1):
        total = total * 2 + i
    return total


def steps_by_a_variable(a, b):
    total = 0
    if b != 0:
        for i in range(0, abs(a), b):
            total += i + 1
    return total


def swaps(a, b):
    state = (a, (b, 1))
    for _ in range(5):
        first, (second, third) = state
        if first > second:
            state = (second, (first, third))
        else:
            state = (third + first, (second - 1, first))
    return state[0] * 100 + state[1][0] * 10 + state[-1][1]


def nested_whiles(a, b):
    steps = 0
    while a > 0:
        c = b
        while c < a and steps < 20:
            c += 2
            steps += 1
        a -= 1
    return steps * 10 + a


@pytest.mark.parametrize(
    "function",
    [
        branches,
        returns_at_every_depth,
        returns_on_both_paths,
        returns_from_an_unrolled_loop,
        counts_up,
        counts_down,
        steps_by_a_variable,
        swaps,
        nested_whiles,
    ],
)
def test_agrees_with_python(dev, function):
    pairs = list(itertools.product(range(-4, 7), repeat=2))
    out = dev.put(np.full(len(pairs), -7777, np.int32))
    for_each_pair[(len(pairs),)](dev.put(np.array(pairs, np.int32)), out, tilewright.jit(function), num_warps=1)
    assert_array_equal(dev.get(out), [function(a, b) for a, b in pairs])


@tilewright.jit
def visit(Out, start, end, step):
    for i in tl.range(start, end, step, loop_unroll_factor=2):
        tl.store(Out, i)
        Out += 1


@pytest.mark.parametrize(
    "start, end, step, want",
    [(2**33, 2**33 + 5, 2, [2**33, 2**33 + 2, 2**33 + 4]), (10, 0, -2, []), (0, 10, -2, []), (1, 4, 1, [1, 2, 3])],
)
def test_run_time_bounds(dev, start, end, step, want):
    out = dev.put(np.full(6, -1, np.int64))
    visit[(1,)](out, start, end, step)
    assert_array_equal(dev.get(out), want + [-1] * (6 - len(want)))


@tilewright.jit
def triangle(Out, n):
    total = n.to(tl.int64) * 0
    while n > 0:
        total += n
        n -= 1
    tl.store(Out, total)


@pytest.mark.parametrize("n", [1, 5])
def test_loop_changes_an_argument_that_may_be_constant(dev, n):
    out = dev.put(np.zeros(1, np.int64))
    triangle[(1,)](out, n)
    assert dev.get(out)[0] == n * (n + 1) // 2


@tilewright.jit
def rescale(x, limit):
    if tl.max(x) > limit:
        return x // 2, 1
    if tl.min(x) > 0:
        return -x, 2
    return x, 0


@tilewright.jit
def fold_rows(X, Counts, Out, N: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, N)
    count = tl.load(Counts + row)
    if count < 0:
        return
    total, source = tl.zeros([N], tl.int32), X + i
    for _ in range(count):
        part, code = rescale(tl.load(source), 50)
        total += part + code
        source += N
    if count > 2:
        if tl.sum(total) % 2 == 0:
            return
        total *= 2
    tl.store(Out + row * N + i, total)


@pytest.mark.parametrize("n, num_warps", [(256, 4), (45, 1), (4, 2)])
def test_tiles_through_loops_and_returns(dev, rng, n, num_warps):
    x = np.array([rng.integers(low, high, n) for low, high in [(60, 99), (1, 50), (-9, 0)] * 3], np.int32)
    counts = np.arange(-1, 10, dtype=np.int32)
    want = np.full((len(counts), n), 7777, np.int32)
    out = dev.put(want)
    fold_rows[(len(counts),)](dev.put(x), dev.put(counts), out, n, num_warps=num_warps)
    parts = np.array([row // 2 + 1 if row.max() > 50 else 2 - row if row.min() > 0 else row for row in x])
    for count in counts[1:]:
        total = parts[:count].sum(0)
        if count <= 2 or total.sum() % 2:
            want[count + 1] = total * (2 if count > 2 else 1)
    assert_array_equal(dev.get(out), want)


class Affine(NamedTuple):
    gain: object
    shift: object


@tilewright.jit
def total_of(*terms, start=0):
    for term in terms:
        start += term
    return start


@tilewright.jit
def combine(Inputs, Bias, Out, affine, N: tl.constexpr, MODE: tl.constexpr = "sum"):
    i = tl.arange(0, N)
    if MODE == "sum":
        total = total_of(*[tl.load(pointer + i) for pointer in Inputs])
    elif MODE == "other":
        total = tl.missing(undefined)
    else:
        raise ValueError(MODE)
    if Bias is not None:
        total += tl.load(Bias + i)
    for power in tl.static_range(2, 0, -1):
        total += 10**power
    tl.store(Out + i, total * affine.gain + affine.shift)


@pytest.mark.parametrize("has_bias", [False, True])
def test_tuples_and_compile_time_branches(dev, rng, has_bias):
    x = rng.integers(-9, 9, (4, 20)).astype(np.float32)
    out = dev.put(np.zeros(20, np.float32))
    combine[(1,)](tuple(map(dev.put, x[:3])), dev.put(x[3]) if has_bias else None, out, Affine(0.5, 1), 20)
    assert_array_equal(dev.get(out), (x[: 3 + has_bias].sum(0) + 110) * 0.5 + 1)
